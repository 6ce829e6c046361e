// ONNX's Attention.

#include <optional>

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/linalg/heads.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::onnx {
namespace {

// Adds the standard op's mask, which may stop short of the last keys.
void AddMask(NodeContext& n, Attention& attention, Value mask) {
  const bool boolean = mask.dtype() == DType::kBool;
  if (!boolean) mask = Cast(mask, attention.queries().dtype());
  const Value width = DimAt(mask, -1);
  Value missing = Unary(ops::kRelu, DimAt(attention.keys(), 2) - width);
  if (n.opset() < 24) {  // a width of 1 still broadcasts
    missing = Select(Binary(ops::kEqual, width, width.Like(1)), width.Like(0),
                     missing);
  }
  mask = PadEnd(mask, -1, missing, boolean ? 0 : kNever);
  boolean ? attention.Allow(mask) : attention.AddBias(mask);
}

// Lets each query see the keys from `left` before its own position to `right`
// after it, where -1 is no bound. With `lengths`, the keys are a cache in which
// the queries are the last steps that count.
void AddWindow(Attention& attention, int64_t left, int64_t right,
               std::optional<Value> lengths) {
  LoweringContext& n = attention.keys().node();
  if (left < -1 || right < -1) {
    n.Note(Invalid("a window's size must be -1 or more"));
  }
  Value positions = attention.QueryPositions();
  if (lengths) {
    attention.Allow(Binary(ops::kLess, attention.KeyPositions(), *lengths));
    positions = positions + (*lengths - DimAt(attention.queries(), 2));
  }
  const Value ahead = attention.KeyPositions() - positions;
  if (left >= 0) {
    attention.Allow(Binary(ops::kGreaterEqual, ahead, n.IntLiteral(-left)));
  }
  if (right >= 0) {
    attention.Allow(Binary(ops::kLessEqual, ahead, n.IntLiteral(right)));
  }
}

// Whether the standard op is sure to have a head of keys for each of queries.
bool HasEqualHeads(NodeContext& n) {
  const auto heads = [&](int i, const char* name) {
    const TensorInfo& x = n.input(i).info();
    if (x.rank() == 4) return x.dim(1);
    return x.rank() == 3 ? n.Int(name) : kUnknownDim;
  };
  const int64_t queries = heads(0, "q_num_heads");
  return queries != kUnknownDim && queries == heads(1, "kv_num_heads");
}

absl::Status LowerAttention(NodeContext& n) {
  enum { kQ, kK, kV, kMask, kPastKeys, kPastValues, kLengths };
  if (n.has_input(kLengths) && n.has_input(kPastKeys)) {
    return Invalid("the cache cannot be both outside the op and inside it");
  }
  const DType dtype = n.input(kQ).dtype();
  n.Ignore({"softmax_precision"});  // it is never less than float32
  const auto input = [&](int i) { return Cast(n.input(i), dtype); };
  // Heads can only be joined if the node says how many there are.
  const bool counted = n.Int("q_num_heads", 0) != 0 || n.input(kQ).rank() == 3;
  n.Ignore({"kv_num_heads"});  // if they are apart
  const auto operand = [&](int i, const char* heads) {
    if (!counted || n.input(i).rank() == 4) return input(i);
    return SplitHeadsIfJoined(input(i), HeadCount(n, heads));
  };
  Attention attention(operand(kQ, "q_num_heads"), operand(kK, "kv_num_heads"),
                      operand(kV, "kv_num_heads"));
  if (n.has_input(kPastKeys)) {
    attention.Prepend(input(kPastKeys), input(kPastValues));
  }
  if (n.has_input(kMask)) AddMask(n, attention, n.input(kMask));
  const int64_t left = n.Int("left_window_size", -1);
  const int64_t right = n.Int("right_window_size", -1);
  std::optional<Value> lengths;
  if (n.has_input(kLengths)) lengths = PerEntry(n.input(kLengths));
  AddWindow(attention, left, n.Bool("is_causal", false) ? 0 : right, lengths);

  Attention::Options options = {
      .softcap = n.Float("softcap", 0),
      .grouped = !HasEqualHeads(n),
      .zero_if_blind = n.has_input(kMask) || lengths || left >= 0};
  if (n.Has("scale")) options.scale = n.Float("scale");
  const Attention::Stages s = attention.Finish(options);
  const Value stages[] = {s.scores, s.capped, s.masked, s.weights};
  const uint64_t stage = n.Int("qk_matmul_output_mode", 0);
  if (stage >= std::size(stages)) {
    return Invalid("qk_matmul_output_mode must be 0 to 3");
  }
  const Value y = counted ? JoinHeadsLike(s.output, n.input(kQ)) : s.output;
  return n.Yield({y, attention.keys(),
                  Cast(attention.values(), n.input(kV).dtype()),
                  stages[stage]});
}

}  // namespace

void AddAttentionLowerings(OpTable& table) {
  table.Add("Attention", LowerAttention);
}

}  // namespace sluice::onnx
