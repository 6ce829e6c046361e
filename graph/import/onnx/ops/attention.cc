// Attention and rotary embeddings, in ONNX's forms and in ONNX Runtime's. They
// become the products and Softmax that the attention fusion looks for.

#include <limits>
#include <optional>

#include "graph/import/onnx/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/array.h"
#include "graph/ops/linalg.h"
#include "graph/ops/math.h"
#include "graph/ops/reduce.h"

namespace sluice::onnx {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

// [batch, time, heads * depth] to [batch, heads, time, depth], and back.
Value SplitHeads(Value x, int64_t heads) {
  if (heads < 1) x.node().Note(Invalid("there cannot be ", heads, " heads"));
  return Transpose(Reshape(x, {0, 0, heads, -1}), {0, 2, 1, 3});
}

Value JoinHeads(Value x) {
  return Reshape(Transpose(x, {0, 2, 1, 3}), {0, 0, -1});
}

// Repeats each head of x until there are as many as the queries have.
Value ShareHeads(Value x, Value queries) {
  const int64_t heads = x.info().dim(1);
  if (heads != kUnknownDim && heads == queries.info().dim(1)) return x;
  const Value group = Dim(queries, 1) / Dim(x, 1);
  const Value repeated =
      Binary(ops::kBroadcastTo, ExpandDims(x, {2}),
             Concat({ShapeOf(x, 0, 2), group, ShapeOf(x, 2)}));
  return Reshape(repeated, Concat({Dim(x, 0), Dim(queries, 1), ShapeOf(x, 2)}));
}

// Scaled dot-product attention on [batch, heads, time, depth].
class Attention {
 public:
  struct Result {
    Value scores;
    Value capped;
    Value masked;
    Value weights;
    Value output;
  };

  Attention(Value queries, Value keys, Value values)
      : n_(queries.node()), queries_(queries), keys_(keys), values_(values) {}

  Value keys() const { return keys_; }
  Value values() const { return values_; }
  Value KeyPositions() const { return Iota(Dim(keys_, 2)); }

  void Prepend(Value past_keys, Value past_values) {
    past_ = Dim(past_keys, 2);
    keys_ = Concat({past_keys, keys_}, 2);
    values_ = Concat({past_values, values_}, 2);
  }
  // These broadcast against the scores, [batch, heads, queries, keys].
  void AddBias(Value bias) { bias_ = bias_ ? *bias_ + bias : bias; }
  void Allow(Value allowed, double otherwise) {
    AddBias(Select(allowed, queries_.Like(0), queries_.Like(otherwise)));
  }
  // Hides from each query the keys that come after it.
  void MakeCausal(double otherwise) {
    const Value steps = ExpandDims(Iota(Dim(queries_, 2)), {1});
    Allow(
        Binary(ops::kLessEqual, KeyPositions(), past_ ? steps + *past_ : steps),
        otherwise);
  }

  Result Finish() const {
    Result r;
    const Value depth = Cast(AsScalar(Dim(queries_, 3)), queries_.dtype());
    const float given = n_.Float("scale", 0);
    const Value scale =
        given != 0 ? depth.Like(given) : Unary(ops::kRsqrt, depth);
    r.scores = Binary(ops::kMatMul, queries_,
                      Transpose(ShareHeads(keys_, queries_), {0, 1, 3, 2})) *
               scale;
    const float cap = n_.Float("softcap", 0);
    r.capped = cap > 0 ? Unary(ops::kTanh, r.scores / cap) * cap : r.scores;
    r.masked = bias_ ? r.capped + *bias_ : r.capped;
    r.weights = Unary(ops::kSoftmax, r.masked);
    r.output = Binary(ops::kMatMul, r.weights, ShareHeads(values_, queries_));
    return r;
  }

