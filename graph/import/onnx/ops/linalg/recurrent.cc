// RNN, GRU and LSTM. Each direction is a loop over time, with the product of
// the inputs and their weights taken for all steps at once beforehand.

#include "graph/ops/linalg/recurrent.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/linalg/matmul.h"
#include "graph/import/onnx/repeat.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/state/list.h"

namespace sluice::onnx {
namespace {

enum Input {
  kX,
  kW,
  kR,
  kBias,
  kLengths,
  kInitialH,
  kInitialC,
  kPeepholes,
  // Only DynamicQuantizeLSTM has these: a scale and a zero point for W, then R.
  kFirstScale
};

struct Activation {
  absl::string_view name;
  Value (*apply)(Value x, float alpha, float beta);
  int parameters = 0;
  float alpha = 0;
  float beta = 0;
};

template <const auto& kOp>
Value Plain(Value x, float, float) {
  return Unary(kOp, x);
}

template <const auto& kOp>
Value WithAlpha(Value x, float alpha, float) {
  return Unary(kOp({.alpha = alpha}), x);
}

Value HardSigmoid(Value x, float alpha, float beta) {
  return Unary(ops::kHardSigmoid({.alpha = alpha, .beta = beta}), x);
}

Value Affine(Value x, float alpha, float beta) { return x * alpha + beta; }

Value ScaledTanh(Value x, float alpha, float beta) {
  return Unary(ops::kTanh, x * beta) * alpha;
}

Value ThresholdedRelu(Value x, float alpha, float) {
  return Select(Binary(ops::kGreater, x, x.Like(alpha)), x, x.Like(0));
}

constexpr Activation kActivations[] = {
    {"Sigmoid", Plain<ops::kSigmoid>},
    {"Tanh", Plain<ops::kTanh>},
    {"Relu", Plain<ops::kRelu>},
    {"Softsign", Plain<ops::kSoftsign>},
    {"Softplus", Plain<ops::kSoftplus>},
    {"LeakyRelu", WithAlpha<ops::kLeakyRelu>, 1, 0.01F},
    {"Elu", WithAlpha<ops::kElu>, 1, 1},
    {"ThresholdedRelu", ThresholdedRelu, 1, 1},
    {"HardSigmoid", HardSigmoid, 2, 0.2F, 0.5F},
    {"Affine", Affine, 2, 1, 0},
    {"ScaledTanh", ScaledTanh, 2, 1, 1}};

// The activations of all directions. Each takes as many of the listed alphas
// and betas as it has parameters.
absl::StatusOr<std::vector<Activation>> ParseActivations(
    NodeContext& n, absl::Span<const std::string> defaults, int directions) {
  absl::Span<const std::string> names = n.StringsOrNone("activations");
  const size_t count = defaults.size() * directions;
  if (!names.empty() && names.size() < count) {
    return Invalid("it needs ", count, " activations, not ", names.size());
  }
  if (names.empty()) names = defaults;
  absl::Span<const float> alphas = n.FloatsOrNone("activation_alpha");
  absl::Span<const float> betas = n.FloatsOrNone("activation_beta");
  const auto take = [](absl::Span<const float>& values, float& value) {
    if (!values.empty()) value = values.front();
    values = values.subspan(values.empty() ? 0 : 1);
  };
  std::vector<Activation> activations;
  for (size_t i = 0; i < count; ++i) {
    const std::string& name = names[i % names.size()];
    const auto* known = std::ranges::find_if(kActivations, [&](auto& each) {
      return absl::EqualsIgnoreCase(each.name, name);
    });
    if (known == std::end(kActivations)) {
      return Unsupported("activation '", name, "'");
    }
    Activation& activation = activations.emplace_back(*known);
    if (activation.parameters > 0) take(alphas, activation.alpha);
    if (activation.parameters > 1) take(betas, activation.beta);
  }
  return activations;
}

std::vector<Value> Split(Value x, int parts) {
  const Value first = Unary(ops::kSplit({.axis = -1, .num_outputs = parts}), x);
  std::vector<Value> values;
  for (int i = 0; i < parts; ++i) values.push_back(first.WithPort(i));
  return values;
}

// Floats as [outputs, inputs], or bytes as [inputs, outputs].
struct Weights {
  Value matrix;
  std::optional<Value> scale;
  Value zero;
};

Value Project(Value x, const Weights& weights) {
  if (weights.scale) {
    return QuantizingProduct(x, weights.matrix, *weights.scale, weights.zero);
  }
  return Binary(ops::kMatMul({.transpose_b = true}), x, weights.matrix);
}

// The weights and activations of one direction.
class Direction {
 public:
  Direction(NodeContext& n, int index, int count,
            absl::Span<const Activation> activations)
      : n_(n), index_(index), count_(count), activations_(activations) {}

