#include "sluice/tensor.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <memory>
#include <new>

#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

struct DTypeTraits {
  std::string_view name;
  size_t size;
};

const DTypeTraits& TraitsOf(DType dtype) {
  static constexpr DTypeTraits kTraits[] = {{"unknown", 0},
                                            {"bool", 1},
                                            {"int8", 1},
                                            {"int16", 2},
                                            {"int32", 4},
                                            {"int64", 8},
                                            {"uint8", 1},
                                            {"uint16", 2},
                                            {"uint32", 4},
                                            {"uint64", 8},
                                            {"float16", 2},
                                            {"float32", 4},
                                            {"float64", 8},
                                            {"complex64", 8},
                                            {"complex128", 16},
                                            {"string", sizeof(std::string)},
                                            {"object", sizeof(ObjectPtr)},
                                            {"bfloat16", 2}};
  const auto index = static_cast<size_t>(dtype);
  return kTraits[index < std::size(kTraits) ? index : 0];
}

template <typename T>
void BindArray(Tensor& tensor) {
  std::shared_ptr<T[]> elements(new T[tensor.size()]);
  TensorAccess::Bind(tensor, elements.get(), elements);
}

Tensor NewTensor(DType dtype, const Shape& shape) {
  Tensor tensor;
  TensorAccess::SetType(tensor, dtype, shape);
  if (dtype == DType::kString) {
    BindArray<std::string>(tensor);
  } else if (dtype == DType::kObject) {
    BindArray<ObjectPtr>(tensor);
  } else {
    static constexpr std::align_val_t kAlignment{kTensorAlignment};
    std::shared_ptr<void> bytes(
        ::operator new(tensor.bytes(), kAlignment),
        [](void* block) { ::operator delete(block, kAlignment); });
    TensorAccess::Bind(tensor, bytes.get(), bytes);
  }
  return tensor;
}

}  // namespace

std::string_view DTypeName(DType dtype) { return TraitsOf(dtype).name; }

size_t DTypeSize(DType dtype) { return TraitsOf(dtype).size; }

absl::StatusOr<Tensor> AllocateTensor(DType dtype, Shape shape) {
  ASSIGN_OR_RETURN(const size_t bytes, CheckedBytes(dtype, shape));
  try {
    return NewTensor(dtype, shape);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(
        absl::StrCat("no memory for ", NameOf(dtype), ShapeString(shape), " (",
                     bytes, " bytes)"));
  }
}

absl::StatusOr<Tensor> Tensor::Zeros(DType dtype, Shape shape) {
  ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(dtype, std::move(shape)));
  if (IsPlain(dtype)) std::memset(tensor.data_, 0, tensor.bytes());
  return tensor;
}

Tensor Tensor::View(DType dtype, const void* data, Shape shape,
                    std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.data_ = const_cast<void*>(data);
  tensor.size_ = NumElements(shape);
  tensor.dtype_ = dtype;
  tensor.borrowed_ = true;
  tensor.shape_ = std::move(shape);
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::Clone() const {
  if (DTypeSize(dtype_) == 0 || size_ < 0) return *this;
  Tensor copy = NewTensor(dtype_, shape_);
  CopyElements(dtype_, data_, copy.data_, size_);
  return copy;
}

absl::StatusOr<Tensor> Tensor::Reshaped(Shape shape) const {
  if (NumElements(shape) != size_) {
    return Invalid("cannot reshape ", TypeString(), " to ", ShapeString(shape));
  }
  Tensor reshaped = *this;
  reshaped.shape_ = std::move(shape);
  return reshaped;
}

std::string Tensor::TypeString() const {
  return absl::StrCat(NameOf(dtype_), ShapeString(shape_));
}

}  // namespace sluice
