#include "kernels/math/binary_map.h"

#include <algorithm>

#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

// Repeating an input to fill a block beats a call for each run, if the runs are
// shorter than this and more than a few.
constexpr int64_t kLongRun = 128;
constexpr int64_t kFewRuns = 16;

}  // namespace

BinaryMap::BinaryMap(const Op& op, const TensorInfo& a, const TensorInfo& b,
                     const TensorInfo& output)
    : rows_(FindRows(op, a.dtype)),
      a_(a, output.shape()),
      b_(b, output.shape()),
      out_size_(DTypeSize(output.dtype)),
      run_(std::min(a_.run(), b_.run())) {
  // The two cannot both repeat: one of them gave the output its last axis.
  const Row row = a_.repeats()   ? rows_.scalar_a
                  : b_.repeats() ? rows_.scalar_b
                                 : rows_.plain;
  if (!IsPlain(a.dtype)) {
    run_row_ = rows_.plain;
    if (!row) run_ = 1;
  } else if (run_ >= kLongRun || output.size() <= kFewRuns * run_ ||
             !a_.is_cheap_to_read() || !b_.is_cheap_to_read()) {
    run_row_ = row;
  }
}

void BinaryMap::RunByRuns(const void* a, const void* b, void* out,
                          int64_t begin, int64_t end) const {
  while (begin < end) {
    const BroadcastCursor x(a_, a, begin);
    const BroadcastCursor y(b_, b, begin);
    const int64_t n = std::min(run_ - begin % run_, end - begin);
    const BroadcastCursor::Strip xs = x.StripOf(run_);
    const BroadcastCursor::Strip ys = y.StripOf(run_);
    const int64_t count =
        n < run_ ? 1 : std::min({xs.count, ys.count, (end - begin) / n});
    for (int64_t i = 0; i < count; ++i, begin += n) {
      run_row_(At(x.data(), i, xs.stride), At(y.data(), i, ys.stride),
               At(out, begin, out_size_), n);
    }
  }
}

void BinaryMap::Run(const void* a, const void* b, void* out, int64_t begin,
                    int64_t end) const {
  if (run_row_) return RunByRuns(a, b, out, begin, end);
  BroadcastReader x(a_, a);
  BroadcastReader y(b_, b);
  ForEachBlock(begin, end, a_.element_size(), [&](int64_t at, int64_t n) {
    rows_.plain(x.Read(at, n), y.Read(at, n), At(out, at, out_size_), n);
  });
}

}  // namespace sluice
