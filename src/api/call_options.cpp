#include "api/call_options.h"

namespace kr {

const Options& values_of(const kr_options* options) {
  static constinit const Options kDefaults;
  return options == nullptr ? kDefaults : options->values;
}

CallOptions::CallOptions(const kr_options* options, FloatEnvironment& environment)
    : given_(values_of(options)),
      environment_(environment),
      callback_(given_.progress),
      user_data_(given_.progress_data) {
  if (callback_ == nullptr) return;
  wrapped_ = given_;
  wrapped_->progress = report;
  wrapped_->progress_data = this;
}

int32_t CallOptions::report(double done, void* self) {
  const auto& call = *static_cast<const CallOptions*>(self);
  call.environment_.leave();
  const int32_t cancel = call.callback_(done, call.user_data_);
  call.environment_.enter();
  return cancel;
}

}  // namespace kr
