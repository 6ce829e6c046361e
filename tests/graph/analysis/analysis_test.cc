#include <algorithm>

#include "graph/analysis/deadness.h"
#include "graph/analysis/frames.h"
#include "graph/analysis/shapes.h"
#include "graph/base/limits.h"
#include "graph/ops/array/array.h"
#include "graph/passes/optimize.h"
#include "kernels/run_kernel.h"
#include "scheduler/plan/happens_before.h"
#include "tests/support/graphs.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

Output Enter(TestBuilder& b, Output value, absl::string_view frame,
             bool constant = false) {
  return b.Add(ops::kEnter, {value},
               {{"frame", frame}, {"constant", constant}});
}

TEST(FramesTest, KeepsEachLoopTogether) {
  TestBuilder b;
  const Output n = b.Count("n");
  const Output y = b.Repeat(n, b.Floats("x", {}), [&](Output i, Output outer) {
    return b.Repeat(i, outer, [&](Output, Output v) {
      return b.Named("inner", ops::kNeg, {v});
    });
  });
  const Graph graph = b.Fetching({y});
  ASSERT_OK_AND_ASSIGN(const Frames frames, AnalyzeFrames(graph));
  ASSERT_EQ(frames.size(), 3);
  EXPECT_EQ(frames[frames.frame_of[FindNode(graph, "inner")]].depth, 2);
  for (FrameId frame = 1; frame < frames.size(); ++frame) {
    for (int at = 0; at < graph.size(); ++at) {
      EXPECT_EQ(frames.Within(frames.frame_of[frames.order[at]], frame),
                at >= frames[frame].begin && at < frames[frame].end);
    }
  }
}

TEST(FramesTest, RefusesInputsFromTwoFrames) {
  TestBuilder b;
  const Output x = b.Floats("x", {});
  const Output sum = b.Named("mixed", ops::kAdd, {Enter(b, x, "f"), x});
  EXPECT_TRUE(
      FailsWith(AnalyzeFrames(b.Fetching({b.Add(ops::kExit, {sum})})),
                "node 'mixed' (Add): it has inputs from different frames"));
}

TEST(FramesTest, RefusesNestingBeyondTheLimit) {
  TestBuilder b;
  Output x = b.Floats("x", {});
  for (int depth = 0; depth <= kMaxNesting; ++depth) x = Enter(b, x, "f");
  EXPECT_TRUE(
      FailsWith(AnalyzeFrames(b.Fetching({x})), "nest beyond the limit"));
}

TEST(FramesTest, NoticesAFrameThatWaitsForItself) {
  TestBuilder b;
  const Output out = b.Add(ops::kExit, {Enter(b, b.Floats("x", {}), "f")});
  const Graph graph = b.Fetching({b.Add(ops::kExit, {Enter(b, out, "f")})});
  EXPECT_TRUE(AnalyzeFrames(graph).value().entangled);
}

TEST(PredicatesTest, ArmsOfASwitchChainAddUpToTheWhole) {
  Predicates p;
  const auto a = p.NewAtom();
  const auto b = p.NewAtom();
  const Predicate first = p.Is(a, true);
  const Predicate second = p.And(p.Is(a, false), p.Is(b, true));
  const Predicate third = p.And(p.Is(a, false), p.Is(b, false));
  EXPECT_EQ(p.Or({first, second, third}), kAlways);
  EXPECT_NE(p.Or({first, second}), kAlways);
  EXPECT_EQ(p.And(first, second), kNever);
  EXPECT_TRUE(p.Exclusive(second, third));
  EXPECT_FALSE(p.Exclusive(first, p.Is(b, true)));
  EXPECT_TRUE(p.Implies(third, p.Is(a, false)));
  EXPECT_FALSE(p.Implies(p.Is(a, false), third));
}

TEST(DeadnessTest, ALoopLeavesAsLiveAsItEntered) {
  TestBuilder b;
  const Output x = b.Floats("x", {});
  const Output n = b.Count("n");
  const Output y = b.If(
      b.Flag("p"),
      [&] {
        const Output before = b.Named("before", ops::kNeg, {x});
        const Output last =
            b.Repeat(n, before, [&](Output, Output v) { return v; });
        return b.Named("after", ops::kNeg, {last});
      },
      [&] { return b.Named("other", ops::kNeg, {x}); });
  const Graph graph = b.Fetching({y});
  const Deadness deadness =
      AnalyzeDeadness(graph, AnalyzeFrames(graph).value());
  const auto of = [&](const char* name) {
    return deadness.Of({FindNode(graph, name), 0});
  };
  EXPECT_TRUE(deadness.loops[1].well_formed);
  EXPECT_EQ(of("before"), of("after"));
  EXPECT_TRUE(deadness.predicates.Exclusive(of("after"), of("other")));
  EXPECT_EQ(deadness.Of(graph.fetches[0].output), kAlways);
}

TEST(DeadnessTest, VariablesWithTheirOwnTestsAreAnalysedPessimistically) {
  TestBuilder b;
  Outputs exits;
  for (const char* name : {"p", "q"}) {
    const Output merge = b.AddLoopMerge({Enter(b, b.Flag(name), "f")});
    const Output fork = b.Add(ops::kSwitch, {merge, merge});
    b.AddBackEdge(merge, 1, b.Add(ops::kNextIteration, {fork.WithPort(1)}));
    exits.push_back(b.Add(ops::kExit, {fork}));
  }
  const Graph graph = b.Fetching(exits);
  const Deadness deadness =
      AnalyzeDeadness(graph, AnalyzeFrames(graph).value());
  EXPECT_FALSE(deadness.loops[1].well_formed);
  EXPECT_TRUE(deadness.nodes[graph.fetches[0].output.node].may_be_silent);
  EXPECT_NE(deadness.Of(graph.fetches[0].output), kAlways);
}

