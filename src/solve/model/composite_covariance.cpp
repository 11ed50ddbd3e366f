#include "solve/model/composite_covariance.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/limits.h"

namespace kr::solve {
namespace {

constexpr auto kDefaultOrder = static_cast<double>(KR_DEFAULT);
constexpr double kDefaultSmoothness = 2.5;
constexpr int64_t kHighestPower = int64_t{1} << 24;  // float32 holds it exactly

bool is_plain_name(std::string_view text) {
  constexpr std::string_view kAllowed =
      "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  return text.find_first_not_of(kAllowed) == std::string_view::npos && kAllowed.find(text[0]) >= 10;
}

int64_t degree_of(const CovariancePart& part) {
  if (part.order == kDefaultOrder) return KR_DEFAULT;
  if (std::abs(part.order) < 1e18 && part.order == std::floor(part.order)) {
    return static_cast<int64_t>(part.order);
  }
  fail(KR_ERR_ARGUMENT, "the degree of the ", part.name, " kernel must be a whole number, not ",
       part.order);
}

std::string column_text(int64_t column) {
  return either_order("column ", "coordinate ") + numbered(column);
}

// Writes these columns of a point, each run of them as one Extract.
std::string columns_text(std::string_view point, std::span<const int64_t> columns) {
  std::string text(columns.empty() ? point : "");
  for (size_t first = 0, count = 1; first < columns.size(); first += count) {
    for (count = 1; first + count < columns.size(); ++count) {
      if (columns[first + count] != columns[first + count - 1] + 1) break;
    }
    const std::string run = cat("Extract(", point, ',', columns[first], ',', count, ')');
    text = first == 0 ? run : cat("Concat(", text, ',', run, ')');
  }
  return text;
}

// Gives the text of a part without its variance.
KernelFormula correlation_text(const CovariancePart& part, const std::string& prefix,
                               CovarianceRequest request) {
  for (const int64_t column : part.columns) {
    if (column >= 0 && column < request.dim) continue;
    fail(KR_ERR_ARGUMENT, "the ", part.label.empty() ? part.name : part.label, " kernel acts on ",
         column_text(column), ", but the points have ", request.dim, ", numbered from ",
         numbered(0));
  }
  if (part.name == "constant") return {"1", ""};
  if (!part.columns.empty()) request.dim = std::ssize(part.columns);
  request.name = part.name.c_str();
  request.scale_dim = part.scale_dim == 0 ? request.dim : part.scale_dim;
  const int64_t scales = count_scales(request, prefix);
  const KernelSymbols symbols{columns_text("x", part.columns), columns_text("y", part.columns),
                              prefix};
  if (part.name != "matern")
    return kernel_part(part.name, request.dim, scales, degree_of(part), symbols);
  return matern_part(part.order == kDefaultOrder ? kDefaultSmoothness : part.order, request.dim,
                     scales, symbols);
}

}  // namespace

CompositeCovariance::CompositeCovariance(CovariancePart part) {
  if (part.name != "matern" && part.name != "constant") part.name = find_kernel(part.name);
  if (!part.label.empty() && !is_plain_name(part.label)) {
    fail(KR_ERR_ARGUMENT, "a kernel cannot be called \"", part.label,
         "\": a name is made of ASCII letters, digits and _, and does not start with a digit");
  }
  std::set<int64_t> seen;
  for (const int64_t column : part.columns) {
    if (!seen.insert(column).second) {
      fail(KR_ERR_ARGUMENT, "the ", part.name, " kernel lists ", column_text(column), " twice");
    }
  }
  parts_.push_back(std::move(part));
  finish({Operation::Part, 0});
}

CompositeCovariance::CompositeCovariance(Operation operation, const CompositeCovariance& left,
                                         const CompositeCovariance& right) {
  append(left);
  append(right);
  finish({operation, left.nodes_.size() - 1, nodes_.size() - 1});
}

CompositeCovariance::CompositeCovariance(const CompositeCovariance& base, int64_t exponent) {
  if (exponent < 1 || exponent > kHighestPower) {
    fail(KR_ERR_ARGUMENT, "the power of a kernel must be from 1 to ", kHighestPower, ", not ",
         exponent);
  }
  append(base);
  finish({Operation::Power, nodes_.size() - 1, nodes_.size() - 1, exponent});
}

void CompositeCovariance::append(const CompositeCovariance& other) {
  const size_t earlier = nodes_.size();
  for (Node node : other.nodes_) {
    node.left += node.operation == Operation::Part ? parts_.size() : earlier;
    node.right += earlier;
    nodes_.push_back(node);
  }
  parts_.insert(parts_.end(), other.parts_.begin(), other.parts_.end());
}

void CompositeCovariance::finish(const Node& whole) {
  if (std::ssize(nodes_) >= kMaxVariables) {
    fail(KR_ERR_LIMIT, "a kernel may have at most ", kMaxVariables, " parts and operations");
  }
  nodes_.push_back(whole);
  std::map<std::string, int> counts;
  for (const CovariancePart& part : parts_) {
    std::string label = part.label;
    if (label.empty() && parts_.size() > 1) {
      const int count = ++counts[part.name];
      label = count == 1 ? part.name : cat(part.name, count);
    }
    const std::string prefix = label.empty() ? "" : label + '_';
    if (std::ranges::count(prefixes_, prefix) > 0) {
      fail(KR_ERR_ARGUMENT, "two parts of the kernel are called ", label, ": rename one");
    }
    prefixes_.push_back(prefix);
  }
}

// Says for each node whether it has a variance. A fit gives each term of a sum one, and a product
// just one among its factors: more would change nothing.
std::vector<bool> CompositeCovariance::choose_variances(
    std::optional<ModelKind> kind, std::span<const NamedParameter> parameters) const {
  std::vector<bool> given(nodes_.size());
  for (size_t k = 0; k < nodes_.size(); ++k) {
    const Node& node = nodes_[k];
    given[k] = node.operation != Operation::Part
                   ? given[node.left] || given[node.right]
                   : parts_[node.left].name == "constant" ||
                         length_of(parameters, prefixes_[node.left] + "variance");
  }
  std::vector<bool> needed(nodes_.size());
  needed.back() = kind == ModelKind::GaussianProcess;
  for (size_t k = nodes_.size(); k-- > 0;) {
    const Node& node = nodes_[k];
    if (node.operation == Operation::Part) {
      needed[k] = needed[k] || given[k];
    } else if (node.operation == Operation::Sum) {
      needed[node.left] = needed[k];
      needed[node.right] = kind.has_value();
    } else {
      needed[given[node.right] && !given[node.left] ? node.right : node.left] = needed[k];
    }
  }
  return needed;
}

KernelFormula CompositeCovariance::text(std::optional<ModelKind> kind, int64_t dim,
                                        std::span<const NamedParameter> parameters) const {
  std::string aliases = point_aliases(dim);
  const std::vector<bool> has_variance = choose_variances(kind, parameters);
  std::vector<std::string> texts;
  for (const Node& node : nodes_) {
    if (node.operation == Operation::Power) {
      texts.push_back(cat("Pow(", texts[node.left], ',', node.exponent, ')'));
    } else if (node.operation != Operation::Part) {
      const char* symbol = node.operation == Operation::Sum ? ") + (" : ") * (";
      texts.push_back(cat('(', texts[node.left], symbol, texts[node.right], ')'));
    } else {
      const std::string& prefix = prefixes_[node.left];
      KernelFormula part = correlation_text(
          parts_[node.left], prefix, {kind, nullptr, dim, KR_DEFAULT, KR_DEFAULT, parameters});
      if (has_variance[texts.size()]) {
        part = {cat(prefix, "variance * (", part.formula, ')'),
                cat(part.aliases, ", ", prefix, "variance=Pm(1)")};
      }
      texts.push_back(std::move(part.formula));
      aliases += part.aliases;
    }
  }
  return {std::move(texts.back()), std::move(aliases)};
}

void check_sign(std::string_view parameter, std::span<const double> values) {
  const bool may_be_0 = parameter.ends_with("variance") || parameter.ends_with("offset");
  for (const double value : values) {
    if (value < 0 || (value == 0 && !may_be_0)) {
      fail(KR_ERR_ARGUMENT, named(parameter), " must be ", may_be_0 ? "at least" : "above",
           " 0, not ", value);
    }
  }
}

}  // namespace kr::solve
