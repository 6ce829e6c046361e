// Turns the Transposes around products into strides, and the products around a
// Softmax into one Attention.

#include <cmath>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "graph/ops/array/array.h"
#include "graph/ops/linalg/attention.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"
#include "graph/passes/rewriter.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

// An operand of a product: `source`, transposed by `perm`.
struct Operand {
  Output source;
  Shape perm;
};

// The nodes that a match has stepped over, readers first. It has shown that
// they cannot fail, so they may go once nothing else reads them.
using Absorbed = std::vector<NodeId>;

void Replace(Rewriter& r, Output old, Output fused, const Absorbed& absorbed) {
  if (!r.Replace(old, fused)) return;
  for (const NodeId id : absorbed) r.Erase(id);
}

// The order of a Transpose of at least two dimensions that is sure to run.
std::optional<Shape> PermOf(const Rewriter& r, const Node* transpose) {
  if (transpose == nullptr) return std::nullopt;
  const int rank = r.info(transpose->inputs[0]).rank();
  if (rank < 2 || transpose->outputs[0].rank() != rank) return std::nullopt;
  Shape perm(rank);
  std::iota(perm.rbegin(), perm.rend(), 0);
  if (transpose->inputs.size() == 1) return perm;
  const Tensor* given = r.value(transpose->inputs[1]);
  if (given == nullptr || given->size() != rank) return std::nullopt;
  for (int i = 0; i < rank; ++i) perm[i] = (IntAt(*given, i) + rank) % rank;
  return perm;
}

// Input 0 or 1 of a MatMul that has passed its rule, unless it is a vector.
std::optional<Operand> OperandOf(const Rewriter& r, const Node& matmul,
                                 int input) {
  const int rank = r.info(matmul.inputs[input]).rank();
  if (rank < 2 || !matmul.outputs[0].ranked) return std::nullopt;
  const auto& attrs = matmul.attrs.As<ops::MatMulAttrs>();
  Operand operand = {matmul.inputs[input],
                     input == 0 ? attrs.perm_a : attrs.perm_b};
  if (operand.perm.empty()) {
    operand.perm.resize(rank);
    std::iota(operand.perm.begin(), operand.perm.end(), 0);
  }
  if (input == 0 ? attrs.transpose_a : attrs.transpose_b) {
    std::swap(operand.perm[rank - 1], operand.perm[rank - 2]);
  }
  return operand;
}

bool AbsorbTranspose(const Rewriter& r, Operand& operand, Absorbed& absorbed) {
  const Node* transpose = r.Match(operand.source, ops::kTranspose);
  const std::optional<Shape> inner = PermOf(r, transpose);
  if (!inner) return false;
  for (int64_t& axis : operand.perm) axis = (*inner)[axis];
  absorbed.push_back(operand.source.node);
  operand.source = transpose->inputs[0];
  return true;
}

void FuseTransposes(Rewriter& r, NodeId id, const Node& matmul) {
  Edges inputs = matmul.inputs;
  ops::MatMulAttrs attrs = matmul.attrs.As<ops::MatMulAttrs>();
  Absorbed absorbed;
  for (const int input : {0, 1}) {
    std::optional<Operand> operand = OperandOf(r, matmul, input);
    if (!operand || !AbsorbTranspose(r, *operand, absorbed)) continue;
    // Against one matrix, a dense batch is a single large product.
    if (input == 0 && operand->perm.size() > 2 &&
        r.info(inputs[1]).rank() <= 2) {
      continue;
    }
    inputs[input] = operand->source;
    (input == 0 ? attrs.perm_a : attrs.perm_b) = operand->perm;
    (input == 0 ? attrs.transpose_a : attrs.transpose_b) = false;
  }
  if (inputs == matmul.inputs) return;
  Replace(r, {id, 0}, r.Add(ops::kMatMul(std::move(attrs)), inputs, id),
          absorbed);
}

