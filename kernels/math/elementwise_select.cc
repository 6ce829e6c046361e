#include <cstdint>
#include <cstring>

#include "graph/ops/math/elementwise.h"
#include "kernels/math/broadcast.h"
#include "kernels/math/split.h"

namespace sluice {
namespace {

// Moves elements of any type as kWords words. Masks, unlike a conditional
// load, vectorise and are never mispredicted.
template <typename Word, int kWords = 1>
void SelectRow(const void* conditions, const void* a, const void* b, void* out,
               int64_t n) {
  for (int64_t i = 0; i < n * kWords; ++i) {
    Word x;
    Word y;
    std::memcpy(&x, At(a, i, sizeof x), sizeof x);
    std::memcpy(&y, At(b, i, sizeof y), sizeof y);
    const Word mask =
        -Word{static_cast<const uint8_t*>(conditions)[i / kWords]};
    x = (x & mask) | (y & ~mask);
    std::memcpy(At(out, i, sizeof x), &x, sizeof x);
  }
}

auto FindSelectRow(size_t element_size) {
  return element_size == 1   ? &SelectRow<uint8_t>
         : element_size == 2 ? &SelectRow<uint16_t>
         : element_size == 4 ? &SelectRow<uint32_t>
         : element_size == 8 ? &SelectRow<uint64_t>
                             : &SelectRow<uint64_t, 2>;
}

class Selection {
 public:
  explicit Selection(const PrepareContext& p)
      : condition_(p.input(0), p.output().shape()),
        x_(p.input(1), p.output().shape()),
        y_(p.input(2), p.output().shape()),
        by_runs_(!IsPlain(p.output().dtype) ||
                 (condition_.repeats() && condition_.run() >= 16 &&
                  x_.is_whole() && y_.is_whole()) ||
                 p.output().size() == 1) {}

  void operator()(const KernelContext& c, int64_t begin, int64_t end) const {
    by_runs_ ? CopyRuns(c, begin, end) : Blend(c, begin, end);
  }

 private:
  void CopyRuns(const KernelContext& c, int64_t begin, int64_t end) const {
    BroadcastCursor condition(condition_, c.input(0).data(), begin);
    BroadcastCursor x(x_, c.input(1).data(), begin);
    BroadcastCursor y(y_, c.input(2).data(), begin);
    const bool in_bulk = condition_.repeats() && x_.is_whole() && y_.is_whole();
    while (begin < end) {
      const int64_t n = in_bulk ? std::min(condition.left(), end - begin) : 1;
      const void* from =
          *static_cast<const bool*>(condition.data()) ? x.data() : y.data();
      void* to = At(c.output().mutable_data(), begin, x_.element_size());
      if (from != to) CopyElements(c.output().dtype(), from, to, n);
      condition.Advance(n);
      x.Advance(n);
      y.Advance(n);
      begin += n;
    }
  }

  void Blend(const KernelContext& c, int64_t begin, int64_t end) const {
    BroadcastReader condition(condition_, c.input(0).data());
    BroadcastReader x(x_, c.input(1).data());
    BroadcastReader y(y_, c.input(2).data());
    const size_t size = x_.element_size();
    const auto row = FindSelectRow(size);
    ForEachBlock(begin, end, size, [&](int64_t at, int64_t n) {
      row(condition.Read(at, n), x.Read(at, n), y.Read(at, n),
          At(c.output().mutable_data(), at, size), n);
    });
  }

  BroadcastPattern condition_;
  BroadcastPattern x_;
  BroadcastPattern y_;
  bool by_runs_;
};

absl::StatusOr<Kernel> PrepareSelect(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  return ElementwiseKernel(p, IsPlain(p.output().dtype) ? 0.2 : 10,
                           Selection(p));
}

}  // namespace

void AddMathElementwiseSelectKernels(KernelRegistry& registry) {
  registry.Add(ops::kSelect, PrepareSelect);
}

}  // namespace sluice
