// ONNX Runtime's GroupQueryAttention: attention over a cache that each batch
// entry fills to its own length. A *position* counts the steps of an entry from
// its first. It is also the row of the cache, unless that slides.

#include <array>
#include <optional>

#include "graph/import/onnx/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/heads.h"
#include "graph/ops/array.h"
#include "graph/ops/math.h"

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
  kQueryLengths = 16
};

// Input i, which holds a number for each batch entry, as [batch, 1].
Value Column(NodeContext& n, Input i) {
  return ExpandDims(AsVector(Cast(n.input(i), DType::kInt64)), {1});
}

Value Longest(NodeContext& n) {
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
  const Value depth = Dim(n.input(kQ), 2) / (heads + shared * 2);
  const Value parts =
      Binary(ops::kSplit, n.input(kQ), Concat({heads, shared, shared}) * depth,
             {{"axis", 2}, {"num_outputs", 3}});
  return {SplitHeads(parts, heads), SplitHeads(parts.WithPort(1), shared),
          SplitHeads(parts.WithPort(2), shared)};
}

// The rows of the rotary tables, for queries at `positions`[batch, steps].
Value RotaryPositions(Value positions) {
  NodeContext& n = positions.node();
  if (!n.has_input(kRotaryPositions)) return positions;
  const Value given = AsVector(n.input(kRotaryPositions));
  const Value size = Dim(positions, 0) * Dim(positions, 1);
  const Value each =
      Reshape(Slice(given, 0, n.IntsLiteral({0}), size), ShapeOf(positions));
  if (n.has_input(kQueryLengths)) return each;
  // A first prompt counts on from the first of them.
  const Value is_prompt = Binary(ops::kEqual, Longest(n), Dim(positions, 1));
  return Select(is_prompt, Slice(given, 0, 0, 1) + positions, each);
}

// The past, followed by the new steps.
class Cache {
 public:
  // All are [batch, 1]: the past holds `kept` positions, of which a sliding
  // cache has dropped some, and the new steps follow up to `end`.
  Cache(Value kept, Value end, std::optional<int64_t> window)
      : n_(kept.node()),
        capacity_(Dim(n_.input(kPastKeys), 2)),
        window_(window),
        kept_(kept),
        end_(end) {}

  Value capacity() const { return capacity_; }

  // The positions of `rows` rows of a cache that has seen `length` steps. One
  // that slides makes room by dropping all that the next window does not need.
  Value Positions(Value length, Value rows) const {
    return Dropped(length) + Iota(rows);
  }

  // The keys or values at `positions`[batch, rows]. What the past holds beyond
  // its length may be anything, even NaN, and gives way to zeros.
  Value Read(Input past, Value steps, Value positions) const {
    const Value rows =
        Select(Binary(ops::kLess, positions, kept_), positions - Dropped(kept_),
               capacity_ + Select(Binary(ops::kLess, positions, end_),
                                  positions - kept_, Dim(steps, 2)));
    const Value held = kept_ - Dropped(kept_);
    const Value checked =
        Checked(rows, Binary(ops::kLessEqual, held, capacity_),
                "the past is too short to hold these numbers of steps:", held);
    const Value all =
        Concat({n_.input(past), PadEnd(steps, 2, n_.IntsLiteral({1}), 0)}, 2);
    return Binary(ops::kGather, all, checked, {{"axis", 2}, {"batch_dims", 1}});
  }

 private:
  Value Dropped(Value length) const {
    if (!window_) return Fill(ShapeOf(length), length.Like(0));
    const Value at_once = capacity_ - n_.IntLiteral(*window_ - 1);
    const Value checked =
        Checked(at_once, Binary(ops::kGreater, at_once, at_once.Like(0)),
                "the window does not fit in a cache of", capacity_);
    return (Unary(ops::kRelu, length - capacity_) + checked - 1) / checked *
           checked;
  }

  NodeContext& n_;
  Value capacity_;
  std::optional<int64_t> window_;
  Value kept_;
  Value end_;
};

