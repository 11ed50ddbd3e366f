#include "solve/lapack.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "base/fork.h"
#include "base/settings.h"

namespace kr::solve {
namespace {

static_assert(std::endian::native == std::endian::little);

constinit std::atomic<const Lapack*> opened_lapack = nullptr;

// Who keeps the library on one thread, and how many it had before.
struct ThreadLoan {
  Mutex mutex;
  int borrowers = 0;
  int lent_threads = 0;
  uint32_t generation = 0;
};
constinit ThreadLoan thread_loan;

void add_libraries_in(const std::string& folder, std::vector<std::string>& paths) {
  std::string literal;
  for (const char c : folder) literal += c == '/' ? "/" : cat('\\', c);
  for (const char* pattern : {"/lib*openblas*.so*", "/liblapack.so*"}) {
    glob_t found{};
    const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
    if (glob((literal + pattern).c_str(), 0, nullptr, &found) != 0) continue;
    paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
}

// The host's own, such as NumPy's or Julia's, costs no memory and no threads.
void add_loaded_libraries(std::vector<std::string>& paths) {
  const auto visit = [](dl_phdr_info* library, size_t, void* found) noexcept {
    const std::string_view path = library->dlpi_name;
    if (path.find("openblas", path.rfind('/') + 1) == std::string_view::npos) return 0;
    try {
      static_cast<std::vector<std::string>*>(found)->emplace_back(path);
      return 0;
    } catch (const std::bad_alloc&) {
      return 1;
    }
  };
  if (dl_iterate_phdr(visit, &paths) != 0) throw std::bad_alloc();
}

std::vector<std::string> lapack_candidates(const std::string& setting) {
  std::vector<std::string> paths;
  if (!setting.empty()) {
    struct stat status{};
    if (stat(setting.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return {setting};
    add_libraries_in(setting, paths);
    return paths;
  }
  add_loaded_libraries(paths);
  const char* conda = secure_getenv("CONDA_PREFIX");
  // Last comes the name that may be the reference implementation, which is many times slower.
  for (const char* name : {"libopenblas.so.0", "libflexiblas.so.3", "liblapack.so.3"}) {
    paths.emplace_back(name);
    if (conda != nullptr && *conda == '/') paths.push_back(cat(conda, "/lib/", name));
  }
  return paths;
}

// The builds in Python's wheels add a prefix, and those with 64-bit integers a suffix.
template <class Function>
bool find_symbol(void* library, const std::string& name, Function& function) {
  for (const char* prefix : {"", "scipy_"}) {
    for (const char* suffix : {"", "64_"}) {
      function = reinterpret_cast<Function>(dlsym(library, cat(prefix, name, suffix).c_str()));
      if (function != nullptr) return true;
    }
  }
  return false;
}

template <class T>
std::string find_routines(void* library, char type, Routines<T>& routines) {
  if (!find_symbol(library, cat(type, "gemm_"), routines.gemm)) return cat(type, "gemm");
  if (!find_symbol(library, cat(type, "trsm_"), routines.trsm)) return cat(type, "trsm");
  if (!find_symbol(library, cat(type, "potrf_"), routines.potrf)) return cat(type, "potrf");
  return "";
}

}  // namespace

const Lapack& Lapack::get() {
  const Lapack* known = opened_lapack.load();
  if (known != nullptr) return *known;
  const std::string setting = lapack_path_setting();
  std::string problems;
  for (const std::string& path : lapack_candidates(setting)) {
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
      const char* reason = dlerror();
      if (!setting.empty() && reason != nullptr) problems += cat("\n  ", reason);
      continue;
    }
    auto lapack = std::make_unique<Lapack>();
    const std::string missing = lapack->adopt(library);
    if (missing.empty()) {
      return opened_lapack.compare_exchange_strong(known, lapack.get()) ? *lapack.release()
                                                                        : *known;
    }
    problems += cat("\n  ", path, " lacks ", missing);
  }
  fail(KR_ERR_DEPENDENCY, "solvers need LAPACK, but there is none ",
       setting.empty() ? "in this process, on the library path or under CONDA_PREFIX"
                       : cat("at ", setting, ", which the setting lapack_path names"),
       ". Install OpenBLAS (Debian: libopenblas0; conda: libopenblas; pip: scipy-openblas32), or ",
       "name a library in the setting lapack_path", problems);
}

std::string Lapack::adopt(void* library) {
  std::string missing = find_routines(library, 'd', float64);
  if (missing.empty()) missing = find_routines(library, 's', float32);
  if (!missing.empty()) return missing;
  Dl_info place{};
  if (dladdr(reinterpret_cast<void*>(float64.gemm), &place) != 0) path_ = place.dli_fname;

  constexpr int kSequential = 0;
  constexpr int kOpenMp = 2;
  int (*threading)() = nullptr;
  const int kind = find_symbol(library, "openblas_get_parallel", threading) ? threading() : -1;
  reentrant_ = kind != kSequential;  // such a build may have no locks
  if (kind == kOpenMp || kind < 0) {
    if (find_symbol(library, "omp_get_max_threads", get_openmp_threads_)) {
      find_symbol(library, "omp_set_num_threads", set_openmp_threads_);
    }
  }
  for (const char* vendor : {"openblas", "flexiblas"}) {
    if (kind != kOpenMp && set_threads_ == nullptr &&
        find_symbol(library, cat(vendor, "_get_num_threads"), get_threads_)) {
      find_symbol(library, cat(vendor, "_set_num_threads"), set_threads_);
    }
  }
  return "";
}

std::string Lapack::describe() {
  if (const Lapack* lapack = opened_lapack.load()) return cat("LAPACK: ", lapack->path_, "\n");
  const std::string setting = lapack_path_setting();
  return cat("LAPACK: not loaded; the first solver looks ",
             setting.empty() ? "in this process and on the library path" : "at " + setting, "\n");
}

void Lapack::without_threads(FunctionRef<void()> work) const {
  if (set_threads_ == nullptr) return work();
  struct Borrower {
    explicit Borrower(const Lapack& library) : lapack(library) {
      const std::lock_guard lock(thread_loan.mutex);
      if (thread_loan.borrowers == 0) thread_loan.lent_threads = lapack.get_threads_();
      // The borrowers of a parent process do not exist here.
      if (thread_loan.generation != generation) thread_loan.borrowers = 0;
      thread_loan.generation = generation;
      if (thread_loan.borrowers++ == 0 && thread_loan.lent_threads > 1) lapack.set_threads_(1);
    }
    ~Borrower() {
      const std::lock_guard lock(thread_loan.mutex);
      if (thread_loan.generation != generation || --thread_loan.borrowers > 0) return;
      if (thread_loan.lent_threads > 1) lapack.set_threads_(thread_loan.lent_threads);
    }
    const Lapack& lapack;
    uint32_t generation = fork_generation();
  };
  const Borrower borrower(*this);
  work();
}

void Lapack::run_tile(FunctionRef<void()> calls) const {
  static constinit Mutex one_at_a_time;
  std::unique_lock lock(one_at_a_time, std::defer_lock);
  if (!reentrant_) lock.lock();
  // OpenMP keeps a count for each thread.
  const int openmp_threads = set_openmp_threads_ == nullptr ? 1 : get_openmp_threads_();
  if (openmp_threads > 1) set_openmp_threads_(1);
  enter_critical_section();  // the library's allocator has a lock
  calls();
  leave_critical_section();
  if (openmp_threads > 1) set_openmp_threads_(openmp_threads);
}

// OpenBLAS has a fixed table of buffers, commonly of 128, and prints when that overflows.
int Lapack::most_callers() const { return reentrant_ ? 48 : 1; }

}  // namespace kr::solve
