// With A = K + diag(alpha) and A b = y, a change in the inputs moves the solution by
//   db = inverse(A) (dy - dK b - d(alpha) b).
// So for a cotangent g, one solve gives the multiplier m = inverse(A') g, and every gradient is
// that of m'(y - K b - alpha b) with m and b held.
#include "solve/linear/solve_derivative.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/error.h"

namespace kr::solve {
namespace {

// The share of the progress that goes to the solve, and not to the passes after it.
constexpr double kSolveShare = 0.9;

void check_gradient(const SolveArguments& solved, const WantedGradient& gradient) {
  if (gradient.input != KR_INPUT_ALPHA) {
    require_shape(gradient.output, "the gradient in " + solved.plan.inputs()[gradient.input].name,
                  solved.inputs[gradient.input].shape);
  } else if (solved.alpha || gradient.output.shape.count() != 1) {
    require_shape(gradient.output, "the gradient in alpha",
                  solved.alpha ? solved.alpha->shape : Shape{1, {1}});
  }
}

// Problems that share a right-hand side add up their multipliers.
void store_side_gradient(SolverCall& call, const Shape& batch, std::span<const double> multiplier,
                         const Tensor& output) {
  const OwnedTensor total(call.memory, Dtype::Float64, output.shape);
  BatchIndex index(batch);
  for (size_t at = 0; at < multiplier.size(); index.next()) {
    const Tensor part = problem_of(total, 2, index);
    for (double& sum : std::span(reinterpret_cast<double*>(part.data), part.shape.count())) {
      sum += multiplier[at++];
    }
  }
  call.copy(output, total);
}

void store_alpha_gradient(SolverCall& call, const Tensor& solution, MatrixView<double> multiplier,
                          const Tensor& output) {
  const Matrix<double> b = call.fetch_matrix(solution);
  const Matrix<double> total(call.memory, output.shape.count(), 1);
  const int64_t rows = solution.shape[solution.shape.ndim - 2];
  for (int64_t i = 0; i < b.rows; ++i) {
    double& sum = for_row(ridge_of(total.elements(), i / rows, rows), i % rows);
    for (int64_t j = 0; j < b.columns; ++j) sum -= multiplier(i, j) * b(i, j);
  }
  // Where every shard has one value, it is the same alpha for all of them.
  if (!call.any_shard(total.rows != 1)) call.sum_over_shards(total.elements());
  call.store_vector(output, total.elements());
}

}  // namespace

Report solve_vjp(const SolveArguments& solved, const Tensor& cotangent,
                 std::span<const WantedGradient> wanted, ReversePlanOf reverse_plan,
                 const Options& options, const SolverOptions& solver_options, Shards* shards) {
  const Sizes sizes = check_solve(solved);
  require_shape(cotangent, "the cotangent", solved.solution.shape);
  std::vector<Tensor> read = solved.inputs;
  read.insert(read.end(), {solved.solution, cotangent, solved.alpha.value_or(Tensor())});
  std::vector<Tensor> outputs;
  std::string numbers;
  // The inputs of the kernel share their passes.
  std::vector<int64_t> in_kernel;
  std::vector<Tensor> of_kernel;
  for (const WantedGradient& gradient : wanted) {
    if (gradient.input != KR_INPUT_ALPHA && gradient.input != solved.unknown &&
        std::ranges::count(in_kernel, gradient.input) == 0) {
      in_kernel.push_back(gradient.input);
      of_kernel.push_back(gradient.output);
    }
    outputs.push_back(gradient.output);
    numbers += cat(gradient.input, ' ');
  }
  const Plan* gradients = in_kernel.empty() ? nullptr : &reverse_plan(in_kernel);
  for (const WantedGradient& gradient : wanted) check_gradient(solved, gradient);
  SolverCall call(options, solver_options, read, outputs, shards);
  if (shards != nullptr) shards->require_same("the gradients that are wanted", numbers);

  const OwnedTensor typed_multiplier(call.memory, sizes.dtype, cotangent.shape);
  SolveArguments transposed = solved;
  transposed.inputs[solved.unknown] = cotangent;
  transposed.solution = typed_multiplier;
  transposed.transpose = &reverse_plan({solved.unknown});
  const Report report = [&] {
    const SolverCall::ProgressRange progress(call, 0.0, kSolveShare);
    return solve_checked(call, transposed, sizes);
  }();
  call.require_finite(solved.solution, "the solution");
  const Matrix<double> multiplier = call.fetch_matrix(typed_multiplier);

  // The reverse derivatives of K b take the solution, and the negated multiplier as a cotangent.
  const Matrix<double> negated = call.fetch_matrix(typed_multiplier);
  for (double& value : negated.elements()) value = -value;
  call.store_vector(typed_multiplier, negated.elements());
  std::vector<Tensor> inputs = solved.inputs;
  inputs[solved.unknown] = solved.solution;
  inputs.push_back(typed_multiplier);

  if (gradients != nullptr) {
    const SolverCall::Inexact inexact(call, {.accuracy = call.given_accuracy()});
    call.run_across_shards(*gradients, inputs, solved.ranges, of_kernel);
  }
  for (const auto& [input, output] : wanted) {
    if (input == solved.unknown) {
      store_side_gradient(call, sizes.batch, multiplier.elements(), output);
    } else if (input == KR_INPUT_ALPHA) {
      store_alpha_gradient(call, solved.solution, multiplier, output);
    } else {
      // An input may be asked for twice.
      const Tensor& first = of_kernel[std::ranges::find(in_kernel, input) - in_kernel.begin()];
      if (first.data != output.data) call.copy(output, first);
    }
  }
  call.advance_to(1);
  return report;
}

}  // namespace kr::solve