// The bias has a column for each position, not for each row of the cache.
Value BiasAt(Value positions, bool slides) {
  NodeContext& n = positions.node();
  const Value bias = n.input(kBias);
  if (!slides) return PadEnd(bias, 3, Dim(positions, -1) - Dim(bias, 3), 0);
  const Value each = Binary(ops::kBroadcastTo, bias,
                            Concat({Dim(positions, 0), ShapeOf(bias, 1)}));
  return Binary(ops::kGather, each,
                Binary(ops::kMinimum, positions, Dim(bias, 3) - 1),
                {{"axis", 3}, {"batch_dims", 1}});
}

// Which keys each query sees, as [batch, 1, queries, keys].
Value Visible(Value query_positions, Value key_positions, Value length,
              int64_t window) {
  NodeContext& n = length.node();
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

void RefuseQuantizedCacheAndNorms(NodeContext& n) {
  n.Choice("k_quant_type", {"NONE"});
  n.Choice("v_quant_type", {"NONE"});
  // These describe a quantised cache, and the norms whose weights stay unread.
  n.Ignore({"kv_cache_bit_width", "qk_norm_epsilon", "q_norm_epsilon",
            "k_norm_epsilon"});
}

absl::Status LowerGroupQueryAttention(NodeContext& n) {
  RefuseQuantizedCacheAndNorms(n);
  const int64_t window = n.Int("local_window_size", -1);
  const bool slides = n.Bool("sliding_window_cache");
  if (slides && (window < 1 || !n.has_input(kPastKeys))) {
    return Invalid("a sliding cache needs a window and a past");
  }
  auto [queries, keys, values] = Operands(n);
  const Value longest = Longest(n);
  const Value steps = Dim(queries, 2);
  const Value new_steps = Dim(keys, 2);  // 0 if another layer fills the cache
  const Value length = Column(n, kLastPositions) + 1;
  // A prompt may be padded on the right.
  const Value start = n.has_input(kQueryLengths)
                          ? length - Column(n, kQueryLengths)
                          : Unary(ops::kRelu, length - steps);
  const Value query_positions = start + Iota(steps);

  const bool interleaved = n.Bool("rotary_interleaved");
  if (n.Bool("do_rotary")) {
    const Value at = RotaryPositions(query_positions);
    const Value cosines = Binary(ops::kGather, n.input(kCosines), at);
    const Value sines = Binary(ops::kGather, n.input(kSines), at);
    const Value zero = n.IntsLiteral({0});
    queries = Rotate(queries, cosines, sines, interleaved);
    keys = Rotate(keys, Slice(cosines, 1, zero, new_steps),
                  Slice(sines, 1, zero, new_steps), interleaved);
  } else {
    for (const Input unused : {kCosines, kSines, kRotaryPositions})
      n.IgnoreInput(unused);
  }

  Outputs outputs = {Output(), keys, values};
  Value key_positions = ExpandDims(Iota(new_steps), {0});
  if (n.has_input(kPastKeys)) {
    const Value kept =
        Select(Binary(ops::kEqual, new_steps, steps.Like(0)), length, start);
    const Cache cache(kept,
                      n.has_input(kQueryLengths) ? length : kept + new_steps,
                      slides ? std::optional(window) : std::nullopt);
    // The first queries may need what a sliding cache drops for the last.
    key_positions = cache.Positions(
        kept, slides ? cache.capacity() + new_steps
                     : Binary(ops::kMaximum, cache.capacity(), longest));
    if (slides) {
      const Value remaining = cache.Positions(length, cache.capacity());
      outputs[1] = cache.Read(kPastKeys, keys, remaining);
      outputs[2] = cache.Read(kPastValues, values, remaining);
    }
    keys = cache.Read(kPastKeys, keys, key_positions);
    values = cache.Read(kPastValues, values, key_positions);
    if (!slides) outputs = {Output(), keys, values};
  }

  Attention attention(queries, keys, values);
  const Value visible = Visible(
      query_positions, key_positions,
      Checked(length, Binary(ops::kLessEqual, length, longest),
              "total_sequence_length is less than one of the lengths", length),
      window);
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
    if (slides) return Unsupported("qk_output of a sliding cache");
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
