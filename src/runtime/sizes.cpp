#include "runtime/sizes.h"

#include <algorithm>
#include <optional>

#include "base/error.h"

namespace kr {
namespace {

bool is_dense(const Program& program) { return program.reduction->fold().stores(); }

// Reads the inputs one by one, and remembers which one first gave each size.
class SizeReader {
 public:
  SizeReader(const Program& program, std::span<const Tensor> inputs)
      : program_(program), inputs_(inputs) {}

  // Reads only the declared inputs that are marked, unless none is.
  Sizes read(const std::vector<bool>& only = {}) {
    for (int input = 0; input < static_cast<int>(inputs_.size()); ++input) {
      if (variable(input).category == Category::Unused) continue;
      if (!only.empty() && !(only[input] && input < program_.declared_inputs)) continue;
      read_dtype(input);
      if (inputs_[input].shape.ndim < element_ndim(program_, program_.inputs[input])) {
        refuse_shape(input);
      }
      if (input < program_.declared_inputs) read_points(input);
      check_element(input);
      read_batch(input);
    }
    if (!only.empty()) return sizes_;
    if (program_.reduction->diagonal && sizes_.m != sizes_.n) refuse_diagonal();
    if (program_.long_integer != 0 && sizes_.dtype == Dtype::Float32) {
      fail(KR_ERR_DTYPE, "the formula holds ", program_.long_integer,
           ", which would lose digits in ",
           "float32: make the inputs float64, or subtract an offset");
    }
    sizes_.batch.count();
    return sizes_;
  }

 private:
  const Variable& variable(int input) const { return program_.arrays[program_.inputs[input]]; }
  std::string name(int input) const { return named(variable(input).name); }
  Shape batch_of(int input) const {
    return batch_shape(program_, program_.inputs[input], inputs_[input]);
  }
  std::string described(int input) const {
    return cat(name(input), " has shape ", to_string(inputs_[input].shape));
  }

  void read_dtype(int input) {
    const Dtype dtype = inputs_[input].dtype;
    if (program_.inputs[input] == program_.winners) {
      if (dtype == Dtype::Int64) return;
      fail(KR_ERR_DTYPE, name(input), " is ", name_of(dtype), " but must be int64");
    }
    if (variable(input).integer) {
      if (!is_float(dtype)) return;
      fail(KR_ERR_DTYPE, name(input), " is ", name_of(dtype),
           ", but is declared :int and so must hold integers");
    }
    if (variable(input).category == Category::Table && (is_half(dtype) || !is_float(dtype))) {
      fail(KR_ERR_DTYPE, name(input), " is ", name_of(dtype),
           ", but a table is float32 or float64");
    }
    if (program_.is_saved(input) && (is_half(dtype) || !is_float(dtype))) {
      fail(KR_ERR_DTYPE, name(input), " is ", name_of(dtype),
           ", but saved results are float32 or float64");
    }
    // Either dtype holds a small integer, so it has no say. Alone, it gets the more precise one.
    if (is_small_integer(dtype)) return;
    if (!is_float(dtype)) {
      fail(KR_ERR_DTYPE, name(input), " is ", name_of(dtype),
           ", but inputs must be floats, or integers of 8 or 16 bits, unless they are declared "
           ":int");
    }
    const Dtype computed = is_half(dtype) ? Dtype::Float32 : dtype;
    if (dtype_source_ < 0) {
      dtype_source_ = input;
      sizes_.dtype = computed;
    } else if (computed != sizes_.dtype) {
      fail(KR_ERR_DTYPE, name(input), " is ", name_of(dtype), " but ", name(dtype_source_), " is ",
           name_of(inputs_[dtype_source_].dtype), ": cast the inputs to one dtype");
    }
  }

  void read_points(int input) {
    const Category category = variable(input).category;
    if (category == Category::Parameter) return;
    const Shape& shape = inputs_[input].shape;
    if (shape[shape.ndim - 1] != variable(input).dim) refuse_shape(input);
    if (category == Category::Table) {
      sizes_.table_rows.resize(input + 1);
      sizes_.table_rows[input] = shape[shape.ndim - 2];
      if (shape[shape.ndim - 2] == 0)
        fail(KR_ERR_SHAPE, described(input), ", but a table needs a ",
             either_order("row", "column"));
      return;
    }
    if (category != Category::J && m_source_ < 0) {
      m_source_ = input;
      sizes_.m = shape[shape.ndim - (category == Category::IJ ? 3 : 2)];
    }
    if (category != Category::I && n_source_ < 0) {
      n_source_ = input;
      sizes_.n = shape[shape.ndim - 2];
    }
  }

