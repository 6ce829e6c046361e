// The fused cells and the decoder that speech and handwriting models use.

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"
#include "graph/ops/state/list.h"

namespace sluice::tensorflow {
namespace {

// The outputs of an LSTM cell.
constexpr char kLstmOutputs[] = "i cs f o ci co h";
constexpr int kNumLstmOutputs = 7;
constexpr int kCell = 1;
constexpr int kHidden = 6;

// [x, h] * weights + bias, in `parts` groups of columns.
Value Gates(NodeContext& n, Value x, Value h, Value weights, Value bias,
            int parts) {
  const Value joined = Concat({x, h}, 1);
  const Value sums = Binary(ops::kMatMul, joined, weights) + bias;
  return n.Add(ops::kSplit({.axis = 1, .num_outputs = parts}), {sums});
}

// The node's last five inputs are the weights, three peepholes and the bias.
Outputs LstmStep(NodeContext& n, Value x, Value cell, Value hidden) {
  // Version 2 has other defaults, and swaps two gates.
  const bool v2 = n.op() == "BlockLSTMV2";
  const int weights = n.num_inputs() - 5;
  const auto number = [&](double value) {
    return n.Scalar(n.dtype(weights), value);
  };
  const auto gate = [&](Value sum, Value seen, int peephole) {
    const Value weight = n.input(weights + peephole);
    if (n.Bool("use_peephole", false)) sum = sum + seen * weight;
    return Unary(ops::kSigmoid, sum);
  };
  const Value sums =
      Gates(n, x, hidden, n.input(weights), n.input(weights + 4), 4);
  const Value forget_bias = number(n.Float("forget_bias", v2 ? 0 : 1));
  const Value input = gate(sums, cell, 1);
  const Value forget = gate(sums.WithPort(v2 ? 1 : 2) + forget_bias, cell, 2);
  const Value candidate = Unary(ops::kTanh, sums.WithPort(v2 ? 2 : 1));
  cell = candidate * input + cell * forget;
  if (const float clip = n.Float("cell_clip", v2 ? 0 : 3); clip > 0) {
    cell = n.Add(ops::kClip, {cell, number(-clip), number(clip)});
  }
  const Value output = gate(sums.WithPort(3), cell, 3);
  const Value squashed = Unary(ops::kTanh, cell);
  hidden = squashed * output;
  return {input, cell, forget, output, candidate, squashed, hidden};
}

absl::Status LowerLstmCell(NodeContext& n) {
  return n.Yield(LstmStep(n, n.input(0), n.input(1), n.input(2)));
}

// The inputs start with the number of steps, x, the cell and the hidden state.
// The loop carries the step, the last two, and a list for each output.
absl::Status LowerLstm(NodeContext& n) {
  constexpr int kFirstList = 3;
  Builder& b = n.builder();
  const Value length = Pick(ShapeOf(n.input(1)), 0);
  const Value list = Binary(ops::kListReserve({.dtype = n.dtype(1)}), length,
                            ShapeOf(n.input(2)));
  Outputs initial = {n.IntLiteral(0), n.input(2), n.input(3)};
  initial.resize(kFirstList + kNumLstmOutputs, list);
  const auto test = [&](const Outputs& state) -> absl::StatusOr<Output> {
    return n.Add(ops::kLess, {state[0], n.input(0)});
  };
  const auto body = [&](const Outputs& state) -> absl::StatusOr<Outputs> {
    const Value time = n.Wrap(state[0]);
    const Outputs step = LstmStep(n, Gather(n.input(1), time), n.Wrap(state[1]),
                                  n.Wrap(state[2]));
    Outputs next = {time + 1, step[kCell], step[kHidden]};
    for (int i = 0; i < kNumLstmOutputs; ++i) {
      next.push_back(
          n.Add(ops::kListSet, {state[kFirstList + i], state[0], step[i]}));
    }
    return next;
  };
  ASSIGN_OR_RETURN(const Outputs last,
                   b.While(initial, test, body, {.name = n.node().name}));
  Outputs outputs;
  for (int i = 0; i < kNumLstmOutputs; ++i) {
    outputs.push_back(
        n.Add(ops::kListStack({.dtype = n.dtype(1)}), {last[kFirstList + i]}));
  }
  return n.Yield(outputs);
}

absl::Status LowerGruCell(NodeContext& n) {
  const Value x = n.input(0);
  const Value hidden = n.input(1);
  const Value sums = Gates(n, x, hidden, n.input(2), n.input(4), 2);
  const Value reset = Unary(ops::kSigmoid, sums);
  const Value update = Unary(ops::kSigmoid, sums.WithPort(1));
  const Value candidate =
      Unary(ops::kTanh, Gates(n, x, hidden * reset, n.input(3), n.input(5), 1));
  const Value kept = update * (hidden - candidate);
  return n.Yield({reset, update, candidate, kept + candidate});
}

// Takes the best class of each step of [time, batch, classes] logits, drops
// blanks and perhaps repeats, and gives a sparse tensor and the paths' costs.
absl::Status LowerGreedyDecoder(NodeContext& n) {
  const Value logits = Transpose(n.input(0), {1, 0, 2});
  const Value batch =
      n.Add(ops::kUnstack({.num_outputs = 3}), {ShapeOf(logits)});
  const Value steps = Iota(batch.WithPort(1));
  const Value lengths = ExpandDims(Cast(n.input(1), DType::kInt64), {1});
  const Value inside = Binary(ops::kLess, steps, lengths);
  const Value best = Binary(ops::kArgMax, logits, n.IntLiteral(2));
  const Value blank =
      Binary(ops::kFloorMod, n.IntLiteral(n.Int("blank_index", -1)),
             batch.WithPort(2));

  Value kept =
      Binary(ops::kLogicalAnd, inside, Binary(ops::kNotEqual, best, blank));
  if (n.Bool("merge_repeated", false)) {
    const Value previous =
        n.Add(ops::kRoll, {best, n.IntLiteral(1), n.IntLiteral(1)});
    const Value fresh =
        Binary(ops::kLogicalOr, Binary(ops::kNotEqual, best, previous),
               Binary(ops::kEqual, steps, n.IntLiteral(0)));
    kept = Binary(ops::kLogicalAnd, kept, fresh);
  }
  const Value where = Unary(ops::kNonZero, kept);
  const Value counts =
      Binary(ops::kCumSum, Cast(kept, DType::kInt64), n.IntLiteral(1));
  const Value columns = Binary(ops::kGatherNd, counts, where) - 1;
  const Value rows = Pick(where, 0, 1);
  const Value longest =
      Binary(ops::kMaximum, Unary(ops::kReduceMax, counts), n.IntLiteral(0));
  const Value scores =
      Select(inside, Binary(ops::kReduceMax, logits, n.IntLiteral(2)),
             n.Scalar(n.dtype(0), 0));
  const Value totals =
      Binary(ops::kReduceSum({.keep_dims = true}), scores, n.IntLiteral(1));
  return n.Yield({n.Add(ops::kStack({.axis = 1}), {rows, columns}),
                  Binary(ops::kGatherNd, best, where),
                  n.Add(ops::kStack, {batch, longest}),
                  Unary(ops::kNeg, totals)});
}

}  // namespace

void AddRecurrentLowerings(LoweringTable& table) {
  table.Add("LSTMBlockCell", LowerLstmCell, kLstmOutputs);
  table.Add("BlockLSTM", LowerLstm, kLstmOutputs);
  table.Add("BlockLSTMV2", LowerLstm, kLstmOutputs);
  table.Add("GRUBlockCell", LowerGruCell, "r u c h");
  table.Add("CTCGreedyDecoder", LowerGreedyDecoder,
            "decoded_indices decoded_values decoded_shape log_probability");
}

}  // namespace sluice::tensorflow