  // This direction's part of an input.
  Value Part(Value x, int axis = 0) const {
    return Unary(ops::kUnstack({.axis = axis, .num_outputs = count_}), x)
        .WithPort(index_);
  }
  std::optional<Value> Part(Input input) const {
    if (!n_.has_input(input)) return std::nullopt;
    return Part(n_.input(input));
  }

  Weights WeightsOf(Input input) const {
    const Value matrix = Part(n_.input(input));
    const int scale = kFirstScale + 2 * (input - kW);
    if (!n_.has_input(scale)) return {matrix};
    return {matrix, Part(n_.input(scale)), Part(n_.input(scale + 1))};
  }

  // Whether the cell is the usual one, for which there is a single op.
  bool IsStandard(absl::Span<const std::string> defaults) const {
    return n_.input(kX).dtype() == DType::kFloat32 && !n_.Has("clip") &&
           std::ranges::equal(activations_, defaults, {}, &Activation::name);
  }

  Value Apply(int activation, Value x) const {
    const Activation& f = activations_[activation];
    return f.apply(x, f.alpha, f.beta);
  }
  Value Gate(int activation, Value x) const {
    if (!n_.Has("clip")) return Apply(activation, x);
    const float clip = n_.Float("clip");
    return Apply(activation,
                 n_.Add(ops::kClip, {x, x.Like(-clip), x.Like(clip)}));
  }

 private:
  NodeContext& n_;
  int index_;
  int count_;
  absl::Span<const Activation> activations_;
};

// A cell prepares its weights outside the loop. bias() is added to the
// projected inputs, and Step() gives the next state, the hidden state first.
using State = std::vector<Value>;

std::optional<Value> SummedBias(const Direction& direction) {
  const std::optional<Value> bias = direction.Part(kBias);
  if (!bias) return std::nullopt;
  const std::vector<Value> halves = Split(*bias, 2);
  return halves[0] + halves[1];
}

class RnnCell {
 public:
  static constexpr int kStates = 1;
  static std::vector<std::string> Activations() { return {"Tanh"}; }

  RnnCell(NodeContext& n, const Direction& direction)
      : direction_(direction), weights_(direction.WeightsOf(kR)) {}

  std::optional<Value> bias() const { return SummedBias(direction_); }
  State Step(Value x, const State& state) const {
    return {direction_.Gate(0, Project(state[0], weights_) + x)};
  }

 private:
  const Direction& direction_;
  Weights weights_;
};

// The gates are ordered update, reset, candidate.
class GruCell {
 public:
  static constexpr int kStates = 1;
  static std::vector<std::string> Activations() { return {"Sigmoid", "Tanh"}; }

  GruCell(NodeContext& n, const Direction& direction)
      : direction_(direction),
        reset_last_(n.Bool("linear_before_reset", false)),
        weights_(direction.WeightsOf(kR)) {
    if (!reset_last_) {
      const Value size = DimAt(weights_.matrix, 1);
      const Value parts = Binary(ops::kSplit({.axis = 0, .num_outputs = 2}),
                                 weights_.matrix, Concat({size + size, size}));
      weights_ = {parts};
      candidate_weights_ = {parts.WithPort(1)};
      input_bias_ = SummedBias(direction);
    } else if (const std::optional<Value> bias = direction.Part(kBias)) {
      const std::vector<Value> halves = Split(*bias, 2);
      input_bias_ = halves[0];
      hidden_bias_ = halves[1];
    }
  }

