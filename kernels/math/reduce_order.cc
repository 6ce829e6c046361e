// Ops that find positions by comparing: ArgMax, TopK and SearchSorted.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "graph/ops/math/reduce.h"
#include "kernels/math/arithmetic.h"
#include "kernels/math/split.h"
#include "kernels/pacer.h"

namespace sluice {
namespace {

// Stores positions in any integer dtype.
class PositionWriter {
 public:
  explicit PositionWriter(DType dtype)
      : cast_(FindCastRow(DType::kInt64, dtype)), size_(DTypeSize(dtype)) {}

  void operator()(Tensor& out, int64_t index, int64_t position) const {
    cast_(&position, nullptr, At(out.mutable_data(), index, size_), 1);
  }

 private:
  Row cast_;
  size_t size_;
};

// Finds the first extreme among `length` elements; the stride may be negative.
// As in TensorFlow, neither NaN nor the wrong infinity is ever chosen, unless
// there is nothing else.
template <typename T, bool kMax>
int64_t FindExtreme(const void* data, int64_t length, int64_t stride) {
  const T* x = static_cast<const T*>(data);
  T best =
      kMax ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
  int64_t position = 0;
  for (int64_t i = 0; i < length; ++i) {
    const T value = x[i * stride];
    // A branch, unlike a conditional move, leaves no chain of dependencies.
    if (__builtin_expect_with_probability(kMax ? value > best : value < best,
                                          false, 0.999)) {
      best = value;
      position = i;
    }
  }
  return position;
}

absl::StatusOr<Kernel> PrepareArgExtreme(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  const AxisSplit axis(p.input(0).shape(), IntAt(*p.value(1), 0));
  int64_t (*find)(const void*, int64_t, int64_t) = nullptr;
  Dispatch(kRealTypes + kBoolType, p.input(0).dtype, [&]<typename T>() {
    find =
        &p.op() == &ops::kArgMax ? FindExtreme<T, true> : FindExtreme<T, false>;
  });
  return SplitKernel(
      axis.lines(), axis.lines_at_once(), 3 + axis.length * 0.4, 0,
      [axis, find, write = PositionWriter(p.output().dtype),
       size = DTypeSize(p.input(0).dtype),
       backwards = p.attrs<ops::ArgMaxAttrs>().last](
          const KernelContext& c, int64_t begin, int64_t end) {
        const int64_t first = backwards ? axis.length - 1 : 0;
        Pacer pacer(c);
        for (int64_t line = begin; line < end; ++line) {
          pacer.Spend(axis.length);
          const int64_t steps =
              find(At(c.input(0).data(),
                      axis.StartOf(line) + first * axis.inner, size),
                   axis.length, backwards ? -axis.inner : axis.inner);
          write(c.output(), line, backwards ? first - steps : steps);
        }
      });
}

// An element of any dtype, made comparable: the best candidate is the least.
struct Candidate {
  friend bool operator<(const Candidate& a, const Candidate& b) {
    return a.key != b.key ? a.key < b.key : a.position < b.position;
  }

  int64_t key;
  int64_t position;
};

constexpr int64_t kCompareNs = 4;

// An integer that is ordered like `x`. NaN is above everything, and -0 is 0.
template <typename T>
int64_t SortKey(T x) {
  constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
  if constexpr (std::is_floating_point_v<T>) {
    const auto magnitude =
        std::bit_cast<int64_t>(std::abs(static_cast<double>(x)));
    return std::isnan(x) ? kHighest : x < 0 ? -magnitude : magnitude;
  } else {
    return static_cast<int64_t>(x) ^ (std::is_signed_v<T> ? 0 : ~kHighest);
  }
}

// Keeps the best k candidates, in no order, and returns the worst key of them.
int64_t KeepBest(Candidate* candidates, int64_t count, int64_t k,
                 Pacer& pacer) {
  std::nth_element(candidates, candidates + k - 1, candidates + count,
                   pacer.Paced(std::less(), kCompareNs));
  return candidates[k - 1].key;
}

// Collects at most `room` candidates, among which are the best k. Whenever the
// room is used up, the rest are dropped and the bar for new ones is raised.
template <typename T>
int64_t Shortlist(const void* data, const AxisSplit& axis, bool largest,
                  int64_t k, Candidate* candidates, int64_t room,
                  Pacer& pacer) {
  const T* x = static_cast<const T*>(data);
  int64_t count = 0;
  int64_t bar = std::numeric_limits<int64_t>::max();
  for (int64_t i = 0; i < axis.length; ++i) {
    const int64_t key = SortKey(x[i * axis.inner]) ^ -int64_t{largest};
    if (key > bar) continue;
    pacer.Spend(kCompareNs);
    if (count == room) {
      bar = KeepBest(candidates, std::exchange(count, k), k, pacer);
    }
    candidates[count++] = {key, i};
  }
  return count;
}

struct TopK {
  absl::Status operator()(const KernelContext& c) const {
    const auto select = [&](int64_t begin, int64_t end) {
      absl::StatusOr<Tensor> scratch = c.Temporary(DType::kInt64, {room(), 2});
      if (!scratch.ok())
        return absl::ResourceExhaustedError("no memory to sort in");
      Pacer pacer(c);
      for (int64_t line = begin; line < end; ++line) {
        Select(c, line, scratch->mutable_data<Candidate>(), pacer);
      }
      return absl::OkStatus();
    };
    return c.ParallelFor(axis.lines(), line_ns(), select, axis.lines_at_once());
  }

