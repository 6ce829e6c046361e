#include "graph/ops/trees/forest.h"

#include <algorithm>
#include <cmath>

#include "kernels/kernel.h"

namespace sluice {
namespace {

// A walk is a chain of dependent loads, so several go on at once, with no
// branch that depends on the data.
constexpr int kWalks = 8;
// Rows that pass through a group of trees while it is in the cache.
constexpr int64_t kBlockRows = 64;
constexpr double kWalkNs = 10;

absl::Span<const TreeNode::Vote> ItemsOf(const Forest& forest, uint32_t node) {
  const uint32_t first = forest.first_item[node];
  return {forest.items.data() + first, forest.first_item[node + 1] - first};
}

[[gnu::noinline]] bool IsMember(const Forest& forest, uint32_t node, double x) {
  return !std::isnan(x) &&
         std::ranges::binary_search(ItemsOf(forest, node), x, {},
                                    &TreeNode::Vote::weight);
}

// Moves each walk from a root to its leaf.
template <typename T>
void Walk(const Forest& forest, const T* row, uint32_t (&at)[kWalks]) {
  const Forest::Node* const nodes = forest.nodes.data();
  for (uint32_t moved = 1; moved != 0;) {
    moved = 0;
#pragma GCC unroll 8
    for (uint32_t& place : at) {
      const Forest::Node& node = nodes[place];
      const double x = row[node.feature];
      bool second = x > node.threshold;
      if (node.is_set) [[unlikely]]
        second = IsMember(forest, place, x);
      second |= std::isnan(x) & node.second_if_missing;
      moved |= place ^ node.next[second];
      place = node.next[second];
    }
  }
}

template <typename T>
void TallyRows(const Forest& forest, ops::Tally tally, const T* x,
               int64_t features, int64_t rows, T* y) {
  const bool adds = tally == ops::Tally::kSum || tally == ops::Tally::kMean;
  const int64_t trees = std::ssize(forest.roots);
  // For Min and Max, NaN stands for no vote so far.
  std::fill_n(y, rows * forest.targets, adds ? 0 : NAN);
  for (int64_t first = 0; first < trees; first += kWalks) {
    const int64_t walks = std::min<int64_t>(kWalks, trees - first);
    uint32_t roots[kWalks];
    for (int i = 0; i < kWalks; ++i) {
      roots[i] = forest.roots[first + std::min<int64_t>(i, walks - 1)];
    }
    for (int64_t row = 0; row < rows; ++row) {
      uint32_t at[kWalks];
      std::ranges::copy(roots, at);
      Walk(forest, x + row * features, at);
      for (int i = 0; i < walks; ++i) {
        for (const auto& [target, vote] : ItemsOf(forest, at[i])) {
          T& score = y[row * forest.targets + target];
          const T weight = static_cast<T>(vote);
          score = adds                        ? score + weight
                  : tally == ops::Tally::kMin ? std::fmin(score, weight)
                                              : std::fmax(score, weight);
        }
      }
    }
  }
  for (T& score : absl::MakeSpan(y, rows * forest.targets)) {
    if (tally == ops::Tally::kMean && trees > 0) score /= trees;
    if (!adds && std::isnan(score)) score = 0;
  }
}

template <typename T>
Kernel ForestKernel(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::ForestAttrs>();
  const std::shared_ptr<const Forest> forest = attrs.forest;
  const double row_ns = kWalkNs * forest->roots.size();
  return {
      .run =
          [forest, row_ns, tally = attrs.tally](const KernelContext& c) {
            const Tensor& x = c.input(0);
            c.ParallelFor(x.dim(0), row_ns, [&](int64_t begin, int64_t end) {
              for (int64_t row = begin; row < end; row += kBlockRows) {
                TallyRows(*forest, tally, x.data<T>() + row * x.dim(1),
                          x.dim(1), std::min(kBlockRows, end - row),
                          c.output().mutable_data<T>() + row * forest->targets);
              }
            });
            return absl::OkStatus();
          },
      .cost_ns = row_ns * p.input(0).dim(0),
      .splits = true};
}

absl::StatusOr<Kernel> PrepareForest(const PrepareContext& p) {
  const DType dtype = p.input(0).dtype;
  if (dtype == DType::kFloat32) return ForestKernel<float>(p);
  if (dtype == DType::kFloat64) return ForestKernel<double>(p);
  return p.UnsupportedDType(dtype);
}

}  // namespace

void AddTreesForestKernels(KernelRegistry& registry) {
  registry.Add(ops::kForest, PrepareForest);
}

}  // namespace sluice
