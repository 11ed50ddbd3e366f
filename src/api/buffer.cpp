#include "api/buffer.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <string>

#include "base/batch.h"
#include "base/error.h"
#include "cuda/loader/driver.h"

namespace kr {
namespace {

// This is a device type of DLPack's that kreduce.h does not name.
constexpr int32_t kPinnedHost = 3;

template <class... Parts>
[[noreturn]] void refuse(kr_status status, BufferName name, const Parts&... parts) {
  fail(status, name.role, named(name.name), " ", parts...);
}

std::string dtype_name(const kr_buffer& buffer) {
  constexpr std::array kCodes = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const int code = buffer.dtype_code;
  const int bits = buffer.dtype_bits;
  const std::string name = code < std::ssize(kCodes) ? cat(kCodes[code], bits)
                                                     : cat("code ", code, " of ", bits, " bits");
  return buffer.dtype_lanes == 1 ? name : cat(name, " with ", buffer.dtype_lanes, " lanes");
}

std::optional<Dtype> find_dtype(uint8_t code, uint8_t bits, Accepts accepts) {
  // A mask is only compared with 0, so its sign does not matter.
  if (accepts == Accepts::Mask && (code == KR_DTYPE_UINT || code == KR_DTYPE_BOOL)) {
    code = KR_DTYPE_INT;
  }
  if (accepts == Accepts::AnyInteger && code == KR_DTYPE_UINT && bits >= 32) {
    if (bits == 32) return Dtype::UInt32;
    code = KR_DTYPE_INT;  // to_tensor checks that the values fit.
  }
  for (const Dtype dtype :
       {Dtype::Float32, Dtype::Float64, Dtype::Int64, Dtype::Int32, Dtype::Float16, Dtype::BFloat16,
        Dtype::Int8, Dtype::UInt8, Dtype::Int16, Dtype::UInt16, Dtype::Boolean}) {
    if (const DtypeCode own = code_of(dtype); own.code == code && own.bits == bits) return dtype;
  }
  return std::nullopt;
}

bool is_accepted(Dtype dtype, Accepts accepts) {
  const bool is_index = dtype == Dtype::Int32 || dtype == Dtype::Int64;
  switch (accepts) {
    case Accepts::Floats: return is_float(dtype) && !is_half(dtype);
    case Accepts::Inputs: return !is_index;
    case Accepts::Results: return is_float(dtype) || dtype == Dtype::Int64;
    case Accepts::Integers: return is_index;
    case Accepts::Int64: return dtype == Dtype::Int64;
    case Accepts::Mask: return is_index || dtype == Dtype::Int8;
    case Accepts::AnyInteger: return !is_float(dtype);
    case Accepts::Numbers: break;
  }
  return true;
}

Dtype read_dtype(const kr_buffer& buffer, BufferName name, Accepts accepts) {
  const auto dtype = find_dtype(buffer.dtype_code, buffer.dtype_bits, accepts);
  if (dtype && is_accepted(*dtype, accepts) && buffer.dtype_lanes == 1) return *dtype;
  constexpr std::array kAccepted = {
      "float32 or float64",
      "a float of 16, 32 or 64 bits, or an integer of 8 or 16, unless it is declared :int",
      "a float type for values, and int64 for indices",
      "int32 or int64",
      "int64",
      "an integer or boolean type of 8, 32 or 64 bits",
      "a float type, int32, int64, or an integer type of 8 or 16 bits",
      "an integer type, since it is declared :int"};
  refuse(KR_ERR_DTYPE, name, "has dtype ", dtype_name(buffer), " but must be ",
         kAccepted[static_cast<size_t>(accepts)]);
}

void read_shape(const kr_buffer& buffer, BufferName name, Tensor& tensor) {
  if (buffer.ndim < 0) refuse(KR_ERR_SHAPE, name, "has ", buffer.ndim, " dimensions");
  if (buffer.ndim > KR_MAX_NDIM) {
    refuse(KR_ERR_LIMIT, name, "has ", buffer.ndim, " dimensions; the limit is ", KR_MAX_NDIM);
  }
  if (buffer.ndim > 0 && buffer.shape == nullptr) refuse(KR_ERR_ARGUMENT, name, "has a NULL shape");
  Shape& shape = tensor.shape;
  for (int axis = 0; axis < buffer.ndim; ++axis) shape.push(buffer.shape[axis]);
  int64_t bytes = size_of(tensor.dtype);
  int64_t packed = 1;
  for (int axis = shape.ndim; axis-- > 0;) {
    if (shape[axis] < 0) {
      refuse(KR_ERR_SHAPE, name, "has shape ", to_string(shape), ", with a negative extent");
    }
    const int64_t extent = std::max<int64_t>(shape[axis], 1);
    if (__builtin_mul_overflow(bytes, extent, &bytes)) {
      refuse(KR_ERR_LIMIT, name, "has shape ", to_string(shape),
             ", beyond the limit of 2^63 bytes");
    }
    tensor.strides[axis] = packed;
    packed *= extent;
  }
}

// Returns whether every element has an address, and any two are less than 2^63 bytes apart.
bool is_addressable(const Tensor& tensor, uintptr_t data, uint64_t byte_offset) {
  const int64_t size = size_of(tensor.dtype);
  int64_t lowest = 0;
  int64_t highest = size;
  for (int axis = 0; axis < tensor.shape.ndim; ++axis) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(tensor.strides[axis], (tensor.shape[axis] - 1) * size, &reach)) {
      return false;
    }
    int64_t& side = reach < 0 ? lowest : highest;
    if (__builtin_add_overflow(side, reach, &side)) return false;
  }
  int64_t span = 0;
  uintptr_t first = 0;
  uintptr_t end = 0;
  return byte_offset <= std::numeric_limits<int64_t>::max() &&
         !__builtin_sub_overflow(highest, lowest, &span) &&
         !__builtin_add_overflow(data, byte_offset, &first) &&
         !__builtin_add_overflow(first, lowest, &end) &&
         !__builtin_add_overflow(first, highest, &end);
}

