// The passes that sink Transposes and simplify views.

#include <algorithm>
#include <random>
#include <vector>

#include "graph/analysis/frames.h"
#include "graph/builder.h"
#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "graph/ops/conv/conv.h"
#include "graph/ops/dims.h"
#include "graph/ops/image/image.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"
#include "graph/ops/math/reduce.h"
#include "graph/passes/optimize.h"
#include "graph/passes/prune.h"
#include "kernels/run_kernel.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

class LayoutTest : public testing::Test {
 protected:
  // With `vague`, the graph knows only the rank and the channels.
  Output Feed(const Shape& shape, bool vague = false) {
    feeds_.push_back(RandomFloats(shape, random_()));
    Shape dims = shape;
    if (vague) dims = {kUnknownDim, shape[1], kUnknownDim, kUnknownDim};
    return b_.Feed(absl::StrCat("x", feeds_.size()),
                   TensorInfo::Of(DType::kFloat32, dims));
  }
  Output Weights(const Shape& shape) {
    return b_.Literal(RandomFloats(shape, random_()));
  }
  Output Do(const Operation& operation, const Outputs& inputs) {
    return b_.Add(operation, inputs);
  }
  Output With(const Operation& operation, Output x, const Shape& list) {
    return Do(operation, {x, b_.Ints(list)});
  }
  Output Pad(Output x, const Shape& pads) {
    return Do(ops::kPad,
              {x, b_.Literal(Make<int64_t>({std::ssize(pads) / 2, 2}, pads))});
  }
  // A channels-first convolution, as an importer gives it.
  Output Conv(Output x, int64_t channels) {
    const Output filter = Weights({1, 1, b_.info(x).dim(1), channels});
    const Output y =
        Do(ops::kConv, {With(ops::kTranspose, x, {0, 2, 3, 1}), filter});
    return With(ops::kTranspose, y, {0, 3, 1, 2});
  }

  // Optimises the graph that computes `results`, and checks that it still does.
  void Compile(const Outputs& results) {
    for (const Output y : results) b_.Fetch("y", y);
    graph_ = std::move(b_).Finish().value();
    b_ = Builder();
    PruneTo(graph_, std::vector<bool>(graph_.size()));
    const auto wanted = Interpret();
    Folding folding(Evaluate);
    ASSERT_OK(Optimize(graph_, folding).status());
    const auto got = Interpret();
    feeds_.clear();
    failed_ = !got.ok();
    ASSERT_EQ(got.ok(), wanted.ok()) << got.status() << wanted.status();
    for (size_t i = 0; got.ok() && i < results.size(); ++i) {
      EXPECT_TRUE(Near((*got)[i], (*wanted)[i], 1e-4)) << "result " << i;
    }
  }
  int64_t Count(const Op& op) const {
    return std::ranges::count(graph_.nodes, &op, &Node::op);
  }

  int64_t Roll(int64_t count) { return random_() % count; }
  Output RandomStep(Output x, const Outputs& pool);

  Builder b_;
  Graph graph_;
  bool failed_ = false;
  std::mt19937 random_;

 private:
  absl::StatusOr<std::vector<Tensor>> Interpret() const {
    std::vector<std::vector<Tensor>> values(graph_.size());
    for (size_t i = 0; i < feeds_.size(); ++i) {
      values[graph_.feeds[i].output.node] = {feeds_[i]};
    }
    ASSIGN_OR_RETURN(const Frames frames, AnalyzeFrames(graph_));
    for (const NodeId id : frames.order) {
      const Node& node = graph_[id];
      std::vector<Tensor> inputs;
      for (const Output x : node.inputs)
        inputs.push_back(values[x.node][x.port]);
      if (!inputs.empty()) {
        ASSIGN_OR_RETURN(values[id], Evaluate(*node.op, node.attrs, inputs));
      } else if (node.op != &ops::kPlaceholder) {
        values[id] = {node.attrs.As<ops::ConstAttrs>().value};
      }
    }
    std::vector<Tensor> results;
    for (const auto& [name, y] : graph_.fetches) {
      results.push_back(values[y.node][y.port]);
    }
    return results;
  }

