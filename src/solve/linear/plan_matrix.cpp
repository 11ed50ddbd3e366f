#include "solve/linear/plan_matrix.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "runtime/far_step.h"
#include "solve/algebra/derived_plan.h"
#include "solve/linear/linearity.h"

namespace kr::solve {
namespace {

// One GPU is roughly this many times as fast as the host.
constexpr double kGpuSpeed = 16;

// A function such as Exp takes about as long as this many operations of a matrix product.
constexpr double kFunctionCost = 30;

// With fewer points, planning takes about as long as it would save.
constexpr int64_t kLeastPointsToSkip = 8192;
// About the relative error that a solve needs of its products.
constexpr double kUsualError = 1e-10;
// A plan is tried if it would pay even at this error, since a smooth kernel is far cheaper than
// most.
constexpr double kLooseError = 1e-3;

double term_cost(const Graph& graph, NodeId term) {
  double cost = 1;
  for (const NodeId id : graph.reachable(std::array{term})) {
    const Node node = graph[id];
    const bool is_function = node.op >= Op::Sqrt && node.op <= Op::Sigmoid;
    if (node.op > Op::Pin) cost += node.dim * (is_function ? kFunctionCost : 2);
  }
  return cost;
}

// Counts the intervals of a block of rows that hold this column.
double times_listed(const Pattern& pattern, const Pattern::Block& block, int64_t column) {
  return static_cast<double>(std::ranges::count_if(
      pattern.columns(block), [&](Interval at) { return at.begin <= column && column < at.end; }));
}

// An entry outside the ranges may be NaN, and must still give 0.
double repeated(double entry, double times) { return times == 0 ? 0 : entry * times; }

// Copies the first rows of these columns of a Vij.
OwnedTensor columns_of(SolverCall& call, Tensor entries, int64_t rows,
                       std::span<const int64_t> columns) {
  OwnedTensor gathered(call.memory, entries.dtype,
                       {3, {rows, std::ssize(columns), entries.shape[2]}});
  const auto column = [&](Tensor all, int64_t j) {
    all.data += j * all.strides[1] * size_of(all.dtype);
    all.shape = {3, {rows, 1, all.shape[2]}};
    return all;
  };
  for (int64_t k = 0; k < std::ssize(columns); ++k) {
    call.copy(column(gathered, k), column(entries, columns[k]));
  }
  return gathered;
}

void require_finite_entry(double entry, int64_t row, int64_t column) {
  if (std::isfinite(entry)) return;
  fail(KR_ERR_NOT_FINITE, "the formula gives ", std::isnan(entry) ? "NaN" : "an infinity",
       " for the points ", numbered(row), " and ", numbered(column),
       either_base(" (counted from 0)", ""));
}

}  // namespace

PlanMatrix::PlanMatrix(SolverCall& call, const Plan& plan, int64_t unknown, const Ranges* ranges,
                       const Plan* transpose)
    : call_(call),
      plan_(plan),
      unknown_(unknown),
      ranges_(ranges),
      transpose_(transpose),
      coupling_(plan.inputs()[unknown].dim) {
  const Program& program = plan.program();
  const Step& step = program.steps[0];
  if (program.steps.size() != 1 || step.domain != Domain::Pairs ||
      step.onto == plan.inputs()[unknown].category) {
    return;
  }
  if (scales_unknown(program.graph, step.term, program.inputs[unknown])) coupling_ = 1;
  const ParsedFormula formula = entry_formula();
  entry_cost_ = term_cost(formula.graph, formula.term) / static_cast<double>(coupling_);
  dense_.emplace(recipe_for("Dense"), formula);
  diagonal_.emplace(recipe_for("Diagonal"), formula);
}

// Rewrites the term as a sum over j, with an unknown of `coupling_` components. Where the unknown
// is a unit vector, the term is a column of K. The indices become inputs, so that they are gathered
// with the points.
ParsedFormula PlanMatrix::entry_formula() const {
  const Program& program = plan_.program();
  const Step& step = program.steps[0];
  ParsedFormula formula;
  std::vector<ArrayId> arrays = program.inputs;
  for (const ArrayId index : {program.index_i, program.index_j}) {
    if (index != kNoArray) arrays.push_back(index);
  }
  for (const ArrayId array : arrays) {
    Variable variable = program.arrays[array];
    if (variable.category == Category::I || variable.category == Category::J) {
      variable.category = variable.category == step.onto ? Category::I : Category::J;
    }
    formula.variables.push_back(std::move(variable));
  }
  const bool narrows = formula.variables[unknown_].dim != coupling_;
  formula.variables[unknown_].dim = static_cast<int32_t>(coupling_);
  std::vector<NodeId> copies(program.graph.size(), kNoNode);
  std::vector<bool> depends(copies.size());
  for (const NodeId id : program.graph.reachable(std::array{step.term})) {
    const Node node = program.graph[id];
    if (node.op == Op::Variable) {
      const auto input = std::ranges::find(arrays, node.index) - arrays.begin();
      depends[id] = input == unknown_;
      copies[id] = formula.graph.variable(static_cast<int32_t>(input), formula.variables[input].dim,
                                          formula.variables[input].integer);
      continue;
    }
    depends[id] = std::ranges::any_of(node.arguments(), [&](NodeId arg) { return depends[arg]; });
    std::array<NodeId, 3> args = {kNoNode, kNoNode, kNoNode};
    std::ranges::transform(node.arguments(), args.begin(), [&](NodeId arg) {
      return copies[narrows && depends[id] ? program.graph.unrepeated(arg) : arg];
    });
    copies[id] = formula.graph.copy(program.graph, id, args);
  }
  formula.term = copies[step.term];
  return formula;
}

void PlanMatrix::bind(std::vector<Tensor> inputs) {
  inputs_ = std::move(inputs);
  widened_.clear();
  fixed_.reset();
  serial_ = call_.new_serial();
  first_point_ = call_.shards == nullptr ? 0 : call_.shards->sum_before(points());
  all_points_ = static_cast<int64_t>(call_.total_over_shards(static_cast<double>(points())));
  indices_.clear();
  const Program& program = plan_.program();
  for (const ArrayId index : {program.index_i, program.index_j}) {
    if (index == kNoArray || !has_entries()) continue;
    const Options& options = call_.options();
    const int64_t offset = index == program.index_i ? options.offset_i : options.offset_j;
    const Tensor& made =
        indices_.emplace_back(call_.memory, Dtype::Int64, matrix_shape(points(), 1));
    auto* const values = reinterpret_cast<int64_t*>(made.data);
    std::iota(values, values + points(), options.index_base + offset + first_point_);
  }
}

std::vector<Tensor> PlanMatrix::entry_inputs() const {
  std::vector<Tensor> inputs = inputs_;
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (plan_.inputs()[k].category != Category::IJ) continue;
    if (plan_.program().steps[0].onto == Category::J)
      std::swap(inputs[k].strides[0], inputs[k].strides[1]);
  }
  inputs.insert(inputs.end(), indices_.begin(), indices_.end());
  return inputs;
}

