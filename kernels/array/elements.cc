#include "kernels/array/elements.h"

#include <algorithm>
#include <array>
#include <string>

namespace sluice::array {
namespace {

template <size_t kSize>
void FillPlain(const void* value, char* to, int64_t count) {
  std::array<char, kSize> bytes;
  std::memcpy(bytes.data(), value, kSize);
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * kSize, bytes.data(), kSize);
  }
}

template <typename T>
void FillObjects(const void* value, void* to, int64_t count) {
  std::fill_n(static_cast<T*>(to), count,
              value ? *static_cast<const T*>(value) : T());
}

}  // namespace

void Mover::CopyRows(const void* from, int64_t from_stride, void* to,
                     int64_t to_stride, int64_t rows, int64_t count) const {
  const int64_t from_bytes = from_stride * size_;
  const int64_t to_bytes = to_stride * size_;
  WithRunCopier(dtype_, count, count * size_, [=](auto copy) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < rows; ++i) {
      copy(static_cast<const char*>(from) + i * from_bytes,
           static_cast<char*>(to) + i * to_bytes);
    }
  });
}

void Mover::Fill(const void* value, void* base, int64_t j,
                 int64_t count) const {
  if (count <= 0) return;
  char* to = At(base, j);
  if (dtype_ == DType::kString) {
    FillObjects<std::string>(value, to, count);
  } else if (dtype_ == DType::kObject) {
    FillObjects<ObjectPtr>(value, to, count);
  } else if (!value) {
    std::memset(to, 0, count * size_);
  } else if (size_ == 4) {
    FillPlain<4>(value, to, count);
  } else if (size_ == 8) {
    FillPlain<8>(value, to, count);
  } else if (size_ == 1) {
    FillPlain<1>(value, to, count);
  } else if (size_ == 2) {
    FillPlain<2>(value, to, count);
  } else {
    FillPlain<16>(value, to, count);
  }
}

absl::Status IndexRange::Refuse(int64_t index) const {
  return Invalid("index ", index, " is out of range [", negative ? -size : 0,
                 ", ", size, ")");
}

absl::Status IndexRange::Check(const Tensor& tensor) const {
  const Indices indices(tensor);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (!Holds(indices[i])) return Refuse(indices[i]);
  }
  return absl::OkStatus();
}

AroundAxis::AroundAxis(ops::DimSpan dims, int axis)
    : outer(NumElements(dims.first(axis))),
      length(dims[axis]),
      inner(NumElements(dims.subspan(axis + 1))) {}

Shape StridesOf(ops::DimSpan dims) {
  Shape strides(dims.size(), 1);
  for (size_t i = dims.size(); i > 1; --i) {
    strides[i - 2] = strides[i - 1] * dims[i - 1];
  }
  return strides;
}

Kernel ViewKernel(int64_t offset) { return {.view_offsets = {offset}}; }

void CopyUnlessInPlace(const KernelContext& context) {
  const Tensor& x = context.input(0);
  if (x.data() == context.output().data()) return;
  CopyElements(x.dtype(), x.data(), context.output().mutable_data(), x.size());
}

absl::StatusOr<const Tensor*> ApartFromOutput(const KernelContext& context,
                                              int read, Tensor& spare) {
  const Tensor& input = context.input(read);
  const auto distance = reinterpret_cast<uintptr_t>(input.data()) -
                        reinterpret_cast<uintptr_t>(context.output().data());
  if (distance >= context.output().bytes()) return &input;
  ASSIGN_OR_RETURN(spare, context.Temporary(input.dtype(), input.shape()));
  CopyElements(input.dtype(), input.data(), spare.mutable_data(), input.size());
  return &spare;
}

}  // namespace sluice::array
