// Calls, If, Case and While, and the dataflow ops that TensorFlow 1 builds them
// from.

#include <algorithm>
#include <utility>

#include "graph/base/limits.h"
#include "graph/core_ops.h"
#include "graph/import/expressions.h"
#include "graph/import/tensorflow/call.h"
#include "graph/import/tensorflow/translator.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"

namespace sluice::tensorflow {
namespace {

constexpr int64_t kParallelIterations = 10;

Value ScalarTruth(Value x) {
  const DType dtype = x.dtype();
  if (dtype == DType::kBool || dtype == DType::kUnknown) return x;
  const Value zero = dtype == DType::kString
                         ? x.node().Literal(Tensor::Scalar(std::string()))
                         : x.Like(0);
  return Binary(ops::kNotEqual, x, zero);
}

// A scalar is true unless it is zero or ""; anything else unless it is empty.
absl::StatusOr<Output> Truth(Value x) {
  LoweringContext& n = x.node();
  const auto has_elements = [&] {
    return Binary(ops::kGreater, Unary(ops::kSize, x), n.IntLiteral(0));
  };
  if (x.rank() >= 0) return x.rank() == 0 ? ScalarTruth(x) : has_elements();
  // Folding leaves one branch as soon as the rank is known.
  ASSIGN_OR_RETURN(
      const Outputs truth,
      n.builder().Cond(
          HasRank(x, 0), [&] { return Outputs{ScalarTruth(AsScalar(x))}; },
          [&] { return Outputs{has_elements()}; }));
  return truth[0];
}

absl::Status LowerToBool(NodeContext& n) {
  ASSIGN_OR_RETURN(const Output truth, Truth(n.input(0)));
  return n.Yield(truth);
}

// Calls one branch of an If or Case. It returns one value more than the
// function does, which stands for the effects.
absl::StatusOr<Outputs> CallBranch(NodeContext& n, const Callee& function) {
  ASSIGN_OR_RETURN(const Outputs arguments,
                   n.InputRange(1, n.num_inputs() - 1));
  ASSIGN_OR_RETURN(Translation call, n.translator().Call(function, arguments));
  Builder& b = n.builder();
  call.results.push_back(
      b.Add(ops::kConst({.value = Tensor::Scalar(true)}), {}, call.effects));
  return std::move(call.results);
}

absl::Status SetBranchOutputs(NodeContext& n, Outputs results) {
  n.Ignore({"output_shapes"});  // they follow from the branches
  // Where there are results, they wait for the effects already.
  if (results.size() == 1) n.SetCompletion(results);
  results.pop_back();
  return n.Yield(std::move(results));
}

absl::Status LowerIf(NodeContext& n) {
  Builder& b = n.builder();
  b.SetControls(Prerequisites(n));
  ASSIGN_OR_RETURN(const Output truth, Truth(n.input(0)));
  ASSIGN_OR_RETURN(
      Outputs results,
      b.Cond(
          truth, [&] { return CallBranch(n, n.Function("then_branch")); },
          [&] { return CallBranch(n, n.Function("else_branch")); }));
  return SetBranchOutputs(n, std::move(results));
}

// A binary search for the branch, which is the last for an index past the end.
absl::StatusOr<Outputs> ChooseBranch(NodeContext& n,
                                     absl::Span<const Callee> branches,
                                     Output index, size_t begin, size_t end) {
  if (end - begin == 1) return CallBranch(n, branches[begin]);
  const size_t middle = (begin + end) / 2;
  Builder& b = n.builder();
  return b.Cond(
      b.Add(ops::kLess, {index, b.Scalar(DType::kUint32, middle)}),
      [&] { return ChooseBranch(n, branches, index, begin, middle); },
      [&] { return ChooseBranch(n, branches, index, middle, end); });
}

absl::Status LowerCase(NodeContext& n) {
  const std::vector<Callee> branches = n.Functions("branches");
  const size_t count = branches.size();
  if (count == 0) return Invalid("there are no branches");
  Builder& b = n.builder();
  b.SetControls(Prerequisites(n));
  // Unsigned, a negative index is past the end too.
  const Output index = Cast(n.input(0), DType::kUint32);
  // A lone branch is tested all the same, so that it waits for the index.
  const auto choose = [&] {
    return ChooseBranch(n, branches, index, 0, count);
  };
  ASSIGN_OR_RETURN(
      Outputs results,
      count > 1 ? choose()
                : b.Cond(b.Add(ops::kEqual, {index, index}), choose, choose));
  return SetBranchOutputs(n, std::move(results));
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

Builder::LoopOptions WhileOptions(NodeContext& n,
                                  const std::vector<int>& changing) {
  Builder::LoopOptions options{
      .name = n.node().name,
      .parallel_iterations = n.Int("parallel_iterations", kParallelIterations)};
  absl::Span<const TensorInfo> shapes = n.ShapesOrNone("output_shapes");
  // They follow from the shapes that the model declares, which a feed may
  // break.
  for (int i = 0; i < n.num_inputs() && i < shapes.size(); ++i) {
    const int rank = n.input(i).rank();
    if (rank >= 0 && shapes[i].ranked && shapes[i].rank() != rank) shapes = {};
  }
  for (const int i : changing) {
    const bool ranked = i < shapes.size() && shapes[i].ranked;
    options.invariants.push_back(
        ranked ? TensorInfo::Ranked(n.dtype(i), shapes[i].rank())
               : TensorInfo::Unranked(n.dtype(i)));
  }
  return options;
}

absl::Status LowerWhile(NodeContext& n) {
  Translator& translator = n.translator();
  Builder& b = n.builder();
  const Body* body = translator.program().FindFunction(n.Function("body").name);
  if (body == nullptr) return Invalid("its body is missing");
  RETURN_IF_ERROR(body->status);
  if (n.num_inputs() == 0 || body->results.size() != n.num_inputs()) {
    return Invalid("the loop has ", n.num_inputs(),
                   " variables, but its body returns ", body->results.size());
  }
  const std::vector<int> changing = ChangingVariables(*body);
  const auto pick = [&](const Outputs& all) {
    Outputs variables;
    for (const int i : changing) variables.push_back(all[i]);
    return variables;
  };
  const auto with_invariants = [&](const Outputs& variables) {
    Outputs all = n.inputs();
    for (size_t i = 0; i < changing.size(); ++i) {
      all[changing[i]] = variables[i];
    }
    return all;
  };
  const auto test = [&](const Outputs& variables) -> absl::StatusOr<Output> {
    ASSIGN_OR_RETURN(
        const Translation call,
        translator.Call(n.Function("cond"), with_invariants(variables)));
    if (call.results.size() != 1) return Invalid("its test is not one value");
    return Truth(n.Wrap(call.results[0]));
  };
  const auto step = [&](const Outputs& variables) -> absl::StatusOr<Outputs> {
    ASSIGN_OR_RETURN(
        const Translation call,
        translator.Call(n.Function("body"), with_invariants(variables)));
    return pick(call.results);
  };

  b.SetControls(Prerequisites(n));
  ASSIGN_OR_RETURN(const Outputs last, b.While(pick(n.inputs()), test, step,
                                               WhileOptions(n, changing)));
  b.SetControls({});
  Outputs results = with_invariants(last);
  for (int i = 0; i < n.num_inputs(); ++i) {
    if (!std::ranges::binary_search(changing, i)) {
      results[i] = b.Add(ops::kIdentity, {results[i]}, {last[0]});
    }
  }
  // Each variable waits for the effects of every iteration.
  n.SetCompletion({last[0]});
  return n.Yield(std::move(results));
}

// An op that is one of ours. A control edge from it is one from that node.
absl::Status YieldRaw(NodeContext& n, Operation operation) {
  const Output node = n.Add(std::move(operation), n.inputs());
  n.SetCompletion({node.AsControl()});
  return n.YieldAll(node);
}

Lowering Raw(const Op& op) {
  return [&op](NodeContext& n) { return YieldRaw(n, op); };
}

absl::Status LowerEnter(NodeContext& n) {
  return YieldRaw(
      n, ops::kEnter({.frame = n.String("frame_name"),
                      .constant = n.Bool("is_constant", false),
                      .parallel_iterations =
                          n.Int("parallel_iterations", kParallelIterations)}));
}

// A chain of Switches, whose end takes every index out of range.
absl::Status LowerSwitchN(NodeContext& n) {
  const int64_t count = n.Int("num_outs");
  if (count < 1 || count > kMaxOutputs) {
    return Invalid("it cannot have ", count, " outputs");
  }
  Builder& b = n.builder();
  Output rest = b.Add(ops::kIdentity, {n.input(0)}, {n.input(1)});
  n.SetCompletion({rest});
  Outputs outputs;
  for (int i = 0; i + 1 < count; ++i) {
    const Output chosen =
        b.Add(ops::kEqual, {n.input(1), b.Scalar(n.dtype(1), i)});
    rest = b.Add(ops::kSwitch, {rest, chosen});
    outputs.push_back(rest.WithPort(1));
  }
  outputs.push_back(rest);
  return n.Yield(std::move(outputs));
}

absl::Status LowerNoOp(NodeContext& n) {
  return n.controls().empty() ? absl::OkStatus() : YieldRaw(n, ops::kNoOp);
}

absl::Status LowerIdentityN(NodeContext& n) {
  const Outputs after = Prerequisites(n);
  if (after.empty()) return n.Yield(n.inputs());
  const Output gate = n.builder().Add(ops::kNoOp, {}, after).AsControl();
  Outputs outputs;
  for (const Output input : n.inputs()) {
    outputs.push_back(n.builder().Add(ops::kIdentity, {input}, {gate}));
  }
  return n.Yield(std::move(outputs));
}

}  // namespace

void AddControlFlowLowerings(LoweringTable& table) {
  const auto call = [](NodeContext& n) {
    return LowerCall(n, n.Function("f"));
  };
  table.AddStructural("PartitionedCall", call);
  table.AddStructural("StatefulPartitionedCall", call);
  table.AddStructural("BatchFunction", [call](NodeContext& n) {
    n.IgnoreAllAttributes();  // gathering calls into batches is the server's
                              // work
    return call(n);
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