 private:
  NodeContext& n_;
  Value queries_;
  Value keys_;
  Value values_;
  std::optional<Value> past_;  // its length
  std::optional<Value> bias_;
};

// One length for each batch entry, shaped to broadcast against the scores.
Value PerEntry(Value lengths) {
  return Reshape(Cast(lengths, DType::kInt64), {-1, 1, 1, 1});
}

absl::Status LowerAttention(NodeContext& n) {
  const int rank = n.input(0).rank();
  const bool packed = rank == 3 || (rank < 0 && n.Has("q_num_heads"));
  const DType dtype = n.input(0).dtype();
  // Half precision would lose too much between the steps.
  const DType wide = dtype == DType::kFloat16 ? DType::kFloat32 : dtype;
  const auto input = [&](int i) { return Cast(n.input(i), wide); };
  const auto operand = [&](int i, const char* heads) {
    return packed ? SplitHeads(input(i), n.Int(heads)) : input(i);
  };
  Attention attention(operand(0, "q_num_heads"), operand(1, "kv_num_heads"),
                      operand(2, "kv_num_heads"));
  if (n.has_input(4)) attention.Prepend(input(4), input(5));
  if (n.has_input(3)) {
    const bool boolean = n.input(3).dtype() == DType::kBool;
    Value mask = boolean ? n.input(3) : input(3);
    if (n.opset() >= 24) {  // a mask may then stop short of the last keys
      const Value missing = Dim(attention.keys(), 2) - Dim(mask, -1);
      mask = PadEnd(mask, -1, missing, boolean ? 0 : kNever);
    }
    boolean ? attention.Allow(mask, kNever) : attention.AddBias(mask);
  }
  if (n.Bool("is_causal")) attention.MakeCausal(kNever);
  if (n.has_input(6)) {
    attention.Allow(
        Binary(ops::kLess, attention.KeyPositions(), PerEntry(n.input(6))),
        kNever);
  }
  const Attention::Result r = attention.Finish();
  const Value stages[] = {r.scores, r.capped, r.masked, r.weights};
  const uint64_t stage = n.Int("qk_matmul_output_mode", 0);
  if (stage >= std::size(stages))
    return Invalid("no such qk_matmul_output_mode");
  return n.Yield({Cast(packed ? JoinHeads(r.output) : r.output, dtype),
                  Cast(attention.keys(), dtype),
                  Cast(attention.values(), n.input(2).dtype()),
                  Cast(stages[stage], dtype)});
}

// ONNX Runtime's masks hold 1 for each key that counts, or their number.
void AddKeyMask(Attention& attention, Value mask) {
  NodeContext& n = mask.node();
  const float hidden = n.Float("mask_filter_value", -10000);
  if (mask.rank() == 1) {
    const Value lengths =
        Reshape(mask, Dim(attention.keys(), 0));  // one for each entry
    attention.Allow(
        Binary(ops::kLess, attention.KeyPositions(), PerEntry(lengths)),
        hidden);
  } else if (mask.rank() == 2 || mask.rank() == 3) {
    const Value counts = Binary(ops::kGreater, mask, mask.Like(0));
    attention.Allow(
        mask.rank() == 2 ? ExpandDims(counts, {1, 2}) : ExpandDims(counts, {1}),
        hidden);
  } else {
    n.Note(Unsupported("a mask not known to have rank 1 to 3"));
  }
}

void MakeCausalIfAsked(NodeContext& n, Attention& attention) {
  if (n.Bool("unidirectional")) attention.MakeCausal(kNever);
}

// Self-attention that includes the projections.
absl::Status LowerProjectedAttention(NodeContext& n) {
  if (n.Bool("do_rotary")) return Unsupported("do_rotary");
  if (n.Bool("past_present_share_buffer"))
    return Unsupported("a shared buffer");
  Value projected = Binary(ops::kMatMul, n.input(0), n.input(1));
  if (n.has_input(2)) projected = projected + n.input(2);
  Outputs inputs = {projected};
  if (n.Has("qkv_hidden_sizes")) {
    inputs.push_back(n.IntsLiteral(n.Ints("qkv_hidden_sizes")));
  }
  const Value parts =
      n.Add(ops::kSplit, inputs, {{"axis", 2}, {"num_outputs", 3}});
  const auto part = [&](int i) {
    return SplitHeads(parts.WithPort(i), n.Int("num_heads"));
  };
  Attention attention(part(0), part(1), part(2));
  if (n.has_input(4)) {
    attention.Prepend(Pick(n.input(4), 0), Pick(n.input(4), 1));
  }
  if (n.has_input(3)) AddKeyMask(attention, n.input(3));
  if (n.has_input(5)) attention.AddBias(n.input(5));
  MakeCausalIfAsked(n, attention);
  return n.Yield({JoinHeads(attention.Finish().output),
                  n.Add(ops::kStack, {attention.keys(), attention.values()},
                        {{"axis", 0}})});
}

absl::Status LowerMultiHeadAttention(NodeContext& n) {
  if (!n.has_input(2)) return Unsupported("packed inputs");
  if (n.has_input(8)) return Unsupported("a shared buffer");
  const Value depth = Dim(n.input(0), 2);
  const auto operand = [&](int i) {
    Value x = n.input(i);
    if (x.rank() == 4) return x;  // cached for cross-attention
    if (n.has_input(3)) {
      const Value start = depth * i;
      x = x + n.Add(ops::kSlice, {n.input(3), start, start + Dim(x, 2)});
    }
    return SplitHeads(x, n.Int("num_heads"));
  };
  Attention attention(operand(0), operand(1), operand(2));
  if (n.has_input(6)) attention.Prepend(n.input(6), n.input(7));
  if (n.has_input(4)) AddKeyMask(attention, n.input(4));
  if (n.has_input(5)) attention.AddBias(n.input(5));
  MakeCausalIfAsked(n, attention);
  return n.Yield({JoinHeads(attention.Finish().output), attention.keys(),
                  attention.values()});
}

// Turns pairs of the first features of x[batch, heads, time, depth] by the
// angles whose cosines and sines are [batch, time, pairs].
Value Rotate(Value x, Value cosines, Value sines, bool interleaved) {
  NodeContext& n = x.node();
  const Value width = Dim(cosines, -1) * 2;
  const Value parts = Binary(ops::kSplit, x, Concat({width, Dim(x, 3) - width}),
                             {{"axis", 3}, {"num_outputs", 2}});
  const int pair_axis = interleaved ? 4 : 3;
  const Value pairs = interleaved ? Reshape(parts, {0, 0, 0, -1, 2})
                                  : Reshape(parts, {0, 0, 0, 2, -1});
  const Value first =
      Unary(ops::kUnstack, pairs, {{"axis", pair_axis}, {"num_outputs", 2}});
  const Value second = first.WithPort(1);
  const Value cos = ExpandDims(cosines, {1});
  const Value sin = ExpandDims(sines, {1});
  const Value turned = n.Add(
      ops::kStack, {first * cos - second * sin, first * sin + second * cos},
      {{"axis", pair_axis}});
  return Concat({Reshape(turned, {0, 0, 0, -1}), parts.WithPort(1)}, 3);
}

// The same for x that may be [batch, time, heads * depth].
absl::Status YieldRotated(Value x, Value cosines, Value sines) {
  NodeContext& n = x.node();
  const bool interleaved = n.Bool("interleaved");
  const int64_t heads = n.Int("num_heads", 0);
  if (const int64_t width = n.Int("rotary_embedding_dim", 0); width > 0) {
    cosines = Slice(cosines, 2, 0, width / 2);
    sines = Slice(sines, 2, 0, width / 2);
  }
  if (x.rank() == 4 || (x.rank() < 0 && heads == 0)) {
    return n.Yield(Rotate(x, cosines, sines, interleaved));
  }
  const Value count =
      heads > 0 ? n.IntsLiteral({heads}) : Dim(x, 2) / (Dim(cosines, 2) * 2);
  const Value split = Transpose(
      Reshape(x, Concat({ShapeOf(x, 0, 2), count, Dim(x, 2) / count})),
      {0, 2, 1, 3});
  return n.Yield(JoinHeads(Rotate(split, cosines, sines, interleaved)));
}

absl::Status LowerRotaryEmbedding(NodeContext& n) {
  const auto table = [&](int i) {
    return n.has_input(3) ? Binary(ops::kGather, n.input(i), n.input(3))
                          : n.input(i);
  };
  return YieldRotated(n.input(0), table(1), table(2));
}

// Writes x at `positions`[batch, time] into a cache, lengthened to hold `total`
// steps.
Value UpdateCache(Value cache, Value x, Value positions, Value total) {
  const Value room = Unary(ops::kRelu, total - Dim(cache, 2));
  const Value indices =
      Binary(ops::kBroadcastTo, ExpandDims(positions, {1, 3}), ShapeOf(x));
  return x.node().Add(ops::kScatterElements,
                      {PadEnd(cache, 2, room, 0), indices, x}, {{"axis", 2}});
}

// Causal attention over a cache that each batch entry fills to its own length.
absl::Status LowerGroupQueryAttention(NodeContext& n) {
  enum { kPast = 3, kLast = 5, kTotal, kCos, kSin, kPositions, kBias, kSink };
  if (n.Int("smooth_softmax", 0) == 1) return Unsupported("smooth_softmax");
  for (int i = kSink; i < n.num_inputs(); ++i) {
    if (n.has_input(i)) return Unsupported("input ", i);
  }
  const bool packed = !n.has_input(1);
  Value parts;
  if (packed) {
    const Value heads = n.IntsLiteral({n.Int("num_heads")});
    const Value shared = n.IntsLiteral({n.Int("kv_num_heads")});
    const Value depth = Dim(n.input(0), 2) / (heads + shared * 2);
    parts =
        Binary(ops::kSplit, n.input(0), Concat({heads, shared, shared}) * depth,
               {{"axis", 2}, {"num_outputs", 3}});
  }
  const auto operand = [&](int i) {
    return SplitHeads(packed ? parts.WithPort(i) : n.input(i),
                      n.Int(i == 0 ? "num_heads" : "kv_num_heads"));
  };
  Value queries = operand(0);
  Value keys = operand(1);
  Value values = operand(2);

  const Value steps = Dim(queries, 2);
  const Value last = Reshape(Cast(n.input(kLast), DType::kInt64), {-1, 1});
  const Value positions = Unary(ops::kRelu, last + 1 - steps) + Iota(steps);
  if (n.Bool("do_rotary")) {
    const Value at = n.has_input(kPositions) ? n.input(kPositions) : positions;
    const Value cosines = Binary(ops::kGather, n.input(kCos), at);
    const Value sines = Binary(ops::kGather, n.input(kSin), at);
    queries = Rotate(queries, cosines, sines, n.Bool("rotary_interleaved"));
    keys = Rotate(keys, cosines, sines, n.Bool("rotary_interleaved"));
  }
  if (n.has_input(kPast)) {
    const Value total = Cast(n.input(kTotal), DType::kInt64);
    keys = UpdateCache(n.input(kPast), keys, positions, total);
    values = UpdateCache(n.input(kPast + 1), values, positions, total);
  }

  Attention attention(queries, keys, values);
  const Value age = ExpandDims(positions, {1, 3}) - attention.KeyPositions();
  attention.Allow(Binary(ops::kGreaterEqual, age, age.Like(0)), kNever);
  if (const int64_t window = n.Int("local_window_size", -1); window >= 0) {
    attention.Allow(Binary(ops::kLess, age, n.IntLiteral(window)), kNever);
  }
  if (n.has_input(kBias)) attention.AddBias(n.input(kBias));
  return n.Yield({JoinHeads(attention.Finish().output), keys, values});
}

// The positions come second here, and a single one is that of the first step.
absl::Status LowerRuntimeRotaryEmbedding(NodeContext& n) {
  const Value x = n.input(0);
  Value positions = n.input(1);
  if (positions.rank() == 0 || positions.rank() == 1) {
    positions = ExpandDims(Iota(Dim(x, -2)) + positions, {0});
  }
  return YieldRotated(x, Binary(ops::kGather, n.input(2), positions),
                      Binary(ops::kGather, n.input(3), positions));
}

}  // namespace

void AddAttentionLowerings(OpTable& table) {
  table.Add("Attention", LowerAttention);
  table.Add("RotaryEmbedding", LowerRotaryEmbedding);
  table.Add("com.microsoft.Attention", LowerProjectedAttention);
  table.Add("com.microsoft.GroupQueryAttention", LowerGroupQueryAttention);
  table.Add("com.microsoft.MultiHeadAttention", LowerMultiHeadAttention);
  table.Add("com.microsoft.RotaryEmbedding", LowerRuntimeRotaryEmbedding);
}

}  // namespace sluice::onnx