  std::optional<Value> bias() const { return input_bias_; }
  State Step(Value x, const State& state) const {
    const Value h = state[0];
    Value projected = Project(h, weights_);
    if (hidden_bias_) projected = projected + *hidden_bias_;
    if (reset_last_ && direction_.IsStandard(Activations())) {
      return {x.node().Add(ops::kGruCell, {x, projected, h})};
    }
    const std::vector<Value> from_x = Split(x, 3);
    const std::vector<Value> from_h = Split(projected, reset_last_ ? 3 : 2);
    const Value update = direction_.Gate(0, from_x[0] + from_h[0]);
    const Value reset = direction_.Gate(0, from_x[1] + from_h[1]);
    const Value memory = reset_last_ ? reset * from_h[2]
                                     : Project(reset * h, candidate_weights_);
    const Value candidate = direction_.Gate(1, memory + from_x[2]);
    return {candidate + update * (h - candidate)};
  }

 private:
  const Direction& direction_;
  bool reset_last_;
  Weights weights_;
  Weights candidate_weights_;
  std::optional<Value> input_bias_;
  std::optional<Value> hidden_bias_;
};

// The gates are ordered input, output, forget, candidate.
class LstmCell {
 public:
  static constexpr int kStates = 2;
  static std::vector<std::string> Activations() {
    return {"Sigmoid", "Tanh", "Tanh"};
  }

  LstmCell(NodeContext& n, const Direction& direction)
      : direction_(direction),
        coupled_(n.Bool("input_forget", false)),
        weights_(direction.WeightsOf(kR)) {
    if (const std::optional<Value> peepholes = direction.Part(kPeepholes)) {
      peepholes_ = Split(*peepholes, 3);
    }
  }

  std::optional<Value> bias() const { return SummedBias(direction_); }
  State Step(Value x, const State& state) const {
    const Value gates = Project(state[0], weights_) + x;
    if (!coupled_ && peepholes_.empty() &&
        direction_.IsStandard(Activations())) {
      const Value output = Binary(ops::kLstmCell, gates, state[1]);
      return {output, output.WithPort(1)};
    }
    const std::vector<Value> sums = Split(gates, 4);
    const auto gate = [&](int i, Value cell) {
      return direction_.Gate(
          0, peepholes_.empty() ? sums[i] : sums[i] + peepholes_[i] * cell);
    };
    const Value input = gate(0, state[1]);
    const Value kept = (coupled_ ? 1 - input : gate(2, state[1])) * state[1];
    const Value cell = kept + input * direction_.Gate(1, sums[3]);
    const Value output = gate(1, cell);
    return {output * direction_.Apply(2, cell), cell};
  }

