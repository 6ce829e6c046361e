// The tree ensembles of ai.onnx.ml.

#include "graph/ops/trees/forest.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/linalg/predictions.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

using Test = TreeNode::Test;

std::vector<double> Numbers(const Tensor& tensor) {
  std::vector<double> numbers(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) numbers[i] = DoubleAt(tensor, i);
  return numbers;
}

// A list of floats that may also be given as a tensor of doubles.
std::vector<double> Numbers(NodeContext& n, const std::string& name) {
  const std::string precise = name + "_as_tensor";
  const Tensor floats = Tensor::Vector(n.FloatsOrNone(name));
  return Numbers(n.Has(precise) ? n.GetTensor(precise) : floats);
}

template <typename... Lists>
absl::Status ExpectLength(size_t length, const Lists&... lists) {
  if (((lists.size() == length) && ...)) return absl::OkStatus();
  return Invalid("the attributes that describe the trees differ in length");
}

// What the two ways to write trees have in common.
absl::StatusOr<std::vector<TreeNode>> ReadBranches(
    NodeContext& n, const std::vector<double>& thresholds) {
  n.Ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});  // hints for speed
  const auto features = n.IntsOrNone("nodes_featureids");
  const auto if_true = n.IntsOrNone("nodes_truenodeids");
  const auto if_false = n.IntsOrNone("nodes_falsenodeids");
  const auto missing = n.IntsOrNone("nodes_missing_value_tracks_true");
  RETURN_IF_ERROR(ExpectLength(thresholds.size(), features, if_true, if_false));
  std::vector<TreeNode> nodes;
  for (size_t i = 0; i < thresholds.size(); ++i) {
    nodes.push_back({.feature = features[i],
                     .threshold = thresholds[i],
                     .true_if_missing = i < missing.size() && missing[i] != 0,
                     .if_true = if_true[i],
                     .if_false = if_false[i]});
  }
  return nodes;
}

