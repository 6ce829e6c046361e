// Moving elements of any dtype, and reading indices of any integer dtype,
// without a template for each.

#ifndef KERNELS_ARRAY_ELEMENTS_H_
#define KERNELS_ARRAY_ELEMENTS_H_

#include <cstdint>
#include <cstring>

#include "graph/ops/dims.h"
#include "kernels/kernel.h"

namespace sluice::array {

// Like memcpy, but with no call for the short runs that dominate loop bodies
// and strided copies: two moves that overlap cover every length in between.
[[gnu::always_inline]] inline void CopyBytes(const char* from, char* to,
                                             size_t n) {
  const auto both_ends = [&]<size_t kWidth>() {
    std::memcpy(to, from, kWidth);
    std::memcpy(to + n - kWidth, from + n - kWidth, kWidth);
  };
  if (n > 64) {
    std::memcpy(to, from, n);
  } else if (n >= 32) {
    both_ends.operator()<32>();
  } else if (n >= 16) {
    both_ends.operator()<16>();
  } else if (n >= 8) {
    both_ends.operator()<8>();
  } else if (n >= 4) {
    both_ends.operator()<4>();
  } else if (n >= 2) {
    both_ends.operator()<2>();
  } else if (n == 1) {
    *to = *from;
  }
}

// Calls visit(copy), where copy(from, to) moves `count` elements. For the
// common short runs it is a single move, so a loop in `visit` has no dispatch.
template <typename Visit>
void WithRunCopier(DType dtype, int64_t count, int64_t bytes, Visit visit) {
  const auto fixed = [&]<size_t kBytes>() {
    visit([](const char* from, char* to) { std::memcpy(to, from, kBytes); });
  };
  if (!IsPlain(dtype)) {
    visit([=](const char* from, char* to) {
      CopyElements(dtype, from, to, count);
    });
  } else if (bytes == 4) {
    fixed.template operator()<4>();
  } else if (bytes == 8) {
    fixed.template operator()<8>();
  } else if (bytes == 1) {
    fixed.template operator()<1>();
  } else {
    visit([=](const char* from, char* to) { CopyBytes(from, to, bytes); });
  }
}

// Copies and fills arrays of one dtype. Positions and counts are in elements.
class Mover {
 public:
  explicit Mover(DType dtype) : dtype_(dtype), size_(DTypeSize(dtype)) {}

  DType dtype() const { return dtype_; }
  int64_t size() const { return size_; }

  const char* At(const void* base, int64_t i) const {
    return static_cast<const char*>(base) + i * size_;
  }
  char* At(void* base, int64_t i) const {
    return static_cast<char*>(base) + i * size_;
  }

  // to[j...] = from[i...]. The two must not overlap.
  void Copy(const void* from, int64_t i, void* to, int64_t j,
            int64_t count) const {
    if (IsPlain(dtype_)) [[likely]] {
      CopyBytes(At(from, i), At(to, j), count * size_);
    } else {
      CopyElements(dtype_, At(from, i), At(to, j), count);
    }
  }
  // Copies `rows` runs of `count` elements, which start a stride apart.
  void CopyRows(const void* from, int64_t from_stride, void* to,
                int64_t to_stride, int64_t rows, int64_t count) const;
  // to[j...] = *value; zeros or empty strings if `value` is null.
  void Fill(const void* value, void* to, int64_t j, int64_t count) const;

  // The time to move a run of that many elements.
  double Nanoseconds(int64_t count) const {
    return 1 + static_cast<double>(count * size_) / (IsPlain(dtype_) ? 32 : 2);
  }

 private:
  DType dtype_;
  int64_t size_;
};

// The elements of an integer tensor as int64.
class Indices {
 public:
  explicit Indices(const Tensor& tensor)
      : tensor_(tensor), data_(tensor.data()), dtype_(tensor.dtype()) {}

  int64_t operator[](int64_t i) const {
    if (dtype_ == DType::kInt32) return static_cast<const int32_t*>(data_)[i];
    if (dtype_ == DType::kInt64) return static_cast<const int64_t*>(data_)[i];
    return IntAt(tensor_, i);
  }

 private:
  const Tensor& tensor_;
  const void* data_;
  DType dtype_;
};

// Sets element i of an int32 or int64 tensor.
inline void SetIndex(Tensor& tensor, int64_t i, int64_t value) {
  if (tensor.dtype() == DType::kInt32) {
    tensor.mutable_data<int32_t>()[i] = static_cast<int32_t>(value);
  } else {
    tensor.mutable_data<int64_t>()[i] = value;
  }
}

// The valid indices of one axis.
struct IndexRange {
  // `index` counted from the front.
  int64_t Wrap(int64_t index) const {
    return negative && index < 0 ? index + size : index;
  }
  bool Holds(int64_t index) const {
    return static_cast<uint64_t>(Wrap(index)) < static_cast<uint64_t>(size);
  }
  absl::Status Refuse(int64_t index) const;
  // An error for the first index that is out of range.
  absl::Status Check(const Tensor& indices) const;

  int64_t size;
  bool negative = false;
};

// A shape seen as [outer, length, inner] around one axis.
struct AroundAxis {
  AroundAxis(ops::DimSpan dims, int axis);

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// The row-major strides of a shape, in elements.
Shape StridesOf(ops::DimSpan dims);

// The kernel whose one output is input 0 from `offset` on.
Kernel ViewKernel(int64_t offset = 0);

// Begins an update of input 0 in output 0, which may already be the same bytes.
void CopyUnlessInPlace(const KernelContext& context);
// Input `read`, set aside in `spare` if such an update could overwrite it.
absl::StatusOr<const Tensor*> ApartFromOutput(const KernelContext& context,
                                              int read, Tensor& spare);

}  // namespace sluice::array

#endif  // KERNELS_ARRAY_ELEMENTS_H_
