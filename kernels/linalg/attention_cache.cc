
#include <algorithm>

#include "graph/base/status.h"
#include "graph/ops/linalg/attention.h"
#include "graph/tensor/tensor_util.h"
#include "kernels/kernel.h"

namespace sluice {
namespace {

// Lengths are in rows.
struct Appender {
  absl::Status operator()(const KernelContext& c) const {
    for (const int64_t kept : c.input(2).values<int64_t>()) {
      if (kept < 0 || kept > past || kept > rows - steps) {
        return Invalid("cannot keep ", kept, " of ", past,
                       " past steps and add ", steps, " in a cache of ", rows);
      }
    }
    if (c.output().size() == 0) return absl::OkStatus();
    c.ParallelFor(c.input(2).size() * heads, HeadNs(),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t head = begin; head < end; ++head)
                      Append(c, head);
                  });
    return absl::OkStatus();
  }

  void Append(const KernelContext& c, int64_t head) const {
    const auto copy = [&](int input, int64_t first, int64_t count, char* to) {
      const auto* from = static_cast<const char*>(c.input(input).data());
      return std::copy_n(from + first * row_bytes, count * row_bytes, to);
    };
    char* const start =
        static_cast<char*>(c.output().mutable_data()) + head * rows * row_bytes;
    char* next =
        copy(0, head * past, c.input(2).data<int64_t>()[head / heads], start);
    next = copy(1, head * steps, steps, next);
    std::fill(next, start + rows * row_bytes, 0);
  }

  double HeadNs() const {
    constexpr double kBytesPerNs = 16;
    return static_cast<double>(rows * row_bytes) / kBytesPerNs;
  }

  int64_t heads;
  int64_t past;
  int64_t steps;
  int64_t rows;
  int64_t row_bytes;
};

absl::StatusOr<Kernel> PrepareAppendToCache(const PrepareContext& p) {
  const TensorInfo& cache = p.output();
  const Appender appender = {
      .heads = cache.dim(1),
      .past = p.input(0).dim(2),
      .steps = p.input(1).dim(2),
      .rows = cache.dim(2),
      .row_bytes = cache.dim(3) * static_cast<int64_t>(DTypeSize(cache.dtype))};
  return Kernel{.run = appender,
                .cost_ns = appender.HeadNs() *
                           static_cast<double>(cache.dim(0) * cache.dim(1)),
                .splits = true};
}

}  // namespace

void AddLinalgAttentionCacheKernels(KernelRegistry& registry) {
  registry.Add(ops::kAppendToCache, PrepareAppendToCache);
}

}  // namespace sluice
