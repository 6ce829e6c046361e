// One loaded model under requests of changing shapes.

#include <unistd.h>

#include <fstream>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "runtime/inspection.h"
#include "runtime/model.h"
#include "sluice/graph_builder.h"
#include "sluice/sluice.h"
#include "tests/support/process.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

using Value = GraphBuilder::Value;
using Values = GraphBuilder::Values;

constexpr int64_t kWidth = 96;

Tensor Ints(const Shape& values) { return Tensor::Vector<int64_t>(values); }

size_t PlansOf(const Callable& callable) {
  return Internals::ImplOf(callable).num_plans();
}

// One layer of attention on x[batch, length, 96], with its shapes computed in
// the graph as exporters write them, and a mask[batch, 1, 1, length].
Model Attention(const LoadOptions& options = {}) {
  GraphBuilder g;
  const Value x = g.Input("x", DType::kFloat32, Shape{-1, -1, kWidth});
  const Value mask = g.Input("mask", DType::kFloat32, Shape{-1, 1, 1, -1});
  const auto ints = [&](const Shape& values) {
    return g.Constant(Ints(values));
  };
  const auto reshaped = [&](Value y, const Shape& tail) {
    const Value head = g.Apply("Gather", {g.Apply("Shape", {y}), ints({0, 1})});
    return g.Apply("Reshape", {y, g.Concat({head, ints(tail)}, 0)});
  };
  const auto heads = [&](int seed, const Shape& perm) {
    const Value y = g.Apply(
        "MatMul", {x, g.Constant(RandomFloats({kWidth, kWidth}, seed))});
    return g.Apply("Transpose", {reshaped(y, {3, -1}), ints(perm)});
  };
  const Value scores =
      g.Apply("MatMul", {heads(1, {0, 2, 1, 3}), heads(2, {0, 2, 3, 1})});
  const Value weights = g.Apply("Softmax", {g.Apply("Add", {scores, mask})});
  const Value mixed = g.Apply("MatMul", {weights, heads(3, {0, 2, 1, 3})});
  g.Output("y", reshaped(g.Apply("Transpose", {mixed, ints({0, 2, 1, 3})}),
                         {kWidth}));
  return Engine({.threads = 2}).Load(g, options).value();
}

absl::StatusOr<Tensor> Attend(const Callable& callable, int64_t batch,
                              int64_t length, const Shape& mask = {}) {
  Tensor y[1];
  const Tensor inputs[] = {
      RandomFloats({batch, length, kWidth}, 4),
      RandomFloats(mask.empty() ? Shape{batch, 1, 1, length} : mask, 5)};
  RETURN_IF_ERROR(callable.Run(inputs, y));
  return y[0];
}

TEST(ShapesTest, ShapeArithmeticLeavesTheRunAndAttentionFuses) {
  ASSERT_OK_AND_ASSIGN(const Inspection inspection,
                       Inspect(Attention(), {{"x"}, {"mask"}}, {}, ""));
  std::vector<std::string> kernels;
  for (const Node& node : inspection.graph.nodes) {
    if (!ops::IsStructural(*node.op) && !ops::IsReshape(*node.op)) {
      kernels.emplace_back(node.op->name);
    }
  }
  EXPECT_EQ(kernels, (std::vector<std::string>{"MatMul", "MatMul", "MatMul",
                                               "Attention"}));
  EXPECT_EQ(inspection.pooled_tensors, 0);
}

TEST(ShapesTest, OnePlanServesAllSizesWithTheBitsOfAFreshModel) {
  const Callable callable = *Attention().Prepare({"x", "mask"}, {});
  const Callable plain =
      *Attention({.optimize = false}).Prepare({"x", "mask"}, {});
  for (const Shape& size : std::vector<Shape>{
           {2, 5}, {2, 60}, {1, 1}, {2, 5}, {7, 33}, {1, 200}, {3, 1}}) {
    ASSERT_OK_AND_ASSIGN(const Tensor y, Attend(callable, size[0], size[1]));
    const Callable fresh = *Attention().Prepare({"x", "mask"}, {});
    EXPECT_TRUE(Identical(y, *Attend(fresh, size[0], size[1])))
        << ShapeString(size);
    EXPECT_TRUE(Near(y, *Attend(plain, size[0], size[1]), 1e-3))
        << ShapeString(size);
  }
  EXPECT_EQ(PlansOf(callable), 1);
}

