
#include <algorithm>

#include "graph/base/status.h"
#include "graph/ops/linalg/attention.h"
#include "graph/tensor/tensor_util.h"
#include "kernels/growing.h"
#include "kernels/kernel.h"

namespace sluice {
namespace {

absl::Status CheckLengths(const KernelContext& c, int64_t past, int64_t steps,
                          int64_t rows) {
  for (const int64_t kept : c.input(2).values<int64_t>()) {
    if (kept < 0 || kept > past || kept > rows - steps) {
      return Invalid("cannot keep ", kept, " of ", past, " past steps and add ",
                     steps, " in a cache of ", rows);
    }
  }
  return absl::OkStatus();
}

// Lengths are in rows.
struct Appender {
  absl::Status operator()(const KernelContext& c) const {
    RETURN_IF_ERROR(CheckLengths(c, past, steps, rows));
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

absl::Status AppendToTimeline(const KernelContext& c, const Shape& shape) {
  const Tensor& past = c.input(0);
  const Tensor& steps = c.input(1);
  const absl::Span<const int64_t> kept = c.input(2).values<int64_t>();
  RETURN_IF_ERROR(CheckLengths(c, past.dim(0), steps.dim(0), shape[0]));
  if (shape[0] == past.dim(0) + steps.dim(0) &&
      std::ranges::count(kept, past.dim(0)) == std::ssize(kept)) {
    ASSIGN_OR_RETURN(char* rest, Extend(c, shape, /*outlives_run=*/true));
    std::copy_n(steps.data<char>(), steps.bytes(), rest);
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(c.AllocateOutput(0, past.dtype(), shape));
  const size_t bytes = shape[2] * shape[3] * DTypeSize(past.dtype());
  char* to = c.output().mutable_data<char>();
  for (int64_t row = 0; row < shape[0] && bytes > 0; ++row) {
    for (int64_t entry = 0; entry < shape[1]; ++entry) {
      const Tensor& source = row < kept[entry] ? past : steps;
      const int64_t at = row < kept[entry] ? row : row - kept[entry];
      to = at < source.dim(0) ? std::copy_n(source.data<char>() +
                                                (at * shape[1] + entry) * bytes,
                                            bytes, to)
                              : std::fill_n(to, bytes, 0);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareAppendToTimeline(const PrepareContext& p) {
  return Kernel{
      .run = [shape = p.output().shape()](
                 const KernelContext& c) { return AppendToTimeline(c, shape); },
      .cost_ns = 30 + static_cast<double>(p.input(1).size()) / 8,
      .allocates = true};
}

}  // namespace

void AddLinalgAttentionCacheKernels(KernelRegistry& registry) {
  registry.Add(ops::kAppendToCache, PrepareAppendToCache);
  registry.Add(ops::kAppendToTimeline, PrepareAppendToTimeline);
}

}  // namespace sluice
