#include "solve/linear/solve.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/run.h"
#include "runtime/sharded_run.h"
#include "solve/linear/indefinite.h"
#include "solve/linear/inexact_solve.h"
#include "solve/linear/ridge_system.h"

namespace kr::solve {
namespace {

void check_square(const SolveArguments& arguments, const Sizes& sizes) {
  const Plan& plan = arguments.plan;
  const Variable& unknown = plan.inputs()[arguments.unknown];
  if (unknown.category != Category::I && unknown.category != Category::J) {
    fail(KR_ERR_ARGUMENT, "the unknown ", named(unknown.name),
         unknown.category == Category::Parameter ? " is a parameter, but" : "",
         " must be a Vj or a Vi");
  }
  const Shape shape = joined(sizes.batch, matrix_shape(sizes.count(unknown.category), unknown.dim));
  const Shape product = output_type(plan, arguments.inputs, 0).shape;
  if (product != shape) {
    fail(KR_ERR_SHAPE, "the matrix is not square: the unknown ", named(unknown.name), " has shape ",
         to_string(shape), " but its product has shape ", to_string(product));
  }
  require_shape(arguments.solution, "the solution", shape);
  if (arguments.start) require_shape(*arguments.start, "start", shape);
}

void check_alpha(const Tensor& alpha, const Shape& batch, int64_t n) {
  if (alpha.shape.count() == 1) return;
  for (const Shape& leading : {Shape{}, batch}) {
    if (alpha.shape == joined(leading, {1, {n}})) return;
    if (alpha.shape == joined(leading, matrix_shape(n, 1))) return;
  }
  fail(KR_ERR_SHAPE, named("alpha"), " has shape ", to_string(alpha.shape),
       " but must hold one value, or one for each of the ", n, either_order(" rows", " points"));
}

// Lists the buffers that the solution must not overlap. It may be the first guess itself.
std::vector<Tensor> buffers_read(const SolveArguments& arguments) {
  std::vector<Tensor> read = arguments.inputs;
  if (arguments.alpha) read.push_back(*arguments.alpha);
  const Tensor& solution = arguments.solution;
  const std::optional<Tensor>& start = arguments.start;
  if (start && (start->data != solution.data || start->strides != solution.strides)) {
    read.push_back(*start);
  }
  return read;
}

void require_finite_arguments(SolverCall& call, const SolveArguments& arguments) {
  for (int64_t k = 0; k < std::ssize(arguments.inputs); ++k) {
    const Variable& input = arguments.plan.inputs()[k];
    if (input.category == Category::Unused) continue;
    const char* side = arguments.transpose == nullptr ? "the right-hand side" : "the cotangent";
    call.require_finite(arguments.inputs[k],
                        k == arguments.unknown ? side : "the input " + input.name);
  }
  if (arguments.alpha) call.require_finite(*arguments.alpha, "alpha");
  if (arguments.start) call.require_finite(*arguments.start, "start");
}

// One problem of a batch. Each method that fails gives way to a surer and slower one.
class LinearProblem {
 public:
  LinearProblem(SolverCall& call, PlanMatrix& matrix, std::span<const double> ridge, Columns b,
                Columns x, StoppingRule rule)
      : call_(call), matrix_(matrix), ridge_(ridge), b_(b), x_(x), rule_(rule) {}

  Report solve() {
    if (matrix_.dtype() == Dtype::Float64) return solve_in_float64();
    const bool has_room = can_widen(call_, matrix_.input_elements());
    if (!has_room || !matrix_.gains_from_float64()) {
      const std::optional<Report> found = solve_definite();
      if (found && !falls_short(call_, *found)) return *found;
      if (found && !has_room) return with_no_room_to_widen(call_, *found);
    }
    matrix_.widen();
    return solve_and_round();
  }

 private:
  // Solves in the matrix's dtype. Gives nothing if the matrix is not positive definite there.
  std::optional<Report> solve_definite() {
    try {
      RidgeSystem system(call_, matrix_, ridge_);
      system.choose_preconditioner(rule_.tolerance);
      Report report = system.solve(b_, x_, rule_);
      if (!falls_short(call_, report) || system.dtype == Dtype::Float32 ||
          system.factor().rows > 0 || !matrix_.has_entries() ||
          !may_store_matrix(call_, matrix_.size())) {
        return report;
      }
      system.factorise();
      return system.solve(b_, x_, rule_);
    } catch (const Error& error) {
      if (error.status() != KR_ERR_INDEFINITE) throw;
      return std::nullopt;
    }
  }

  Report solve_in_float64() {
    const std::optional<Report> report = solve_definite();
    return report ? *report : solve_indefinite(call_, matrix_, ridge_, b_, x_, rule_);
  }