  [[noreturn]] void refuse_diagonal() const {
    fail(KR_ERR_SHAPE, "Diagonal needs as many points over i as over j, but M is ", sizes_.m,
         " and N is ", sizes_.n);
  }

  void check_element(int input) const {
    const Shape expected = element_shape(program_, sizes_, program_.inputs[input]);
    const Shape& shape = inputs_[input].shape;
    for (int axis = 0; axis < expected.ndim; ++axis) {
      if (shape[shape.ndim - expected.ndim + axis] != expected[axis]) refuse_shape(input);
    }
  }

  [[noreturn]] void refuse_shape(int input) const {
    const Variable& declared = variable(input);
    std::vector<std::string> extents;
    std::string reason;
    const auto add_axis = [&](const char* letter, int source, int64_t size) {
      extents.push_back(source < 0 ? letter : cat(size));
      if (source < 0 || source == input) return;
      reason += cat(reason.empty() ? ", since " : " and ", described(source));
    };
    const bool over_both = declared.category == Category::IJ;
    if (over_both || declared.category == Category::I) add_axis("M", m_source_, sizes_.m);
    if (over_both || declared.category == Category::J) add_axis("N", n_source_, sizes_.n);
    if (declared.category == Category::Table) add_axis("K", -1, 0);
    extents.push_back(cat(declared.dim));
    std::string expected = shape_text(extents);
    if (input >= program_.declared_inputs) {
      expected = to_string(element_shape(program_, sizes_, program_.inputs[input]));
      reason.clear();
    }
    fail(KR_ERR_SHAPE, described(input), " but must have shape ", expected,
         either_order(" after", " before"), " any batch dimensions", reason);
  }

  // A cotangent may broadcast, but it cannot add problems of its own.
  void check_within_batch(int input, const Shape& batch) const {
    bool fits = batch.ndim == sizes_.batch.ndim;
    for (int axis = 0; fits && axis < batch.ndim; ++axis) {
      fits = batch[axis] == 1 || batch[axis] == sizes_.batch[axis];
    }
    if (!fits) {
      fail(KR_ERR_SHAPE, described(input), " but the batch dimensions of the other inputs are ",
           to_string(sizes_.batch));
    }
  }

  void read_batch(int input) {
    const Shape batch = batch_of(input);
    if (const int like = program_.batched_like[input]; like >= 0 && batch != batch_of(like)) {
      fail(KR_ERR_SHAPE, described(input), " but must be shaped like ", name(like), ", and ",
           described(like));
    }
    if (program_.is_saved(input) && batch != sizes_.batch) {
      const Shape element = element_shape(program_, sizes_, program_.inputs[input]);
      fail(KR_ERR_SHAPE, described(input), " but must have shape ",
           to_string(joined(sizes_.batch, element)));
    }
    if (batch.ndim == 0) return;
    if (input >= program_.declared_inputs) {
      check_within_batch(input, batch);
      return;
    }
    if (sizes_.batch.ndim == 0) {
      sizes_.batch = batch;
      batch_sources_.fill(input);
    }
    if (batch.ndim != sizes_.batch.ndim) {
      fail(KR_ERR_SHAPE, "the number of batch dimensions differs: ", described(input), " (",
           batch.ndim, ") but ", described(batch_sources_[0]), " (", sizes_.batch.ndim,
           "); pad with dimensions of size 1");
    }
    for (int axis = 0; axis < batch.ndim; ++axis) {
      if (batch[axis] == 1 || batch[axis] == sizes_.batch[axis]) continue;
      if (sizes_.batch[axis] != 1) {
        fail(KR_ERR_SHAPE, "batch dimension ", axis_number(axis, batch.ndim),
             " disagrees: ", described(input), " but ", described(batch_sources_[axis]),
             " (sizes must match, or one must be 1)");
      }
      sizes_.batch.extents[axis] = batch[axis];
      batch_sources_[axis] = input;
    }
  }

