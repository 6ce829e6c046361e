// Has products and gathers read a weight in the form in which it was stored.
// Folding only records that a weight is widened, so it then never is.

#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/quantized/narrow.h"
#include "graph/passes/rewrites/dequantized.h"
#include "graph/passes/rewrites/transposition.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

struct Matrix {
  Edges After(Output first) const {
    Edges all = {first};
    all.insert(all.end(), inputs.begin(), inputs.end());
    return all;
  }

  ops::NarrowMatrix layout;
  Edges inputs;
};

Matrix OfFloats(Rewriter& r, const TensorInfo& floats, bool by_column) {
  return {{.depth = floats.dim(by_column ? 1 : 0), .by_column = by_column},
          {r.Literal(floats)}};
}

std::optional<Matrix> OfCodes(Rewriter& r, const DequantizedWeight& weight,
                              bool by_column, NodeId like) {
  const int depth_axis = by_column ? 1 : 0;
  const int64_t depth = weight.codes.dim(depth_axis);
  Matrix matrix = {{.depth = depth,
                    .by_column = by_column,
                    .block = depth,
                    .bits = weight.attrs.bits},
                   {r.Literal(weight.codes), r.Literal(weight.scales),
                    r.Literal(weight.zeros)}};
  if (weight.attrs.block > 0) {
    matrix.layout.block = std::min(weight.attrs.block, depth);
    const bool fits = weight.attrs.axis == depth_axis &&
                      (matrix.layout.block == depth ||
                       matrix.layout.block % ops::kBlockMultiple == 0);
    return fits ? std::optional(matrix) : std::nullopt;
  }
  if (!weight.VariesOnlyAlong(1 - depth_axis)) return std::nullopt;
  Shape shape = weight.codes.shape();
  shape[depth_axis] = 1;
  const auto spread = [&](Output& list) {
    list = r.Add(r.info(list).rank() == 0 ? Operation(ops::kBroadcastTo)
                                          : Operation(ops::kReshape),
                 {list, IntsLiteral(r, shape)}, like);
  };
  spread(matrix.inputs[1]);
  if (weight.zeros.rank() > 0) spread(matrix.inputs[2]);
  return matrix;
}

// A constant matrix of float32, or with `by_column` its transpose.
std::optional<Matrix> Narrow(Rewriter& r, const TensorInfo& wide,
                             bool by_column, NodeId like) {
  if (wide.rank() != 2 || wide.size() <= 0 || wide.dtype != DType::kFloat32) {
    return std::nullopt;
  }
  const WeightSource source = WeightSource::Of(wide);
  by_column ^= source.transposed;
  if (const auto weight = DequantizedWeight::Of(source)) {
    return OfCodes(r, *weight, by_column, like);
  }
  const Weight::Derivation* cast = source.From(ops::kCast);
  if (cast == nullptr || !IsHalf(cast->inputs[0].dtype)) return std::nullopt;
  const WeightSource halves = WeightSource::Of(cast->inputs[0]);
  return OfFloats(r, halves.info, by_column ^ halves.transposed);
}

class Narrower {
 public:
  explicit Narrower(Rewriter& r) : r_(r) {}

  void Run() {
    for (const NodeId id : r_.order()) {
      if (const Node* node = r_.Match({id, 0}, ops::kMatMul))
        Multiply(id, *node);
    }
    for (const NodeId id : r_.order()) {
      if (const Node* node = r_.Match({id, 0}, ops::kGather)) Gather(id, *node);
    }
  }

 private:
  // A matrix of floats that a product will pack.
  struct Packed {
    TensorInfo floats;
    bool by_column;
  };
  // A weight, and whether the product's columns are its rows.
  using Key = std::pair<const Weight*, bool>;

  void NotePacked(const TensorInfo& floats, bool by_column) {
    const WeightSource source = WeightSource::Of(floats);
    if (!source.info.weight) return;
    packed_.try_emplace(
        {source.info.weight.get(), by_column ^ source.transposed},
        Packed{floats, by_column});
  }

  void Multiply(NodeId id, const Node& node) {
    const auto& attrs = node.attrs.As<ops::MatMulAttrs>();
    const TensorInfo& b = r_.info(node.inputs[1]);
    Output a = node.inputs[0];
    if (!b.weight || b.rank() != 2 || b.dtype != DType::kFloat32 ||
        !attrs.perm_b.empty() || r_.info(a).dtype != DType::kFloat32 ||
        (attrs.transpose_a && !r_.info(a).ranked)) {
      return;
    }
    const std::optional<Matrix> matrix = Narrow(r_, b, attrs.transpose_b, id);
    if (!matrix) return NotePacked(b, attrs.transpose_b);
    if (!matrix->layout.has_codes()) {
      NotePacked(r_.info(matrix->inputs[0]), matrix->layout.by_column);
    }
    if (!attrs.perm_a.empty()) {
      a = r_.Add(ops::kTranspose, {a, IntsLiteral(r_, attrs.perm_a)}, id);
    }
    if (attrs.transpose_a) a = WithLastTwoSwapped(r_, a, id);
    r_.Replace({id, 0}, r_.Add(ops::kNarrowMatMul({.matrix = matrix->layout}),
                               matrix->After(a), id));
  }

  void Gather(NodeId id, const Node& node) {
    const auto& attrs = node.attrs.As<ops::GatherAttrs>();
    const TensorInfo& table = r_.info(node.inputs[0]);
    const Output indices = node.inputs[1];
    if (!table.weight || attrs.batch_dims != 0 ||
        r_.info(indices).is_constant() ||
        (attrs.axis != 0 && attrs.axis != -table.rank())) {
      return;
    }
    const WeightSource source = WeightSource::Of(table);
    const auto tied =
        packed_.find({source.info.weight.get(), !source.transposed});
    const std::optional<Matrix> matrix =
        tied != packed_.end()
            ? OfFloats(r_, tied->second.floats, tied->second.by_column)
            : Narrow(r_, table, /*by_column=*/true, id);
    const Output rows =
        matrix ? r_.Add(ops::kGatherColumns({matrix->layout, attrs.negative}),
                        matrix->After(indices), id)
               : GatherCodes(id, node, source);
    if (!rows.valid()) return;
    const Output result =
        r_.info(rows).dtype == table.dtype
            ? rows
            : r_.Add(ops::kCast({.dtype = table.dtype}), {rows}, id);
    if (r_.Replace({id, 0}, result)) r_.Erase(id);
  }

  // For a table whose rows all have the same scales.
  Output GatherCodes(NodeId id, const Node& gather,
                     const WeightSource& source) {
    auto weight = DequantizedWeight::Of(source);
    if (!weight || source.transposed || weight->attrs.block > 0 ||
        (!weight->is_per_tensor() && weight->attrs.axis == 0)) {
      return {};
    }
    const Output codes = r_.Add(
        gather.operation(), {r_.Literal(weight->codes), gather.inputs[1]}, id);
    weight->attrs.axis -= weight->codes.rank();
    const auto& op =
        weight->is_per_tensor() ? ops::kDequantize : ops::kDequantizeAlong;
    return r_.Add(
        op(weight->attrs),
        {codes, r_.Literal(weight->scales), r_.Literal(weight->zeros)}, id);
  }

  Rewriter& r_;
  absl::flat_hash_map<Key, Packed> packed_;
};

}  // namespace

void KeepWeightsNarrow(Rewriter& r) { Narrower(r).Run(); }

}  // namespace sluice
