// What the engine, unlike its users, needs from tensors.

#ifndef GRAPH_TENSOR_TENSOR_UTIL_H_
#define GRAPH_TENSOR_TENSOR_UTIL_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/tensor.h"

namespace sluice {

inline constexpr size_t kTensorAlignment = 64;

// A list, variable, table or other value that is not an array. The elements of
// a kObject tensor are ObjectPtrs.
class Object {
 public:
  virtual ~Object() = default;
};
using ObjectPtr = std::shared_ptr<Object>;
template <>
inline constexpr DType kDTypeOf<ObjectPtr> = DType::kObject;

// The T in a scalar kObject tensor, or null if it holds anything else.
template <typename T>
T* ObjectIn(const Tensor& tensor) {
  if (tensor.dtype() != DType::kObject || tensor.size() != 1) return nullptr;
  return dynamic_cast<T*>(tensor.data<ObjectPtr>()->get());
}

constexpr bool IsSignedInteger(DType t) {
  return t >= DType::kInt8 && t <= DType::kInt64;
}
constexpr bool IsInteger(DType t) {
  return t >= DType::kInt8 && t <= DType::kUint64;
}
// The floats of 16 bits, which are for storage: ops compute in float32.
constexpr bool IsHalf(DType t) {
  return t == DType::kFloat16 || t == DType::kBFloat16;
}
constexpr bool IsFloat(DType t) {
  return IsHalf(t) || t == DType::kFloat32 || t == DType::kFloat64;
}
constexpr bool IsComplex(DType t) {
  return t == DType::kComplex64 || t == DType::kComplex128;
}
// Whether elements are plain bytes, with no constructor or destructor.
constexpr bool IsPlain(DType t) {
  return (t >= DType::kBool && t <= DType::kComplex128) ||
         t == DType::kBFloat16;
}

// DTypeName in the form that absl::StrCat takes.
inline const char* NameOf(DType dtype) { return DTypeName(dtype).data(); }

// The product of `dims`, or -1 if one is negative or it is beyond the limit.
int64_t NumElements(absl::Span<const int64_t> dims);

// "[2,3]"; a negative dimension prints as "?".
std::string ShapeString(absl::Span<const int64_t> dims);

// The size of such a tensor, or an error if it is beyond graph/base/limits.h.
absl::StatusOr<size_t> CheckedBytes(DType dtype,
                                    absl::Span<const int64_t> dims);

// Like Tensor::Zeros, but leaves plain elements unset.
absl::StatusOr<Tensor> AllocateTensor(DType dtype, Shape shape);

// Assigns `count` elements of any dtype. The pointers may be null for none.
void CopyElements(DType dtype, const void* from, void* to, int64_t count);

// Element `index` of an integer or bool tensor; 0 for other dtypes.
int64_t IntAt(const Tensor& tensor, int64_t index);
// Element `index` of a real or bool tensor; 0 for other dtypes.
double DoubleAt(const Tensor& tensor, int64_t index);
// All elements of an integer tensor.
absl::StatusOr<Shape> IntsOf(const Tensor& tensor);
// `value` as a scalar of a numeric or bool dtype, saturating for integers.
Tensor ScalarOf(DType dtype, double value);

// Whether dtype, shape and every bit agree. Objects compare by address.
bool Identical(const Tensor& a, const Tensor& b);
// Equal for those that are. It reads only the first elements.
size_t HashOfElements(const Tensor& tensor);

// Rebinds tensors without touching their shapes.
class TensorAccess {
 public:
  static const std::shared_ptr<const void>& Owner(const Tensor& tensor) {
    return tensor.owner_;
  }
  // Whether Sluice allocated the elements and nothing else refers to them.
  static bool IsUnshared(const Tensor& tensor) {
    if (tensor.borrowed_ || tensor.owner_.use_count() != 1) return false;
    // The count is read relaxed. Another thread may only just have let go, and
    // its reads must come before the writes that this answer allows.
    std::atomic_thread_fence(std::memory_order_acquire);
    return true;
  }
  static void Bind(Tensor& tensor, const void* data,
                   std::shared_ptr<const void> owner) {
    tensor.data_ = const_cast<void*>(data);
    tensor.owner_ = std::move(owner);
    tensor.borrowed_ = false;
  }
  static void SetType(Tensor& tensor, DType dtype, const Shape& shape) {
    tensor.dtype_ = dtype;
    tensor.shape_ = shape;
    tensor.size_ = NumElements(shape);
  }
};

}  // namespace sluice

#endif  // GRAPH_TENSOR_TENSOR_UTIL_H_
