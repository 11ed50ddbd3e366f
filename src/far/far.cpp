#include "far/far.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <new>

#include "base/batch.h"
#include "base/error.h"
#include "base/statistics.h"
#include "dispatch/host_job.h"
#include "far/costs.h"
#include "far/relative_sum.h"
#include "far/side.h"
#include "platform/memory_limit.h"

namespace kr::far {
namespace {

// The rounding of exact rows would hide any smaller error from the check.
double finest_accuracy(Dtype dtype) { return dtype == Dtype::Float32 ? 2e-6 : 1e-13; }

const Analysis& analysis_of(const CompiledStatement& compiled, const Analyses& analyses) {
  return analyses.get({}, [&] { return std::make_unique<Analysis>(compiled.statement); });
}

double likely_cycles(const Costs& costs, const Pieces& pieces, double rows, double columns) {
  return costs.overhead(rows, columns) +
         costs.per_point(static_cast<int>(pieces.separation.row_point.size())) *
             std::sqrt(rows * columns);
}

Job element_of(const Job& job, const BatchIndex& index) {
  Job element = job;
  element.batch = {};
  element.share /= static_cast<double>(job.batch.count());
  for (size_t k = 0; k < job.operand_count(); ++k) {
    Operand& operand = element.operand(k);
    operand.data += index.offset(std::exchange(operand.batch_strides, {})) * size_of(operand.dtype);
  }
  return element;
}

class FarExecution final : public Execution {
 public:
  FarExecution(Request request, const Pieces& pieces, const Job& job,
               std::unique_ptr<Execution> exact)
      : request_(std::move(request)),
        pieces_(pieces),
        job_(job),
        on_host_(job),
        exact_(std::move(exact)) {}

  int64_t workspace_bytes(Call& call) override {
    return std::max(exact_->workspace_bytes(call),
                    part_budget(call) + (call.on_cpu_alone() ? room(call) : 0));
  }

  void enqueue(Call& call) override {
    if (on_host_.run(call, [&] { return sum(call); })) return;
    if (request_.fixed != nullptr) request_.fixed->plan.reset();
    exact_->enqueue(call);
    skipped_ = exact_->pairs_skipped();
  }

  bool beats(Call& /*call*/, double /*share*/) override { return true; }
  double pairs_skipped() const override { return skipped_; }

 private:
  // For each job that it runs.
  int64_t part_budget(const Call& call) const {
    constexpr int64_t kAmple = int64_t{256} << 20;
    if (job_.memory_budget == 0) return kAmple;
    return std::clamp<int64_t>(job_.memory_budget / (call.on_cpu_alone() ? 8 : 1), 1, kAmple);
  }

  // For its own arrays. On a GPU, the budget does not count the host's memory.
  int64_t room(const Call& call) const {
    const Separation& separation = pieces_.separation;
    int64_t values = 48 + job_.outputs[0].dim + std::ssize(separation.factors) +
                     4 * (pieces_.field_count() + pieces_.weight_count());
    for (const Operand& input : job_.inputs) values += input.dim;
    const int64_t ample =
        (int64_t{1} << 30) + checked_product(job_.rows + job_.columns, values * kRealBytes);
    return job_.memory_budget > 0 && call.on_cpu_alone()
               ? std::min(ample, job_.memory_budget - part_budget(call))
               : ample;
  }

  bool sum(Call& call) {
    double worst = 0;
    double pairs = 0;
    try {
      const Room allowed(std::min(room(call), memory_limit().bytes / 4 * 3));
      for (int64_t element = 0; element < job_.batch.count(); ++element) {
        const Job job = element_of(on_host_.job(), BatchIndex(job_.batch, element));
        Problem problem{request_.compiled, pieces_, job, call, allowed, part_budget(call)};
        if (request_.fixed != nullptr) {
          sum_fixed(problem, *request_.fixed);
        } else {
          worst =
              std::max(worst, sum_to_accuracy(problem, request_.totalled, request_.kept, element));
        }
        call.progress.advance(problem.share_left);
        pairs += problem.pairs_evaluated;
      }
    } catch (const Declined&) {
      return false;
    } catch (const std::bad_alloc&) {
      return false;  // The memory of an exact job does not grow with its size.
    } catch (const Error& error) {
      if (error.status() != KR_ERR_MEMORY) throw;
      return false;
    }
    skipped_ = all_pairs_of(job_) - pairs;
    record(Statistic::FarFieldSums);
    if (request_.fixed == nullptr) {
      set_statistic(Statistic::FarFieldError, static_cast<int64_t>(std::ceil(worst * 1e18)));
    }
    return true;
  }

