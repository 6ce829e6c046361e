#include "graph/import/onnx/decode_tensor.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "graph/base/files.h"
#include "graph/base/status.h"
#include "graph/tensor/own_pages.h"
#include "graph/tensor/tensor_util.h"
#include "graph/weight.h"

namespace sluice::onnx {
namespace {

static_assert(std::endian::native == std::endian::little,
              "ONNX stores little-endian bytes");

constexpr int kUint4 = 21;
constexpr int kInt4 = 22;
constexpr int kExternalLocation = 1;

absl::Status WrongSize(DType dtype, const Shape& shape, uint64_t count,
                       const char* unit) {
  return Invalid(count, " ", unit, " do not make ", NameOf(dtype),
                 ShapeString(shape));
}

absl::StatusOr<Tensor> FromFile(const wire::Tensor& proto, DType dtype,
                                const Shape& shape,
                                const std::string& model_file) {
  std::string location;
  uint64_t offset = 0;
  ASSIGN_OR_RETURN(const uint64_t bytes, CheckedBytes(dtype, shape));
  uint64_t length = bytes;
  for (const wire::Entry& entry : proto.external()) {
    if (entry.key() == "location") location = entry.value();
    uint64_t* number = entry.key() == "offset"   ? &offset
                       : entry.key() == "length" ? &length
                                                 : nullptr;
    if (number != nullptr && !absl::SimpleAtoi(entry.value(), number)) {
      return Invalid("the ", entry.key(), " of its external data is '",
                     entry.value(), "'");
    }
  }
  if (model_file.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("its data is in the file '", location,
                     "', but the model was given no folder"));
  }
  if (length != bytes) return WrongSize(dtype, shape, length, "bytes");
  ASSIGN_OR_RETURN(const std::string path, PathBeside(model_file, location));
  ASSIGN_OR_RETURN(const uint64_t available, FileSize(path));
  if (available < bytes) {
    return absl::DataLossError(absl::StrCat(path, " has ", available,
                                            " bytes, too few to hold ", bytes));
  }
  ASSIGN_OR_RETURN(Tensor tensor, AllocateOwnPages(dtype, shape));
  RETURN_IF_ERROR(ReadFileRange(path, offset, bytes, tensor.mutable_data()));
  return tensor;
}

absl::StatusOr<Tensor> FromBytes(std::string& raw, DType dtype,
                                 const Shape& shape) {
  ASSIGN_OR_RETURN(const size_t bytes, CheckedBytes(dtype, shape));
  if (raw.size() != bytes) return WrongSize(dtype, shape, raw.size(), "bytes");
  return MoveToOwnPages(raw, dtype, shape);
}

// From a list of numbers, whose low bytes are the elements or their parts.
template <typename T>
absl::StatusOr<Tensor> FromNumbers(google::protobuf::RepeatedField<T>& numbers,
                                   DType dtype, const Shape& shape) {
  ASSIGN_OR_RETURN(const size_t bytes, CheckedBytes(dtype, shape));
  const size_t width = std::min(sizeof(T), DTypeSize(dtype));
  if (numbers.size() * width != bytes) {
    return WrongSize(dtype, shape, numbers.size(), "numbers");
  }
  ASSIGN_OR_RETURN(Tensor tensor, AllocateOwnPages(dtype, shape));
  if (width == sizeof(T)) {
    CopyElements(dtype, numbers.data(), tensor.mutable_data(), tensor.size());
  } else {
    for (int i = 0; i < numbers.size(); ++i) {
      std::memcpy(tensor.mutable_data<char>() + i * width, &numbers[i], width);
    }
  }
  numbers = {};
  return tensor;
}

absl::StatusOr<Tensor> FromStrings(wire::Tensor& proto, const Shape& shape) {
  if (proto.strings_size() != NumElements(shape)) {
    return WrongSize(DType::kString, shape, proto.strings_size(), "strings");
  }
  ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(DType::kString, shape));
  std::move(proto.mutable_strings()->begin(), proto.mutable_strings()->end(),
            tensor.mutable_data<std::string>());
  return tensor;
}

absl::StatusOr<Tensor> Elements(wire::Tensor& proto, DType dtype,
                                const Shape& shape,
                                const std::string& model_file) {
  if (dtype == DType::kString) return FromStrings(proto, shape);
  if (proto.location() == kExternalLocation) {
    return FromFile(proto, dtype, shape, model_file);
  }
  if (!proto.raw().empty()) {
    return FromBytes(*proto.mutable_raw(), dtype, shape);
  }
  switch (dtype) {
    case DType::kFloat32:
    case DType::kComplex64:
      return FromNumbers(*proto.mutable_floats(), dtype, shape);
    case DType::kFloat64:
    case DType::kComplex128:
      return FromNumbers(*proto.mutable_doubles(), dtype, shape);
    case DType::kInt64:
      return FromNumbers(*proto.mutable_int64s(), dtype, shape);
    case DType::kUint32:
    case DType::kUint64:
      return FromNumbers(*proto.mutable_uint64s(), dtype, shape);
    default:
      return FromNumbers(*proto.mutable_int32s(), dtype, shape);
  }
}