TEST(ShapesTest, AFailedGuardSelectsAPlanWithoutThatAssumption) {
  const Callable callable = *Attention().Prepare({"x", "mask"}, {});
  const Callable plain =
      *Attention({.optimize = false}).Prepare({"x", "mask"}, {});
  for (const int64_t length : {4, 9}) {
    // The mask broadcasts along the batch.
    ASSERT_OK_AND_ASSIGN(const Tensor y,
                         Attend(callable, 3, length, {1, 1, 1, length}));
    EXPECT_TRUE(Near(y, *Attend(plain, 3, length, {1, 1, 1, length}), 1e-3));
  }
  EXPECT_EQ(PlansOf(callable), 2);
  ASSERT_OK_AND_ASSIGN(const Tensor empty, Attend(callable, 0, 6));
  EXPECT_EQ(empty.shape(), (Shape{0, 6, kWidth}));
}

TEST(ShapesTest, AFailedGuardMayBeTheRunsOwnError) {
  const Callable callable = *Attention().Prepare({"x", "mask"}, {});
  const absl::Status status = Attend(callable, 2, 5, {2, 1, 1, 4}).status();
  EXPECT_TRUE(absl::IsInvalidArgument(status));
  EXPECT_NE(status.message().find("cannot broadcast float32[2,3,5,5]"),
            std::string::npos)
      << status;
  EXPECT_TRUE(Attend(callable, 2, 5).ok());
}

TEST(ShapesTest, ABranchOnASizeIsDecidedByThePlan) {
  GraphBuilder g;
  const Value x = g.Input("x", DType::kFloat32, Shape{-1});
  const Value length =
      g.Apply("Gather",
              {g.Apply("Shape", {x}), g.Constant(Tensor::Scalar<int64_t>(0))});
  g.Output("y", g.Cond(
                    g.Apply("Less",
                            {length, g.Constant(Tensor::Scalar<int64_t>(10))}),
                    [&] { return Values{g.Apply("Neg", {x})}; },
                    [&] { return Values{g.Apply("ReduceSum", {x})}; })[0]);
  const Callable callable = *Engine().Load(g)->Prepare({"x"}, {});
  const std::vector<float> ones(30, 1);
  for (const int64_t size : {3, 20, 9, 10, 0, 30}) {
    Tensor y[1];
    ASSERT_OK(callable.Run({Tensor::View(ones.data(), {size})}, y));
    EXPECT_EQ(y[0].shape(), size < 10 ? Shape{size} : Shape());
    if (size > 0) {
      EXPECT_EQ(*y[0].data<float>(), size < 10 ? -1 : size);
    }
  }
  EXPECT_EQ(PlansOf(callable), 2);
}

TEST(ShapesTest, ALoopVariableOfOpenSizeLiesInTheArena) {
  GraphBuilder g;
  const Value x = g.Input("x", DType::kFloat32, Shape{-1, 8});
  const auto number = [&](int64_t value) {
    return g.Constant(Tensor::Scalar(value));
  };
  g.Output("y", g.While(
                    {number(0), g.Input("h", DType::kFloat32, Shape{-1, 8})},
                    [&](const Values& v) {
                      return g.Apply("Less", {v[0], number(5)});
                    },
                    [&](const Values& v) {
                      return Values{g.Apply("Add", {v[0], number(1)}),
                                    g.Apply("Add", {x, v[1]})};
                    })[1]);
  const Model model = *Engine().Load(g);
  EXPECT_EQ(Inspect(model, {{"x"}, {"h"}}, {}, "")->pooled_tensors, 0);
  const std::vector<float> ones(8000, 1);
  for (const Shape& rows :
       std::vector<Shape>{{2, 2}, {1000, 1000}, {3, 1}, {1, 1}}) {
    ASSERT_OK_AND_ASSIGN(
        const auto y,
        model.Run({{"x", Tensor::View(ones.data(), {rows[0], 8})},
                   {"h", Tensor::View(ones.data(), {rows[1], 8})}},
                  {}));
    EXPECT_EQ(y[0].shape(), (Shape{rows[0], 8}));
    EXPECT_EQ(std::ranges::count(y[0].values<float>(), 6.0F), rows[0] * 8);
  }
}

