// Calls, If, Case and While, and the dataflow ops that TensorFlow 1 builds them
// from.

#include "graph/import/tensorflow/ops/control/control_flow.h"

#include <algorithm>
#include <utility>

#include "graph/base/limits.h"
#include "graph/core_ops.h"
#include "graph/import/tensorflow/translator.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

constexpr int64_t kParallelIterations = 10;

// What the whole of a call, branch or loop waits for. It is dead if any input
// is, which takes raw control flow; otherwise its parts may start early.
Outputs Prerequisites(const NodeContext& c) {
  Outputs after = c.controls();
  if (c.translator().program().has_raw_control_flow()) {
    after.insert(after.end(), c.inputs().begin(), c.inputs().end());
  }
  return c.translator().WithoutFree(std::move(after));
}

Output ScalarTruth(Builder& b, Output x) {
  const DType dtype = b.dtype(x);
  if (dtype == DType::kBool || dtype == DType::kUnknown) return x;
  const Output zero = dtype == DType::kString
                          ? b.Literal(Tensor::Scalar(std::string()))
                          : b.Scalar(dtype, 0);
  return b.Add(ops::kNotEqual, {x, zero});
}

// A scalar is true unless it is zero or ""; anything else unless it is empty.
absl::StatusOr<Output> Truth(Builder& b, Output x) {
  const auto has_elements = [&] {
    return b.Add(ops::kGreater, {b.Add(ops::kSize, {x}), b.Int(0)});
  };
  const int rank = b.info(x).rank();
  if (rank >= 0) return rank == 0 ? ScalarTruth(b, x) : has_elements();
  // Folding leaves one branch as soon as the rank is known.
  ASSIGN_OR_RETURN(const Outputs truth,
                   b.Cond(
                       b.Add(ops::kEqual, {b.Add(ops::kRank, {x}), b.Int(0)}),
                       [&] {
                         return Outputs{ScalarTruth(
                             b, b.Add(ops::kReshape, {x, b.Ints({})}))};
                       },
                       [&] { return Outputs{has_elements()}; }));
  return truth[0];
}

absl::Status LowerToBool(NodeContext& c) {
  ASSIGN_OR_RETURN(const Output truth, Truth(c.builder(), c.input(0)));
  return c.SetOutput(truth);
}

// Calls one branch of an If or Case. It returns one value more than the
// function does, which stands for the effects.
absl::StatusOr<Outputs> CallBranch(const NodeContext& c,
                                   const Callee& function) {
  ASSIGN_OR_RETURN(const Outputs arguments,
                   c.InputRange(1, c.num_inputs() - 1));
  ASSIGN_OR_RETURN(Translation call, c.translator().Call(function, arguments));
  Builder& b = c.builder();
  call.results.push_back(
      b.Add(ops::kConst, {}, {{"value", Tensor::Scalar(true)}}, call.effects));
  return std::move(call.results);
}

absl::Status SetBranchOutputs(NodeContext& c, Outputs results) {
  c.Ignore({"output_shapes"});  // they follow from the branches
  // Where there are results, they wait for the effects already.
  if (results.size() == 1) c.SetCompletion(results);
  results.pop_back();
  return c.SetOutputs(std::move(results));
}

absl::Status LowerIf(NodeContext& c) {
  Builder& b = c.builder();
  b.SetControls(Prerequisites(c));
  ASSIGN_OR_RETURN(const Output truth, Truth(b, c.input(0)));
  ASSIGN_OR_RETURN(
      Outputs results,
      b.Cond(
          truth, [&] { return CallBranch(c, c.Function("then_branch")); },
          [&] { return CallBranch(c, c.Function("else_branch")); }));
  return SetBranchOutputs(c, std::move(results));
}

// A binary search for the branch, which is the last for an index past the end.
absl::StatusOr<Outputs> ChooseBranch(const NodeContext& c,
                                     absl::Span<const Callee> branches,
                                     Output index, size_t begin, size_t end) {
  if (end - begin == 1) return CallBranch(c, branches[begin]);
  const size_t middle = (begin + end) / 2;
  Builder& b = c.builder();
  return b.Cond(
      b.Add(ops::kLess, {index, b.Scalar(DType::kUint32, middle)}),
      [&] { return ChooseBranch(c, branches, index, begin, middle); },
      [&] { return ChooseBranch(c, branches, index, middle, end); });
}

