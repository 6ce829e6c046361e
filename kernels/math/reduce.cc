// Reductions over any set of axes, as a few passes over one axis each.

#include "graph/ops/math/reduce.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "kernels/math/arithmetic.h"
#include "kernels/math/broadcast.h"
#include "kernels/math/split.h"

namespace sluice {
namespace {

using simd::FoldLines;
using simd::Lines;

template <typename T, typename F>
constexpr T Identity() {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_same_v<F, Larger>) {
    return Limits::has_infinity ? static_cast<T>(-Wrapping(Limits::infinity()))
                                : Limits::lowest();
  } else if constexpr (std::is_same_v<F, Smaller>) {
    return Limits::has_infinity ? Limits::infinity() : Limits::max();
  } else {
    return static_cast<T>(std::is_same_v<F, Times> ? 1 : 0);
  }
}

template <typename T, typename F>
void Fold(const void* in, const Lines& lines, void* out) {
  for (int64_t j = 0; j < lines.count; ++j) {
    const T* x = static_cast<const T*>(in) + j * lines.step;
    T result = Identity<T, F>();
    for (int64_t i = 0; i < lines.length; ++i) {
      result = F()(result, x[i * lines.stride]);
    }
    static_cast<T*>(out)[j] = result;
  }
}

template <typename F, typename Types>
FoldLines FindFold(Types types, DType dtype, FoldLines for_float) {
  FoldLines fold = for_float;
  Dispatch(types, dtype, [&]<typename T>() { fold = Fold<T, F>; });
  return fold;
}

FoldLines FindFold(const Op& op, DType dtype) {
  const simd::FloatReductions floats = simd::FindFloatReductions();
  constexpr auto kOrdered = kRealsButFloat + kBoolType;
  if (&op == &ops::kReduceMax || &op == &ops::kReduceAny) {
    return FindFold<Larger>(kOrdered, dtype, floats.max);
  }
  if (&op == &ops::kReduceMin || &op == &ops::kReduceAll) {
    return FindFold<Smaller>(kOrdered, dtype, floats.min);
  }
  return &op == &ops::kReduceProd
             ? FindFold<Times>(kNumbersButFloat, dtype, floats.product)
             : FindFold<Plus>(kNumbersButFloat, dtype, floats.sum);
}

// Folds [outer, length, inner] into [outer, pieces, inner]. Cutting long lines
// at fixed places bounds the rounding error and gives threads something to
// share, with the same result for any number of them.
struct Pass : AxisSplit {
  int64_t piece() const { return inner == 1 ? 4096 : 256; }
  int64_t pieces() const { return (length + piece() - 1) / piece(); }
  int64_t results() const { return lines() * pieces(); }
};

std::vector<Pass> PlanPasses(Shape dims, uint32_t mask) {
  std::vector<Pass> passes;
  for (int last = static_cast<int>(dims.size()) - 1; last >= 0; --last) {
    if (!InMask(mask, last) || dims[last] == 1) continue;
    for (int i = last - 1; i >= 0 && (InMask(mask, i) || dims[i] == 1); --i) {
      dims[last] *= std::exchange(dims[i], 1);
    }
    while (dims[last] > 1) {
      passes.push_back({AxisSplit(dims, last)});
      dims[last] = passes.back().pieces();
    }
  }
  return passes;
}

struct Reduction {
  absl::Status operator()(const KernelContext& c) const {
    const void* in = c.input(0).data();
    Tensor previous;
    for (const Pass& pass : absl::MakeSpan(passes).first(passes.size() - 1)) {
      ASSIGN_OR_RETURN(Tensor partial, c.Temporary(dtype, {pass.results()}));
      Run(c, pass, in, partial.mutable_data());
      previous = std::move(partial);
      in = previous.data();
    }
    Tensor& out = c.output();
    Run(c, passes.back(), in, out.mutable_data());
    if (divisor > 1)
      DivideByCount(dtype, out.mutable_data(), out.size(), divisor);
    return absl::OkStatus();
  }

