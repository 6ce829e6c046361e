#ifndef SLUICE_TENSOR_H_
#define SLUICE_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace sluice {

enum class DType : uint8_t {
  kUnknown,
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kFloat32,
  kFloat64,
  kComplex64,   // pairs of float
  kComplex128,  // pairs of double
  kString,
  kObject,  // a list, variable or table; exists only inside a model
  kBFloat16,
};

// "float32", "string" and so on.
std::string_view DTypeName(DType dtype);

// The size in bytes of one element in memory.
size_t DTypeSize(DType dtype);

// An IEEE 754 half-precision number.
struct Float16 {
  Float16() = default;
  explicit Float16(float value);
  explicit operator float() const;

  uint16_t bits;
};

// The upper half of a float.
struct BFloat16 {
  BFloat16() = default;
  explicit BFloat16(float value);
  explicit operator float() const;

  uint16_t bits;
};

// The DType whose elements have the C++ type T.
template <typename T>
inline constexpr DType kDTypeOf = DType::kUnknown;
template <>
inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <>
inline constexpr DType kDTypeOf<int8_t> = DType::kInt8;
template <>
inline constexpr DType kDTypeOf<int16_t> = DType::kInt16;
template <>
inline constexpr DType kDTypeOf<int32_t> = DType::kInt32;
template <>
inline constexpr DType kDTypeOf<int64_t> = DType::kInt64;
template <>
inline constexpr DType kDTypeOf<uint8_t> = DType::kUint8;
template <>
inline constexpr DType kDTypeOf<uint16_t> = DType::kUint16;
template <>
inline constexpr DType kDTypeOf<uint32_t> = DType::kUint32;
template <>
inline constexpr DType kDTypeOf<uint64_t> = DType::kUint64;
template <>
inline constexpr DType kDTypeOf<Float16> = DType::kFloat16;
template <>
inline constexpr DType kDTypeOf<BFloat16> = DType::kBFloat16;
template <>
inline constexpr DType kDTypeOf<float> = DType::kFloat32;
template <>
inline constexpr DType kDTypeOf<double> = DType::kFloat64;
template <>
inline constexpr DType kDTypeOf<std::string> = DType::kString;

using Shape = absl::InlinedVector<int64_t, 6>;

// A dense row-major array. Copies share their elements; Clone() does not.
class Tensor {
 public:
  // No tensor at all: the dtype is kUnknown and there are no elements.
  Tensor() = default;

  // A tensor of zeros or empty strings, aligned for any vector instruction.
  static absl::StatusOr<Tensor> Zeros(DType dtype, Shape shape);

  // Borrows `data` without copying. It must stay valid while the tensor is in
  // use, unless `owner` keeps it so. Sluice never writes to it.
  static Tensor View(DType dtype, const void* data, Shape shape,
                     std::shared_ptr<const void> owner = nullptr);
  template <typename T>
  static Tensor View(const T* data, Shape shape) {
    static_assert(kDTypeOf<T> != DType::kUnknown);
    return View(kDTypeOf<T>, data, std::move(shape));
  }

  // Copies of the given values.
  template <typename T>
  static Tensor Scalar(const T& value) {
    return View(&value, {}).Clone();
  }
  template <typename T>
  static Tensor Vector(absl::Span<const T> values) {
    return View(values.data(), {static_cast<int64_t>(values.size())}).Clone();
  }

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t dim(int axis) const { return shape_[axis]; }
  // The number of elements; -1 for a view whose shape is not a possible one.
  int64_t size() const { return size_; }
  size_t bytes() const { return size_ * DTypeSize(dtype_); }

  // T is the element type, or void. Writing shows in every copy.
  template <typename T = void>
  const T* data() const {
    return static_cast<const T*>(data_);
  }
  template <typename T = void>
  T* mutable_data() {
    return static_cast<T*>(data_);
  }

  // The elements, or none if T is not their type.
  template <typename T>
  absl::Span<const T> values() const {
    if (dtype_ != kDTypeOf<T> || size_ < 0) return absl::Span<const T>();
    return absl::MakeConstSpan(data<T>(), static_cast<size_t>(size_));
  }

  // A copy with elements of its own. Like a standard container, it throws
  // std::bad_alloc if memory runs out.
  Tensor Clone() const;

  // The same elements in another shape of the same size.
  absl::StatusOr<Tensor> Reshaped(Shape shape) const;

  // "float32[2,3]".
  std::string TypeString() const;

 private:
  friend class TensorAccess;

  void* data_ = nullptr;
  int64_t size_ = 0;
  DType dtype_ = DType::kUnknown;
  bool borrowed_ = false;  // the elements are the user's
  Shape shape_;
  std::shared_ptr<const void> owner_;
};

}  // namespace sluice

#ifndef SLUICE_INSIDE_LIBRARY
#include "sluice/over_c/tensor.h"
#endif

#endif  // SLUICE_TENSOR_H_
