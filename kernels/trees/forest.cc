#include "graph/ops/trees/forest.h"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "kernels/kernel.h"
#include "kernels/simd/unroll.h"

namespace sluice {
namespace {

// A walk is a chain of dependent loads, so several go on at once, with no
// branch that depends on the data.
constexpr int kWalks = 8;
// Rows that pass through a group of trees while it is in the cache.
constexpr int64_t kBlockRows = 64;
constexpr uint32_t kMostSureSteps = 8;
constexpr double kWalkNs = 6;

absl::Span<const TreeNode::Vote> ItemsOf(const Forest& forest, uint32_t node) {
  const uint32_t first = forest.first_item[node];
  return {forest.items.data() + first, forest.first_item[node + 1] - first};
}

[[gnu::noinline]] bool IsMember(const Forest& forest, uint32_t node, double x) {
  return !std::isnan(x) &&
         std::ranges::binary_search(ItemsOf(forest, node), x, {},
                                    &TreeNode::Vote::weight);
}

using Places = uint32_t[kWalks];

// Some trees that are walked together. The last is repeated to fill it up.
struct Group {
  Group(const Forest& forest, int64_t first)
      : size(std::min<int64_t>(kWalks, std::ssize(forest.roots) - first)) {
    for (int i = 0; i < kWalks; ++i) {
      const int64_t tree = first + std::min<int64_t>(i, size - 1);
      roots[i] = forest.roots[tree];
      height = std::max(height, forest.heights[tree]);
    }
  }

  int64_t size;
  Places roots;
  uint32_t height = 0;
};

// Takes walks to their leaves. Most trees are shallow and nearly full, so the
// first steps are taken without asking whether any is left.
template <typename Next>
[[gnu::always_inline]] inline void Walk(const Group& group, Places& at,
                                        Next next) {
  const uint32_t sure_steps = std::min(group.height, kMostSureSteps);
  SLUICE_UNROLL for (int i = 0; i < kWalks; ++i) at[i] = group.roots[i];
  for (uint32_t step = 0; step < sure_steps; ++step) {
    SLUICE_UNROLL for (uint32_t& place : at) place = next(place);
  }
  for (uint32_t moved = group.height - sure_steps; moved != 0;) {
    moved = 0;
    SLUICE_UNROLL for (uint32_t& place : at) {
      const uint32_t to = next(place);
      moved |= to ^ std::exchange(place, to);
    }
  }
}

template <typename T>
uint32_t Next(const Forest& forest, uint32_t place, const T* row) {
  const Forest::Node& node = forest.nodes[place];
  const Forest::Detail& detail = forest.details[place];
  const double x = row[node.feature];
  bool second = x > detail.threshold;
  if (detail.is_set) [[unlikely]]
    second = IsMember(forest, place, x);
  return node.next[second | (std::isnan(x) & detail.second_if_missing)];
}

bool Adds(ops::Tally tally) {
  return tally == ops::Tally::kSum || tally == ops::Tally::kMean;
}

template <typename T>
[[gnu::always_inline]] inline void Vote(const Forest& forest, ops::Tally tally,
                                        const Group& group, const Places& at,
                                        T* scores) {
  if (std::is_same_v<T, float> && Adds(tally) && forest.sole_target) {
    T sum = scores[*forest.sole_target];
    SLUICE_UNROLL for (int i = 0; i < kWalks; ++i) {
      if (i < group.size) sum += forest.nodes[at[i]].threshold;
    }
    scores[*forest.sole_target] = sum;
    return;
  }
  SLUICE_UNROLL for (int i = 0; i < kWalks; ++i) {
    if (i >= group.size) break;
    for (const auto& [target, vote] : ItemsOf(forest, at[i])) {
      T& score = scores[target];
      const T weight = static_cast<T>(vote);
      score = Adds(tally)                 ? score + weight
              : tally == ops::Tally::kMin ? std::fmin(score, weight)
                                          : std::fmax(score, weight);
    }
  }
}

template <typename T>
void TallyRows(const Forest& forest, ops::Tally tally, const T* x,
               int64_t features, int64_t rows, T* y) {
  const bool adds = Adds(tally);
  const int64_t trees = std::ssize(forest.roots);
  // For Min and Max, NaN stands for no vote so far.
  std::fill_n(y, rows * forest.targets, adds ? 0 : NAN);
  bool needs_details[kBlockRows];
  for (int64_t row = 0; row < rows; ++row) {
    int missing = 0;
    for (const T value : absl::MakeSpan(x + row * features, forest.features))
      missing |= std::isnan(value);
    needs_details[row] =
        missing || forest.has_sets || !std::is_same_v<T, float>;
  }
  const Forest::Node* const nodes = forest.nodes.data();
  for (int64_t first = 0; first < trees; first += kWalks) {
    const Group group(forest, first);
    for (int64_t row = 0; row < rows; ++row) {
      const T* const values = x + row * features;
      Places at;
      if (needs_details[row]) {
        Walk(group, at,
             [&](uint32_t place) { return Next(forest, place, values); });
      } else {
        Walk(group, at, [&](uint32_t place) {
          const Forest::Node& node = nodes[place];
          return node.next[values[node.feature] > node.threshold];
        });
      }
      Vote(forest, tally, group, at, y + row * forest.targets);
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
