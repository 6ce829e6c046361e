// ONNX Runtime's GroupQueryAttention: attention over a cache that each batch
// entry fills to its own length. A *position* counts the steps of an entry from
// its first. It is also the row of the cache, unless that slides.

#include <array>
#include <optional>

#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/linalg/cache_format.h"
#include "graph/import/onnx/ops/linalg/heads.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/attention.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"

namespace sluice::onnx {
namespace {

enum Input {
  kQ,
  kK,
  kV,
  kPastKeys,
  kPastValues,
  kLastPositions,
  kLongest,
  kCosines,
  kSines,
  kRotaryPositions,
  kBias,
  kSinks,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths
};

// Input i, which holds a number for each batch entry, as [batch, 1].
Value Column(NodeContext& n, Input i) {
  return ExpandDims(AsVector(Cast(n.input(i), DType::kInt64)), {1});
}

Value Longest(LoweringContext& n) {
  return AsVector(Cast(n.input(kLongest), DType::kInt64));
}

// The queries, keys and values, which input 0 may hold side by side.
std::array<Value, 3> Operands(NodeContext& n) {
  const Value heads = HeadCount(n, "num_heads");
  const Value shared = HeadCount(n, "kv_num_heads");
  if (n.has_input(kK)) {
    return {SplitHeads(n.input(kQ), heads), SplitHeads(n.input(kK), shared),
            SplitHeads(n.input(kV), shared)};
  }
  const Value depth = DimAt(n.input(kQ), 2) / (heads + shared * 2);
  const Value parts =
      Binary(ops::kSplit({.axis = 2, .num_outputs = 3}), n.input(kQ),
             Concat({heads, shared, shared}) * depth);
  return {SplitHeads(parts, heads), SplitHeads(parts.WithPort(1), shared),
          SplitHeads(parts.WithPort(2), shared)};
}

// The rows of the rotary tables, for queries at `positions`[batch, steps].
Value RotaryPositions(Value positions) {
  LoweringContext& n = positions.node();
  if (!n.has_input(kRotaryPositions)) return positions;
  const Value given = AsVector(n.input(kRotaryPositions));
  const Value size = DimAt(positions, 0) * DimAt(positions, 1);
  const Value each =
      Reshape(Slice(given, 0, n.IntsLiteral({0}), size), ShapeOf(positions));
  if (n.has_input(kQueryLengths)) return each;
  // A first prompt counts on from the first of them.
  const Value is_prompt = Binary(ops::kEqual, Longest(n), DimAt(positions, 1));
  return Select(is_prompt, Slice(given, 0, 0, 1) + positions, each);
}

// The first position that a sliding cache holds after `length` steps. Whenever
// it is full, it drops all that the next window does not need.
Value FirstHeld(Value length, Value capacity, int64_t window) {
  const Value at_once =
      capacity + 1 - AtMost(length.node().IntLiteral(window), capacity);
  return (Unary(ops::kRelu, length - capacity) + at_once - 1) / at_once *
         at_once;
}

// The `capacity` rows of x from `first`[batch, 1] on, with its last for any
// that it lacks.
Value RowsFrom(Value x, Value first, Value capacity) {
  const Value rows =
      Binary(ops::kMinimum, first + Iota(capacity), DimAt(x, 2) - 1);
  return Binary(ops::kGather({.axis = 2, .batch_dims = 1}), x, rows);
}

// The bias has a column for each position, not for each row of the cache.
Value BiasAt(Value positions, bool slides) {
  LoweringContext& n = positions.node();
  const Value bias = n.input(kBias);
  if (!slides) return PadEnd(bias, 3, DimAt(positions, -1) - DimAt(bias, 3), 0);
  const Value each = Binary(ops::kBroadcastTo, bias,
                            Concat({DimAt(positions, 0), ShapeOf(bias, 1)}));
  return Binary(ops::kGather({.axis = 3, .batch_dims = 1}), each,
                Binary(ops::kMinimum, positions, DimAt(bias, 3) - 1));
}

// Which keys each query sees, as [batch, 1, queries, keys].
Value Visible(Value query_positions, Value key_positions, Value length,
              int64_t window) {
  LoweringContext& n = length.node();
  const Value keys = ExpandDims(key_positions, {1, 2});
  const Value filled = Binary(ops::kLess, keys, PerEntry(length));
  if (!n.Bool("causal", true)) {
    if (window >= 0) n.Note(Invalid("only causal attention can have a window"));
    return filled;
  }
  const Value age = ExpandDims(query_positions, {1, 3}) - keys;
  const Value earlier = Binary(ops::kLogicalAnd, filled,
                               Binary(ops::kGreaterEqual, age, age.Like(0)));
  if (window < 0) return earlier;
  return Binary(ops::kLogicalAnd, earlier,
                Binary(ops::kLess, age, n.IntLiteral(window)));
}

// Divides each head by its root mean square, if input i has weights for that.
Value Normalized(Value x, Input i, const char* epsilon) {
  LoweringContext& n = x.node();
  const ops::LayerNormAttrs attrs = {
      .epsilon = n.Float(epsilon, n.Float("qk_norm_epsilon", 1e-6F)),
      .rms = true};
  return n.has_input(i) ? Binary(ops::kLayerNorm(attrs), x, n.input(i)) : x;
}

absl::Status LowerGroupQueryAttention(NodeContext& n) {
  const CacheFormat key_format(n, "k_quant_type", kPastKeys, kKeyScale);
  const CacheFormat value_format(n, "v_quant_type", kPastValues, kValueScale);
  const int64_t window = n.Int("local_window_size", -1);
  const bool slides = n.Bool("sliding_window_cache", false);
  if (slides && (window < 1 || !n.has_input(kPastKeys))) {
    return Invalid("a sliding cache needs a window and a past");
  }
  auto [queries, keys, values] = Operands(n);
  queries = Normalized(queries, kQueryNorm, "q_norm_epsilon");
  keys = Normalized(keys, kKeyNorm, "k_norm_epsilon");
  const Value longest = Longest(n);
  const Value steps = DimAt(queries, 2);
  const Value new_steps = DimAt(keys, 2);  // 0 if another layer fills the cache
  const Value length = Column(n, kLastPositions) + 1;
  // A prompt may be padded on the right.
  const Value start = n.has_input(kQueryLengths)
                          ? length - Column(n, kQueryLengths)
                          : Unary(ops::kRelu, length - steps);
  const Value query_positions = start + Iota(steps);

  const bool interleaved = n.Bool("rotary_interleaved", false);
  if (n.Bool("do_rotary", false)) {
    const Value at = RotaryPositions(query_positions);
    const Value cosines = Gather(n.input(kCosines), at);
    const Value sines = Gather(n.input(kSines), at);
    const Value zero = n.IntsLiteral({0});
    queries = Rotate(queries, cosines, sines, interleaved);
    keys = Rotate(keys, Slice(cosines, 1, zero, new_steps),
                  Slice(sines, 1, zero, new_steps), interleaved);
  } else {
    for (const Input unused : {kCosines, kSines, kRotaryPositions}) {
      n.IgnoreInput(unused);
    }
  }

  Outputs outputs = {Output(), keys, values};
  Value key_positions = ExpandDims(Iota(new_steps), {0});
  if (n.has_input(kPastKeys)) {
    const Value kept =
        Select(Binary(ops::kEqual, new_steps, steps.Like(0)), length, start);
    const Value capacity = DimAt(n.input(kPastKeys), 2);
    const Value first = slides ? FirstHeld(kept, capacity, window)
                               : Fill(ShapeOf(kept), kept.Like(0));
    // The first queries may need what a sliding cache drops for the last.
    const Value rows = slides ? capacity + new_steps + 1
                              : Binary(ops::kMaximum, capacity, longest);
    const Value held = AsVector(kept - first);
    keys = n.Add(ops::kAppendToCache,
                 {n.input(kPastKeys), key_format.Store(keys), held, rows});
    values =
        n.Add(ops::kAppendToCache,
              {n.input(kPastValues), value_format.Store(values), held, rows});
    key_positions = first + Iota(rows);
    outputs = {Output(), keys, values};
    if (slides) {
      const Value dropped = FirstHeld(length, capacity, window) - first;
      outputs[1] = RowsFrom(keys, dropped, capacity);
      outputs[2] = RowsFrom(values, dropped, capacity);
    }
  }

  Attention attention(queries, key_format.Load(keys, queries.dtype()),
                      value_format.Load(values, queries.dtype()));
  const Value visible =
      Visible(query_positions, key_positions, AtMost(length, longest), window);
  attention.AddBias(Select(
      visible,
      n.has_input(kBias) ? BiasAt(key_positions, slides) : queries.Like(0),
      queries.Like(kNever)));
  Attention::Options options = {
      .scale = NonZeroScale(n),
      .softcap = n.Float("softcap", 0),
      .grouped = n.Int("num_heads") != n.Int("kv_num_heads"),
      .zero_if_blind = window >= 0};  // which may hold only padding
  if (n.Int("smooth_softmax", 0) == 1) options.sinks = queries.Like(0);
  if (n.has_input(kSinks)) options.sinks = n.input(kSinks);
  const Attention::Stages s = attention.Finish(options);
  outputs[0] = JoinHeads(s.output);

  const int64_t stage = n.Int("qk_output", 0);
  if (n.wants(3) && (stage == 1 || stage == 2)) {
    if (slides) return Unsupported("qk_output with sliding_window_cache");
    const auto columns = [&](Value x) {
      return Slice(x, 3, n.IntsLiteral({0}), longest);
    };
    outputs.push_back(Select(columns(visible),
                             columns(stage == 1 ? s.masked : s.weights),
                             s.masked.Like(0)));
  }
  return n.Yield(outputs);
}

}  // namespace

void AddGroupQueryAttentionLowerings(OpTable& table) {
  table.Add("com.microsoft.GroupQueryAttention", LowerGroupQueryAttention);
}

}  // namespace sluice::onnx
