#include "kernels/math/binary_map.h"

#include <algorithm>

#include "graph/tensor_util.h"

namespace sluice {
namespace {

// Expanding an input costs less than a call for each run shorter than this,
// unless there are just a few.
constexpr int64_t kLongRun = 96;
constexpr int64_t kFewRuns = 8;

}  // namespace

BinaryMap::BinaryMap(const Op& op, const TensorInfo& a, const TensorInfo& b,
                     const TensorInfo& output)
    : rows_(FindRows(op, a.dtype)),
      a_(a, output.dims),
      b_(b, output.dims),
      out_size_(DTypeSize(output.dtype)),
      longest_run_(std::min(a_.run(), b_.run())) {
  // The two cannot both repeat: one of them gave the output its last axis.
  const Row row = a_.repeats()   ? rows_.scalar_a
                  : b_.repeats() ? rows_.scalar_b
                                 : rows_.plain;
  if (!IsPlain(a.dtype)) {
    run_row_ = rows_.plain;
    if (!row) longest_run_ = 1;
  } else if (longest_run_ >= kLongRun ||
             output.size() <= kFewRuns * longest_run_) {
    run_row_ = row;
  }
}

void BinaryMap::Run(const void* a, const void* b, void* out, int64_t begin,
                    int64_t end) const {
  if (run_row_) {
    BroadcastCursor x(a_, a, begin);
    BroadcastCursor y(b_, b, begin);
    while (begin < end) {
      const int64_t n =
          std::min({x.left(), y.left(), longest_run_, end - begin});
      run_row_(x.data(), y.data(), At(out, begin, out_size_), n);
      x.Advance(n);
      y.Advance(n);
      begin += n;
    }
    return;
  }
  BroadcastReader x(a_, a);
  BroadcastReader y(b_, b);
  ForEachBlock(begin, end, a_.element_size(), [&](int64_t at, int64_t n) {
    rows_.plain(x.Read(at, n), y.Read(at, n), At(out, at, out_size_), n);
  });
}

}  // namespace sluice