TEST(HappensBeforeTest, OrderPassesAnEarlyMergeOnlyFromAllItsInputs) {
  const HappensBefore order({{.steps = {0, 1}},
                             {.steps = {2}, .waits = {1}},
                             {.steps = {3}, .waits = {1}},
                             {.steps = {4}, .waits_for_any = {2, 3}},
                             {.steps = {5}, .waits = {2, 3}}});
  EXPECT_TRUE(order.Precedes(1, 4));
  EXPECT_FALSE(order.Precedes(2, 4));
  EXPECT_FALSE(order.Precedes(2, 3));
  EXPECT_TRUE(order.Precedes(3, 5));
  StepSet last = order.LiveUntil({0, 1, 2, 4});
  std::ranges::sort(last);
  EXPECT_EQ(last, (StepSet{2, 4}));
  EXPECT_EQ(order.LiveUntil({2, 3, 5}), StepSet{5});
}

TEST(ShapesTest, ALoopVariableKeepsWhatNeverChanges) {
  TestBuilder b;
  const Output row = b.Floats("row", {1, 4});
  Graph graph =
      b.Fetching({b.Repeat(b.Count("n"), row, [&](Output, Output rows) {
        return b.Add(ops::kConcat, {rows, row}, {{"axis", 0}});
      })});
  InferShapes(graph, AnalyzeFrames(graph).value());
  EXPECT_EQ(graph.info(graph.fetches[0].output).ToString(), "float32[?,4]");
}

Graph Optimized(TestBuilder& b, const Outputs& fetches) {
  Graph graph = b.Fetching(fetches);
  EXPECT_EQ(Optimize(graph, Evaluate).status(), absl::OkStatus());
  return graph;
}

TEST(FoldTest, ShapeArithmeticBecomesAConstant) {
  TestBuilder b;
  const Output shape =
      b.Add(ops::kShape, {b.Add(ops::kNeg, {b.Floats("x", {2, 3})})});
  const Graph graph = Optimized(b, {b.Add(ops::kMul, {shape, b.Int(2)})});
  EXPECT_TRUE(
      Near(*graph.value(graph.fetches[0].output), Make<int64_t>({2}, {4, 6})));
  EXPECT_EQ(graph.size(), 2);
}

TEST(FoldTest, ANodeThatMayFailRunsThoughOnlyItsShapeIsRead) {
  TestBuilder b;
  const Output row = b.Add(ops::kGather, {b.Floats("x", {2, 3}), b.Count("i")});
  const Graph graph = Optimized(b, {b.Add(ops::kShape, {row})});
  EXPECT_EQ(CountOp(graph, ops::kShape), 0);
  EXPECT_EQ(CountOp(graph, ops::kGather), 1);
}

TEST(FoldTest, AFoldedNodeKeepsItsDeadness) {
  TestBuilder b;
  const Output p = b.Flag("p");
  const Output taken = b.Add(ops::kSwitch, {p, p}).WithPort(1);
  const Graph graph =
      Optimized(b, {b.Add(ops::kAdd, {b.Int(1), b.Int(2)}, {}, {taken})});
  const Node& sum = graph[graph.fetches[0].output.node];
  ASSERT_EQ(sum.op, &ops::kConst);
  ASSERT_EQ(sum.controls.size(), 1);
  EXPECT_EQ(graph[sum.controls[0].node].op, &ops::kSwitch);
  EXPECT_EQ(sum.controls[0].port, 1);
}

TEST(FoldTest, AConstantPredicateLeavesOneBranch) {
  TestBuilder b;
  const Output x = b.Floats("x", {3});
  const Output y = b.If(
      b.Add(ops::kLess, {b.Int(1), b.Int(2)}),
      [&] { return b.Add(ops::kTanh, {x}); },
      [&] { return b.Add(ops::kNeg, {x}); });
  const Graph graph = Optimized(b, {y});
  ASSERT_EQ(graph.size(), 2);
  EXPECT_EQ(CountOp(graph, ops::kTanh), 1);
}

TEST(FoldTest, FailingAndHugeNodesStay) {
  TestBuilder b;
  const Graph graph =
      Optimized(b, {b.Add(ops::kDiv, {b.Int(1), b.Int(0)}),
                    b.Add(ops::kFill, {b.Ints({1 << 24}), b.Int(0)})});
  EXPECT_EQ(CountOp(graph, ops::kDiv), 1);
  EXPECT_EQ(CountOp(graph, ops::kFill), 1);
}

TEST(ShareTest, EqualNodesAreSharedButNotAcrossSignedZeros) {
  TestBuilder b;
  const Output x = b.Floats("x", {3});
  const auto times = [&](double factor) {
    return b.Add(ops::kMul, {x, b.Scalar(DType::kFloat32, factor)});
  };
  const Graph graph = Optimized(b, {times(0.0), times(0.0), times(-0.0)});
  EXPECT_EQ(graph.fetches[0].output, graph.fetches[1].output);
  EXPECT_NE(graph.fetches[0].output, graph.fetches[2].output);
}

}  // namespace
}  // namespace sluice
