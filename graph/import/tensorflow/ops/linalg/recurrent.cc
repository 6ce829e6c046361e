// The fused cells and the decoder that speech and handwriting models use.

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
Output Gates(const NodeContext& c, Output x, Output h, Output weights,
             Output bias, int parts) {
  const Output joined = c.Add(ops::kConcat, {x, h}, {{"axis", 1}});
  const Output sums =
      c.Add(ops::kAdd, {c.Add(ops::kMatMul, {joined, weights}), bias});
  return c.Add(ops::kSplit, {sums}, {{"axis", 1}, {"num_outputs", parts}});
}

// The node's last five inputs are the weights, three peepholes and the bias.
Outputs LstmStep(const NodeContext& c, Output x, Output cell, Output hidden) {
  // Version 2 has other defaults, and swaps two gates.
  const bool v2 = c.op() == "BlockLSTMV2";
  const int weights = c.num_inputs() - 5;
  const auto number = [&](double value) {
    return c.builder().Scalar(c.dtype(weights), value);
  };
  const auto gate = [&](Output sum, Output seen, int peephole) {
    const Output weight = c.input(weights + peephole);
    if (c.Bool("use_peephole")) {
      sum = c.Add(ops::kAdd, {sum, c.Add(ops::kMul, {seen, weight})});
    }
    return c.Add(ops::kSigmoid, {sum});
  };
  const Output sums =
      Gates(c, x, hidden, c.input(weights), c.input(weights + 4), 4);
  const Output forget_bias = number(c.Float("forget_bias", v2 ? 0 : 1));
  const Output input = gate(sums, cell, 1);
  const Output forget =
      gate(c.Add(ops::kAdd, {sums.WithPort(v2 ? 1 : 2), forget_bias}), cell, 2);
  const Output candidate = c.Add(ops::kTanh, {sums.WithPort(v2 ? 2 : 1)});
  cell = c.Add(ops::kAdd, {c.Add(ops::kMul, {candidate, input}),
                           c.Add(ops::kMul, {cell, forget})});
  if (const float clip = c.Float("cell_clip", v2 ? 0 : 3); clip > 0) {
    cell = c.Add(ops::kClip, {cell, number(-clip), number(clip)});
  }
  const Output output = gate(sums.WithPort(3), cell, 3);
  const Output squashed = c.Add(ops::kTanh, {cell});
  hidden = c.Add(ops::kMul, {squashed, output});
  return {input, cell, forget, output, candidate, squashed, hidden};
}

absl::Status LowerLstmCell(NodeContext& c) {
  return c.SetOutputs(LstmStep(c, c.input(0), c.input(1), c.input(2)));
}

// The inputs start with the number of steps, x, the cell and the hidden state.
// The loop carries the step, the last two, and a list for each output.
absl::Status LowerLstm(NodeContext& c) {
  constexpr int kFirstList = 3;
  Builder& b = c.builder();
  const Output length =
      c.Add(ops::kGather, {c.Add(ops::kShape, {c.input(1)}), b.Int(0)});
  const Output list =
      c.Add(ops::kListReserve, {length, c.Add(ops::kShape, {c.input(2)})},
            {{"dtype", c.dtype(1)}});
  Outputs initial = {b.Int(0), c.input(2), c.input(3)};
  initial.resize(kFirstList + kNumLstmOutputs, list);
  const auto test = [&](const Outputs& state) -> absl::StatusOr<Output> {
    return c.Add(ops::kLess, {state[0], c.input(0)});
  };
  const auto body = [&](const Outputs& state) -> absl::StatusOr<Outputs> {
    const Output x = c.Add(ops::kGather, {c.input(1), state[0]});
    const Outputs step = LstmStep(c, x, state[1], state[2]);
    Outputs next = {c.Add(ops::kAdd, {state[0], b.Int(1)}), step[kCell],
                    step[kHidden]};
    for (int i = 0; i < kNumLstmOutputs; ++i) {
      next.push_back(
          c.Add(ops::kListSet, {state[kFirstList + i], state[0], step[i]}));
    }
    return next;
  };
  ASSIGN_OR_RETURN(const Outputs last,
                   b.While(initial, test, body, {.name = c.node().name}));
  Outputs outputs;
  for (int i = 0; i < kNumLstmOutputs; ++i) {
    outputs.push_back(c.Add(ops::kListStack, {last[kFirstList + i]},
                            {{"axis", 0}, {"dtype", c.dtype(1)}}));
  }
  return c.SetOutputs(outputs);
}

