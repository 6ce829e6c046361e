// What the kernels on sparse and ragged tensors share, and those on text too.

#ifndef KERNELS_SPARSE_SUPPORT_H_
#define KERNELS_SPARSE_SUPPORT_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "kernels/kernel.h"

namespace sluice {

// An integer tensor of any dtype, read as int64. The tensor must outlive it.
class Int64s : public absl::Span<const int64_t> {
 public:
  explicit Int64s(const Tensor& tensor);
  Int64s(const Int64s&) = delete;
  Int64s& operator=(const Int64s&) = delete;

 private:
  std::vector<int64_t> widened_;
};

// Checks that the splits ascend from 0 to at most `items`.
absl::Status CheckSplits(absl::Span<const int64_t> splits, int64_t items);

// Allocates output i and gives its elements.
template <typename T>
absl::StatusOr<T*> NewOutput(const KernelContext& c, int i,
                             const Shape& shape) {
  RETURN_IF_ERROR(c.AllocateOutput(i, kDTypeOf<T>, shape));
  return c.output(i).mutable_data<T>();
}

// Makes output i a vector of these integers; `dtype` is int32 or int64.
absl::Status SetIntegers(const KernelContext& c, int i, DType dtype,
                         absl::Span<const int64_t> values);

// Copies `count` elements between tensors of one dtype.
void CopyRange(const Tensor& from, int64_t from_start, Tensor& to,
               int64_t to_start, int64_t count);
// Fills `to` with copies of `item`, whose size divides its own.
void Repeat(const Tensor& item, Tensor& to);

}  // namespace sluice

#endif  // KERNELS_SPARSE_SUPPORT_H_