// Two elements share a byte, the first in its low half.
absl::StatusOr<Constant> WidenFourBits(wire::Tensor& proto, const Shape& shape,
                                       const std::string& model_file) {
  const bool is_signed = proto.element_type() == kInt4;
  const DType dtype = is_signed ? DType::kInt8 : DType::kUint8;
  ASSIGN_OR_RETURN(const int64_t count, CheckedBytes(dtype, shape));
  ASSIGN_OR_RETURN(const Tensor pairs, Elements(proto, DType::kUint8,
                                                {(count + 1) / 2}, model_file));
  const auto widen = [=]() -> absl::StatusOr<Tensor> {
    ASSIGN_OR_RETURN(Tensor tensor, AllocateOwnPages(dtype, shape));
    for (int64_t i = 0; i < count; ++i) {
      const int bits = pairs.data<uint8_t>()[i / 2] >> (i % 2 * 4) & 15;
      tensor.mutable_data<int8_t>()[i] =
          static_cast<int8_t>(is_signed && bits >= 8 ? bits - 16 : bits);
    }
    return tensor;
  };
  ASSIGN_OR_RETURN(const Tensor tensor, widen());
  const TensorInfo stored = StoredConstant(tensor);
  if (stored.weight) stored.weight->Supersede(widen);
  return Constant{stored, /*four_bit=*/true};
}

// Where value `i` of a sparse tensor lies: `indices` holds either offsets or
// rows of coordinates.
std::optional<int64_t> SparseOffset(const Tensor& indices, int64_t i,
                                    const Tensor& dense) {
  const Shape bounds =
      indices.rank() == 1 ? Shape{dense.size()} : dense.shape();
  int64_t offset = 0;
  for (size_t axis = 0; axis < bounds.size(); ++axis) {
    const int64_t index = IntAt(indices, i * bounds.size() + axis);
    if (index < 0 || index >= bounds[axis]) return std::nullopt;
    offset = offset * bounds[axis] + index;
  }
  return offset;
}

}  // namespace

absl::StatusOr<Constant> DecodeTensor(wire::Tensor& proto,
                                      const std::string& model_file) {
  const Shape shape(proto.dims().begin(), proto.dims().end());
  if (proto.element_type() == kUint4 || proto.element_type() == kInt4) {
    return WidenFourBits(proto, shape, model_file);
  }
  const absl::StatusOr<DType> dtype = DTypeOf(proto.element_type());
  if (absl::IsUnimplemented(dtype.status())) return Constant{dtype.status()};
  RETURN_IF_ERROR(dtype.status());
  ASSIGN_OR_RETURN(Tensor tensor, Elements(proto, *dtype, shape, model_file));
  if (*dtype == DType::kBool) {
    for (uint8_t& byte :
         absl::MakeSpan(tensor.mutable_data<uint8_t>(), tensor.size())) {
      byte = byte != 0;
    }
  }
  return Constant{StoredConstant(tensor)};
}

absl::StatusOr<Constant> DecodeTensor(wire::SparseTensor& proto,
                                      const std::string& model_file) {
  ASSIGN_OR_RETURN(Constant result,
                   DecodeTensor(*proto.mutable_values(), model_file));
  if (!result.stored.ok()) return result;
  ASSIGN_OR_RETURN(const Tensor values, result.Elements());
  ASSIGN_OR_RETURN(const Constant positions,
                   DecodeTensor(*proto.mutable_indices(), model_file));
  ASSIGN_OR_RETURN(const Tensor indices, positions.Elements());
  const Shape shape(proto.dims().begin(), proto.dims().end());
  if (!IsInteger(indices.dtype()) ||
      (indices.shape() != Shape{values.size()} &&
       indices.shape() != Shape{values.size(), std::ssize(shape)})) {
    return Invalid("the sparse indices ", indices.TypeString(),
                   " do not fit the values ", values.TypeString());
  }
  ASSIGN_OR_RETURN(Tensor dense, Tensor::Zeros(values.dtype(), shape));
  const size_t width = DTypeSize(values.dtype());
  for (int64_t i = 0; i < values.size(); ++i) {
    const std::optional<int64_t> offset = SparseOffset(indices, i, dense);
    if (!offset) return Invalid("sparse index ", i, " is out of range");
    CopyElements(values.dtype(), values.data<char>() + i * width,
                 dense.mutable_data<char>() + *offset * width, 1);
  }
  result.stored = StoredConstant(dense);
  return result;
}

}  // namespace sluice::onnx
