#include <kreduce/kreduce.h>

#include "api/call_options.h"
#include "api/guard.h"
#include "api/option_table.h"

using kr::guarded;
using kr::required;
using kr::result_slot;

kr_status kr_options_create(kr_options** options, kr_error** error) {
  return guarded(error, [&] {
    kr_options*& result = result_slot(options, "options");
    result = new kr_options;
  });
}

void kr_options_destroy(kr_options* options) { delete options; }

kr_status kr_options_set(kr_options* options, const char* name, const char* value,
                         kr_error** error) {
  return guarded(error, [&] {
    kr::set_option(*required(options, "options"), required(name, "name"), required(value, "value"));
  });
}

kr_status kr_options_get(const kr_options* options, const char* name, char** value,
                         kr_error** error) {
  return guarded(error, [&] {
    char*& result = result_slot(value, "value");
    result = kr::copy_text(kr::get_option(kr::values_of(options), required(name, "name")));
  });
}

kr_status kr_options_set_progress(kr_options* options, kr_progress_fn callback, void* user_data,
                                  kr_error** error) {
  return guarded(error, [&] {
    kr::Options& values = *required(options, "options");
    values.progress = callback;
    values.progress_data = user_data;
  });
}
