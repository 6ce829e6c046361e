// If, Loop, Scan and SequenceMap.

#include <algorithm>
#include <limits>

#include "graph/import/expressions.h"
#include "graph/import/onnx/graph_lowering.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/model.h"
#include "graph/import/onnx/repeat.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/state/list.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

// Leaves out the outputs of `graph`, from `first` on, that nobody reads. Its
// output `lead` is the node's first.
void DropUnwanted(const NodeContext& n, Subgraph& graph, int first = 0,
                  int lead = 0) {
  std::erase_if(graph.outputs,
                [&](int i) { return i >= first && !n.wants(i - lead); });
}

// Gives the node the `results` that stand for the outputs of `graph` from
// `lead` on.
absl::Status YieldInPlace(NodeContext& n, const Subgraph& graph,
                          const Outputs& results, int lead = 0) {
  Outputs outputs(graph.def->outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    outputs[graph.outputs[i + lead] - lead] = results[i];
  }
  return n.Yield(outputs);
}

const Declaration& DeclaredOutput(const Subgraph& graph, size_t i) {
  return graph.def->outputs[graph.outputs[i]];
}

absl::Status LowerIf(NodeContext& n) {
  ASSIGN_OR_RETURN(Subgraph if_true, n.GetGraph("then_branch"));
  ASSIGN_OR_RETURN(Subgraph if_false, n.GetGraph("else_branch"));
  if (if_true.outputs.size() == if_false.outputs.size()) {  // or Cond objects
    DropUnwanted(n, if_true);
    DropUnwanted(n, if_false);
  }
  ASSIGN_OR_RETURN(
      const Outputs results,
      n.builder().Cond(
          AsScalar(n.input(0)), [&] { return n.Inline(if_true, {}); },
          [&] { return n.Inline(if_false, {}); }));
  return YieldInPlace(n, if_true, results);
}

bool Holds(const Tensor* tensor, DType dtype, int64_t value) {
  return tensor != nullptr && tensor->dtype() == dtype && tensor->size() == 1 &&
         IntAt(*tensor, 0) == value;
}

bool IsTrue(const Tensor* tensor) { return Holds(tensor, DType::kBool, 1); }

bool IsTrue(const Constant* constant) {
  return constant && constant->stored.ok() &&
         IsTrue(constant->stored->value.get());
}

// Whether a loop's body, given a true condition, is sure to return one.
bool KeepsGoing(NodeContext& n, const Subgraph& body) {
  const GraphDef& def = *body.def;
  absl::string_view name = def.outputs.front().name;
  for (auto node = def.nodes.rbegin(); node != def.nodes.rend(); ++node) {
    if (std::ranges::count(node->outputs, name) == 0) continue;
    if (node->op == "Constant" && node->attributes.size() == 1) {
      return IsTrue(std::get_if<Constant>(&node->attributes.front().value));
    }
    const bool forwards = node->op == "Identity" || node->op == "Cast";
    if (!forwards || node->inputs.empty()) return false;
    name = node->inputs.front();
  }
  for (const Declaration& input : def.inputs) {
    if (input.name == name) return &input == &def.inputs[1];
  }
  const auto initializer = def.initializers.find(name);
  return initializer != def.initializers.end()
             ? IsTrue(&initializer->second)
             : IsTrue(n.OuterConstant(body, name));
}

bool ReadsInput(const Subgraph& body, int input) {
  const GraphDef& def = *body.def;
  std::vector<absl::string_view> names;
  for (const int i : body.outputs) names.push_back(def.outputs[i].name);
  return NeededValues(def, names, [](auto) { return false; })
      .contains(def.inputs[input].name);
}

// The number of the trip and the condition may be declared as vectors.
Output AsDeclared(Value scalar, const Declaration& input) {
  return input.type.rank() == 1 ? AsVector(scalar) : scalar;
}

std::vector<DType> OutputDTypes(const Subgraph& body, size_t first) {
  std::vector<DType> dtypes;
  for (size_t i = first; i < body.outputs.size(); ++i) {
    dtypes.push_back(DeclaredOutput(body, i).type.dtype);
  }
  return dtypes;
}