// Steps `x` back over a product or quotient by a constant, into `scale`.
bool AbsorbScale(const Rewriter& r, Output& x, double& scale,
                 Absorbed& absorbed) {
  const Node* node = r.MatchPrivate(x, ops::kMul);
  const bool divides = node == nullptr;
  if (divides) node = r.MatchPrivate(x, ops::kDiv);
  if (node == nullptr) return false;
  const int side = !divides && r.value(node->inputs[0]) != nullptr ? 0 : 1;
  const Tensor* constant = r.value(node->inputs[side]);
  if (constant == nullptr || constant->size() != 1 ||
      r.info(node->inputs[1 - side]).rank() != r.info(x).rank()) {
    return false;
  }
  const double factor = DoubleAt(*constant, 0);
  const double product = divides ? scale / factor : scale * factor;
  // Far from 1, the order of the factors would decide what overflows.
  constexpr double kRange = 1e4;
  if (!(product > 1 / kRange && product < kRange)) return false;
  scale = product;
  absorbed.push_back(x.node);
  x = node->inputs[1 - side];
  return true;
}

bool IsPlainProduct(const Node* matmul) {
  return matmul != nullptr && matmul->outputs[0].dtype == DType::kFloat32 &&
         matmul->outputs[0].has_shape() &&
         matmul->attrs.As<ops::MatMulAttrs>().epilogue.empty();
}

// MatMul(q, k) * scale + mask.
struct Scores {
  Operand q;
  Operand k;
  double scale = 1;
  Absorbed absorbed;
  Output mask;
};

std::optional<Scores> MatchProduct(const Rewriter& r, Output x) {
  double scale = 1;
  Absorbed absorbed;
  AbsorbScale(r, x, scale, absorbed);
  const Node* matmul = r.MatchPrivate(x, ops::kMatMul);
  // Against constant keys, the products are better off with packed weights.
  if (!IsPlainProduct(matmul) || r.info(matmul->inputs[1]).is_constant()) {
    return std::nullopt;
  }
  std::optional<Operand> q = OperandOf(r, *matmul, 0);
  std::optional<Operand> k = OperandOf(r, *matmul, 1);
  if (!q || !k) return std::nullopt;
  for (Operand* operand : {&*q, &*k}) {
    while (AbsorbScale(r, operand->source, scale, absorbed) ||
           AbsorbTranspose(r, *operand, absorbed)) {
    }
  }
  return Scores{*q, *k, scale, std::move(absorbed)};
}

std::optional<Scores> MatchScores(const Rewriter& r, Output x) {
  const Node* add = r.MatchPrivate(x, ops::kAdd);
  if (add == nullptr) return MatchProduct(r, x);
  for (const int side : {0, 1}) {
    if (!Coincide(r.info(add->inputs[side]).dims, r.info(x).dims)) continue;
    if (std::optional<Scores> scores = MatchProduct(r, add->inputs[side])) {
      scores->mask = add->inputs[1 - side];
      return scores;
    }
  }
  return std::nullopt;
}

// A Softmax that nothing else reads, of which some rows may be set to 0.
struct Weights {
  const Node* softmax = nullptr;
  // Select(IsNan(softmax), 0, softmax), as PyTorch exports it.
  bool zero_nans = false;
  // Select(blank[..., 1], 0, softmax).
  Output blank;
};

Weights MatchWeights(const Rewriter& r, Output x) {
  const Node* select = r.MatchPrivate(x, ops::kSelect);
  if (select == nullptr) return {r.MatchPrivate(x, ops::kSoftmax)};
  const Output condition = select->inputs[0];
  const Tensor* fill = r.value(select->inputs[1]);
  const Output weights = select->inputs[2];
  if (fill == nullptr || fill->size() != 1 || DoubleAt(*fill, 0) != 0 ||
      std::signbit(DoubleAt(*fill, 0)) || !r.LiveTogether(weights, x) ||
      !Coincide(r.info(weights).dims, r.info(x).dims)) {
    return {};
  }
  const Node* test = r.MatchPrivate(condition, ops::kIsNan);
  if (test != nullptr && test->inputs[0] == weights &&
      r.CountUses(weights.node) == 2) {
    return {.softmax = r.Match(weights, ops::kSoftmax), .zero_nans = true};
  }
  const TensorInfo& rows = r.info(condition);
  if (!rows.has_shape() || (rows.rank() > 0 && rows.dim(-1) != 1)) return {};
  return {.softmax = r.MatchPrivate(weights, ops::kSoftmax),
          .blank = condition};
}

