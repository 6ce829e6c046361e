#include "graph/ops/linalg/linear_attention.h"

#include <algorithm>

#include "kernels/kernel.h"
#include "kernels/pacer.h"
#include "kernels/simd/recurrent.h"

namespace sluice {
namespace {

enum Input { kQueries, kKeys, kValues, kGates, kRates, kState };

// Takes each head of the values through all times, so its matrix stays in the
// cache.
struct Recurrence {
  absl::Status operator()(const KernelContext& c) const {
    return c.ParallelFor(
        batch * attrs.value_heads, StepNs() * static_cast<double>(times + 1),
        [&](int64_t begin, int64_t end) { return RunHeads(c, begin, end); });
  }

  absl::Status RunHeads(const KernelContext& c, int64_t begin,
                        int64_t end) const {
    ASSIGN_OR_RETURN(Tensor scratch,
                     c.Temporary(DType::kFloat32, {2 * rows + columns}));
    const int64_t heads = attrs.value_heads;
    const int64_t size = rows * columns;
    Pacer pacer(c);
    for (int64_t i = begin; i < end; ++i) {
      float* state = c.output(1).mutable_data<float>() + i * size;
      std::copy_n(c.input(kState).data<float>() + i * size, size, state);
      const int64_t head = i % heads;
      const int64_t first = i / heads * times;
      for (int64_t step = first; step < first + times; ++step) {
        pacer.Spend(static_cast<int64_t>(StepNs()));
        Write(c, step, head, state, scratch.mutable_data<float>());
        Read(c, step, head, state);
        if (!attrs.traces) continue;
        float* trace = c.output(2).mutable_data<float>();
        std::copy_n(state, size, trace + (step * heads + head) * size);
      }
    }
    return absl::OkStatus();
  }

  // The part of an input that head `head` of `heads` sees at a step, if the
  // input's own heads have `depth` elements each.
  static const float* Part(const Tensor& x, int64_t step, int64_t head,
                           int64_t heads, int64_t depth) {
    const int64_t sharers = heads / (x.dim(2) / depth);
    return x.data<float>() + step * x.dim(2) + head / sharers * depth;
  }

  void Write(const KernelContext& c, int64_t step, int64_t head, float* state,
             float* scratch) const {
    const auto part = [&](Input input, int64_t depth) {
      return Part(c.input(input), step, head, attrs.value_heads, depth);
    };
    float* gates = scratch;
    float* gated_key = gates + rows;
    float* update = gated_key + rows;
    if (c.input(kGates).dim(2) == attrs.value_heads) {
      std::fill_n(gates, rows, *part(kGates, 1));
    } else {
      std::copy_n(part(kGates, rows), rows, gates);
    }
    const float* key = part(kKeys, rows);
    if (attrs.delta) {
      for (int64_t i = 0; i < rows; ++i) gated_key[i] = gates[i] * key[i];
      simd::WeighRows(state, rows, columns, gated_key, update);
    } else {
      std::fill_n(update, columns, 0.0F);
    }
    const float* value = part(kValues, columns);
    const float rate = *part(kRates, 1);
    for (int64_t j = 0; j < columns; ++j) {
      update[j] = rate * (value[j] - update[j]);
    }
    simd::GateAndAddOuter(state, rows, columns, gates, key, update);
  }

  void Read(const KernelContext& c, int64_t step, int64_t head,
            const float* state) const {
    const int64_t heads = attrs.result_heads();
    for (int64_t i = head * Readers(); i < (head + 1) * Readers(); ++i) {
      simd::WeighRows(
          state, rows, columns, Part(c.input(kQueries), step, i, heads, rows),
          c.output().mutable_data<float>() + (step * heads + i) * columns);
    }
  }

  int64_t Readers() const { return attrs.result_heads() / attrs.value_heads; }

  double StepNs() const {
    constexpr double kElementNs = 0.06;  // in one pass over the matrix
    return 40 + kElementNs * static_cast<double>(rows * columns) *
                    static_cast<double>(2 + Readers());
  }

  ops::LinearAttentionAttrs attrs;
  int64_t batch;
  int64_t times;
  int64_t rows;
  int64_t columns;
};

absl::StatusOr<Kernel> PrepareLinearAttention(const PrepareContext& p) {
  const TensorInfo& state = p.input(kState);
  const Recurrence run = {.attrs = p.attrs<ops::LinearAttentionAttrs>(),
                          .batch = state.dim(0),
                          .times = p.input(kQueries).dim(1),
                          .rows = state.dim(2),
                          .columns = state.dim(3)};
  const int64_t matrices = state.dim(0) * state.dim(1);
  return Kernel{
      .run = run,
      .cost_ns = run.StepNs() * static_cast<double>(matrices * run.times + 1),
      .splits = matrices > 1};
}

}  // namespace

void AddLinalgLinearAttentionKernels(KernelRegistry& registry) {
  registry.Add(ops::kLinearAttention, PrepareLinearAttention);
}

}  // namespace sluice
