#include "solve/model.h"

#include "base/error.h"
#include "device/host_copy.h"

namespace kr {
namespace {

std::vector<std::string> parameter_arrays(const Plan& kernel) {
  std::vector<std::string> names;
  for (const Variable& input : kernel.inputs()) {
    if (input.category == Category::Parameter) names.push_back("parameter." + input.name);
  }
  return names;
}

}  // namespace

const char* name_of(ModelKind kind) { return kind == ModelKind::Nystrom ? "nystrom" : "gp"; }

Tensor Model::add(std::string name, Dtype dtype, const Shape& shape) {
  Tensor tensor = packed_tensor(dtype, shape);
  auto memory = std::make_unique_for_overwrite<std::byte[]>(bytes_of(tensor));
  tensor.data = memory.get();
  arrays_.push_back({std::move(name), tensor, std::move(memory)});
  return tensor;
}

void Model::add(std::string name, const Tensor& values) {
  copy_on_host(add(std::move(name), values.dtype, values.shape), values);
}

void Model::add_parameters(std::span<const Tensor> values) {
  size_t next = 0;
  for (std::string& name : parameter_arrays(kernel())) add(std::move(name), values[next++]);
}

const Tensor* Model::find(std::string_view name) const {
  for (const Array& array : arrays_) {
    if (array.name == name) return &array.tensor;
  }
  return nullptr;
}

const Tensor& Model::array(std::string_view name) const {
  const Tensor* tensor = find(name);
  if (tensor == nullptr) fail(KR_ERR_FORMAT, "the model has no array \"", name, '"');
  return *tensor;
}

std::vector<Tensor> Model::parameters() const {
  std::vector<Tensor> values;
  for (const std::string& name : parameter_arrays(kernel())) values.push_back(array(name));
  return values;
}

}  // namespace kr
