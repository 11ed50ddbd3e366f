#pragma once

// Sums, products and powers of named covariances, each on its own columns and with its own
// parameters. <kreduce/covariance.h> has the rules.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "solve/model/named_covariance.h"

namespace kr::solve {

// The arguments of kr_covariance_create.
struct CovariancePart {
  std::string name;
  std::string label;             // empty for the default
  std::vector<int64_t> columns;  // empty for all
  int64_t scale_dim;
  double order;
};

class CompositeCovariance {
 public:
  enum class Operation : uint8_t { Part, Sum, Product, Power };

  // These throw KR_ERR_ARGUMENT or KR_ERR_LIMIT.
  explicit CompositeCovariance(CovariancePart part);
  CompositeCovariance(Operation operation, const CompositeCovariance& left,
                      const CompositeCovariance& right);
  CompositeCovariance(const CompositeCovariance& base, int64_t exponent);

  // Gives what the names of each part's parameters begin with, from left to right.
  std::span<const std::string> prefixes() const { return prefixes_; }

  // See kr_covariance_text.
  KernelFormula text(std::optional<ModelKind> kind, int64_t dim,
                     std::span<const NamedParameter> parameters) const;

 private:
  // Operands come before the node that combines them, and the whole comes last.
  struct Node {
    Operation operation;
    size_t left;  // or the number of a part
    size_t right = 0;
    int64_t exponent = 1;
  };

  void append(const CompositeCovariance& other);
  void finish(const Node& whole);
  std::vector<bool> choose_variances(std::optional<ModelKind> kind,
                                     std::span<const NamedParameter> parameters) const;

  std::vector<Node> nodes_;
  std::vector<CovariancePart> parts_;
  std::vector<std::string> prefixes_;
};

// Throws KR_ERR_ARGUMENT for values that this parameter of a named kernel cannot take in a fit.
void check_sign(std::string_view parameter, std::span<const double> values);

}  // namespace kr::solve