  // Solves for float32 inputs, once the matrix has been widened. On entry x holds the best that
  // float32 found.
  Report solve_and_round() {
    const Matrix<double> first = call_.fetch_matrix(x_.tensor());
    Report report = solve_in_float64();
    round_to(Dtype::Float32, x_.elements());
    RidgeMatrix system(call_, matrix_, ridge_);
    report.residual = bounded_residual(call_, matrix_, system, b_, x_);
    if (report.residual <= rule_.tolerance) return report;
    if (report.converged == 1) {
      report.converged = 0;
      report.message =
          cat("did not converge: the system was solved in float64, but rounding the ",
              "solution to float32 leaves a relative residual of ", rounded(report.residual),
              ". Pass float64 inputs, or add more to the diagonal");
    }
    if (report.residual > 1) {
      call_.copy(x_.tensor(), first.tensor());
      report.residual = bounded_residual(call_, matrix_, system, b_, x_);
      report.message +=
          cat(". An earlier iterate is returned, whose residual is ", rounded(report.residual));
    }
    return report;
  }

  SolverCall& call_;
  PlanMatrix& matrix_;
  std::span<const double> ridge_;
  Columns b_;
  Columns x_;
  StoppingRule rule_;
};

}  // namespace

Tensor problem_of(const Tensor& tensor, int element_ndim, const BatchIndex& index) {
  const int batch_ndim = tensor.shape.ndim - element_ndim;
  Tensor part{tensor.data, tensor.dtype, {}, {}, tensor.device};
  for (int axis = 0; axis < tensor.shape.ndim; ++axis) {
    if (axis >= batch_ndim) {
      part.strides[part.shape.ndim] = tensor.strides[axis];
      part.shape.push(tensor.shape[axis]);
    } else if (tensor.shape[axis] > 1 && tensor.data != nullptr) {
      part.data += index[axis] * tensor.strides[axis] * size_of(tensor.dtype);
    }
  }
  return part;
}

std::span<double> ridge_of(std::span<double> alpha, int64_t problem, int64_t rows) {
  return alpha.size() <= 1 ? alpha : alpha.subspan(problem * rows % std::ssize(alpha), rows);
}

Report solve_plan(const SolveArguments& arguments, const Options& options,
                  const SolverOptions& solver_options, Shards* shards) {
  const Sizes sizes = check_solve(arguments);
  SolverCall call(options, solver_options, buffers_read(arguments), {&arguments.solution, 1},
                  shards);
  return solve_checked(call, arguments, sizes);
}

Sizes check_solve(const SolveArguments& arguments) {
  const Plan& plan = arguments.plan;
  const Sizes sizes = infer_sizes(plan, arguments.inputs);
  check_square(arguments, sizes);
  const int64_t rows = sizes.count(plan.inputs()[arguments.unknown].category);
  if (arguments.alpha) check_alpha(*arguments.alpha, sizes.batch, rows);
  if (arguments.ranges != nullptr) arguments.ranges->check(plan.program().axis, sizes.m, sizes.n);
  return sizes;
}

Report solve_checked(SolverCall& call, const SolveArguments& arguments, const Sizes& sizes) {
  const Plan& plan = arguments.plan;
  const Shape& shape = arguments.solution.shape;
  if (call.shards != nullptr) {
    require_same_problem(plan, arguments.inputs, arguments.ranges, call.options(), *call.shards);
    call.shards->require_same("the unknown", cat(arguments.unknown));
  }
  Report report = Report::exact("there is nothing to solve");
  if (!call.any_shard(shape.count() > 0)) return report;
  require_finite_arguments(call, arguments);

  const Matrix<double> ridges =
      arguments.alpha ? call.fetch_matrix(*arguments.alpha) : Matrix<double>(call.memory, 1, 1);
  const OwnedTensor solutions = arguments.start ? call.fetch(*arguments.start, Dtype::Float64)
                                                : OwnedTensor(call.memory, Dtype::Float64, shape);
  const StoppingRule rule = StoppingRule::of(call, sizes.dtype == Dtype::Float32 ? 1e-4 : 1e-8);
  PlanMatrix matrix(call, plan, arguments.unknown, arguments.ranges, arguments.transpose);
  matrix.accuracy = call.given_accuracy();
  const int64_t problems = sizes.batch.count();
  BatchIndex index(sizes.batch);
  for (int64_t problem = 0; problem < problems; ++problem, index.next()) {
    const SolverCall::ProgressRange progress(call, problem, problems);
    std::vector<Tensor> inputs = arguments.inputs;
    for (size_t k = 0; k < inputs.size(); ++k) {
      const Category category = plan.inputs()[k].category;
      if (category == Category::Unused) continue;
      inputs[k] =
          problem_of(inputs[k], element_ndim(plan.program(), plan.program().inputs[k]), index);
    }
    const OwnedTensor y = call.fetch(inputs[arguments.unknown], Dtype::Float64);
    inputs[arguments.unknown].dtype = sizes.dtype;
    matrix.bind(std::move(inputs));
    const auto as_columns = [&](const Tensor& packed) {
      const int64_t width = matrix.right_hand_sides();
      return Columns{reinterpret_cast<double*>(packed.data), matrix.size(), width, width};
    };
    LinearProblem system(call, matrix, ridge_of(ridges.elements(), problem, y.shape[0]),
                         as_columns(y), as_columns(problem_of(solutions, 2, index)), rule);
    report.include(system.solve());
  }
  const OwnedTensor result = call.fetch(solutions, sizes.dtype);
  call.require_finite(result, cat("the solution, in ", name_of(sizes.dtype), ','));
  call.copy(arguments.solution, result);
  return report;
}

}  // namespace kr::solve