  void Select(const KernelContext& c, int64_t line, Candidate* candidates,
              Pacer& pacer) const {
    pacer.Spend(axis.length);
    const size_t size = DTypeSize(c.input(0).dtype());
    const char* x = At(c.input(0).data(), axis.StartOf(line), size);
    KeepBest(candidates,
             shortlist(x, axis, largest, top.length, candidates, room(), pacer),
             top.length, pacer);
    std::sort(candidates, candidates + top.length,
              pacer.Paced(std::less(), kCompareNs));
    for (int64_t i = 0, at = top.StartOf(line); i < top.length;
         ++i, at += top.inner) {
      pacer.Spend(10);
      const int64_t position = candidates[i].position;
      std::memcpy(At(c.output(0).mutable_data(), at, size),
                  At(x, position * axis.inner, size), size);
      write(c.output(1), at, position);
    }
  }

  int64_t room() const { return std::min(axis.length, 2 * top.length + 32); }
  double line_ns() const { return 50.0 + axis.length + 60.0 * top.length; }

  AxisSplit axis;
  AxisSplit top;  // of the outputs
  bool largest;
  PositionWriter write;
  decltype(&Shortlist<float>) shortlist;
};

absl::StatusOr<Kernel> PrepareTopK(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::TopKAttrs>();
  if (p.output().size() == 0) return EmptyKernel();
  const int64_t axis = attrs.axis;
  TopK top_k{AxisSplit(p.input(0).shape(), axis),
             AxisSplit(p.output().shape(), axis), attrs.largest,
             PositionWriter(p.output(1).dtype)};
  Dispatch(kRealTypes, p.input(0).dtype,
           [&]<typename T>() { top_k.shortlist = Shortlist<T>; });
  return Kernel{.run = top_k,
                .cost_ns = top_k.axis.lines() * top_k.line_ns(),
                .splits = top_k.axis.lines() > top_k.axis.lines_at_once()};
}

// A binary search that is defined for any input, sorted or not.
template <typename T>
int64_t CountBefore(const void* sorted, int64_t length, const void* value,
                    bool right) {
  const T y = *static_cast<const T*>(value);
  int64_t first = 0;
  while (length > 0) {
    const int64_t half = length / 2;
    const T x = static_cast<const T*>(sorted)[first + half];
    const bool before = right ? !(y < x) : x < y;
    if (before) first += half + 1;
    length = before ? length - half - 1 : half;
  }
  return first;
}

absl::StatusOr<Kernel> PrepareSearchSorted(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  const TensorInfo& sorted = p.input(0);
  decltype(&CountBefore<float>) count_before = nullptr;
  Dispatch(kRealTypes, sorted.dtype,
           [&]<typename T>() { count_before = CountBefore<T>; });
  const int64_t per_row =
      sorted.rank() == 1 ? p.output().size() : p.output().dim(1);
  return SplitKernel(
      p.output().size(), 64, 20, 0,
      [=, length = sorted.dim(-1), size = DTypeSize(sorted.dtype),
       right = p.attrs<ops::SearchSortedAttrs>().right,
       write = PositionWriter(p.output().dtype)](const KernelContext& c,
                                                 int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          write(c.output(), i,
                count_before(At(c.input(0).data(), i / per_row * length, size),
                             length, At(c.input(1).data(), i, size), right));
        }
      });
}

}  // namespace

void AddMathReduceOrderKernels(KernelRegistry& registry) {
  registry.Add(ops::kArgMax, PrepareArgExtreme);
  registry.Add(ops::kArgMin, PrepareArgExtreme);
  registry.Add(ops::kTopK, PrepareTopK);
  registry.Add(ops::kSearchSorted, PrepareSearchSorted);
}

}  // namespace sluice
