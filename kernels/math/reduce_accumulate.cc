// Ops that accumulate in order: scans, segments and histograms.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"
#include "kernels/math/arithmetic.h"
#include "kernels/math/broadcast.h"
#include "kernels/math/split.h"
#include "kernels/pacer.h"

namespace sluice {
namespace {

constexpr int64_t kLogSumExpNs = 15;

// The stride may be negative.
template <typename T, typename F>
void ScanLine(const void* in, int64_t length, int64_t stride, bool exclusive,
              void* out, Pacer& pacer) {
  constexpr int64_t kBlock = 4096;
  T total = static_cast<T>(std::is_same_v<F, Times> ? 1 : 0);
  for (int64_t begin = 0; begin < length; begin += kBlock) {
    const int64_t end = std::min(begin + kBlock, length);
    pacer.Spend(end - begin);
    for (int64_t i = begin; i < end; ++i) {
      const T next = F()(total, static_cast<const T*>(in)[i * stride]);
      static_cast<T*>(out)[i * stride] = exclusive ? total : next;
      total = next;
    }
  }
}

// The sum is kept as its greatest term, exp(peak), times 1 + rest.
template <typename T>
void LogSumExpLine(const void* in, int64_t length, int64_t stride,
                   bool /*exclusive*/, void* out, Pacer& pacer) {
  double peak = -std::numeric_limits<double>::infinity();
  double rest = 0;
  for (int64_t i = 0; i < length; ++i) {
    pacer.Spend(kLogSumExpNs);
    const double x = static_cast<const T*>(in)[i * stride];
    if (x > peak) {
      rest = (1 + rest) * std::exp(peak - x);
      peak = x;
    } else {
      rest += x == peak ? 1 : std::exp(x - peak);  // equal infinities too
    }
    static_cast<T*>(out)[i * stride] = static_cast<T>(peak + std::log1p(rest));
  }
}

absl::StatusOr<Kernel> PrepareScan(const PrepareContext& p) {
  const bool in_logs = &p.op() == &ops::kLogCumSumExp;
  const auto attrs = in_logs ? ops::CumSumAttrs() : p.attrs<ops::CumSumAttrs>();
  if (p.output().size() == 0) return EmptyKernel();
  const AxisSplit axis(p.input(0).shape(), IntAt(*p.value(1), 0));
  decltype(&ScanLine<float, Plus>) scan = nullptr;
  Dispatch(kNumberTypes, p.input(0).dtype, [&]<typename T>() {
    scan = &p.op() == &ops::kCumSum ? ScanLine<T, Plus> : ScanLine<T, Times>;
  });
  if (in_logs) {
    scan = p.input(0).dtype == DType::kFloat32 ? LogSumExpLine<float>
                                               : LogSumExpLine<double>;
  }
  const double element_ns = in_logs ? kLogSumExpNs : 0.8;
  const bool reverse = attrs.reverse;
  return SplitKernel(
      axis.lines(), axis.lines_at_once(), 2 + axis.length * element_ns,
      InputMask(0),
      [=, size = DTypeSize(p.input(0).dtype), exclusive = attrs.exclusive](
          const KernelContext& c, int64_t begin, int64_t end) {
        const int64_t first = reverse ? (axis.length - 1) * axis.inner : 0;
        Pacer pacer(c);
        for (int64_t line = begin; line < end; ++line) {
          const int64_t start = axis.StartOf(line) + first;
          scan(At(c.input(0).data(), start, size), axis.length,
               reverse ? -axis.inner : axis.inner, exclusive,
               At(c.output().mutable_data(), start, size), pacer);
        }
      });
}

// What a segment without data holds.
Tensor EmptySegment(const Op& op, DType dtype, bool sorted) {
  if (&op == &ops::kSegmentProd) return ScalarOf(dtype, 1);
  Tensor value = ScalarOf(dtype, 0);
  if (sorted) return value;
  Dispatch(kRealTypes, dtype, [&]<typename T>() {
    T& element = *value.mutable_data<T>();
    if (&op == &ops::kSegmentMax) element = std::numeric_limits<T>::lowest();
    if (&op == &ops::kSegmentMin) element = std::numeric_limits<T>::max();
  });
  return value;
}

absl::StatusOr<int64_t> CountSortedSegments(const Tensor& ids) {
  int64_t last = -1;
  for (int64_t i = 0; i < ids.size(); ++i) {
    const int64_t id = IntAt(ids, i);
    if (id < 0 || id >= kMaxTensorBytes) {
      return Invalid("segment id ", id, " is out of range");
    }
    if (id < last)
      return Invalid("segment ids are not sorted: ", id, " follows ", last);
    last = id;
  }
  return last + 1;
}

struct SegmentReduction {
  absl::Status operator()(const KernelContext& c) const {
    const Tensor& ids = c.input(1);
    if (sorted) {
      Shape shape = c.input(0).shape();
      ASSIGN_OR_RETURN(shape[0], CountSortedSegments(ids));
      RETURN_IF_ERROR(c.AllocateOutput(0, empty.dtype(), shape));
    }
    Tensor& out = c.output();
    if (out.size() == 0 && out.dim(0) > 0) return absl::OkStatus();
    const int64_t segments = out.dim(0);
    ASSIGN_OR_RETURN(Tensor tally, c.Temporary(DType::kInt64, {segments}));
    int64_t* counts = tally.mutable_data<int64_t>();
    std::fill_n(counts, segments, 0);
    FillElements(empty.data(), empty.bytes(), out.mutable_data(), out.size());
    const size_t row_bytes = width * empty.bytes();
    Pacer pacer(c);
    for (int64_t i = 0; i < ids.size(); ++i) {
      pacer.Spend(10 + width);
      const int64_t id = IntAt(ids, i);
      if (id < 0) continue;
      if (id >= segments) {
        return Invalid("segment id ", id, " is out of range for ", segments,
                       " segments");
      }
      const void* row = At(c.input(0).data(), i, row_bytes);
      void* total = At(out.mutable_data(), id, row_bytes);
      if (counts[id]++ == 0 && sorted) {
        std::memcpy(total, row, row_bytes);
      } else {
        combine(total, row, total, width);
      }
    }
    for (int64_t id = 0; id < segments && is_mean; ++id) {
      if (counts[id] < 2) continue;
      DivideByCount(out.dtype(), At(out.mutable_data(), id, row_bytes), width,
                    counts[id]);
    }
    return absl::OkStatus();
  }