absl::Status LowerGruCell(NodeContext& c) {
  const Output x = c.input(0);
  const Output hidden = c.input(1);
  const Output sums = Gates(c, x, hidden, c.input(2), c.input(4), 2);
  const Output reset = c.Add(ops::kSigmoid, {sums});
  const Output update = c.Add(ops::kSigmoid, {sums.WithPort(1)});
  const Output candidate =
      c.Add(ops::kTanh, {Gates(c, x, c.Add(ops::kMul, {hidden, reset}),
                               c.input(3), c.input(5), 1)});
  const Output kept =
      c.Add(ops::kMul, {update, c.Add(ops::kSub, {hidden, candidate})});
  return c.SetOutputs(
      {reset, update, candidate, c.Add(ops::kAdd, {kept, candidate})});
}

// Takes the best class of each step of [time, batch, classes] logits, drops
// blanks and perhaps repeats, and gives a sparse tensor and the paths' costs.
absl::Status LowerGreedyDecoder(NodeContext& c) {
  Builder& b = c.builder();
  const Attrs to_int64{{"dtype", DType::kInt64}};
  const Output logits = c.Add(ops::kTranspose, {c.input(0), b.Ints({1, 0, 2})});
  const Output batch = c.Add(ops::kUnstack, {c.Add(ops::kShape, {logits})},
                             {{"axis", 0}, {"num_outputs", 3}});
  const Output steps =
      c.Add(ops::kRange, {b.Int(0), batch.WithPort(1), b.Int(1)});
  const Output lengths = c.Add(
      ops::kExpandDims, {c.Add(ops::kCast, {c.input(1)}, to_int64), b.Int(1)});
  const Output inside = c.Add(ops::kLess, {steps, lengths});
  const Output best = c.Add(ops::kArgMax, {logits, b.Int(2)});
  const Output blank = c.Add(
      ops::kFloorMod, {b.Int(c.Int("blank_index", -1)), batch.WithPort(2)});

  Output kept =
      c.Add(ops::kLogicalAnd, {inside, c.Add(ops::kNotEqual, {best, blank})});
  if (c.Bool("merge_repeated")) {
    const Output previous = c.Add(ops::kRoll, {best, b.Int(1), b.Int(1)});
    const Output fresh =
        c.Add(ops::kLogicalOr, {c.Add(ops::kNotEqual, {best, previous}),
                                c.Add(ops::kEqual, {steps, b.Int(0)})});
    kept = c.Add(ops::kLogicalAnd, {kept, fresh});
  }
  const Output where = c.Add(ops::kNonZero, {kept});
  const Output counts =
      c.Add(ops::kCumSum, {c.Add(ops::kCast, {kept}, to_int64), b.Int(1)});
  const Output columns =
      c.Add(ops::kSub, {c.Add(ops::kGatherNd, {counts, where}), b.Int(1)});
  const Output rows = c.Add(ops::kGather, {where, b.Int(0)}, {{"axis", 1}});
  const Output longest =
      c.Add(ops::kMaximum, {c.Add(ops::kReduceMax, {counts}), b.Int(0)});
  const Output scores =
      c.Add(ops::kSelect, {inside, c.Add(ops::kReduceMax, {logits, b.Int(2)}),
                           b.Scalar(c.dtype(0), 0)});
  const Output totals =
      c.Add(ops::kReduceSum, {scores, b.Int(1)}, {{"keep_dims", true}});
  return c.SetOutputs({c.Add(ops::kStack, {rows, columns}, {{"axis", 1}}),
                       c.Add(ops::kGatherNd, {best, where}),
                       c.Add(ops::kStack, {batch, longest}, {{"axis", 0}}),
                       c.Add(ops::kNeg, {totals})});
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
