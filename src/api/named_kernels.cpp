// The named kernels and their composites, as text and as the plans that models take.

#include <kreduce/covariance.h>
#include <kreduce/kreduce.h>

#include <memory>
#include <string_view>
#include <vector>

#include "api/buffer.h"
#include "api/call_options.h"
#include "api/collective.h"
#include "api/guard.h"
#include "api/plan_handle.h"
#include "solve/model/column_scales.h"
#include "solve/model/composite_covariance.h"

struct kr_covariance {
  kr::solve::CompositeCovariance composite;
};

namespace kr {
namespace {

ModelKind model_kind_named(std::string_view kind) {
  for (const ModelKind known : {ModelKind::GaussianProcess, ModelKind::Nystrom}) {
    if (kind == name_of(known)) return known;
  }
  fail(KR_ERR_ARGUMENT, "the kind of a model is gp or nystrom, not \"", kind, '"');
}

std::optional<ModelKind> kind_if_fitted(const char* kind) {
  return kind == nullptr ? std::nullopt : std::optional(model_kind_named(kind));
}

std::vector<solve::NamedParameter> read_named_parameters(const char* const* names,
                                                         const int64_t* lengths, int64_t count) {
  if (count < 0) fail(KR_ERR_ARGUMENT, "n_parameters must be at least 0, not ", count);
  std::vector<solve::NamedParameter> parameters;
  for (int64_t k = 0; k < count; ++k) {
    const char* name = required(required(names, "parameters")[k], "parameters[k]");
    const int64_t length = required(lengths, "lengths")[k];
    if (length < 0) fail(KR_ERR_ARGUMENT, "the parameter ", name, " cannot have length ", length);
    parameters.push_back({name, length});
  }
  return parameters;
}

// Where a formula and its aliases go. Both read NULL unless the call succeeds.
class KernelTextSlots {
 public:
  KernelTextSlots(char** formula, char** aliases) {
    store_if_wanted(aliases, nullptr);
    formula_ = &result_slot(formula, "formula");
    aliases_ = &result_slot(aliases, "aliases");
  }

  void give(const KernelFormula& text) const {
    std::unique_ptr<char, decltype(&kr_text_free)> formula(copy_text(text.formula), kr_text_free);
    *aliases_ = copy_text(text.aliases);
    *formula_ = formula.release();
  }

 private:
  char** formula_;
  char** aliases_;
};

kr_status combine_covariances(solve::CompositeCovariance::Operation operation,
                              const kr_covariance* left, const kr_covariance* right,
                              kr_covariance** combined, kr_error** error) {
  return guarded(error, [&] {
    kr_covariance*& result = result_slot(combined, "the result");
    result = new kr_covariance{
        {operation, required(left, "left")->composite, required(right, "right")->composite}};
  });
}

}  // namespace
}  // namespace kr

kr_status kr_kernel_formula(const char* name, int64_t dim, int64_t scale_dim, int64_t degree,
                            char** formula, char** aliases, kr_error** error) {
  return kr::guarded(error, [&] {
    const kr::KernelTextSlots slots(formula, aliases);
    slots.give(kr::kernel_formula(kr::required(name, "name"), dim, scale_dim, degree));
  });
}

kr_status kr_model_kernel(const char* kind, const char* name, int64_t dim, int64_t scale_dim,
                          int64_t degree, kr_plan** kernel, kr_error** error) {
  return kr::guarded(error, [&] {
    kr_plan*& result = kr::result_slot(kernel, "kernel");
    const kr::ModelKind model = kr::model_kind_named(kr::required(kind, "kind"));
    const kr::KernelFormula text =
        kr::solve::choose_covariance({model, name, dim, scale_dim, degree, {}}).text;
    result = new kr_plan{kr::Plan(
        kr::make_recipe(text.formula.c_str(), text.aliases.c_str(), nullptr, 1, 0, nullptr))};
  });
}

kr_status kr_kernel_choose(const char* kind, const char* name, int64_t dim, int64_t scale_dim,
                           int64_t degree, const char* const* parameters, const int64_t* lengths,
                           int64_t n_parameters, const char** chosen, char** formula,
                           char** aliases, kr_error** error) {
  return kr::guarded(error, [&] {
    kr::store_if_wanted(chosen, nullptr);
    const kr::KernelTextSlots slots(formula, aliases);
    const auto model = kr::kind_if_fitted(kind);
    const auto named = kr::read_named_parameters(parameters, lengths, n_parameters);
    const auto found = kr::solve::choose_covariance({model, name, dim, scale_dim, degree, named});
    slots.give(found.text);
    kr::store_if_wanted(chosen, found.name);
  });
}

