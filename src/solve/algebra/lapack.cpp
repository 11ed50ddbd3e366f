#include "solve/algebra/lapack.h"

#include <glob.h>
#include <pthread.h>

#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "base/error.h"
#include "platform/environment.h"
#include "platform/file.h"
#include "platform/fork.h"
#include "platform/settings.h"
#include "solve/algebra/lapack_gate.h"

namespace kr::solve {
namespace {

static_assert(std::endian::native == std::endian::little);

constinit std::atomic<const Lapack*> opened_lapack = nullptr;

// Counts the calls that hold the library to one thread, and remembers how many it had before.
struct ThreadLoan {
  Mutex mutex;
  int borrowers = 0;
  int lent_threads = 0;
  void (*set_threads)(int64_t) = nullptr;
};
constinit ThreadLoan thread_loan;

// The calls of a parent process do not exist in its child, so the child restores the thread count.
void end_loan_in_child() {
  if (std::exchange(thread_loan.borrowers, 0) > 0 && thread_loan.lent_threads > 1) {
    thread_loan.set_threads(thread_loan.lent_threads);
  }
}

void add_libraries_in(const std::string& folder, std::vector<std::string>& paths) {
  std::string literal;
  for (const char c : folder) literal += c == '/' ? "/" : cat('\\', c);
  for (const char* pattern : {"/lib*openblas*.so*", "/libmkl_rt.so*", "/liblapack.so*"}) {
    glob_t found{};
    const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
    if (glob((literal + pattern).c_str(), 0, nullptr, &found) != 0) continue;
    paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
}

std::vector<std::string> lapack_candidates(const std::string& setting) {
  std::vector<std::string> paths;
  if (!setting.empty()) {
    if (!is_folder(setting)) return {setting};
    add_libraries_in(setting, paths);
    return paths;
  }
  // A library that the host has loaded, such as NumPy's or Julia's, costs no memory and no threads.
  paths = loaded_libraries("openblas");
  // A release carries one beside this library. packaging/openblas lists the routines that it keeps.
  const std::string own = library_holding(&opened_lapack);
  paths.push_back(cat(own.substr(0, own.rfind('/') + 1), "libkreduce_openblas.so"));
  const std::string conda = environment_path("CONDA_PREFIX");
  // Last come the names that may be the reference implementation, which is many times slower.
  for (const char* name :
       {"libopenblas.so.0", "libflexiblas.so.3", "liblapack.so.3", "libRlapack.so"}) {
    paths.emplace_back(name);
    if (!conda.empty()) paths.push_back(cat(conda, "/lib/", name));
  }
  return paths;
}

// The builds in Python's wheels add a prefix, and those with 64-bit integers a suffix.
template <class Function>
bool find_symbol(const SharedLibrary& library, const std::string& name, Function& function) {
  for (const char* prefix : {"", "scipy_"}) {
    for (const char* suffix : {"", "64_"}) {
      if (library.find(cat(prefix, name, suffix).c_str(), function)) return true;
    }
  }
  return false;
}

template <class T>
std::string find_routines(const SharedLibrary& library, char type, LapackFunctions<T>& routines) {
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
    const SharedLibrary library = SharedLibrary::load(path);
    if (!library) {
      if (!setting.empty()) problems += "\n  " + library.error();
      continue;
    }
    auto lapack = std::make_unique<Lapack>();
    const std::string missing = lapack->adopt(library);
    if (missing.empty()) {
      if (!opened_lapack.compare_exchange_strong(known, lapack.get())) return *known;
      guard_lapack_at_fork_and_exit();
      pthread_atfork(nullptr, nullptr, end_loan_in_child);
      return *lapack.release();
    }
    problems += cat("\n  ", path, " lacks ", missing);
  }
  fail(KR_ERR_DEPENDENCY, "solvers need LAPACK, but there is none ",
       setting.empty()
           ? "in this process, beside kreduce, on the library path or under CONDA_PREFIX"
           : cat("at ", setting, ", which the setting lapack_path names"),
       ". Install OpenBLAS (Debian: libopenblas0; conda: libopenblas), or ",
       "name a library in the setting lapack_path", problems);
}

std::string Lapack::adopt(const SharedLibrary& library) {
  std::string missing = find_routines(library, 'd', float64);
  if (missing.empty()) missing = find_routines(library, 's', float32);
  if (!missing.empty()) return missing;
  path_ = library_holding(reinterpret_cast<void*>(float64.gemm));
  adopt_thread_counts(library);
  return "";
}

void Lapack::adopt_thread_counts(const SharedLibrary& library) {
  const auto find_count = [&](const std::string& get, const std::string& set) {
    ThreadCount count;
    const bool found = find_symbol(library, get, count.get) && find_symbol(library, set, count.set);
    return found ? count : ThreadCount{};
  };
  constexpr int kSequential = 0;
  constexpr int kOpenMp = 2;
  int (*threading)() = nullptr;
  const int kind = find_symbol(library, "openblas_get_parallel", threading) ? threading() : -1;
  reentrant_ = kind != kSequential;  // such a build may have no locks
  if (kind == kOpenMp || kind < 0) {
    own_counts_[0] = find_count("omp_get_max_threads", "omp_set_num_threads");
  }
  for (const char* vendor : {"openblas", "flexiblas"}) {
    if (kind == kOpenMp || shared_count_.set != nullptr) break;
    shared_count_ = find_count(cat(vendor, "_get_num_threads"), cat(vendor, "_set_num_threads"));
  }
  find_symbol(library, "MKL_Set_Num_Threads_Local", swap_mkl_count_);
  const ThreadCount blis = find_count("bli_thread_get_num_threads", "bli_thread_set_num_threads");
  int (*has_own_counts)() = nullptr;
  if (find_symbol(library, "bli_info_get_enable_tls", has_own_counts) && has_own_counts() != 0) {
    own_counts_[1] = blis;
  } else if (shared_count_.set == nullptr) {
    shared_count_ = blis;
  }
}

std::string Lapack::describe() {
  if (const Lapack* lapack = opened_lapack.load()) return cat("LAPACK: ", lapack->path_, "\n");
  const std::string setting = lapack_path_setting();
  return cat(
      "LAPACK: not loaded; the first solver looks ",
      setting.empty() ? "in this process, beside kreduce and on the library path" : "at " + setting,
      "\n");
}

void Lapack::without_threads(FunctionRef<void()> work) const {
  if (shared_count_.set == nullptr) return work();
  struct Borrower {
    explicit Borrower(ThreadCount library) : count(library) {
      const InsideLapack inside;
      const std::lock_guard lock(thread_loan.mutex);
      if (thread_loan.borrowers++ > 0) return;
      thread_loan.lent_threads = count.get();
      thread_loan.set_threads = count.set;
      if (thread_loan.lent_threads > 1) count.set(1);
    }
    ~Borrower() {
      const InsideLapack inside;
      const std::lock_guard lock(thread_loan.mutex);
      if (generation != fork_generation() || --thread_loan.borrowers > 0) return;
      // Any other count is one that the host has set meanwhile.
      if (thread_loan.lent_threads > 1 && count.get() == 1) count.set(thread_loan.lent_threads);
    }
    ThreadCount count;
    uint32_t generation = fork_generation();
  };
  const Borrower borrower(shared_count_);
  work();
}

void Lapack::run_tile(FunctionRef<void()> calls) const {
  static constinit Mutex one_at_a_time;
  const InsideLapack inside;
  std::unique_lock lock(one_at_a_time, std::defer_lock);
  if (!reentrant_) lock.lock();
  std::array<int, 2> before{};
  for (size_t k = 0; k < own_counts_.size(); ++k) {
    if (own_counts_[k].get != nullptr) before[k] = own_counts_[k].get();
    if (before[k] > 1) own_counts_[k].set(1);
  }
  const int mkl_before = swap_mkl_count_ == nullptr ? 0 : swap_mkl_count_(1);
  calls();
  if (swap_mkl_count_ != nullptr) swap_mkl_count_(mkl_before);
  for (size_t k = 0; k < own_counts_.size(); ++k) {
    if (before[k] > 1) own_counts_[k].set(before[k]);
  }
}

// OpenBLAS has a fixed table of buffers, commonly of 128, and prints when that overflows.
int Lapack::most_callers() const { return reentrant_ ? 48 : 1; }

}  // namespace kr::solve