absl::StatusOr<Test> NamedTest(absl::string_view name) {
  constexpr absl::string_view kNames[] = {
      "BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
      "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};
  const auto* found = std::ranges::find(kNames, name);
  if (found == std::end(kNames)) return Invalid("no node has mode ", name);
  return static_cast<Test>(found - kNames);
}

struct Trees {
  std::vector<TreeNode> nodes;
  std::vector<int64_t> roots;
};

// Trees whose nodes have ids. The votes' attributes start with `prefix`.
absl::StatusOr<Trees> ReadNumberedTrees(NodeContext& n,
                                        const std::string& prefix) {
  Trees trees;
  ASSIGN_OR_RETURN(trees.nodes, ReadBranches(n, Numbers(n, "nodes_values")));
  const auto tree_ids = n.IntsOrNone("nodes_treeids");
  const auto node_ids = n.IntsOrNone("nodes_nodeids");
  const auto modes = n.StringsOrNone("nodes_modes");
  RETURN_IF_ERROR(ExpectLength(trees.nodes.size(), tree_ids, node_ids, modes));
  std::map<int64_t, std::map<int64_t, int64_t>> positions;
  for (size_t i = 0; i < tree_ids.size(); ++i) {
    auto& tree = positions[tree_ids[i]];
    if (tree.empty()) trees.roots.push_back(i);
    tree[node_ids[i]] = i;
  }
  const auto find = [&](int64_t tree, int64_t id) -> absl::StatusOr<int64_t> {
    const auto found = positions[tree].find(id);
    if (found != positions[tree].end()) return found->second;
    return Invalid("tree ", tree, " has no node ", id);
  };
  for (size_t i = 0; i < tree_ids.size(); ++i) {
    TreeNode& node = trees.nodes[i];
    ASSIGN_OR_RETURN(node.test, NamedTest(modes[i]));
    if (node.test == Test::kLeaf) continue;
    ASSIGN_OR_RETURN(node.if_true, find(tree_ids[i], node.if_true));
    ASSIGN_OR_RETURN(node.if_false, find(tree_ids[i], node.if_false));
  }

  const std::vector<double> weights = Numbers(n, prefix + "weights");
  const auto vote_trees = n.IntsOrNone(prefix + "treeids");
  const auto vote_nodes = n.IntsOrNone(prefix + "nodeids");
  const auto targets = n.IntsOrNone(prefix + "ids");
  RETURN_IF_ERROR(
      ExpectLength(weights.size(), vote_trees, vote_nodes, targets));
  for (size_t i = 0; i < weights.size(); ++i) {
    ASSIGN_OR_RETURN(const int64_t leaf, find(vote_trees[i], vote_nodes[i]));
    trees.nodes[leaf].votes.push_back({targets[i], weights[i]});
  }
  return trees;
}

// Trees whose branches and leaves are listed apart.
absl::StatusOr<Trees> ReadIndexedTrees(NodeContext& n) {
  Trees trees;
  ASSIGN_OR_RETURN(trees.nodes,
                   ReadBranches(n, Numbers(n.GetTensor("nodes_splits"))));
  const int64_t branches = std::ssize(trees.nodes);
  const Tensor modes = n.GetTensor("nodes_modes");
  const auto true_is_leaf = n.IntsOrNone("nodes_trueleafs");
  const auto false_is_leaf = n.IntsOrNone("nodes_falseleafs");
  RETURN_IF_ERROR(ExpectLength(branches, modes.values<uint8_t>(), true_is_leaf,
                               false_is_leaf));
  // One set after another, each ended by a NaN.
  const std::vector<double> members = Numbers(
      n.Has("membership_values") ? n.GetTensor("membership_values") : Tensor());
  size_t member = 0;
  const auto as_leaf = [&](int64_t leaf) {
    return leaf < 0 || leaf > INT32_MAX ? -1 : branches + leaf;
  };
  for (int64_t i = 0; i < branches; ++i) {
    TreeNode& node = trees.nodes[i];
    node.test = static_cast<Test>(IntAt(modes, i));
    if (node.test >= Test::kLeaf) return Invalid("a node's mode is unknown");
    if (true_is_leaf[i] != 0) node.if_true = as_leaf(node.if_true);
    if (false_is_leaf[i] != 0) node.if_false = as_leaf(node.if_false);
    while (node.test == Test::kMember && member < members.size() &&
           !std::isnan(members[member++])) {
      node.members.push_back(members[member - 1]);
    }
  }
  const std::vector<double> weights = Numbers(n.GetTensor("leaf_weights"));
  const auto targets = n.IntsOrNone("leaf_targetids");
  RETURN_IF_ERROR(ExpectLength(weights.size(), targets));
  for (size_t i = 0; i < weights.size(); ++i) {
    trees.nodes.push_back({.votes = {{targets[i], weights[i]}}});
  }
  trees.roots.assign(n.IntsOrNone("tree_roots").begin(),
                     n.IntsOrNone("tree_roots").end());
  return trees;
}

absl::StatusOr<Value> TreeScores(NodeContext& n, const Trees& trees,
                                 int64_t targets, ops::Tally tally) {
  ASSIGN_OR_RETURN(const auto forest,
                   Forest::Create(trees.nodes, trees.roots, targets));
  const DType dtype =
      n.input(0).dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const Value scores =
      Unary(ops::kForest({.forest = forest, .tally = tally}), Rows(n, dtype));
  std::vector<double> base = Numbers(n, "base_values");
  if (base.empty()) return scores;
  // Two classes with one score may still have a base value each.
  if (targets == 1) base.resize(1);
  return scores + Cast(n.Literal(Tensor::Vector<double>(base)), dtype);
}

absl::Status LowerTreeRegressor(NodeContext& n) {
  using enum ops::Tally;
  constexpr ops::Tally kTallies[] = {kSum, kMean, kMin, kMax};
  const int tally =
      n.Choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  ASSIGN_OR_RETURN(const Trees trees, ReadNumberedTrees(n, "target_"));
  ASSIGN_OR_RETURN(const Value scores,
                   TreeScores(n, trees, n.Int("n_targets"), kTallies[tally]));
  return n.Yield(Cast(Transformed(scores, NamedTransform(n)), DType::kFloat32));
}

absl::Status LowerTreeClassifier(NodeContext& n) {
  ASSIGN_OR_RETURN(Trees trees, ReadNumberedTrees(n, "class_"));
  const Tensor labels = Labels(n, "classlabels_int64s");
  const auto voted = n.IntsOrNone("class_ids");
  const bool one_score =
      labels.size() == 2 &&
      std::ranges::adjacent_find(voted, std::not_equal_to()) == voted.end();
  bool all_positive = true;
  for (TreeNode& node : trees.nodes) {
    for (TreeNode::Vote& vote : node.votes) {
      all_positive &= vote.weight >= 0;
      if (one_score) vote.target = 0;
    }
  }
  ASSIGN_OR_RETURN(
      const Value scores,
      TreeScores(n, trees, one_score ? 1 : labels.size(), ops::Tally::kSum));
  const Transform transform = NamedTransform(n);
  if (!one_score) return YieldBestClass(scores, labels, transform);
  // Random forests vote with probabilities, boosted trees with margins.
  const bool probability = all_positive && transform == Transform::kNone;
  return YieldEitherClass(scores, labels, transform, probability ? 0.5 : 0,
                          probability || transform == Transform::kProbit);
}

absl::Status LowerTreeEnsemble(NodeContext& n) {
  const int64_t tally = n.Int("aggregate_function", 1);
  const int64_t transform = n.Int("post_transform", 0);
  if (tally < 0 || tally > 3 || transform < 0 || transform > 4) {
    return Invalid("the aggregate function or the post transform is unknown");
  }
  ASSIGN_OR_RETURN(const Trees trees, ReadIndexedTrees(n));
  ASSIGN_OR_RETURN(
      const Value scores,
      TreeScores(n, trees, n.Int("n_targets"), static_cast<ops::Tally>(tally)));
  return n.Yield(Cast(Transformed(scores, static_cast<Transform>(transform)),
                      n.input(0).dtype()));
}

}  // namespace

void AddForestLowerings(OpTable& table) {
  table.Add("ai.onnx.ml.TreeEnsemble", LowerTreeEnsemble, 5);
  table.Add("ai.onnx.ml.TreeEnsembleClassifier", LowerTreeClassifier);
  table.Add("ai.onnx.ml.TreeEnsembleRegressor", LowerTreeRegressor);
}

}  // namespace sluice::onnx
