// The kernels of element-wise ops. They deal with shapes and threads, and leave
// the arithmetic to rows.

#include "graph/ops/math/elementwise.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "graph/ops/math/elementwise_chain.h"
#include "graph/tensor/dtype_dispatch.h"
#include "kernels/math/binary_map.h"
#include "kernels/math/split.h"

namespace sluice {
namespace {

absl::StatusOr<Kernel> PrepareUnary(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  const Rows rows = FindRows(p.op(), p.input(0).dtype);
  const bool parametric = &p.op() == &ops::kLeakyRelu ||
                          &p.op() == &ops::kElu ||
                          &p.op() == &ops::kHardSigmoid;
  if (!parametric) return UnaryKernel(p, rows.plain, rows.element_ns);
  const auto [first, second] =
      ops::ActivationParameters(p.op(), p.operation().attrs);
  return UnaryKernel(p, rows.plain, rows.element_ns, Parameters{first, second});
}

// The integer ops that can fail all do so over their second input.
absl::Status CheckSecondInput(const Op& op, const Tensor& y) {
  const bool is_power = &op == &ops::kPow;
  bool bad = false;
  Dispatch(kIntegerTypes, y.dtype(), [&]<typename T>() {
    bad = std::ranges::any_of(y.values<T>(), [&](T value) {
      return is_power ? std::cmp_less(value, 0) : value == 0;
    });
  });
  if (!bad) return absl::OkStatus();
  return Invalid(is_power ? "an integer cannot be raised to a negative power"
                          : "integer division by zero");
}

// The row that computes the whole output in one call, if there is one.
Row SingleRow(const PrepareContext& p, const Rows& rows) {
  const int64_t size = p.output().size();
  const int64_t a = p.input(0).size();
  const int64_t b = p.input(1).size();
  if (a == size && b == size) return rows.plain;
  return a == 1 ? rows.scalar_a : b == 1 ? rows.scalar_b : nullptr;
}

absl::StatusOr<Kernel> PrepareBinary(const PrepareContext& p) {
  const int64_t size = p.output().size();
  if (size == 0) return EmptyKernel();
  const DType dtype = p.input(0).dtype;
  const bool can_fail =
      IsInteger(dtype) && !p.op().is(Op::kTotal) &&
      !(p.value(1) && CheckSecondInput(p.op(), *p.value(1)).ok());
  const Rows rows = FindRows(p.op(), dtype, size);
  const Row row = SingleRow(p, rows);
  if (row && !can_fail && IsPlain(dtype) &&
      size * rows.element_ns < kLeastSplitNs) {
    return DirectKernel(p, row, rows.element_ns);
  }
  Kernel kernel = ElementwiseKernel(
      p, rows.element_ns,
      [map = BinaryMap(p.op(), p.input(0), p.input(1), p.output())](
          const KernelContext& c, int64_t begin, int64_t end) {
        map.Run(c.input(0).data(), c.input(1).data(), c.output().mutable_data(),
                begin, end);
      });
  if (can_fail) {
    kernel.run = [&op = p.op(),
                  run = std::move(kernel.run)](const KernelContext& c) {
      RETURN_IF_ERROR(CheckSecondInput(op, c.input(1)));
      return run(c);
    };
  }
  return kernel;
}

// Combines two or more inputs from left to right: by `op`, but for the last.
Kernel PrepareFold(const PrepareContext& p, const Op& op, const Op& last_op) {
  std::vector<BroadcastPattern> patterns;
  for (int i = 0; i < p.num_inputs(); ++i) {
    patterns.emplace_back(p.input(i), p.output().shape());
  }
  const Rows rows = FindRows(op, p.output().dtype);
  const Row last_row = FindRows(last_op, p.output().dtype).plain;
  return ElementwiseKernel(
      p, rows.element_ns * p.num_inputs(),
      [patterns = std::move(patterns), row = rows.plain, last_row](
          const KernelContext& c, int64_t begin, int64_t end) {
        const int last = c.num_inputs() - 1;
        const size_t size = patterns[0].element_size();
        BroadcastReader first(patterns[0], c.input(0).data());
        // The output may be an input that is yet to be read.
        alignas(64) char partial[kBlockBytes];
        ForEachBlock(begin, end, size, [&](int64_t at, int64_t n) {
          const void* so_far = first.Read(at, n);
          for (int i = 1; i < last; ++i) {
            BroadcastReader next(patterns[i], c.input(i).data());
            row(so_far, next.Read(at, n), partial, n);
            so_far = partial;
          }
          BroadcastReader next(patterns[last], c.input(last).data());
          last_row(so_far, next.Read(at, n),
                   At(c.output().mutable_data(), at, size), n);
        });
      });
}

absl::StatusOr<Kernel> PrepareAddN(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  const DType dtype = p.output().dtype;
  if (p.num_inputs() == 1)
    return UnaryKernel(p, FindCastRow(dtype, dtype), 0.1);
  if (p.num_inputs() > 2) return PrepareFold(p, ops::kAdd, ops::kAdd);
  const TensorInfo* inputs[] = {&p.input(0), &p.input(1)};
  return PrepareBinary({ops::kAdd, Attrs(), inputs, {&p.output(), 1}});
}

absl::StatusOr<Kernel> PrepareClip(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  if (p.output().dtype != DType::kFloat32 || p.input(1).size() != 1 ||
      p.input(2).size() != 1) {
    return PrepareFold(p, ops::kMaximum, ops::kMinimum);
  }
  const Rows rows = simd::FindFloatRows(ops::kClip);
  return ElementwiseKernel(
      p, rows.element_ns,
      [row = rows.plain](const KernelContext& c, int64_t begin, int64_t end) {
        const Parameters bounds{*c.input(1).data<float>(),
                                *c.input(2).data<float>()};
        row(c.input(0).data<float>() + begin, &bounds,
            c.output().mutable_data<float>() + begin, end - begin);
      });
}

void AddTable(KernelRegistry& registry, absl::Span<const RowEntry> table,
              KernelFactory factory) {
  // The lines of one op are together.
  const Op* previous = nullptr;
  for (const RowEntry& entry : table) {
    if (entry.op != previous) registry.Add(*entry.op, factory);
    previous = entry.op;
  }
}

}  // namespace

void AddMathElementwiseKernels(KernelRegistry& registry) {
  AddTable(registry, UnaryRowTable(), PrepareUnary);
  AddTable(registry, BinaryRowTable(), PrepareBinary);
  registry.Add(ops::kAddN, PrepareAddN);
  registry.Add(ops::kClip, PrepareClip);
}

}  // namespace sluice