  std::vector<Tensor> feeds_;
};

TEST_F(LayoutTest, ResidualNetworkKeepsOnlyTheTransposeOfItsInput) {
  for (const bool vague : {false, true}) {
    Output x = Conv(Feed({2, 3, 5, 6}, vague), 4);
    for (int block = 0; block < 3; ++block) {
      Output y = Do(ops::kAdd, {Conv(x, 7), Weights({7, 1, 1})});
      y = Conv(Pad(Do(ops::kMul, {y, Do(ops::kSigmoid, {y})}),
                   {0, 0, 0, 0, 1, -1, 0, 0}),
               4);
      const Output pooled =
          With(ops::kReduceMean({.keep_dims = true}), y, {2, 3});
      y = Do(ops::kMul, {Do(ops::kSigmoid, {Conv(pooled, 4)}), y});
      x = Do(ops::kRelu, {Do(ops::kAdd, {x, y})});
    }
    Compile({With(ops::kReduceMean, x, {-1, -2})});
    EXPECT_EQ(Count(ops::kTranspose), 1);
  }
}

TEST_F(LayoutTest, FeaturePyramidHasTransposesOnlyAtItsEdges) {
  const Output image = Feed({1, 3, 4, 6});
  const Output halves =
      Do(ops::kSplit({.axis = 1, .num_outputs = 2}), {Conv(image, 8)});
  const Output small =
      Do(ops::kSlice, {halves, b_.Ints({0, 0}), b_.Ints({9, 9}),
                       b_.Ints({2, -1}), b_.Ints({2, 2})});
  const Output resized =
      With(ops::kResize({.interpolation = ops::Interpolation::kLinear}), small,
           {1, 4, 4, 6});
  const Output shuffled =
      Do(ops::kDepthToSpace({.block = 2, .channels_first = true}),
         {Conv(small, 8)});
  const Output joined = Do(ops::kConcat({.axis = 1}),
                           {resized, halves.WithPort(1), shuffled, image});
  Compile({Do(ops::kSoftmax({.axis = 1}), {Conv(joined, 5)})});
  EXPECT_EQ(Count(ops::kTranspose), 2);
}

TEST_F(LayoutTest, ShapesAreReadWithoutTransposing) {
  const Output y = Conv(Feed({2, 3, 5, 6}, /*vague=*/true), 4);
  Compile(
      {Do(ops::kShape({.start = 1}), {y}), With(ops::kReduceMax, y, {2, 3})});
  EXPECT_EQ(Count(ops::kTranspose), 1);
}

TEST_F(LayoutTest, PatchEmbeddingNeedsNoTransposeAfterItsConvolution) {
  const Output patches =
      With(ops::kReshape, Conv(Feed({2, 3, 4, 5}), 6), {2, 6, -1});
  Compile({With(ops::kTranspose, patches, {0, 2, 1})});
  EXPECT_EQ(Count(ops::kTranspose), 1);
}

TEST_F(LayoutTest, TransposeIsNotMultipliedBySinkingThroughASplit) {
  const Output parts = Do(ops::kSplit({.axis = 0, .num_outputs = 3}),
                          {With(ops::kTranspose, Feed({4, 5, 3}), {2, 0, 1})});
  Compile(b_.AllOutputs(parts));
  EXPECT_EQ(Count(ops::kTranspose), 1);
}

TEST_F(LayoutTest, NodesThatChangeNothingAreDropped) {
  Output x = With(ops::kReshape, Feed({1, 3, 4}), {3, 1, 4});
  x = With(ops::kTranspose, x, {1, 0, 2});
  x = Do(ops::kCast({.dtype = DType::kFloat32}), {x});
  x = Do(ops::kSlice, {x, b_.Ints({0}), b_.Ints({5})});
  x = With(ops::kBroadcastTo, Pad(x, {0, 0, 0, 0, 0, 0}), {1, 3, 4});
  Compile({Do(ops::kNeg, {x})});
  EXPECT_EQ(graph_.size(), 2);
}