  Row combine;
  Tensor empty;
  int64_t width;
  bool sorted;
  bool is_mean;
};

absl::StatusOr<Kernel> PrepareSegment(const PrepareContext& p) {
  const Op& op = p.op();
  const DType dtype = p.input(0).dtype;
  const bool sorted = p.num_inputs() == 2;
  const Op& combine = &op == &ops::kSegmentProd  ? ops::kMul
                      : &op == &ops::kSegmentMax ? ops::kMaximum
                      : &op == &ops::kSegmentMin ? ops::kMinimum
                                                 : ops::kAdd;
  const int64_t width =
      NumElements(absl::MakeConstSpan(p.output().shape()).subspan(1));
  return Kernel{.run = SegmentReduction{FindRows(combine, dtype).plain,
                                        EmptySegment(op, dtype, sorted), width,
                                        sorted, &op == &ops::kSegmentMean},
                .cost_ns = 50 + p.input(1).size() * (5 + width * 0.1)};
}

absl::StatusOr<Kernel> PrepareBincount(const PrepareContext& p) {
  const DType dtype = p.output().dtype;
  const int64_t bins = p.output().dim(-1);
  const int64_t per_row =
      p.output().rank() == 2 ? p.input(0).dim(1) : p.input(0).size();
  const bool binary = p.attrs<ops::BincountAttrs>().binary;
  const bool weighted = p.input(2).size() > 0 && !binary;
  const Row add = FindRows(binary ? ops::kMaximum : ops::kAdd, dtype, 1).plain;
  return Kernel{.run = [=, one = ScalarOf(dtype, 1)](const KernelContext& c) {
    Tensor& out = c.output();
    const size_t size = one.bytes();
    std::fill_n(out.mutable_data<char>(), out.bytes(), 0);
    Pacer pacer(c);
    for (int64_t i = 0; i < c.input(0).size(); ++i) {
      pacer.Spend(10);
      const int64_t value = IntAt(c.input(0), i);
      if (value < 0) return Invalid("cannot count the negative value ", value);
      if (value >= bins) continue;
      void* total = At(out.mutable_data(), i / per_row * bins + value, size);
      add(total, weighted ? At(c.input(2).data(), i, size) : one.data(), total,
          1);
    }
    return absl::OkStatus();
  }};
}

}  // namespace

void AddMathReduceAccumulateKernels(KernelRegistry& registry) {
  registry.Add(ops::kCumSum, PrepareScan);
  registry.Add(ops::kCumProd, PrepareScan);
  registry.Add(ops::kLogCumSumExp, PrepareScan);
  for (const Op* op :
       {&ops::kSegmentSum, &ops::kSegmentMean, &ops::kSegmentProd,
        &ops::kSegmentMax, &ops::kSegmentMin}) {
    registry.Add(*op, PrepareSegment);
  }
  registry.Add(ops::kBincount, PrepareBincount);
}

}  // namespace sluice