absl::Status LowerCase(NodeContext& c) {
  const std::vector<Callee> branches = c.Functions("branches");
  const size_t count = branches.size();
  if (count == 0) return Invalid("there are no branches");
  Builder& b = c.builder();
  b.SetControls(Prerequisites(c));
  // Unsigned, a negative index is past the end too.
  const Output index =
      b.Add(ops::kCast, {c.input(0)}, {{"dtype", DType::kUint32}});
  // A lone branch is tested all the same, so that it waits for the index.
  const auto choose = [&] {
    return ChooseBranch(c, branches, index, 0, count);
  };
  ASSIGN_OR_RETURN(
      Outputs results,
      count > 1 ? choose()
                : b.Cond(b.Add(ops::kEqual, {index, index}), choose, choose));
  return SetBranchOutputs(c, std::move(results));
}

// The positions of the values that `body` does not hand back as they came.
// Functions capture by way of loop variables, so most are such invariants.
std::vector<int> ChangingVariables(const Body& body) {
  std::vector<int> changing;
  for (int i = 0; i < body.results.size(); ++i) {
    Edge source = body.results[i];
    for (int step = 0; step < kMaxNesting; ++step) {
      const Body::Links& links = body.links[source.node];
      if (body.nodes[source.node].op != "Identity" ||
          links.inputs.size() != 1) {
        break;
      }
      source = links.inputs[0];
    }
    if (source != Edge{i, 0}) changing.push_back(i);
  }
  if (changing.empty()) changing.push_back(0);
  return changing;
}

Builder::LoopOptions WhileOptions(const NodeContext& c,
                                  const std::vector<int>& changing) {
  Builder::LoopOptions options{
      .name = c.node().name,
      .parallel_iterations = c.Int("parallel_iterations", kParallelIterations)};
  absl::Span<const TensorInfo> shapes = c.Shapes("output_shapes");
  // They follow from the shapes that the model declares, which a feed may
  // break.
  for (int i = 0; i < c.num_inputs() && i < shapes.size(); ++i) {
    const int rank = c.builder().info(c.input(i)).rank();
    if (rank >= 0 && shapes[i].ranked && shapes[i].rank() != rank) shapes = {};
  }
  for (const int i : changing) {
    const bool ranked = i < shapes.size() && shapes[i].ranked;
    options.invariants.push_back(
        ranked ? TensorInfo::Ranked(c.dtype(i), shapes[i].rank())
               : TensorInfo::Unranked(c.dtype(i)));
  }
  return options;
}

absl::Status LowerWhile(NodeContext& c) {
  Translator& translator = c.translator();
  Builder& b = c.builder();
  const Body* body = translator.program().FindFunction(c.Function("body").name);
  if (body == nullptr) return Invalid("its body is missing");
  RETURN_IF_ERROR(body->status);
  if (c.num_inputs() == 0 || body->results.size() != c.num_inputs()) {
    return Invalid("the loop has ", c.num_inputs(),
                   " variables, but its body returns ", body->results.size());
  }
  const std::vector<int> changing = ChangingVariables(*body);
  const auto pick = [&](const Outputs& all) {
    Outputs variables;
    for (const int i : changing) variables.push_back(all[i]);
    return variables;
  };
  const auto with_invariants = [&](const Outputs& variables) {
    Outputs all = c.inputs();
    for (size_t i = 0; i < changing.size(); ++i) {
      all[changing[i]] = variables[i];
    }
    return all;
  };
  const auto test = [&](const Outputs& variables) -> absl::StatusOr<Output> {
    ASSIGN_OR_RETURN(
        const Translation call,
        translator.Call(c.Function("cond"), with_invariants(variables)));
    if (call.results.size() != 1) return Invalid("its test is not one value");
    return Truth(b, call.results[0]);
  };
  const auto step = [&](const Outputs& variables) -> absl::StatusOr<Outputs> {
    ASSIGN_OR_RETURN(
        const Translation call,
        translator.Call(c.Function("body"), with_invariants(variables)));
    return pick(call.results);
  };

  b.SetControls(Prerequisites(c));
  ASSIGN_OR_RETURN(const Outputs last, b.While(pick(c.inputs()), test, step,
                                               WhileOptions(c, changing)));
  b.SetControls({});
  Outputs results = with_invariants(last);
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (!std::ranges::binary_search(changing, i)) {
      results[i] = b.Add(ops::kIdentity, {results[i]}, {}, {last[0]});
    }
  }
  // Each variable waits for the effects of every iteration.
  c.SetCompletion({last[0]});
  return c.SetOutputs(std::move(results));
}

