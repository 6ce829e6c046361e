// What the kernels on strings, sparse and ragged tensors share.

#ifndef KERNELS_TEXT_SUPPORT_H_
#define KERNELS_TEXT_SUPPORT_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "kernels/kernel.h"
#include "kernels/pacer.h"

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
// Makes output i a vector of these strings.
absl::Status SetStrings(const KernelContext& c, int i,
                        absl::Span<const absl::string_view> values);

// Copies `count` elements between tensors of one dtype.
void CopyRange(const Tensor& from, int64_t from_start, Tensor& to,
               int64_t to_start, int64_t count);
// Fills `to` with copies of `item`, whose size divides its own.
void Repeat(const Tensor& item, Tensor& to);

// A rough time to work through a string.
inline int64_t StringNs(absl::string_view text) {
  return 20 + 2 * std::ssize(text);
}

// A kernel that sets each element of output 0, a T, with map(string, element),
// which returns a Status.
template <typename T, typename Map>
Kernel MapStrings(Map map) {
  return {.run = [map = std::move(map)](const KernelContext& c) {
    Pacer pacer(c);
    const Tensor& x = c.input(0);
    for (int64_t i = 0; i < x.size(); ++i) {
      pacer.Spend(StringNs(x.data<std::string>()[i]));
      RETURN_IF_ERROR(
          map(x.data<std::string>()[i], c.output().mutable_data<T>()[i]));
    }
    return absl::OkStatus();
  }};
}

// The start of a user's string, escaped and in quotes, for a message.
std::string Quoted(absl::string_view text);

}  // namespace sluice

#endif  // KERNELS_TEXT_SUPPORT_H_