bool PlanMatrix::has_points() const {
  return has_entries() && coupling_ == 1 && ranges_ == nullptr && call_.shards == nullptr &&
         std::ranges::count(plan_.inputs(), Category::IJ, &Variable::category) == 0 &&
         points() < INT32_MAX;
}

Entries PlanMatrix::entries() const {
  std::vector<Tensor> inputs = entry_inputs();
  double one = 1;
  inputs[unknown_] = {
      reinterpret_cast<std::byte*>(&one), Dtype::Float64, matrix_shape(points(), 1), {0, 0}};
  return {call_, *dense_, inputs};
}

int64_t PlanMatrix::point_dim() const {
  const ParsedFormula formula = entry_formula();
  int64_t dim = 0;
  for (const NodeId id : formula.graph.reachable(std::array{formula.term})) {
    const Node node = formula.graph[id];
    if (node.op == Op::Variable && formula.variables[node.index].category == Category::I)
      dim += node.dim;
  }
  return dim;
}

int64_t PlanMatrix::input_elements() const {
  int64_t count = 0;
  for (const Tensor& input : inputs_) count += input.shape.count();
  return count;
}

void PlanMatrix::widen() {
  fixed_.reset();
  serial_ = call_.new_serial();
  for (int64_t k = 0; k < std::ssize(inputs_); ++k) {
    if (k == unknown_ || plan_.inputs()[k].category == Category::Unused) {
      inputs_[k] = packed_tensor(Dtype::Float64, inputs_[k].shape);
    } else if (!plan_.inputs()[k].integer) {
      inputs_[k] = widened_.emplace_back(call_.fetch(inputs_[k], Dtype::Float64));
    }
  }
}

const Pattern& PlanMatrix::pattern() const {
  const Program& program = plan_.program();
  return ranges_->pattern(program.axis, program.steps[0].onto == Category::J ? 0 : 1,
                          call_.progress());
}