// An op that is one of ours. A control edge from it is one from that node.
absl::Status EmitRaw(NodeContext& c, const Op& op, Attrs attrs = {}) {
  const Output node = c.Add(op, c.inputs(), std::move(attrs));
  c.SetCompletion({node.AsControl()});
  return c.SetOutputs(c.builder().AllOutputs(node));
}

Lowering Raw(const Op& op) {
  return [&op](NodeContext& c) { return EmitRaw(c, op); };
}

absl::Status LowerEnter(NodeContext& c) {
  return EmitRaw(c, ops::kEnter,
                 {{"frame", c.String("frame_name")},
                  {"constant", c.Bool("is_constant")},
                  {"parallel_iterations",
                   c.Int("parallel_iterations", kParallelIterations)}});
}

// A chain of Switches, whose end takes every index out of range.
absl::Status LowerSwitchN(NodeContext& c) {
  const int64_t count = c.Int("num_outs");
  if (count < 1 || count > kMaxOutputs) {
    return Invalid("it cannot have ", count, " outputs");
  }
  Builder& b = c.builder();
  Output rest = b.Add(ops::kIdentity, {c.input(0)}, {}, {c.input(1)});
  c.SetCompletion({rest});
  Outputs outputs;
  for (int i = 0; i + 1 < count; ++i) {
    const Output chosen =
        b.Add(ops::kEqual, {c.input(1), b.Scalar(c.dtype(1), i)});
    rest = b.Add(ops::kSwitch, {rest, chosen});
    outputs.push_back(rest.WithPort(1));
  }
  outputs.push_back(rest);
  return c.SetOutputs(std::move(outputs));
}

absl::Status LowerNoOp(NodeContext& c) {
  return c.controls().empty() ? absl::OkStatus() : EmitRaw(c, ops::kNoOp);
}

absl::Status LowerIdentityN(NodeContext& c) {
  const Outputs after = Prerequisites(c);
  if (after.empty()) return c.SetOutputs(c.inputs());
  const Output gate = c.builder().Add(ops::kNoOp, {}, {}, after).AsControl();
  Outputs outputs;
  for (const Output input : c.inputs()) {
    outputs.push_back(c.builder().Add(ops::kIdentity, {input}, {}, {gate}));
  }
  return c.SetOutputs(std::move(outputs));
}

}  // namespace

absl::Status LowerCall(NodeContext& c, const Callee& function) {
  const Outputs after = Prerequisites(c);
  ASSIGN_OR_RETURN(Translation call,
                   c.translator().Call(function, c.inputs(), after));
  if (call.results.empty()) {
    call.effects.insert(call.effects.end(), after.begin(), after.end());
    c.SetCompletion(std::move(call.effects));
  }
  return c.SetOutputs(std::move(call.results));
}

void AddControlFlowLowerings(LoweringTable& table) {
  const auto call = [](NodeContext& c) {
    return LowerCall(c, c.Function("f"));
  };
  table.AddStructural("PartitionedCall", call);
  table.AddStructural("StatefulPartitionedCall", call);
  table.AddStructural("BatchFunction", [call](NodeContext& c) {
    c.IgnoreAll();  // gathering calls into batches is the server's work
    return call(c);
  });
  table.Add("ToBool", LowerToBool);
  for (const std::string prefix : {"", "Stateless"}) {
    table.AddStructural(prefix + "If", LowerIf);
    table.AddStructural(prefix + "Case", LowerCase);
    table.AddStructural(prefix + "While", LowerWhile);
  }
  for (const std::string prefix : {"", "Ref"}) {
    table.AddStructural(prefix + "Switch", Raw(ops::kSwitch),
                        "output_false output_true");
    table.AddStructural(prefix + "Merge", Raw(ops::kMerge),
                        "output value_index");
    table.AddStructural(prefix + "Enter", LowerEnter);
    table.AddStructural(prefix + "Exit", Raw(ops::kExit));
    table.AddStructural(prefix + "NextIteration", Raw(ops::kNextIteration));
  }
  table.AddStructural("LoopCond", Raw(ops::kIdentity));
  table.AddStructural("ControlTrigger", Raw(ops::kControlTrigger));
  table.AddStructural("_SwitchN", LowerSwitchN);
  table.AddStructural("NoOp", LowerNoOp);
  table.AddStructural("IdentityN", LowerIdentityN);
}

}  // namespace sluice::tensorflow