TEST(ShapesTest, CallablesShareTheirPackedWeights) {
  const Model model = Attention();
  const auto weights_of = [&](const std::vector<NamedTensor>& inputs) {
    std::vector<std::shared_ptr<Weight>> weights;
    const auto plan = Inspect(model, inputs, {}, "")->plan;
    for (const Work& work : plan->prepared.work) {
      if (!work.weights.empty()) weights.push_back(work.weights[1]);
    }
    return weights;
  };
  const auto first = weights_of({{"x"}, {"mask"}});
  EXPECT_EQ(first.size(), 3);
  EXPECT_EQ(first, weights_of({{"mask"}, {"x"}}));
}

TEST(ShapesTest, OnlyAFewOfManyBranchesHoldMemory) {
  GraphBuilder g;
  const Value x = g.Input("x", DType::kFloat32, Shape{-1, 1024});
  Values distances;
  for (int i = 0; i < 600; ++i) {
    const Value gap = g.Apply("Sub", {x, g.Constant(RandomFloats({1024}, i))});
    distances.push_back(
        g.Apply("ReduceSum", {g.Apply("Tanh", {gap}), g.Constant(Ints({1}))}));
  }
  g.Output("y", g.Concat(distances, 0));
  const Tensor rows = RandomFloats({256, 1024}, 1);
  ASSERT_OK_AND_ASSIGN(
      const Inspection inspection,
      Inspect(*Engine({.threads = 2}).Load(g), {{"x", rows}}, {}, ""));
  EXPECT_GT(inspection.strands, 100);
  EXPECT_LT(inspection.arena_bytes, 12 * rows.bytes());
}

int64_t ResidentBytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * getpagesize();
}

// Waits for as long as it takes, up to a time that only a fault would reach.
bool ResidentFallsBelow(int64_t bytes, absl::FunctionRef<void()> meanwhile) {
  for (int i = 0; i < 3000 && ResidentBytes() >= bytes; ++i) {
    meanwhile();
    absl::SleepFor(absl::Milliseconds(10));
  }
  return ResidentBytes() < bytes;
}

TEST(ShapesTest, MemoryFallsAfterOneHugeRequest) {
  GraphBuilder g;
  const Value size = g.Input("size", DType::kInt64, Shape{1});
  const Value x = g.Input("x", DType::kFloat32, Shape{-1});
  const Value column = g.Apply("Reshape", {x, g.Constant(Ints({-1, 1}))});
  g.Output("planned", g.Apply("ReduceMax", {g.Apply("Sub", {column, x})}));
  g.Output(
      "pooled",
      g.Apply("ReduceMax",
              {g.Apply("Fill", {size, g.Constant(Tensor::Scalar(1.0F))})}));
  const Model model = *Engine({.threads = 1}).Load(g);
  const auto run = [&](int64_t side) {
    ASSERT_OK(model
                  .Run({{"size", Ints({side * side})},
                        {"x", RandomFloats({side}, 1)}},
                       {})
                  .status());
  };
  run(10);
  constexpr int64_t kSide = 4096;
  const int64_t limit = ResidentBytes() + kSide * kSide * 2;
  run(kSide);
  EXPECT_GT(ResidentBytes(), limit + kSide * kSide * 4);
  EXPECT_TRUE(!kChildMayStartThreads || HoldsInAChild([&] {
    run(kSide);
    return ResidentFallsBelow(limit, [&] { run(10); });
  })) << "under small requests, in the child of a fork";
  EXPECT_TRUE(ResidentFallsBelow(limit, [] {})) << "with no request at all";
}

}  // namespace
}  // namespace sluice
