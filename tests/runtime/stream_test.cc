#include <gtest/gtest.h>

#include <vector>

#include "graph/ops/array/array.h"
#include "kernels/growing.h"
#include "kernels/run_kernel.h"
#include "sluice/graph_builder.h"
#include "sluice/sluice.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

// `past_x` gathers each x along its last axis, and `sum` adds up each `add`.
Model Gatherer() {
  GraphBuilder g;
  const auto x = g.Input("x", DType::kFloat32, Shape{2, -1});
  const auto all =
      g.Concat({g.Input("past_x", DType::kFloat32, Shape{2, -1}), x}, 1);
  const auto sum = g.Apply("Add", {g.Input("sum", DType::kFloat32, Shape{2}),
                                   g.Input("add", DType::kFloat32, Shape{-1})});
  g.Output("negated", g.Apply("Neg", {all}));
  g.Output("present_x", all);
  g.Output("next_sum", sum);
  return Engine({.threads = 1}).Load(g).value();
}

Stream Start() {
  return Gatherer().NewStream({.state = {{"sum", "next_sum"}}}).value();
}

absl::StatusOr<Tensor> Step(const Stream& stream, float x,
                            const std::string& output = "present_x",
                            std::vector<NamedTensor> more = {}) {
  more.push_back({"x", Make<float>({2, 1}, {x, 10 * x})});
  more.push_back({"add", Tensor::Vector<float>({x})});
  ASSIGN_OR_RETURN(const auto outputs, stream.Run(more, {output}));
  return outputs[0].tensor;
}

TEST(StreamTest, StateStartsEmptyOrZeroAndGoesOn) {
  const Stream stream = Start();
  EXPECT_TRUE(Near(Step(stream, 1), Make<float>({2, 1}, {1, 10})));
  EXPECT_TRUE(Near(Step(stream, 2, "next_sum"), Tensor::Vector<float>({3, 3})));
  EXPECT_TRUE(Near(Step(stream, 3, "negated"),
                   Make<float>({2, 3}, {-1, -2, -3, -10, -20, -30})));
  stream.Reset();
  EXPECT_TRUE(Near(Step(stream, 4), Make<float>({2, 1}, {4, 40})));
}

TEST(StreamTest, AFailedStepChangesNothing) {
  const Stream stream = Start();
  ASSERT_OK(Step(stream, 1).status());
  const Tensor x = Make<float>({2, 1}, {7, 7});
  EXPECT_FALSE(
      stream.Run({{"x", x}, {"add", Tensor::Vector<float>({1, 2, 3})}}).ok());
  EXPECT_FALSE(stream
                   .Run({{"x", x}, {"add", Tensor::Vector<float>({1})}}, {},
                        {.deadline = absl::UnixEpoch()})
                   .ok());
  EXPECT_TRUE(FailsWith(
      Step(stream, 7, "negated", {{"past_x", Tensor::Vector<float>({1})}}),
      "'past_x' must be float32[2,?]"));
  EXPECT_TRUE(Near(Step(stream, 2), Make<float>({2, 2}, {1, 2, 10, 20})));
  EXPECT_TRUE(Near(Step(stream, 0, "next_sum"), Tensor::Vector<float>({3, 3})));
}

TEST(StreamTest, ForksGoTheirOwnWays) {
  const Stream stream = Start();
  ASSERT_OK(Step(stream, 1).status());
  ASSERT_OK_AND_ASSIGN(const Stream fork, stream.Fork());
  for (const float x : {2, 3}) {
    ASSERT_OK(Step(stream, x).status());
    ASSERT_OK(Step(fork, -x).status());
  }
  EXPECT_TRUE(
      Near(Step(stream, 4), Make<float>({2, 4}, {1, 2, 3, 4, 10, 20, 30, 40})));
  EXPECT_TRUE(Near(Step(fork, 4),
                   Make<float>({2, 4}, {1, -2, -3, 4, 10, -20, -30, 40})));
  EXPECT_TRUE(Near(Step(fork, 1, "next_sum"), Tensor::Vector<float>({1, 1})));
}

TEST(StreamTest, FedStateReplacesItsOwnAndIsNotKept) {
  const Stream stream = Start();
  ASSERT_OK(Step(stream, 9).status());
  float past[] = {1, 2, 3, 4};
  ASSERT_OK(Step(stream, 5, "negated", {{"past_x", Tensor::View(past, {2, 2})}})
                .status());
  past[0] = 0;
  EXPECT_TRUE(
      Near(Step(stream, 6), Make<float>({2, 4}, {1, 2, 5, 6, 3, 4, 50, 60})));
}

TEST(StreamTest, StateOutgrowsItsRoom) {
  const Stream stream = Start();
  std::vector<float> rows[2];
  for (uint32_t seed = 0; seed < 8; ++seed) {
    const Tensor x = RandomFloats({2, 20'000}, seed);
    for (int i = 0; i < x.size(); ++i)
      rows[i / x.dim(1)].push_back(x.data<float>()[i]);
    ASSERT_OK(
        stream.Run({{"x", x}, {"add", Tensor::Vector<float>({0})}}).status());
  }
  rows[0].push_back(1);
  rows[1].push_back(10);
  rows[0].insert(rows[0].end(), rows[1].begin(), rows[1].end());
  EXPECT_TRUE(Near(Step(stream, 1), Make<float>({2, 160'001}, rows[0])));
}

TEST(StreamTest, WhatCannotBeAStreamIsNamed) {
  EXPECT_TRUE(
      FailsWith(Gatherer().NewStream({.state = {{"sum", "nxt"}}}), "'nxt'"));
  const Stream open =
      Gatherer().NewStream({.state = {{"add", "next_sum"}}}).value();
  EXPECT_TRUE(FailsWith(open.Run({{"x", Make<float>({2, 1}, {1, 2})},
                                  {"sum", Tensor::Vector<float>({1, 2})}}),
                        "feed the input 'add'"));
}

TEST(AppendTest, OnlyTheFirstToGrowATensorGetsItsRoom) {
  const auto append = [](const Tensor& x, float more) {
    const Operation operation = ops::kAppend({.outlives_run = true});
    return Evaluate(*operation.op, operation.attrs,
                    {x, Tensor::Vector<float>({more})}, SIZE_MAX)
        .value()[0];
  };
  const Tensor two = append(Tensor::Vector<float>({1}), 2);
  const Tensor first = append(two, 3);
  const Tensor second = append(two, 4);
  EXPECT_TRUE(OutlivesRun(first));
  EXPECT_EQ(first.data(), two.data());
  EXPECT_TRUE(Near(first, Tensor::Vector<float>({1, 2, 3})));
  EXPECT_TRUE(Near(second, Tensor::Vector<float>({1, 2, 4})));
}

}  // namespace
}  // namespace sluice