// After no trip at all, the declared shape is all there is to go by.
Value StackTrips(Value list, const Declaration& declared, int64_t axis) {
  Shape if_empty = declared.type.shape();
  std::ranges::replace(if_empty, kUnknownDim, 0);
  return Unary(ops::kListStack({.axis = axis, .if_empty = if_empty}), list);
}

absl::Status LowerLoop(NodeContext& n) {
  ASSIGN_OR_RETURN(Subgraph body, n.GetGraph("body"));
  const GraphDef& def = *body.def;
  const int carried = std::max(n.num_inputs() - 2, 0);
  if (def.inputs.size() < carried + 2 || def.outputs.size() < carried + 1) {
    return Invalid("a body with ", def.inputs.size(), " inputs and ",
                   def.outputs.size(), " outputs cannot carry ", carried,
                   " values");
  }
  DropUnwanted(n, body, carried + 1, /*lead=*/1);
  const Value going = n.has_input(1) ? n.input(1) : n.Scalar(DType::kBool, 1);
  Repetition loop{
      .has_condition = !IsTrue(going.constant()) || !KeepsGoing(n, body),
      .numbered = ReadsInput(body, 0),
      .collected = OutputDTypes(body, carried + 1)};
  // Exporters write the greatest count for a loop that has none.
  if (n.has_input(0) && !Holds(n.input(0).constant(), DType::kInt64,
                               std::numeric_limits<int64_t>::max())) {
    loop.count = Cast(AsScalar(n.input(0)), DType::kInt64);
  }
  if (loop.has_condition) loop.state.push_back(AsScalar(going));
  for (int i = 0; i < carried; ++i) loop.state.push_back(n.input(i + 2));

  const auto trip = [&](Value number,
                        const Outputs& state) -> absl::StatusOr<Outputs> {
    Outputs arguments = {
        loop.numbered ? AsDeclared(number, def.inputs[0]) : Output(),
        // Inside the body the condition is always true.
        AsDeclared(n.Scalar(DType::kBool, 1), def.inputs[1])};
    arguments.insert(arguments.end(), state.end() - carried, state.end());
    ASSIGN_OR_RETURN(Outputs results, n.Inline(body, arguments));
    if (loop.has_condition) {
      results.front() = AsScalar(n.Wrap(results.front()));
    } else {
      results.erase(results.begin());
    }
    return results;
  };
  ASSIGN_OR_RETURN(Outputs results, Repeat(n, loop, trip));
  if (loop.has_condition) results.erase(results.begin());
  for (size_t i = carried; i < results.size(); ++i) {
    results[i] = StackTrips(n.Wrap(results[i]), DeclaredOutput(body, i + 1), 0);
  }
  return YieldInPlace(n, body, results, /*lead=*/1);
}

int64_t IntOrZero(absl::Span<const int64_t> values, size_t i) {
  return i < values.size() ? values[i] : 0;
}

// The first of `lengths`, once it is checked that they are all equal.
Value CommonLength(NodeContext& n, const Outputs& lengths) {
  if (lengths.size() == 1) return n.Wrap(lengths.front());
  const Value all = n.Add(ops::kStack({.axis = 0}), lengths);
  const Value first = n.Wrap(lengths.front());
  return Checked(first, Binary(ops::kEqual, all, first),
                 "the inputs differ in length:", all);
}