double PlanMatrix::product_cost() const {
  auto pairs = static_cast<double>(all_points_) * static_cast<double>(all_points_);
  if (ranges_ != nullptr) {
    pairs = 0;
    for (const Pattern::Block& block : pattern().blocks) {
      for (const Interval interval : pattern().columns(block)) {
        pairs += static_cast<double>(block.rows.size()) * static_cast<double>(interval.size());
      }
    }
  }
  double speed = 0;
  for (const DeviceId device : call_.options().devices) speed += device == kCpu ? 1 : kGpuSpeed;
  if (dtype() == Dtype::Float32) speed *= 2;
  return fixed_operator().share_of_dense() * pairs * static_cast<double>(coupling_ * coupling_) *
         (entry_cost_ + 2 * static_cast<double>(right_hand_sides())) / speed;
}

bool PlanMatrix::may_skip_pairs() const {
  const Options& options = call_.options();
  return has_entries() && ranges_ == nullptr && call_.shards == nullptr &&
         (accuracy > 0 ||
          (options.prune && (options.prune_always || points() >= kLeastPointsToSkip)));
}

double PlanMatrix::far_share_at(double relative_error) const {
  return kr::far_share(transpose_ == nullptr ? plan_ : *transpose_, points(), points(),
                       call_.options(), relative_error);
}

bool PlanMatrix::gains_from_float64() const {
  return dtype() == Dtype::Float32 && accuracy == 0 && may_skip_pairs() &&
         far_share_at(kUsualError) < 0.3;
}

std::optional<double> PlanMatrix::far_share() const {
  if (dtype() == Dtype::Float32 && accuracy == 0) return std::nullopt;
  const double least = far_share_at(accuracy > 0 ? accuracy : kLooseError);
  if (least >= (call_.options().prune_always ? HUGE_VAL : 0.5)) return std::nullopt;
  return accuracy > 0 ? least : far_share_at(kUsualError);
}

// A few columns show how many entries count. Boxes hold several times as many.
std::optional<double> PlanMatrix::pruned_share() const {
  constexpr int64_t kMostDimensions = 6;
  constexpr int64_t kSampled = 8;
  constexpr double kBoxExcess = 4;
  if (point_dim() > kMostDimensions || !call_.options().prune) return std::nullopt;
  const Matrix<double> column(call_.memory, 1, size());
  int64_t counted = 0;
  for (int64_t k = 0; k < kSampled; ++k) {
    const int64_t which = (2 * k + 1) * size() / (2 * kSampled);
    columns({&which, 1}, column);
    const double least = kUsualError * std::abs(column(0, which));
    counted += std::ranges::count_if(column.elements(),
                                     [&](double entry) { return std::abs(entry) > least; });
  }
  const double share =
      kBoxExcess * static_cast<double>(counted) / static_cast<double>(kSampled * size());
  return share < 1 ? std::optional(std::max(share, 500 / static_cast<double>(size())))
                   : std::nullopt;
}

// A fit changes the parameters in place.
FixedOperator& PlanMatrix::fixed_operator() const {
  if (!may_skip_pairs())
    return fixed_ ? *fixed_ : fixed_.emplace(call_, std::nullopt, std::nullopt);
  std::vector<double> parameters;
  for (int64_t k = 0; k < std::ssize(inputs_); ++k) {
    if (plan_.inputs()[k].category != Category::Parameter || plan_.inputs()[k].integer) continue;
    const std::vector<double> own = call_.fetch_vector(inputs_[k]);
    parameters.insert(parameters.end(), own.begin(), own.end());
  }
  if (fixed_ && parameters == fixed_parameters_) return *fixed_;
  fixed_.emplace(call_, far_share(), pruned_share());
  fixed_parameters_ = std::move(parameters);
  return *fixed_;
}

void PlanMatrix::multiply(Columns v, Columns out) {
  const Shape shape = inputs_[unknown_].shape;
  const auto by_points = [&](Columns columns) {
    return Columns{columns.data, shape[0], shape[1], shape[1]}.tensor();
  };
  // Parameters are left out, since a fit changes them in place.
  std::vector<Tensor> points;
  for (int64_t k = 0; k < std::ssize(inputs_); ++k) {
    const Category category = plan_.inputs()[k].category;
    if (k != unknown_ && (category == Category::I || category == Category::J)) {
      points.push_back(inputs_[k]);
    }
  }
  const SolverCall::BoundPoints bound(call_, serial_, points);
  const auto run_product = [&](const Tensor& vector, const Tensor& product) {
    std::vector<Tensor> inputs = inputs_;
    inputs[unknown_] = vector;
    if (transpose_ != nullptr) inputs.push_back(vector);
    const auto run = [&] {
      call_.run_across_shards(transpose_ == nullptr ? plan_ : *transpose_, inputs, ranges_,
                              {&product, 1});
    };
    fixed_ ? fixed_operator().multiply(v, coupling_, run) : run();
  };
  if (dtype() == Dtype::Float64) return run_product(by_points(v), by_points(out));
  const OwnedTensor product(call_.memory, dtype(), shape);
  run_product(call_.fetch(by_points(v), dtype()), product);
  call_.copy(by_points(out), product);
}

