// Rotary position embeddings, in ONNX's form and in ONNX Runtime's.

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/linalg/heads.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/attention.h"

namespace sluice::onnx {
namespace {

// Rotates input 0, whose heads may be joined.
absl::Status YieldRotated(NodeContext& n, Value cosines, Value sines) {
  const Value x = n.input(0);
  const Value heads = n.Int("num_heads", 0) > 0
                          ? HeadCount(n, "num_heads")
                          : DimAt(x, -1) / (DimAt(cosines, 2) * 2);
  const Value y = Rotate(SplitHeadsIfJoined(x, heads), cosines, sines,
                         n.Bool("interleaved", false));
  return n.Yield(JoinHeadsLike(y, x));
}

absl::Status LowerRotaryEmbedding(NodeContext& n) {
  const int64_t pairs = n.Int("rotary_embedding_dim", 0) / 2;
  const auto angles = [&](int i) {
    const Value all =
        n.has_input(3) ? Gather(n.input(i), n.input(3)) : n.input(i);
    return pairs > 0 ? Slice(all, 2, 0, pairs) : all;
  };
  return YieldRotated(n, angles(1), angles(2));
}

// The positions come second here, and a single one is that of the first step.
absl::Status LowerRuntimeRotaryEmbedding(NodeContext& n) {
  // ONNX Runtime never applies the first, and the second only waives a check.
  n.Ignore({"scale", "is_packed_batching"});
  Value positions = n.input(1);
  if (positions.rank() != 2) {
    const Value steps = ExpandDims(Iota(DimAt(n.input(0), -2)), {0});
    positions = positions + Select(HasRank(positions, 2), steps.Like(0), steps);
  }
  const int64_t pairs = n.Int("rotary_embedding_dim", 0) / 2;
  const auto angles = [&](int i) {
    Value table = n.input(i);
    if (pairs > 0 && (table.rank() != 2 || table.info().dim(1) != pairs)) {
      // ONNX Runtime reads even a wider table in rows of this length.
      const Value size = DimAt(table, 0) * n.IntLiteral(pairs);
      table = Reshape(Slice(AsVector(table), 0, n.IntsLiteral({0}), size),
                      {-1, pairs});
    }
    return Gather(table, positions);
  };
  return YieldRotated(n, angles(2), angles(3));
}

}  // namespace

Value Rotate(Value x, Value cosines, Value sines, bool interleaved) {
  return x.node().Add(ops::kRotate({interleaved}), {x, cosines, sines});
}

void AddRotaryLowerings(OpTable& table) {
  table.Add("RotaryEmbedding", LowerRotaryEmbedding);
  table.Add("com.microsoft.RotaryEmbedding", LowerRuntimeRotaryEmbedding);
}

}  // namespace sluice::onnx