// Integers are computed with a sign, so the top bit of a uint64 must be clear.
void check_fits_int64(const Tensor& tensor, BufferName name) {
  if (tensor.device != kCpu) {
    refuse(KR_ERR_DTYPE, name,
           "is uint64, whose range cannot be checked on a GPU: view it as int64");
  }
  BatchIndex index(tensor.shape);
  for (int64_t left = tensor.shape.count(); left > 0; --left, index.next()) {
    const auto value = reinterpret_cast<const uint64_t*>(tensor.data)[index.offset(tensor.strides)];
    if (value <= INT64_MAX) continue;
    refuse(KR_ERR_DTYPE, name, "holds ", value, ", which does not fit in int64: if its bits are ",
           "all that matters, as in a hash, view it as int64");
  }
}

}  // namespace

DtypeCode code_of(Dtype dtype) {
  const auto code = visit_dtype(dtype, []<class T>(T) {
    if (std::is_same_v<T, BFloat16>) return KR_DTYPE_BFLOAT;
    if (std::is_same_v<T, Boolean>) return KR_DTYPE_BOOL;
    if (!std::is_integral_v<T>) return KR_DTYPE_FLOAT;
    return std::is_signed_v<T> ? KR_DTYPE_INT : KR_DTYPE_UINT;
  });
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype))};
}

DeviceId to_device(int32_t type, int32_t id, BufferName name) {
  if (type == KR_DEVICE_CPU || type == kPinnedHost) return kCpu;
  if (type != KR_DEVICE_CUDA) {
    refuse(KR_ERR_DEVICE, name, "is on a device of type ", type,
           ", which is neither the CPU nor CUDA");
  }
  if (id < 0) refuse(KR_ERR_DEVICE, name, "is on cuda:", id, ", but devices are numbered from 0");
  return id;
}

Tensor describe(const kr_buffer& buffer, BufferName name, Accepts accepts) {
  Tensor tensor;
  tensor.device = to_device(buffer.device_type, buffer.device_id, name);
  tensor.dtype = read_dtype(buffer, name, accepts);
  read_shape(buffer, name, tensor);
  return tensor;
}

Tensor to_tensor(const kr_buffer& buffer, BufferName name, Accepts accepts) {
  Tensor tensor = describe(buffer, name, accepts);
  if (tensor.shape.count() == 0) return tensor;
  if (buffer.data == nullptr) {
    refuse(KR_ERR_ARGUMENT, name, "has shape ", to_string(tensor.shape), " but its data is NULL");
  }
  for (int axis = 0; buffer.strides != nullptr && axis < buffer.ndim; ++axis) {
    if (tensor.shape[axis] > 1) tensor.strides[axis] = buffer.strides[axis];
  }
  const auto data = reinterpret_cast<uintptr_t>(buffer.data);
  if (tensor.device != kCpu && tensor.device >= cuda::device_count()) {
    refuse(KR_ERR_DEVICE, name, "is on ", device_name(tensor.device), ", but ",
           cuda::why_missing());
  }
  if (!is_addressable(tensor, data, buffer.byte_offset)) {
    refuse(KR_ERR_SHAPE, name, "reaches outside the address space: check its shape, its strides ",
           "(in elements) and its byte_offset");
  }
  const int64_t size = size_of(tensor.dtype);
  if (((data + buffer.byte_offset) & static_cast<uintptr_t>(size - 1)) != 0) {
    refuse(KR_ERR_SHAPE, name, "is not aligned: its address must be a multiple of ", size);
  }
  tensor.data = static_cast<std::byte*>(buffer.data) + buffer.byte_offset;
  if (accepts == Accepts::AnyInteger && buffer.dtype_code == KR_DTYPE_UINT &&
      buffer.dtype_bits == 64) {
    check_fits_int64(tensor, name);
  }
  return tensor;
}

Tensor to_tensor_of(Dtype dtype, std::string_view like, const kr_buffer& buffer, BufferName name) {
  const Tensor tensor = to_tensor(buffer, name, Accepts::Floats);
  if (tensor.dtype != dtype) {
    refuse(KR_ERR_DTYPE, name, "is ", name_of(tensor.dtype), " but ", named(like), " is ",
           name_of(dtype), ": cast them to one dtype");
  }
  return tensor;
}

}  // namespace kr