  void Run(const KernelContext& c, const Pass& pass, const void* in,
           void* out) const {
    const int64_t piece = pass.piece();
    const int64_t pieces = pass.pieces();
    const double result_ns = 1 + std::min(piece, pass.length) * element_ns;
    const auto fold_range = [&](int64_t at, int64_t end) {
      if (pieces == 1) {
        return pass.ForEachGroup(at, end,
                                 [&](int64_t line, const Lines& lines) {
                                   fold(At(in, pass.StartOf(line), size), lines,
                                        At(out, line, size));
                                 });
      }
      while (at < end) {
        const int64_t column = at % pass.inner;
        const int64_t first = at / pass.inner % pieces * piece;
        const int64_t row = at / pass.inner / pieces * pass.length + first;
        const int64_t count = std::min(end - at, pass.inner - column);
        fold(At(in, row * pass.inner + column, size),
             {count, 1, std::min(piece, pass.length - first), pass.inner},
             At(out, at, size));
        at += count;
      }
    };
    c.ParallelFor(pass.results(), result_ns, fold_range, pass.lines_at_once());
  }

  DType dtype;
  size_t size;  // of an element
  FoldLines fold;
  double element_ns;
  std::vector<Pass> passes;
  int64_t divisor;
};

// For a reduction of no elements.
Kernel FillWithIdentity(const Op& op, const ops::ReduceAttrs& attrs,
                        DType dtype) {
  const bool is_nan =
      &op == &ops::kReduceMean && !IsInteger(dtype) && !attrs.zero_if_empty;
  return {.run = [is_nan, fold = FindFold(op, dtype)](const KernelContext& c) {
    Tensor& out = c.output();
    alignas(16) char identity[16] = {};
    fold(identity, {1, 1, 0, 1}, identity);
    if (is_nan) {
      const double nan = std::numeric_limits<double>::quiet_NaN();
      FindCastRow(DType::kFloat64, out.dtype())(&nan, nullptr, identity, 1);
    }
    FillElements(identity, DTypeSize(out.dtype()), out.mutable_data(),
                 out.size());
    return absl::OkStatus();
  }};
}

// The sum behind the mean of small integers must not wrap.
absl::Status RunWidened(const Reduction& reduction, const KernelContext& c) {
  const Tensor& x = c.input(0);
  Tensor& y = c.output();
  ASSIGN_OR_RETURN(Tensor wide_x, c.Temporary(DType::kInt64, x.shape()));
  ASSIGN_OR_RETURN(Tensor wide_y, c.Temporary(DType::kInt64, y.shape()));
  FindCastRow(x.dtype(), DType::kInt64)(x.data(), nullptr,
                                        wide_x.mutable_data(), x.size());
  constexpr uint32_t kInputs[] = {0};
  RETURN_IF_ERROR(reduction({c.host(), &wide_x, kInputs, &wide_y}));
  FindCastRow(DType::kInt64, y.dtype())(wide_y.data(), nullptr,
                                        y.mutable_data(), y.size());
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareReduction(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::ReduceAttrs>();
  const TensorInfo& x = p.input(0);
  if (p.output().size() == 0) return EmptyKernel();
  if (x.size() == 0) return FillWithIdentity(p.op(), attrs, x.dtype);
  if (x.size() == p.output().size()) {
    return UnaryKernel(p, FindCastRow(x.dtype, x.dtype), 0.1);
  }
  ASSIGN_OR_RETURN(
      const uint32_t mask,
      ops::ReducedAxes(attrs, p.num_inputs() > 1 ? p.value(1) : nullptr,
                       x.rank()));
  const bool is_mean = &p.op() == &ops::kReduceMean;
  const bool widens = is_mean && IsInteger(x.dtype) && DTypeSize(x.dtype) < 8;
  const DType dtype = widens ? DType::kInt64 : x.dtype;
  const Reduction reduction{dtype,
                            DTypeSize(dtype),
                            FindFold(p.op(), dtype),
                            dtype == DType::kFloat32 ? 0.05 : 0.5,
                            PlanPasses(x.shape(), mask),
                            is_mean ? x.size() / p.output().size() : 1};
  const double cost_ns =
      10 + p.output().size() + x.size() * reduction.element_ns;
  Kernel kernel{
      .run = reduction, .cost_ns = cost_ns, .splits = cost_ns >= kLeastSplitNs};
  if (widens) {
    kernel.run = [reduction](const KernelContext& c) {
      return RunWidened(reduction, c);
    };
  }
  return kernel;
}

}  // namespace

void AddMathReduceKernels(KernelRegistry& registry) {
  for (const Op* op : {&ops::kReduceSum, &ops::kReduceMean, &ops::kReduceProd,
                       &ops::kReduceMax, &ops::kReduceMin, &ops::kReduceAll,
                       &ops::kReduceAny}) {
    registry.Add(*op, PrepareReduction);
  }
}

}  // namespace sluice
