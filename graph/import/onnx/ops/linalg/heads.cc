#include "graph/import/onnx/ops/linalg/heads.h"

#include "graph/import/expressions.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"
#include "graph/ops/math/reduce.h"

namespace sluice::onnx {
namespace {

// Exchanges heads and time if `joined`, a bool scalar.
Value SwapIf(Value joined, Value x) {
  LoweringContext& n = x.node();
  return Binary(
      ops::kTranspose, x,
      Select(joined, n.IntsLiteral({0, 2, 1, 3}), n.IntsLiteral({0, 1, 2, 3})));
}

// Repeats each head of x until there are as many as the queries have.
Value ShareHeads(Value x, Value queries) {
  const Value group = DimAt(queries, 1) / DimAt(x, 1);
  const Value repeated =
      Binary(ops::kBroadcastTo, ExpandDims(x, {2}),
             Concat({ShapeOf(x, 0, 2), group, ShapeOf(x, 2)}));
  return Reshape(repeated,
                 Concat({DimAt(x, 0), DimAt(queries, 1), ShapeOf(x, 2)}));
}

}  // namespace

Value HeadCount(LoweringContext& n, const char* name) {
  const int64_t heads = n.Int(name);
  if (heads < 1) n.Note(Invalid("there cannot be ", heads, " heads"));
  return n.IntsLiteral({heads});
}

// No size is left to a -1, which an empty tensor could not tell.
Value SplitHeads(Value x, Value heads) {
  const Value shape =
      Concat({DimAt(x, 0), DimAt(x, 1), heads, DimAt(x, 2) / heads});
  return Transpose(Reshape(x, shape), {0, 2, 1, 3});
}

Value JoinHeads(Value x) {
  const Value y = Transpose(x, {0, 2, 1, 3});
  return Reshape(y, Concat({ShapeOf(y, 0, 2), DimAt(y, 2) * DimAt(y, 3)}));
}

Value SplitHeadsIfJoined(Value x, Value heads) {
  if (x.rank() >= 0) return x.rank() == 4 ? x : SplitHeads(x, heads);
  const Value joined = HasRank(x, 3);
  const Value rest =
      Select(joined, Concat({heads, DimAt(x, -1) / heads}), ShapeOf(x, -2));
  return SwapIf(joined, Reshape(x, Concat({DimAt(x, 0), DimAt(x, 1), rest})));
}

Value JoinHeadsLike(Value result, Value x) {
  if (x.rank() >= 0) return x.rank() == 4 ? result : JoinHeads(result);
  const Value joined = HasRank(x, 3);
  const Value y = SwapIf(joined, result);
  const Value last = Select(joined, DimAt(y, 2) * DimAt(y, 3), DimAt(y, 3));
  return Reshape(y, Concat({ShapeOf(x, 0, -1), last}));
}

Value PerEntry(Value lengths) {
  return ExpandDims(AsVector(Cast(lengths, DType::kInt64)), {1, 2, 3});
}

Value AtMost(Value x, Value limit) { return Gather(Iota(limit + 1), x); }

Value Attention::KeyPositions() const { return Iota(DimAt(keys_, 2)); }

Value Attention::QueryPositions() const {
  const Value steps = ExpandDims(Iota(DimAt(queries_, 2)), {1});
  return past_ ? steps + *past_ : steps;
}

void Attention::Prepend(Value past_keys, Value past_values) {
  past_ = DimAt(past_keys, 2);
  keys_ = Concat({past_keys, keys_}, 2);
  values_ = Concat({past_values, values_}, 2);
}

void Attention::AddBias(Value bias) { bias_ = bias_ ? *bias_ + bias : bias; }

void Attention::Allow(Value allowed, double otherwise) {
  AddBias(Select(allowed, queries_.Like(0), queries_.Like(otherwise)));
}

Attention::Stages Attention::Finish(const Options& options) const {
  LoweringContext& n = queries_.node();
  Value keys = keys_;
  Value values = values_;
  std::optional<Value> bias = bias_;
  if (options.sinks) {
    // A last key and value of zeros, with the sink for a bias.
    const Value one = n.IntsLiteral({1});
    keys = PadEnd(keys, 2, one, 0);
    values = PadEnd(values, 2, one, 0);
    bias = Select(Binary(ops::kLess, Iota(DimAt(keys, 2)), DimAt(keys_, 2)),
                  bias ? PadEnd(*bias, -1, one, 0) : keys.Like(0),
                  Reshape(*options.sinks, {-1, 1, 1}));
  }
  if (options.grouped) {
    keys = ShareHeads(keys, queries_);
    values = ShareHeads(values, queries_);
  }

  Stages s;
  const Value scale =
      options.scale ? queries_.Like(*options.scale)
                    : Unary(ops::kRsqrt, Cast(AsScalar(DimAt(queries_, 3)),
                                              queries_.dtype()));
  s.scores =
      Binary(ops::kMatMul, queries_, Transpose(keys, {0, 1, 3, 2})) * scale;
  const float cap = options.softcap;
  s.capped = cap > 0 ? Unary(ops::kTanh, s.scores / cap) * cap : s.scores;
  s.masked = bias ? s.capped + *bias : s.capped;
  s.weights = Unary(ops::kSoftmax, s.masked);
  if (options.zero_if_blind && bias) {
    // The bias decides, so that a NaN among the inputs still shows.
    const Value best =
        Binary(ops::kReduceMax({.keep_dims = true}), *bias, n.IntLiteral(-1));
    s.weights = Select(Binary(ops::kEqual, best, best.Like(kNever)),
                       s.weights.Like(0), s.weights);
  }
  s.output = Binary(ops::kMatMul, s.weights, values);
  return s;
}

std::optional<float> NonZeroScale(LoweringContext& n) {
  const float scale = n.Float("scale", 0);
  return scale == 0 ? std::nullopt : std::optional(scale);
}

}  // namespace sluice::onnx
