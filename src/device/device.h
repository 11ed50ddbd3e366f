#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/function_ref.h"
#include "base/progress.h"
#include "base/tensor.h"
#include "device/options.h"
#include "device/pattern.h"
#include "schedule/statement.h"

namespace kr {

// A statement, and what devices have worked out about it, so that a warm call schedules nothing.
// It takes no lock, and so cannot be caught half-way by a fork.
class Routine {
 public:
  struct Note {
    virtual ~Note() = default;
    uint64_t tag = 0;
    Note* next = nullptr;
  };

  explicit Routine(Statement statement) : statement_(std::move(statement)) {}
  ~Routine();
  Routine(const Routine&) = delete;
  Routine& operator=(const Routine&) = delete;

  const Statement& statement() const { return statement_; }

  // The note with this tag, made if there is none. Threads that miss together each make one.
  const Note& note(uint64_t tag, FunctionRef<std::unique_ptr<Note>()> make) const;

 private:
  Statement statement_;
  mutable std::atomic<Note*> notes_ = nullptr;
};

// An array as a job reads or writes it. Strides count elements, and are 0 where it does not vary.
struct Operand {
  std::byte* data = nullptr;
  Extents batch_strides{};
  int64_t row_stride = 0;
  int64_t column_stride = 0;  // in the result of a selection: between its k terms
  int64_t component_stride = 0;
  DeviceId device = kCpu;
};

// A routine on data. Everything in it has been checked.
struct Job {
  Dtype dtype = Dtype::Float32;
  Shape batch;
  int64_t rows = 1;
  int64_t columns = 1;
  const Pattern* pattern = nullptr;  // null: all pairs
  std::span<const Operand> inputs;   // as in Statement::inputs
  Operand values;                    // no data: not wanted
  Operand companion;  // a selection's int64 indices, or a ShiftedSum's shifts; no data: not wanted
  int index_base = 0;
  int64_t memory_budget = 0;  // what is left of the call's; 0: no bound
  double share = 1;           // of the whole call, for progress
  // The job that pruning made this one from. A GPU takes the same kernel, so that terms round
  // alike.
  const Job* unpruned = nullptr;
};

enum class Explanation : uint8_t { Schedule, Source };

class Device {
 public:
  virtual void run(const Routine& routine, const Job& job, const Options& options,
                   Progress& progress) const = 0;
  // The working memory that run() takes. It reads no data.
  virtual int64_t working_bytes(const Routine& routine, const Job& job, const Options& options,
                                Progress& progress) const = 0;
  virtual void compile(const Routine& routine, Dtype dtype, const Options& options,
                       Progress& progress) const = 0;
  virtual std::string explain(const Routine& routine, Explanation part, Dtype dtype,
                              const Options& options) const = 0;

 protected:
  ~Device() = default;
};

}  // namespace kr
