#pragma once

#include <string>

#include "base/error.h"
#include "base/random.h"  // before CMocka, whose macro `skip` would break it
#include "support.h"

namespace kr {

int test_disk_store();
int test_executions();
int test_interval_rules();
int test_kernel_cache();
int test_llvm_failures();
int test_modules();
int test_plan();
int test_processors();
int test_schedule();
int test_thread_pool();
int test_tiles();
int test_vecchia();

#define assert_text(found, expected) assert_string_equal(std::string(found).c_str(), expected)

// The error that `body` throws, or one of status KR_OK.
template <class Body>
Error error_of(const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    return error;
  }
  return {KR_OK, ""};
}

// A new folder, which goes with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  // Creates the folders on the way.
  void write(const std::string& name, const std::string& text) const;
  bool has(const std::string& name) const;

 private:
  std::string path_ = "/tmp/kreduce-test-XXXXXX";
};

}  // namespace kr