 private:
  const Direction& direction_;
  bool coupled_;
  Weights weights_;
  std::vector<Value> peepholes_;
};

// Reverses [time, batch, ...] within the length of each batch entry.
Value ReverseTime(Value x) {
  LoweringContext& n = x.node();
  if (!n.has_input(kLengths)) {
    return Binary(ops::kReverse, x, n.IntsLiteral({0}));
  }
  return Binary(ops::kReverseSequence({.batch_axis = 1, .time_axis = 0}), x,
                n.input(kLengths));
}

// An initial state[batch, units], with zeros for the empty sequences: that is
// their last state in ONNX Runtime.
Value UnlessEmpty(Value state, Value x, std::optional<Value> lengths) {
  LoweringContext& n = x.node();
  if (lengths) {
    return Select(Binary(ops::kGreater, *lengths, lengths->Like(0)), state,
                  state.Like(0));
  }
  if (x.info().dim(0) > 0) return state;
  // Unlike a Select, a branch is gone once the shapes are known.
  const absl::StatusOr<Outputs> chosen = n.builder().Cond(
      Binary(ops::kGreater, AsScalar(DimAt(x, 0)), n.IntLiteral(0)),
      [&] { return Outputs{state}; },
      [&] { return Outputs{Fill(ShapeOf(state), state.Like(0))}; });
  n.Note(chosen.status());
  return chosen.ok() ? n.Wrap(chosen->front()) : state;
}

// Runs a cell over x[time, batch, features]. Returns the hidden state of every
// step, if it is wanted, and then the last state.
template <typename Cell>
absl::StatusOr<Outputs> RunForwards(NodeContext& n, Value x,
                                    const Direction& direction) {
  const Cell cell(n, direction);
  Value projected = Project(x, direction.WeightsOf(kW));
  if (const std::optional<Value> bias = cell.bias()) {
    projected = projected + *bias;
  }
  const Value units = DimAt(n.input(kR), n.has_input(kFirstScale) ? 1 : 2);
  const Value state_shape = Concat({DimAt(x, 1), units});
  std::optional<Value> lengths;
  if (n.has_input(kLengths)) {
    lengths = ExpandDims(Cast(n.input(kLengths), DType::kInt64), {1});
  }
  Repetition loop{.count = AsScalar(DimAt(x, 0))};
  for (int i = kInitialH; i < kInitialH + Cell::kStates; ++i) {
    loop.state.push_back(
        n.has_input(i)
            ? UnlessEmpty(direction.Part(n.input(i), n.Bool("layout", false)),
                          x, lengths)
            : Fill(state_shape, x.Like(0)));
  }
  if (n.wants(0)) loop.collected.push_back(x.dtype());

  const auto trip = [&](Value time, const Outputs& variables) {
    State state;
    for (const Output value : variables) state.push_back(n.Wrap(value));
    State next = cell.Step(Gather(projected, time), state);
    Value output = next.front();
    if (lengths) {
      const Value running = Binary(ops::kLess, time, *lengths);
      output = Select(running, output, x.Like(0));
      for (int i = 0; i < Cell::kStates; ++i) {
        next[i] = Select(running, next[i], state[i]);
      }
    }
    if (n.wants(0)) next.push_back(output);
    return Outputs(next.begin(), next.end());
  };
  ASSIGN_OR_RETURN(Outputs results, Repeat(n, loop, trip));
  const Output steps =
      n.wants(0) ? n.Add(ops::kListStack, {results.back(), state_shape})
                 : Output();
  results.resize(Cell::kStates);
  results.insert(results.begin(), steps);
  return results;
}

template <typename Cell>
absl::Status LowerRecurrent(NodeContext& n) {
  enum { kForward, kReverse, kBoth };
  n.Ignore({"hidden_size"});  // the weights tell it
  // Before opset 7 this said whether the node has its first output.
  n.Ignore({"output_sequence"});
  const int way =
      n.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = way == kBoth ? 2 : 1;
  ASSIGN_OR_RETURN(const std::vector<Activation> activations,
                   ParseActivations(n, Cell::Activations(), directions));
  const size_t each = activations.size() / directions;
  const bool batch_first = n.Bool("layout", false);
  const Value x = batch_first ? Transpose(n.input(kX), {1, 0, 2}) : n.input(kX);

  std::vector<Outputs> parts(1 + Cell::kStates);
  for (int i = 0; i < directions; ++i) {
    const bool backwards = way == kReverse || i == 1;
    const Direction direction(
        n, i, directions, absl::MakeSpan(activations).subspan(i * each, each));
    ASSIGN_OR_RETURN(
        Outputs results,
        RunForwards<Cell>(n, backwards ? ReverseTime(x) : x, direction));
    if (backwards && n.wants(0)) results[0] = ReverseTime(n.Wrap(results[0]));
    for (size_t k = 0; k < parts.size(); ++k) parts[k].push_back(results[k]);
  }

  Outputs outputs(parts.size());
  for (int k = 0; k < parts.size(); ++k) {
    if (!n.wants(k)) continue;
    const int axis = k == 0 || batch_first ? 1 : 0;
    const Value joined = directions == 1
                             ? ExpandDims(n.Wrap(parts[k].front()), {axis})
                             : n.Add(ops::kStack({.axis = axis}), parts[k]);
    outputs[k] =
        k == 0 && batch_first ? Transpose(joined, {2, 0, 1, 3}) : joined;
  }
  return n.Yield(outputs);
}

}  // namespace

void AddRecurrentLowerings(OpTable& table) {
  table.Add("GRU", LowerRecurrent<GruCell>, 3);
  table.Add("LSTM", LowerRecurrent<LstmCell>);
  table.Add("RNN", LowerRecurrent<RnnCell>);
  table.Add("com.microsoft.DynamicQuantizeLSTM", LowerRecurrent<LstmCell>);
}

}  // namespace sluice::onnx