kr_status kr_covariance_create(const char* name, const char* label, const int64_t* columns,
                               int64_t n_columns, int64_t scale_dim, double order,
                               kr_covariance** covariance, kr_error** error) {
  return kr::guarded(error, [&] {
    kr_covariance*& result = kr::result_slot(covariance, "covariance");
    if (n_columns < 0) kr::fail(KR_ERR_ARGUMENT, "n_columns must be at least 0, not ", n_columns);
    if (n_columns > 0) kr::required(columns, "columns");
    kr::solve::CovariancePart part{kr::required(name, "name"), label == nullptr ? "" : label,
                                   std::vector(columns, columns + n_columns), scale_dim, order};
    result = new kr_covariance{kr::solve::CompositeCovariance(std::move(part))};
  });
}

kr_status kr_covariance_add(const kr_covariance* left, const kr_covariance* right,
                            kr_covariance** sum, kr_error** error) {
  return kr::combine_covariances(kr::solve::CompositeCovariance::Operation::Sum, left, right, sum,
                                 error);
}

kr_status kr_covariance_multiply(const kr_covariance* left, const kr_covariance* right,
                                 kr_covariance** product, kr_error** error) {
  return kr::combine_covariances(kr::solve::CompositeCovariance::Operation::Product, left, right,
                                 product, error);
}

kr_status kr_covariance_power(const kr_covariance* base, int64_t exponent, kr_covariance** power,
                              kr_error** error) {
  return kr::guarded(error, [&] {
    kr_covariance*& result = kr::result_slot(power, "power");
    result = new kr_covariance{{kr::required(base, "base")->composite, exponent}};
  });
}

kr_status kr_covariance_prefix(const kr_covariance* covariance, int64_t part, const char** prefix,
                               kr_error** error) {
  return kr::guarded(error, [&] {
    kr::store_if_wanted(prefix, nullptr);
    const auto prefixes = kr::required(covariance, "covariance")->composite.prefixes();
    if (part < 0 || part >= std::ssize(prefixes)) {
      kr::fail(KR_ERR_ARGUMENT, "there is no part ", part, ": the kernel has ", prefixes.size(),
               ", numbered from 0");
    }
    *kr::required(prefix, "prefix") = prefixes[part].c_str();
  });
}

kr_status kr_covariance_text(const kr_covariance* covariance, const char* kind, int64_t dim,
                             const char* const* parameters, const int64_t* lengths,
                             int64_t n_parameters, char** formula, char** aliases,
                             kr_error** error) {
  return kr::guarded(error, [&] {
    const kr::KernelTextSlots slots(formula, aliases);
    const auto named = kr::read_named_parameters(parameters, lengths, n_parameters);
    slots.give(kr::required(covariance, "covariance")
                   ->composite.text(kr::kind_if_fitted(kind), dim, named));
  });
}

kr_status kr_covariance_check(const char* parameter, const double* values, int64_t n_values,
                              kr_error** error) {
  return kr::guarded(error, [&] {
    if (n_values < 0) kr::fail(KR_ERR_ARGUMENT, "n_values must be at least 0, not ", n_values);
    if (n_values > 0) kr::required(values, "values");
    kr::solve::check_sign(kr::required(parameter, "parameter"), {values, values + n_values});
  });
}

kr_status kr_covariance_scales(const kr_buffer* x, const kr_options* options, int64_t* count,
                               kr_error** error) {
  return kr::guarded(error, [&](kr::FloatEnvironment& environment) {
    int64_t& result = *kr::required(count, "count");
    kr::refuse_transport(options, "kr_covariance_scales");
    const kr::Tensor points = kr::to_tensor(*kr::required(x, "x"), {"", "x"}, kr::Accepts::Floats);
    if (points.shape.ndim != 2) {
      kr::fail(KR_ERR_SHAPE, kr::named("x"), " has shape ", kr::to_string(points.shape),
               " but must have shape ", kr::shape_text({"N", "D"}));
    }
    const kr::CallOptions given(options, environment);
    kr::solve::SolverCall call(given.values(), given.solver(), {&points, 1}, {});
    result = kr::solve::suitable_scales(call, points);
  });
}

void kr_covariance_destroy(kr_covariance* covariance) { delete covariance; }
