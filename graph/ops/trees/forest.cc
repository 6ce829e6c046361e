#include "graph/ops/trees/forest.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "graph/attrs_box.h"
#include "graph/base/status.h"

namespace sluice {
namespace {

using Test = TreeNode::Test;

constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max();

absl::Status CheckIndex(int64_t index, int64_t count, const char* what) {
  if (index >= 0 && index < count) return absl::OkStatus();
  return Invalid("there is no ", what, " ", index);
}

// For each node, the most steps to a leaf.
absl::StatusOr<std::vector<uint32_t>> Heights(
    const std::vector<TreeNode>& nodes) {
  std::vector<int64_t> parents(nodes.size());
  for (const TreeNode& node : nodes) {
    if (node.test == Test::kLeaf) continue;
    for (const int64_t child : {node.if_true, node.if_false}) {
      RETURN_IF_ERROR(CheckIndex(child, std::ssize(nodes), "tree node"));
      ++parents[child];
    }
  }
  std::vector<int64_t> order;
  for (int64_t i = 0; i < std::ssize(nodes); ++i) {
    if (parents[i] == 0) order.push_back(i);
  }
  for (size_t i = 0; i < order.size(); ++i) {
    const TreeNode& node = nodes[order[i]];
    if (node.test == Test::kLeaf) continue;
    for (const int64_t child : {node.if_true, node.if_false}) {
      if (--parents[child] == 0) order.push_back(child);
    }
  }
  if (order.size() < nodes.size()) return Invalid("a tree has a cycle");
  std::vector<uint32_t> heights(nodes.size());
  for (size_t i = order.size(); i-- > 0;) {
    const TreeNode& node = nodes[order[i]];
    if (node.test == Test::kLeaf) continue;
    heights[order[i]] =
        1 + std::max(heights[node.if_true], heights[node.if_false]);
  }
  return heights;
}

// A float is above this exactly if it is above `x`.
float RoundedDown(double x) {
  const auto nearest = static_cast<float>(x);
  return nearest > x ? std::nextafter(nearest, -INFINITY) : nearest;
}

std::optional<int64_t> SoleTarget(const std::vector<TreeNode>& nodes) {
  std::optional<int64_t> target;
  for (const TreeNode& node : nodes) {
    if (node.test != Test::kLeaf) continue;
    if (node.votes.size() != 1 ||
        target.value_or(node.votes[0].target) != node.votes[0].target)
      return std::nullopt;
    target = node.votes[0].target;
  }
  return target;
}

// Restates every test as x > threshold, or as membership of `members`.
Forest::Node Branch(const TreeNode& given, Forest::Detail& detail,
                    std::vector<double>& members) {
  constexpr double kLowest = -std::numeric_limits<double>::infinity();
  const Test test = given.test;
  detail.threshold = given.threshold;
  bool second_if_true = test != Test::kLessEqual && test != Test::kLess &&
                        test != Test::kNotEqual;
  if (test == Test::kMember) {
    detail.is_set = true;
    members = given.members;
  } else if (test == Test::kEqual || test == Test::kNotEqual) {
    detail.is_set = true;
    members = {given.threshold};
  } else if (std::isnan(given.threshold)) {
    second_if_true = true;  // which it never is
  } else if (test == Test::kLess || test == Test::kGreaterEqual) {
    // Every number is at least -inf, as none is more than NaN.
    second_if_true ^= given.threshold == kLowest;
    detail.threshold = given.threshold == kLowest
                           ? std::nan("")
                           : std::nextafter(given.threshold, kLowest);
  }
  Forest::Node node{RoundedDown(detail.threshold),
                    static_cast<uint32_t>(given.feature)};
  node.next[second_if_true] = given.if_true;
  node.next[!second_if_true] = given.if_false;
  detail.second_if_missing =
      second_if_true == (given.true_if_missing || test == Test::kNotEqual);
  return node;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Forest>> Forest::Create(
    const std::vector<TreeNode>& nodes, const std::vector<int64_t>& roots,
    int64_t targets) {
  if (targets < 1 || targets > kMaxIndex) {
    return Invalid("there cannot be ", targets, " targets");
  }
  ASSIGN_OR_RETURN(const std::vector<uint32_t> heights, Heights(nodes));
  auto forest = std::make_shared<Forest>();
  forest->targets = targets;
  forest->sole_target = SoleTarget(nodes);
  for (const int64_t root : roots) {
    RETURN_IF_ERROR(CheckIndex(root, std::ssize(nodes), "tree node"));
    forest->roots.push_back(root);
    forest->heights.push_back(heights[root]);
  }
  for (const TreeNode& node : nodes) {
    forest->first_item.push_back(forest->items.size());
    Detail& detail = forest->details.emplace_back();
    if (node.test == Test::kLeaf) {
      const uint32_t self = forest->nodes.size();
      const double first = node.votes.empty() ? 0 : node.votes[0].weight;
      forest->nodes.push_back({static_cast<float>(first), 0, {self, self}});
      for (const TreeNode::Vote& vote : node.votes) {
        RETURN_IF_ERROR(CheckIndex(vote.target, targets, "target"));
        forest->items.push_back(vote);
      }
      continue;
    }
    RETURN_IF_ERROR(CheckIndex(node.feature, kMaxIndex, "feature"));
    forest->features = std::max(forest->features, node.feature + 1);
    std::vector<double> members;
    forest->nodes.push_back(Branch(node, detail, members));
    forest->has_sets |= detail.is_set;
    std::erase_if(members, [](double member) { return std::isnan(member); });
    std::ranges::sort(members);
    for (const double member : members) forest->items.push_back({0, member});
  }
  forest->first_item.push_back(forest->items.size());
  return forest;
}

namespace ops {
namespace {

absl::Status ForestRule(ShapeContext& c) {
  const Forest* forest = c.attrs<ForestAttrs>().forest.get();
  if (forest == nullptr) return Invalid("there are no trees");
  const TensorInfo& x = c.input(0);
  RETURN_IF_ERROR(ExpectRank(x, 2, "the input"));
  if (x.dim(1) != kUnknownDim && x.dim(1) < forest->features) {
    return Invalid("the trees read ", forest->features, " features");
  }
  c.output() = TensorInfo::Of(x.dtype, {x.extent(0), forest->targets});
  return absl::OkStatus();
}

}  // namespace

const OpWith<ForestAttrs> kForest = With<ForestAttrs>(
    {.name = "Forest", .rule = ForestRule, .traits = Op::kWidensFloat16});

}  // namespace ops
}  // namespace sluice