  const Program& program_;
  std::span<const Tensor> inputs_;
  Sizes sizes_;
  int dtype_source_ = -1;
  int m_source_ = -1;
  int n_source_ = -1;
  std::array<int, KR_MAX_NDIM> batch_sources_{};
};

// The dtype that an output of values is stored in.
Dtype stored_dtype(const Program& program, const Sizes& sizes, std::span<const Tensor> inputs,
                   const Output& output) {
  if (output.batched_like >= 0) {
    const Dtype own = inputs[output.batched_like].dtype;
    return is_half(own) ? own : sizes.dtype;
  }
  // The outputs after the first are saved for a derivative, which needs all of their digits.
  if (output.array != program.outputs.values()) return sizes.dtype;
  return shared_dtype(program, sizes, inputs);
}

}  // namespace

Sizes infer_sizes(const Plan& plan, std::span<const Tensor> inputs) {
  return SizeReader(plan.program(), inputs).read();
}

void check_some_inputs(const Plan& plan, std::span<const Tensor> inputs,
                       const std::vector<bool>& known) {
  SizeReader(plan.program(), inputs).read(known);
}

int element_ndim(const Program& program, ArrayId array) {
  const Variable& variable = program.arrays[array];
  if (variable.category == Category::Parameter) return 1;
  if (variable.category == Category::IJ) return 3;
  if (variable.category != Category::Pair) return 2;
  return is_dense(program) || variable.dim > 1 ? 3 : 2;
}

Shape element_shape(const Program& program, const Sizes& sizes, ArrayId array) {
  const Variable& variable = program.arrays[array];
  Shape shape;
  if (variable.category == Category::Pair) {
    shape.push(sizes.count(program.kept()));
    shape.push(is_dense(program) ? sizes.n : program.k);
  } else if (variable.category == Category::IJ) {
    shape.push(sizes.m);
    shape.push(sizes.n);
  } else if (variable.category == Category::Table) {
    shape.push(sizes.table_rows[variable.table]);
  } else if (variable.category != Category::Parameter) {
    shape.push(sizes.count(variable.category));
  }
  if (shape.ndim < element_ndim(program, array)) shape.push(variable.dim);
  return shape;
}

Shape batch_shape(const Program& program, ArrayId array, const Tensor& input) {
  Shape batch;
  const int ndim = input.shape.ndim - element_ndim(program, array);
  for (int axis = 0; axis < ndim; ++axis) batch.push(input.shape[axis]);
  return batch;
}

Shape joined(Shape batch, const Shape& element) {
  if (batch.ndim + element.ndim > KR_MAX_NDIM) {
    fail(KR_ERR_LIMIT, "a result would have ", batch.ndim + element.ndim,
         " dimensions, beyond the limit of ", KR_MAX_NDIM);
  }
  for (int axis = 0; axis < element.ndim; ++axis) batch.push(element[axis]);
  return batch;
}

OutputType type_of(const Program& program, const Sizes& sizes, std::span<const Tensor> inputs,
                   const Output& output) {
  const int32_t like = output.batched_like;
  const Shape batch =
      like < 0 ? sizes.batch : batch_shape(program, program.inputs[like], inputs[like]);
  OutputType type{dtype_of(output.result, stored_dtype(program, sizes, inputs, output)),
                  joined(batch, element_shape(program, sizes, output.array))};
  checked_product(type.shape.count(), size_of(type.dtype));
  return type;
}

Dtype shared_dtype(const Program& program, const Sizes& sizes, std::span<const Tensor> inputs) {
  std::optional<Dtype> shared;
  for (int input = 0; input < program.declared_inputs; ++input) {
    const Dtype own = inputs[input].dtype;
    if (program.arrays[program.inputs[input]].category == Category::Unused || !is_float(own))
      continue;
    if (shared.value_or(own) != own) return sizes.dtype;
    shared = own;
  }
  return shared.value_or(sizes.dtype);
}

bool may_round_to(Dtype dtype, const Sizes& sizes, std::span<const Tensor> inputs) {
  return dtype == sizes.dtype ||
         (is_half(dtype) && std::ranges::count(inputs, dtype, &Tensor::dtype) > 0);
}

}  // namespace kr