  Request request_;
  const Pieces& pieces_;
  const Job& job_;
  HostJob on_host_;
  std::unique_ptr<Execution> exact_;
  double skipped_ = 0;
};

}  // namespace

std::unique_ptr<Execution> prepare(Request request, const Job& job, Call& call,
                                   std::unique_ptr<Execution> exact) {
  const Options& options = call.options;
  const bool is_wanted = request.fixed != nullptr ? job.batch.count() == 1
                                                  : options.accuracy >= finest_accuracy(job.dtype);
  // The host makes the plan, so it has to wait for the data.
  if (!is_wanted || call.blocking == Blocking::Never || job.pattern != nullptr || job.is_empty() ||
      job.columns == 0 || job.gives_state() || job.earlier_state() != nullptr ||
      job.outputs.size() > 1 ||
      std::max(job.rows, job.columns) > std::numeric_limits<int32_t>::max()) {
    return exact;
  }
  const Pieces* pieces = analysis_of(request.compiled, request.analyses).pieces.get();
  if (pieces == nullptr) return exact;
  if (request.fixed == nullptr && !options.prune_always) {
    const Costs costs(*pieces, job.dtype, call, options.accuracy);
    const auto rows = static_cast<double>(job.rows);
    const auto columns = static_cast<double>(job.columns);
    // A small job pays more for each point. Without invariance, only a plan can tell the cost.
    const double least = pieces->invariant ? 2.5 * likely_cycles(costs, *pieces, rows, columns)
                                           : 3 * costs.overhead(rows, columns);
    if (costs.near(rows, columns) < least) return exact;
  }
  return std::make_unique<FarExecution>(std::move(request), *pieces, job, std::move(exact));
}

double likely_share(const CompiledStatement& compiled, const Analyses& analyses, double rows,
                    double columns, const Call& call, double accuracy) {
  const Pieces* pieces = analysis_of(compiled, analyses).pieces.get();
  if (pieces == nullptr) return HUGE_VAL;
  const Costs costs(*pieces, Dtype::Float64, call, accuracy);
  return likely_cycles(costs, *pieces, rows, columns) / costs.near(rows, columns);
}

std::string explain(const CompiledStatement& compiled, const Analyses& analyses, Dtype dtype,
                    const Options& options) {
  const Analysis& analysis = analysis_of(compiled, analyses);
  if (!analysis.pieces) return cat("The far field does not apply, since ", analysis.refusal, ".");
  const Pieces& pieces = *analysis.pieces;
  const auto counted = [](int64_t count, const char* noun) {
    return cat(count, " ", noun, count == 1 ? "" : "s");
  };
  const Separation& separation = pieces.separation;
  const std::string form = cat(
      counted(pieces.kernel_count(), "kernel"), " of ",
      pieces.invariant ? cat("x - y in ", counted(std::ssize(separation.row_point), "dimension"))
                       : cat("x in ", counted(std::ssize(separation.row_point), "dimension"),
                             " and y in ", separation.column_point.size()),
      ", with ", counted(pieces.weight_count(), "weight"), " and ",
      counted(pieces.field_count(), "field"));
  if (options.accuracy == 0)
    return cat("The far field is off, since no accuracy is given. It would apply to ", form, ".");
  if (options.accuracy < finest_accuracy(dtype)) {
    return cat("The far field does not apply, since the finest accuracy that it can check in ",
               name_of(dtype), " is ", finest_accuracy(dtype), ".");
  }
  return cat("The far field applies to ", form,
             ", in calls that are large enough and have no ranges",
             separation.masks_diagonal ? ", and whose rows and columns are the same points." : ".");
}

}  // namespace kr::far