// Steps over what repeats each head of [batch, heads, time, depth]:
// Reshape(BroadcastTo(ExpandDims(x))). Returns how often, or else 1.
int64_t AbsorbRepeat(const Rewriter& r, Operand& operand, Absorbed& absorbed) {
  const auto reshape = [&](Output x) {
    const Node* node = r.Match(x);
    return node != nullptr && ops::IsReshape(*node->op) ? node : nullptr;
  };
  const Node* join = reshape(operand.source);
  const Node* repeat =
      join ? r.Match(join->inputs[0], ops::kBroadcastTo) : nullptr;
  const Node* expand = repeat ? reshape(repeat->inputs[0]) : nullptr;
  if (expand == nullptr || operand.perm.size() != 4 || operand.perm[1] != 1)
    return 1;
  const Dims& x = r.info(expand->inputs[0]).dims;
  const int64_t group =
      repeat->outputs[0].rank() == 5 ? repeat->outputs[0].dim(2) : 0;
  if (x.size() != 4 || group < 2 ||
      !Coincide(expand->outputs[0].dims, {x[0], x[1], 1, x[2], x[3]}) ||
      !Coincide(repeat->outputs[0].dims, {x[0], x[1], group, x[2], x[3]}) ||
      !Coincide(join->outputs[0].dims, {x[0], x[1] * group, x[2], x[3]})) {
    return 1;
  }
  absorbed.insert(absorbed.end(), {operand.source.node, join->inputs[0].node,
                                   repeat->inputs[0].node});
  operand.source = expand->inputs[0];
  return group;
}

// Leaves the keys and values as they are stored, and returns their group.
int64_t AbsorbLayout(const Rewriter& r, Operand& k, Operand& v,
                     Absorbed& absorbed) {
  Operand operands[] = {k, v};
  Absorbed repeats;
  int64_t group = AbsorbRepeat(r, operands[0], repeats);
  if (group == AbsorbRepeat(r, operands[1], repeats)) {
    k = operands[0];
    v = operands[1];
    absorbed.insert(absorbed.end(), repeats.begin(), repeats.end());
  } else {
    group = 1;
  }
  while (AbsorbTranspose(r, k, absorbed) || AbsorbTranspose(r, v, absorbed)) {
  }
  return group;
}

// `id` is a candidate for the product of the weights and the values.
void FuseAttentionAt(Rewriter& r, NodeId id, const Node& matmul) {
  if (!IsPlainProduct(&matmul)) return;
  const auto [softmax, zero_nans, blank] = MatchWeights(r, matmul.inputs[0]);
  const auto& mixing = matmul.attrs.As<ops::MatMulAttrs>();
  if (softmax == nullptr || !softmax->outputs[0].has_shape() ||
      !mixing.perm_a.empty() || mixing.transpose_a) {
    return;
  }
  const int64_t axis = softmax->attrs.As<ops::SoftmaxAttrs>().axis;
  if (axis != -1 && axis != softmax->outputs[0].rank() - 1) return;
  std::optional<Scores> scores = MatchScores(r, softmax->inputs[0]);
  std::optional<Operand> v = OperandOf(r, matmul, 1);
  if (!scores || !v || (blank.valid() && !scores->mask.valid())) return;

  const int64_t group = AbsorbLayout(r, scores->k, *v, scores->absorbed);
  Edges inputs = {scores->q.source, scores->k.source, v->source};
  if (scores->mask.valid()) inputs.push_back(scores->mask);
  if (blank.valid()) inputs.push_back(blank);
  ops::AttentionAttrs attrs = {.scale = scores->scale,
                               .zero_nans = zero_nans,
                               .group = group,
                               .perm_q = scores->q.perm,
                               .perm_k = scores->k.perm,
                               .perm_v = v->perm};
  Output result = {id, 0};
  if (r.MatchPrivate(result, ops::kMatMul) != nullptr) {
    const Output reader = {r.Uses(result)[0].node, 0};
    const std::optional<Shape> perm =
        PermOf(r, r.Match(reader, ops::kTranspose));
    if (perm && perm->back() == perm->size() - 1) {
      attrs.perm_out = *perm;
      result = reader;
    }
  }
  Replace(r, result, r.Add(ops::kAttention(std::move(attrs)), inputs, id),
          scores->absorbed);
}

}  // namespace

void FuseMatMulTransposes(Rewriter& r) {
  for (const NodeId id : r.order()) {
    if (const Node* matmul = r.Match({id, 0}, ops::kMatMul)) {
      FuseTransposes(r, id, *matmul);
    }
  }
}

void FuseAttention(Rewriter& r) {
  for (const NodeId id : r.order()) {
    if (const Node* matmul = r.Match({id, 0}, ops::kMatMul)) {
      FuseAttentionAt(r, id, *matmul);
    }
  }
}

}  // namespace sluice
