// Makes kernels out of loops over independent items.

#ifndef KERNELS_MATH_SPLIT_H_
#define KERNELS_MATH_SPLIT_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "kernels/kernel.h"
#include "kernels/math/rows.h"
#include "kernels/simd/reduce.h"

namespace sluice {

// A kernel that calls body(context, begin, end) on ranges of items, which
// start at multiples of `multiple`.
template <typename Body>
Kernel SplitKernel(int64_t count, int64_t multiple, double item_ns,
                   uint32_t in_place, Body body) {
  return {
      .run =
          [=, body = std::move(body)](const KernelContext& context) {
            context.ParallelFor(
                count, item_ns,
                [&](int64_t begin, int64_t end) { body(context, begin, end); },
                multiple);
            return absl::OkStatus();
          },
      .cost_ns = 5 + count * item_ns,
      .splits = count > multiple && count * item_ns >= kLeastSplitNs,
      .in_place = in_place};
}

// The same for the elements of output 0. Threads share no cache line.
template <typename Body>
Kernel ElementwiseKernel(const PrepareContext& p, double element_ns,
                         Body body) {
  const uint32_t in_place = IsPlain(p.output().dtype) ? ~uint32_t{0} : 0;
  return SplitKernel(p.output().size(), 256, element_ns, in_place,
                     std::move(body));
}

// A kernel that applies `row` to input 0, whose shape is that of the output.
// `parameters` are for rows that take them.
Kernel UnaryKernel(const PrepareContext& p, Row row, double element_ns,
                   std::optional<Parameters> parameters = std::nullopt);

// A kernel that is one call of `row`.
Kernel DirectKernel(const PrepareContext& p, Row row, double element_ns);

// A tensor seen as [outer, length, inner] around an axis, or around all the
// axes from one on.
struct AxisSplit {
  // The axis may be negative.
  AxisSplit(const Shape& dims, int64_t axis, bool to_end = false);

  // The position of the first element of one of the outer * inner lines.
  int64_t StartOf(int64_t line) const {
    return inner == 1 ? line * length
                      : line / inner * length * inner + line % inner;
  }

  // Calls visit(line, lines) for groups that cover lines [begin, end).
  template <typename Visit>
  void ForEachGroup(int64_t begin, int64_t end, Visit visit) const {
    if (inner == 1)
      return visit(begin, simd::Lines{end - begin, length, length, 1});
    while (begin < end) {
      const int64_t count = std::min(end - begin, inner - begin % inner);
      visit(begin, simd::Lines{count, 1, length, inner});
      begin += count;
    }
  }

  int64_t lines() const { return outer * inner; }
  // Lines that lie side by side are best taken many at a time.
  int64_t lines_at_once() const { return inner == 1 ? 1 : 64; }

  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

}  // namespace sluice

#endif  // KERNELS_MATH_SPLIT_H_