TEST_F(LayoutTest, ReversingSliceAndShiftingPadStay) {
  const Output x = Do(ops::kSlice, {Feed({4}), b_.Ints({-1}), b_.Ints({-9}),
                                    b_.Ints({0}), b_.Ints({-1})});
  Compile({Pad(x, {1, -1})});
  EXPECT_EQ(Count(ops::kSlice) + Count(ops::kPad), 2);
}

TEST_F(LayoutTest, ReshapeThatFailsIsNotMergedAway) {
  const Output x = Feed({1, 3, 2, 2}, /*vague=*/true);
  Compile({With(ops::kReshape, With(ops::kReshape, x, {5, -1}), {-1})});
  EXPECT_TRUE(failed_);
}

TEST_F(LayoutTest, LongChainSinksInOneWalk) {
  Output x = With(ops::kTranspose, Feed({2, 3}), {1, 0});
  for (int i = 0; i < 2000; ++i) x = Do(ops::kNeg, {x});
  Compile({With(ops::kTranspose, x, {1, 0})});
  EXPECT_EQ(Count(ops::kTranspose), 0);
}

Output LayoutTest::RandomStep(Output x, const Outputs& pool) {
  const Shape dims = b_.info(x).shape();
  const int rank = static_cast<int>(dims.size());
  const int64_t axis = Roll(2 * rank) - rank;
  const Output other = pool[Roll(pool.size())];
  Shape list = ops::AllAxes(rank);
  std::ranges::shuffle(list, random_);
  switch (Roll(14)) {
    case 0:
      return Do(ops::kSub, {other, x});
    case 1:
      list.assign(dims.begin() + Roll(rank), dims.end());
      list[Roll(list.size())] = 1;
      return Do(ops::kMul, {x, Roll(2) ? Weights(list) : Feed(list)});
    case 2:
      return Do(ops::kConcat({.axis = axis}), {x, Roll(2) ? x : other});
    case 3:
      return Do(ops::kSplit({.axis = axis, .num_outputs = 2}), {x})
          .WithPort(Roll(2));
    case 4:
      list.resize(1 + Roll(rank));
      return With((Roll(2) ? ops::kReduceSum
                           : ops::kReduceMax)({.keep_dims = Roll(2) == 1}),
                  x, list);
    case 5:
      return Do(ops::kSlice, {x, b_.Ints({1}), b_.Ints({9}), b_.Ints({axis})});
    case 6:
      list.resize(2 * rank);
      for (int64_t& pad : list) pad = Roll(4) / 3;
      return Pad(x, list);
    case 7:
      return Do(ops::kSoftmax({.axis = axis}), {x});
    case 8:
      return With(ops::kResize({.axes = {axis}}), x, {3});
    case 9:
      return With(ops::kReshape, x,
                  Roll(2) ? Shape{2, -1, dims.back()} : Shape{dims[0], 1, -1});
    default:
      return With(ops::kTranspose, x, list);
  }
}

TEST_F(LayoutTest, RandomGraphsKeepTheirResults) {
  for (int trial = 0; trial < 600; ++trial) {
    SCOPED_TRACE(trial);
    Shape dims(2 + Roll(3));
    for (int64_t& dim : dims) dim = trial % 2 == 0 ? 2 : 1 + Roll(4);
    Outputs pool = {Feed(dims)};
    for (int step = 0; step < 14; ++step) {
      const Output x = Roll(3) > 0 ? pool.back() : pool[Roll(pool.size())];
      const Output y = RandomStep(x, pool);
      if (b_.info(y).rank() > 0 && b_.info(y).size() > 0) pool.push_back(y);
    }
    Compile({pool.back(), pool[Roll(pool.size())]});
    EXPECT_FALSE(failed_);
  }
}

}  // namespace
}  // namespace sluice
