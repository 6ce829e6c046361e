// What the attention ops share. They all compute on [batch, heads, time,
// depth].

#ifndef GRAPH_IMPORT_ONNX_OPS_LINALG_HEADS_H_
#define GRAPH_IMPORT_ONNX_OPS_LINALG_HEADS_H_

#include <limits>
#include <optional>

#include "graph/import/lowering_context.h"

namespace sluice::onnx {

// The bias of a key that must not be seen.
inline constexpr double kNever = -std::numeric_limits<double>::infinity();

// Attribute `name`, a number of heads, as a vector of one element.
Value HeadCount(LoweringContext& n, const char* name);

// From [batch, time, heads * depth], and back.
Value SplitHeads(Value x, Value heads);
Value JoinHeads(Value x);
// The same for an x that may have its heads apart already, and for a result
// that must be laid out like that x.
Value SplitHeadsIfJoined(Value x, Value heads);
Value JoinHeadsLike(Value result, Value x);

// One length for each batch entry, shaped to broadcast against the scores.
Value PerEntry(Value lengths);

// x, but the run fails if it is negative or above `limit`. An Assert would say
// more, but it is an effect, which keeps what follows from being fused.
Value AtMost(Value x, Value limit);

// Turns pairs of the first features of x by the angles whose cosines and sines
// are [batch, time, pairs].
Value Rotate(Value x, Value cosines, Value sines, bool interleaved);

// Scaled dot-product attention, as the products and Softmax that the attention
// fusion looks for.
class Attention {
 public:
  struct Options {
    std::optional<float> scale;  // by default 1 / sqrt(depth)
    float softcap = 0;
    // Whether several heads of the queries may share one of the keys.
    bool grouped = false;
    // Whether a query whose bias is kNever for all keys gets zeros, not NaN.
    bool zero_if_blind = false;
    // For each head, a score that takes part in the softmax but has no value.
    std::optional<Value> sinks;
  };
  // All but the last are [batch, heads, queries, keys], where a sink is one
  // more key.
  struct Stages {
    Value scores;
    Value capped;
    Value masked;
    Value weights;
    Value output;
  };

  Attention(Value queries, Value keys, Value values)
      : queries_(queries), keys_(keys), values_(values) {}

  Value queries() const { return queries_; }
  Value keys() const { return keys_; }
  Value values() const { return values_; }
  // As [keys], and as [queries, 1] counted from the end of the past.
  Value KeyPositions() const;
  Value QueryPositions() const;

  void Prepend(Value past_keys, Value past_values);
  // These broadcast against the scores.
  void AddBias(Value bias);
  void Allow(Value allowed, double otherwise = kNever);

  Stages Finish(const Options& options) const;

 private:
  Value queries_;
  Value keys_;
  Value values_;
  std::optional<Value> past_;  // its length
  std::optional<Value> bias_;
};

// The scale of ONNX Runtime's ops, for which 0 stands for the default.
std::optional<float> NonZeroScale(LoweringContext& n);

}  // namespace sluice::onnx

#endif  // GRAPH_IMPORT_ONNX_OPS_LINALG_HEADS_H_
