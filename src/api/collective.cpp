#include "api/collective.h"

#include <kreduce/transport.h>

#include <memory>

#include "api/call_options.h"
#include "api/guard.h"

namespace kr {

void collectively(const kr_options* options, FunctionRef<void(Shards*)> body) {
  const std::optional<kr_transport>& transport = values_of(options).transport;
  if (!transport) return body(nullptr);
  Shards shards(*transport);
  try {
    body(&shards);
  } catch (...) {
    if (shards.over()) throw;
    kr_error* caught = nullptr;
    const kr_status status = report_current_exception(&caught);
    const std::unique_ptr<kr_error, decltype(&kr_error_free)> owned(caught, kr_error_free);
    shards.abandon(status, marked_message(*caught));
  }
  shards.finish();
}

void refuse_transport(const kr_options* options, const char* function) {
  if (values_of(options).transport) fail(KR_ERR_UNSUPPORTED, function, " cannot span ranks");
}

}  // namespace kr

kr_status kr_options_set_transport(kr_options* options, const kr_transport* transport,
                                   kr_error** error) {
  return kr::guarded(error, [&] {
    std::optional<kr_transport>& held = kr::required(options, "options")->transport;
    if (transport == nullptr) return held.reset();
    const kr::Shards checked(*transport);
    held = *transport;
  });
}

kr_status kr_transport_fail(const kr_transport* transport, kr_status status, const char* message,
                            kr_error** error) {
  return kr::guarded(error, [&] {
    // The others are waiting, so not even a bad argument may keep this rank from them.
    const kr_status known =
        status > KR_OK && status <= KR_ERR_NOT_CONVERGED ? status : KR_ERR_ARGUMENT;
    const char* text = message == nullptr ? "the call was abandoned" : message;
    if (transport == nullptr) kr::fail(known, text);
    kr::Shards(*transport).abandon(known, text);
  });
}
