// ONNX's Attention, and ONNX Runtime's Attention and MultiHeadAttention.

#include <optional>

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/linalg/heads.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"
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
    return Invalid("no such qk_matmul_output_mode");
  }
  const Value y = counted ? JoinHeadsLike(s.output, n.input(kQ)) : s.output;
  return n.Yield({y, attention.keys(),
                  Cast(attention.values(), n.input(kV).dtype()),
                  stages[stage]});
}

// Which keys count according to a mask of ONNX Runtime's. It holds 1 for each
// of them or, as a vector, where they end in each batch entry. A vector twice
// as long as the batch goes on to say where they start.
Value CountingKeys(const Attention& attention, Value mask) {
  LoweringContext& n = mask.node();
  if (mask.rank() == 2 || mask.rank() == 3) {
    const Value counts = Binary(ops::kGreater, mask, mask.Like(0));
    return mask.rank() == 2 ? ExpandDims(counts, {1, 2})
                            : ExpandDims(counts, {1});
  }
  if (mask.rank() != 1) {
    n.Note(Unsupported("a mask not known to have rank 1 to 3"));
  }
  const Value batch = DimAt(attention.keys(), 0);
  const Value entries = Iota(batch);
  const Value has_starts = Binary(ops::kEqual, DimAt(mask, 0), batch * 2);
  const Value ends = Gather(mask, entries);
  const Value starts =
      Select(has_starts, Slice(mask, 0, 0 - batch, n.IntsLiteral({kToEnd})),
             mask.Like(0));
  const Value positions = attention.KeyPositions();
  return Binary(ops::kLogicalAnd, Binary(ops::kLess, positions, PerEntry(ends)),
                Binary(ops::kGreaterEqual, positions, PerEntry(starts)));
}

// Attends as ONNX Runtime's two ops do, given the positions of two inputs.
Value MaskAndAttend(Attention& attention, int mask, int bias) {
  LoweringContext& n = attention.keys().node();
  const float hidden = n.Float("mask_filter_value", -10000);
  if (n.has_input(mask)) {
    attention.Allow(CountingKeys(attention, n.input(mask)), hidden);
  }
  if (n.has_input(bias)) attention.AddBias(n.input(bias));
  if (n.Bool("unidirectional", false)) {
    // The last query sees all keys, even if they outnumber the queries.
    const Value steps = DimAt(attention.queries(), 2);
    const Value is_last =
        ExpandDims(Binary(ops::kEqual, Iota(steps), steps - 1), {1});
    attention.Allow(Binary(ops::kLogicalOr, is_last,
                           Binary(ops::kLessEqual, attention.KeyPositions(),
                                  attention.QueryPositions())));
  }
  return JoinHeads(attention.Finish({.scale = NonZeroScale(n)}).output);
}

// Self-attention that includes the projections.
absl::Status LowerProjectedAttention(NodeContext& n) {
  enum { kX, kWeights, kOffsets, kMask, kPast, kBias, kPastLength };
  if (n.Bool("do_rotary", false)) return Unsupported("do_rotary");
  if (n.Bool("past_present_share_buffer", false)) {
    return Unsupported("a shared buffer");
  }
  // These belong to the two forms above.
  n.Ignore({"rotary_embedding_dim"});
  n.IgnoreInput(kPastLength);
  Value projected = Binary(ops::kMatMul, n.input(kX), n.input(kWeights));
  if (n.has_input(kOffsets)) projected = projected + n.input(kOffsets);
  Outputs inputs = {projected};
  if (const auto sizes = n.IntsOrNone("qkv_hidden_sizes"); !sizes.empty()) {
    inputs.push_back(n.IntsLiteral(sizes));
  }
  const Value parts = n.Add(ops::kSplit({.axis = 2, .num_outputs = 3}), inputs);
  const auto part = [&](int i) {
    return SplitHeads(parts.WithPort(i), HeadCount(n, "num_heads"));
  };
  Attention attention(part(0), part(1), part(2));
  if (n.has_input(kPast)) {
    attention.Prepend(Pick(n.input(kPast), 0), Pick(n.input(kPast), 1));
  }
  return n.Yield({MaskAndAttend(attention, kMask, kBias),
                  n.Add(ops::kStack({.axis = 0}),
                        {attention.keys(), attention.values()})});
}

absl::Status LowerMultiHeadAttention(NodeContext& n) {
  enum {
    kQ,
    kK,
    kV,
    kOffsets,
    kMask,
    kBias,
    kPastKeys,
    kPastValues,
    kPastLength
  };
  if (!n.has_input(kV)) return Unsupported("packed inputs");
  if (n.has_input(kPastLength)) return Unsupported("a shared buffer");
  const Value heads = HeadCount(n, "num_heads");
  const auto operand = [&](int i) {
    Value x = n.input(i);
    // Keys and values with their heads apart are cached, offsets included.
    if (n.has_input(kOffsets) && x.rank() != 4) {
      const Value start = DimAt(n.input(kQ), 2) * i;
      const Value offsets =
          Slice(n.input(kOffsets), 0, start, start + DimAt(x, -1));
      x = x +
          (x.rank() < 0 ? Select(HasRank(x, 3), offsets, x.Like(0)) : offsets);
    }
    return i == kQ ? SplitHeads(x, heads) : SplitHeadsIfJoined(x, heads);
  };
  Attention attention(operand(kQ), operand(kK), operand(kV));
  if (n.has_input(kPastKeys)) {
    attention.Prepend(n.input(kPastKeys), n.input(kPastValues));
  }
  return n.Yield({MaskAndAttend(attention, kMask, kBias), attention.keys(),
                  attention.values()});
}

}  // namespace

void AddAttentionLowerings(OpTable& table) {
  table.Add("Attention", LowerAttention);
  table.Add("com.microsoft.Attention", LowerProjectedAttention);
  table.Add("com.microsoft.MultiHeadAttention", LowerMultiHeadAttention);
}

}  // namespace sluice::onnx