std::vector<double> PlanMatrix::diagonal() {
  std::vector<double> entries(size());
  const OwnedTensor blocks(call_.memory, dtype(), matrix_shape(points(), coupling_));
  for (int64_t component = 0; component < coupling_; ++component) {
    const Matrix<double> unit(call_.memory, 1, coupling_);
    unit(0, component) = 1;
    const OwnedTensor typed_unit = call_.fetch(unit.tensor(), dtype());
    std::vector<Tensor> inputs = entry_inputs();
    inputs[unknown_] = {typed_unit.data, dtype(), blocks.shape, {0, 1}};
    call_.run(*diagonal_, inputs, nullptr, blocks);
    const Matrix<double> values = call_.fetch_matrix(blocks);
    for (int64_t i = 0; i < points(); ++i)
      entries[i * coupling_ + component] = values(i, component);
  }
  if (ranges_ != nullptr) {
    std::vector<double> times(points());
    for (const Pattern::Block& block : pattern().blocks) {
      for (const Interval interval : pattern().columns(block)) {
        const int64_t end = std::min(block.rows.end, interval.end);
        for (int64_t i = std::max(block.rows.begin, interval.begin); i < end; ++i) ++times[i];
      }
    }
    for (int64_t k = 0; k < size(); ++k) entries[k] = repeated(entries[k], times[k / coupling_]);
  }
  for (int64_t k = 0; k < size(); ++k)
    require_finite_entry(entries[k], k / coupling_, k / coupling_);
  return entries;
}

void PlanMatrix::columns(std::span<const int64_t> which, Columns out) const {
  const int64_t count = std::ssize(which);
  const int64_t rows = out.columns / coupling_;
  const Matrix<double> units(call_.memory, count, coupling_);
  std::vector<int64_t> chosen;
  for (int64_t k = 0; k < count; ++k) {
    units(k, which[k] % coupling_) = 1;
    chosen.push_back(which[k] / coupling_);
  }
  std::vector<Tensor> inputs = entry_inputs();
  std::vector<OwnedTensor> gathered(inputs.size());
  for (int64_t k = 0; k < std::ssize(inputs); ++k) {
    const Category category = dense_->inputs()[k].category;
    if (category == Category::I) inputs[k] = rows_of(inputs[k], 0, rows);
    if (category == Category::IJ)
      inputs[k] = gathered[k] = columns_of(call_, inputs[k], rows, chosen);
    if (category != Category::J) continue;
    inputs[k] = gathered[k] = k == unknown_
                                  ? call_.fetch(units.tensor(), dtype())
                                  : call_.gather_over_shards(inputs[k], first_point_, chosen);
  }
  const auto as_dense = [&](Tensor by_columns) {
    by_columns.shape = {3, {rows, count, coupling_}};
    by_columns.strides = {coupling_, by_columns.strides[0], 1};
    return by_columns;
  };
  if (dtype() == Dtype::Float64) {
    call_.run(*dense_, inputs, nullptr, as_dense(out.tensor()));
  } else {
    const OwnedTensor narrow(call_.memory, dtype(), matrix_shape(count, out.columns));
    call_.run(*dense_, inputs, nullptr, as_dense(narrow));
    call_.copy(out.tensor(), narrow);
  }
  if (ranges_ != nullptr) apply_ranges(chosen, out);
  for (int64_t k = 0; k < count; ++k) {
    const double* column = &out(k, 0);
    const int64_t i = std::find_if_not(column, column + out.columns,
                                       [](double entry) { return std::isfinite(entry); }) -
                      column;
    if (i < out.columns) require_finite_entry(column[i], first_point_ + i / coupling_, chosen[k]);
  }
}

void PlanMatrix::apply_ranges(std::span<const int64_t> which, Columns out) const {
  for (int64_t k = 0; k < out.rows; ++k) {
    int64_t next = 0;
    const auto scale_up_to = [&](int64_t point, double times) {
      for (const int64_t end = std::min(point * coupling_, out.columns); next < end; ++next) {
        out(k, next) = repeated(out(k, next), times);
      }
    };
    for (const Pattern::Block& block : pattern().blocks) {
      scale_up_to(block.rows.begin, 0);
      scale_up_to(block.rows.end, times_listed(pattern(), block, which[k]));
    }
    scale_up_to(points(), 0);
  }
}

}  // namespace kr::solve