// Scans `inputs`: the initial state, and then the sequences.
absl::StatusOr<Outputs> Scan(NodeContext& n, const Subgraph& body,
                             const Outputs& inputs, size_t carried) {
  const auto axes = n.IntsOrNone("scan_input_axes");
  const auto backwards =
      n.IntsOrNone(n.opset() < 9 ? "directions" : "scan_input_directions");
  const auto output_axes = n.IntsOrNone("scan_output_axes");
  const auto output_backwards = n.IntsOrNone("scan_output_directions");
  const auto reverse = [&](Value x, int64_t axis) {
    return Binary(ops::kReverse, x, n.IntsLiteral({axis}));
  };
  std::vector<Value> sequences;
  Outputs lengths;
  for (size_t i = 0; carried + i < inputs.size(); ++i) {
    const Value x = n.Wrap(inputs[carried + i]);
    const int64_t axis = IntOrZero(axes, i);
    sequences.push_back(IntOrZero(backwards, i) ? reverse(x, axis) : x);
    lengths.push_back(AsScalar(DimAt(x, axis)));
  }
  const Repetition loop{
      .count = CommonLength(n, lengths),
      .state = Outputs(inputs.begin(), inputs.end() - std::ssize(sequences)),
      .collected = OutputDTypes(body, carried)};
  const auto trip = [&](Value number, Outputs arguments) {
    for (size_t i = 0; i < sequences.size(); ++i) {
      arguments.push_back(Gather(sequences[i], number, IntOrZero(axes, i)));
    }
    return n.Inline(body, arguments);
  };
  ASSIGN_OR_RETURN(Outputs results, Repeat(n, loop, trip));
  for (size_t i = carried; i < results.size(); ++i) {
    const size_t scanned = body.outputs[i] - carried;
    const int64_t axis = IntOrZero(output_axes, scanned);
    const Value stack =
        StackTrips(n.Wrap(results[i]), DeclaredOutput(body, i), axis);
    results[i] =
        IntOrZero(output_backwards, scanned) ? reverse(stack, axis) : stack;
  }
  return results;
}

// In opset 8, every input and output has a batch axis in front.
absl::StatusOr<Outputs> ScanBatch(NodeContext& n, const Subgraph& body,
                                  const Outputs& inputs, size_t carried) {
  if (n.has_input(0)) return Unsupported("sequence_lens");
  const Repetition loop{.count = AsScalar(DimAt(n.Wrap(inputs.front()), 0)),
                        .collected = OutputDTypes(body, 0)};
  const auto trip = [&](Value number, const Outputs&) {
    Outputs entry;
    for (const Output x : inputs) {
      entry.push_back(n.Add(ops::kGather, {x, number}));
    }
    return Scan(n, body, entry, carried);
  };
  ASSIGN_OR_RETURN(Outputs results, Repeat(n, loop, trip));
  for (Output& list : results) list = StackTrips(n.Wrap(list), {}, 0);
  return results;
}

absl::Status LowerScan(NodeContext& n) {
  ASSIGN_OR_RETURN(Subgraph body, n.GetGraph("body"));
  const bool batched = n.opset() < 9;
  Outputs inputs;
  for (int i = batched ? 1 : 0; i < n.num_inputs(); ++i) {
    inputs.push_back(n.input(i));
  }
  const int64_t scanned = n.Int("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs)) {
    return Invalid("cannot scan ", scanned, " of ", inputs.size(), " inputs");
  }
  const auto carried = static_cast<int>(std::ssize(inputs) - scanned);
  DropUnwanted(n, body, carried);
  ASSIGN_OR_RETURN(const Outputs results,
                   (batched ? ScanBatch : Scan)(n, body, inputs, carried));
  return YieldInPlace(n, body, results);
}

absl::Status LowerSequenceMap(NodeContext& n) {
  ASSIGN_OR_RETURN(Subgraph body, n.GetGraph("body"));
  DropUnwanted(n, body);
  const auto is_list = [&](int i) {
    return i == 0 || n.input(i).dtype() == DType::kObject;
  };
  Outputs lengths = {Unary(ops::kListLength, n.input(0))};
  for (int i = 1; i < n.num_inputs(); ++i) {
    if (is_list(i)) lengths.push_back(Unary(ops::kListLength, n.input(i)));
  }
  const Repetition loop{.count = CommonLength(n, lengths),
                        .collected = OutputDTypes(body, 0)};
  const auto trip = [&](Value number, const Outputs&) {
    Outputs arguments = n.inputs();
    for (int i = 0; i < n.num_inputs(); ++i) {
      if (is_list(i)) arguments[i] = Binary(ops::kListGet, n.input(i), number);
    }
    return n.Inline(body, arguments);
  };
  ASSIGN_OR_RETURN(const Outputs lists, Repeat(n, loop, trip));
  return YieldInPlace(n, body, lists);
}

}  // namespace

void AddControlFlowLowerings(OpTable& table) {
  table.Add("If", LowerIf);
  table.Add("Loop", LowerLoop);
  table.Add("Scan", LowerScan);
  table.Add("SequenceMap", LowerSequenceMap);
}

}  // namespace sluice::onnx
