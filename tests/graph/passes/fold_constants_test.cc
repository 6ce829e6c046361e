#include "graph/analysis/reach.h"
#include "graph/ops/array/array.h"
#include "graph/passes/optimize.h"
#include "kernels/run_kernel.h"
#include "tests/support/graphs.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

Graph Optimized(TestBuilder& b, const Outputs& fetches) {
  Graph graph = b.Fetching(fetches);
  Folding folding(Evaluate);
  EXPECT_EQ(Optimize(graph, folding).status(), absl::OkStatus());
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

// The ways in which a loop can wait for a tensor without reading it.
enum class Wait : uint8_t { kControl, kShape, kIdleInvariant };

bool LoopWaitsForGather(int64_t trips, Wait wait) {
  TestBuilder b;
  const Output row =
      b.Named("row", ops::kGather, {b.Floats("x", {2, 3}), b.Count("i")});
  Output start = b.Count("n");
  if (wait == Wait::kControl) start = b.Add(ops::kIdentity, {start}, {row});
  if (wait == Wait::kShape) start = b.Add(ops::kShape, {row});
  const auto body = [&](Output i, Output sum) {
    if (wait == Wait::kIdleInvariant) b.Target(b.Add(ops::kNeg, {row}));
    return b.Add(ops::kAdd, {sum, i});
  };
  const Graph graph = Optimized(b, {b.Repeat(b.Int(trips), start, body)});
  std::vector<bool> enters;
  for (const Node& node : graph.nodes)
    enters.push_back(node.op == &ops::kEnter);
  return WithAncestors(graph, enters).at(FindNode(graph, "row"));
}

TEST(FoldTest, AFailureStillPreventsALoopThatMayBeEndless) {
  for (const Wait wait : {Wait::kControl, Wait::kShape, Wait::kIdleInvariant}) {
    EXPECT_TRUE(LoopWaitsForGather(INT64_MAX, wait));
    EXPECT_FALSE(LoopWaitsForGather(10, wait));
  }
}

TEST(FoldTest, AFoldedNodeKeepsItsDeadness) {
  TestBuilder b;
  const Output p = b.Flag("p");
  const Output taken = b.Add(ops::kSwitch, {p, p}).WithPort(1);
  const Graph graph =
      Optimized(b, {b.Add(ops::kAdd, {b.Int(1), b.Int(2)}, {taken})});
  const Node& sum = graph[graph.fetches[0].output.node];
  ASSERT_EQ(sum.op, &ops::kConst);
  ASSERT_EQ(sum.controls.size(), 1);
  EXPECT_EQ(graph[sum.controls[0].node].op, &ops::kSwitch);
  EXPECT_EQ(sum.controls[0].port, 1);
}

TEST(FoldTest, AConstantConditionLeavesOneBranch) {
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
