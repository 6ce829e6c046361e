#include "graph/ops/math/elementwise_chain.h"

#include <algorithm>
#include <vector>

#include "kernels/math/broadcast.h"
#include "kernels/math/split.h"

namespace sluice {
namespace {

// Runs every step on one block before it moves to the next.
class Chain {
 public:
  Chain(const PrepareContext& p, absl::Span<const ops::ChainStep> steps) {
    for (int i = 0; i < p.num_inputs(); ++i) {
      patterns_.emplace_back(p.input(i), p.output().shape());
    }
    const auto is_scalar = [&](int value) {
      return value < p.num_inputs() && p.input(value).size() == 1;
    };
    // For each scratch block, the value that it holds.
    std::vector<int> held;
    for (const auto& [op, operands, parameters] : steps) {
      const auto later = steps.subspan(steps_.size() + 1);
      auto block = std::ranges::find_if(held, [&](int value) {
        return std::ranges::none_of(later, [&](const ops::ChainStep& step) {
          return step.operands[0] == value || step.operands[1] == value;
        });
      });
      if (block == held.end()) block = held.emplace(block);
      *block = p.num_inputs() + static_cast<int>(steps_.size());

      const Rows rows = simd::FindFloatRows(*op);
      element_ns_ += rows.element_ns;
      const bool scalar_b = rows.scalar_b && is_scalar(operands[1]);
      steps_.push_back({scalar_b ? rows.scalar_b : rows.plain,
                        operands[0],
                        op->min_inputs == 2 ? operands[1] : kParameters,
                        static_cast<int>(block - held.begin()),
                        {parameters[0], parameters[1]}});
      expanded_ |=
          InputMask(operands[0]) | (scalar_b ? 0 : InputMask(operands[1]));
    }
  }

  double element_ns() const { return element_ns_; }

  void operator()(const KernelContext& c, int64_t begin, int64_t end) const {
    const int num_inputs = c.num_inputs();
    absl::InlinedVector<BroadcastReader, ops::kMaxChainInputs> readers;
    absl::InlinedVector<const float*, ops::kMaxChainInputs + 1> streams = {
        c.output().data<float>()};
    const void* values[ops::kMaxChainInputs + ops::kMaxChainSteps];
    alignas(64) char scratch[ops::kMaxChainSteps][kBlockBytes];
    for (int i = 0; i < num_inputs; ++i) {
      values[i] = c.input(i).data();
      readers.emplace_back(patterns_[i], values[i]);
      if (patterns_[i].is_whole()) streams.push_back(c.input(i).data<float>());
    }
    const int64_t share =
        (kBlock / kLine + steps_.size() - 1) / steps_.size() * kLine;
    const bool prefetches = c.output().size() >= kBeyondCache;
    ForEachBlock(begin, end, sizeof(float), [&](int64_t at, int64_t n) {
      for (int i = 0; i < num_inputs; ++i) {
        if (InMask(expanded_, i)) values[i] = readers[i].Read(at, n);
      }
      int next = num_inputs;
      int64_t ahead = at + kBlock;
      for (const Step& step : steps_) {
        void* out = scratch[step.block];
        if (&step == &steps_.back())
          out = c.output().mutable_data<float>() + at;
        step.row(values[step.a],
                 step.b == kParameters ? &step.parameters : values[step.b], out,
                 n);
        values[next++] = out;
        // Or memory would lie idle during all steps that use scratch blocks.
        if (prefetches && ahead + share <= end) {
          for (const float* stream : streams) {
            for (int64_t i = 0; i < share; i += kLine)
              __builtin_prefetch(stream + ahead + i, 0, 2);
          }
          ahead += share;
        }
      }
    });
  }

 private:
  static constexpr int kParameters = -1;
  static constexpr int64_t kBlock = kBlockBytes / sizeof(float);
  static constexpr int64_t kLine = 64 / sizeof(float);
  // Prefetching saved a third at 16 MB a tensor, and cost a fifth at 4 MB.
  static constexpr int64_t kBeyondCache = 1 << 21;

  struct Step {
    Row row;
    int a;
    int b;
    int block;
    Parameters parameters;
  };

  std::vector<BroadcastPattern> patterns_;
  std::vector<Step> steps_;
  // The values that some row reads in full, rather than as a scalar.
  uint32_t expanded_ = 0;
  double element_ns_ = 0;
};

absl::StatusOr<Kernel> PrepareChain(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  const Chain chain(p, p.attrs<ops::ElementwiseChainAttrs>().steps);
  return ElementwiseKernel(p, chain.element_ns(), chain);
}

}  // namespace

void AddMathElementwiseChainKernels(KernelRegistry& registry) {
  registry.Add(ops::kElementwiseChain, PrepareChain);
}

}  // namespace sluice
