#include <filesystem>
#include <fstream>

#include "groups.h"
#include "platform/settings.h"

namespace kr {

ScratchFolder::ScratchFolder() { REQUIRE(mkdtemp(path_.data()) != nullptr); }

ScratchFolder::~ScratchFolder() { std::filesystem::remove_all(path_); }

void ScratchFolder::write(const std::string& name, const std::string& text) const {
  const std::filesystem::path file = cat(path_, "/", name);
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file) << text;
}

bool ScratchFolder::has(const std::string& name) const {
  return std::filesystem::exists(cat(path_, "/", name));
}

}  // namespace kr

int main(int argc, char** argv) {
  kr::set_setting("cache_dir", "");
  const std::string_view group = argc == 2 ? argv[1] : "";
  if (group == "disk_store") return kr::test_disk_store();
  if (group == "executions") return kr::test_executions();
  if (group == "interval_rules") return kr::test_interval_rules();
  if (group == "kernel_cache") return kr::test_kernel_cache();
  if (group == "llvm_failures") return kr::test_llvm_failures();
  if (group == "modules") return kr::test_modules();
  if (group == "plan") return kr::test_plan();
  if (group == "processors") return kr::test_processors();
  if (group == "schedule") return kr::test_schedule();
  if (group == "thread_pool") return kr::test_thread_pool();
  if (group == "tiles") return kr::test_tiles();
  if (group == "vecchia") return kr::test_vecchia();
  print_error("usage: host_internals GROUP\n");
  return 2;
}
