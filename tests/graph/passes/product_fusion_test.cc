#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "graph/analysis/frames.h"
#include "graph/builder.h"
#include "graph/core_ops.h"
#include "graph/ops/array/array.h"
#include "graph/ops/conv/conv.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/normalize.h"
#include "graph/ops/quantized/integer_products.h"
#include "graph/passes/optimize.h"
#include "kernels/run_kernel.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

class ProductFusionTest : public testing::Test {
 protected:
  Output Feed(const Tensor& value) {
    feeds_.push_back(value);
    return b_.Feed(absl::StrCat("x", feeds_.size()),
                   TensorInfo::Of(value.dtype(), value.shape()));
  }
  Output Feed(const Shape& shape) { return Feed(RandomFloats(shape, ++seed_)); }
  Output Weights(const Shape& shape) {
    return b_.Literal(RandomFloats(shape, ++seed_));
  }
  Output Number(float value) { return b_.Scalar(DType::kFloat32, value); }
  Output Pairs(const Shape& values) {
    return b_.Literal(
        Make<int64_t>({static_cast<int64_t>(values.size()) / 2, 2}, values));
  }
  Output Do(const Operation& operation, const Outputs& inputs) {
    return b_.Add(operation, inputs);
  }
  Output Dense() { return Do(ops::kMatMul, {Feed({5, 3}), Weights({3, 4})}); }
  Output Transpose(Output x, const Shape& perm) {
    return Do(ops::kTranspose, {x, b_.Ints(perm)});
  }

  // Optimises the graph that computes `y`, checks that it still does, and
  // returns its ops but for views, sorted.
  std::string Fused(Output y) {
    b_.Fetch("y", y);
    Graph graph = std::move(b_).Finish().value();
    b_ = Builder();
    const Tensor want = Interpret(graph);
    Folding folding(Evaluate);
    EXPECT_EQ(Optimize(graph, folding).status(), absl::OkStatus());
    EXPECT_TRUE(Near(Interpret(graph), want));
    feeds_.clear();
    std::vector<std::string> names;
    for (const Node& node : graph.nodes) {
      if (!node.inputs.empty() && node.op != &ops::kReshape &&
          node.op != &ops::kSqueeze && node.op != &ops::kExpandDims) {
        names.emplace_back(node.op->name);
      }
    }
    std::ranges::sort(names);
    return absl::StrJoin(names, " ");
  }

  Builder b_;

 private:
  Tensor Interpret(const Graph& graph) const {
    std::vector<Tensor> values(graph.size());
    for (size_t i = 0; i < feeds_.size(); ++i) {
      values[graph.feeds[i].output.node] = feeds_[i];
    }
    const Frames frames = AnalyzeFrames(graph).value();
    for (const NodeId id : frames.order) {
      const Node& node = graph[id];
      std::vector<Tensor> inputs;
      for (const Output input : node.inputs)
        inputs.push_back(values[input.node]);
      if (!inputs.empty()) {
        values[id] = Evaluate(*node.op, node.attrs, inputs).value()[0];
      } else if (node.op != &ops::kPlaceholder) {
        values[id] = node.attrs.As<ops::ConstAttrs>().value;
      }
    }
    return values[graph.fetches[0].output.node];
  }

  std::vector<Tensor> feeds_;
  uint32_t seed_ = 0;
};

TEST_F(ProductFusionTest, ConvTakesBiasBatchNormResidualAndActivation) {
  Output y = Do(ops::kConv, {Feed({1, 5, 5, 3}), Weights({2, 2, 3, 6})});
  y = Do(ops::kAdd, {y, Weights({6})});
  y = Do(ops::kSub, {y, Weights({1, 1, 6})});
  y = Do(ops::kMul, {Weights({6}), y});
  y = Do(ops::kDiv, {y, Number(3)});
  y = Do(ops::kAdd, {Feed({1, 4, 4, 6}), y});
  EXPECT_EQ(Fused(Do(ops::kRelu6, {y})), "Conv");
}

TEST_F(ProductFusionTest, ConvsAroundADepthwiseOneJoinItIfTheImageIsLarge) {
  const auto block = [&](int64_t side, bool shares_expansion) {
    const Output x = Feed({1, side, side, 4});
    const Output wide =
        Do(ops::kRelu6, {Do(ops::kConv, {x, Weights({1, 1, 4, 32})})});
    Output y = Do(ops::kConv({.window = {.pads = Shape(4, 1)}}),
                  {wide, Weights({3, 3, 1, 32})});
    if (shares_expansion) y = Do(ops::kAdd, {y, wide});
    return Do(ops::kAdd, {Do(ops::kConv, {y, Weights({1, 1, 32, 4})}), x});
  };
  EXPECT_EQ(Fused(block(64, false)), "ConvChain");
  EXPECT_EQ(Fused(block(64, true)), "Conv Conv Conv");
  EXPECT_EQ(Fused(block(8, false)), "Conv Conv Conv");
}

TEST_F(ProductFusionTest, MatMulTakesEveryActivation) {
  for (const Operation& activation : std::initializer_list<Operation>{
           ops::kRelu, ops::kRelu6, ops::kLeakyRelu({.alpha = 0.3}),
           ops::kSigmoid, ops::kTanh, ops::kSwish,
           ops::kHardSigmoid({.alpha = 0.3, .beta = 0.4}), ops::kHardSwish,
           ops::kGelu, ops::kGeluTanh}) {
    EXPECT_EQ(Fused(Do(activation, {Dense()})), "MatMul");
  }
  EXPECT_EQ(Fused(Do(ops::kClip, {Dense(), Number(-0.1), Number(0.2)})),
            "MatMul");
  EXPECT_EQ(Fused(Do(ops::kMinimum, {Do(ops::kRelu, {Dense()}), Number(0.2)})),
            "MatMul");
}

TEST_F(ProductFusionTest, WorkAfterAnActivationStaysAfterIt) {
  EXPECT_EQ(Fused(Do(ops::kAdd, {Do(ops::kRelu, {Dense()}), Weights({4})})),
            "Add MatMul");
  EXPECT_EQ(Fused(Do(ops::kMinimum, {Do(ops::kRelu, {Dense()}), Number(-1)})),
            "MatMul Minimum");
}

TEST_F(ProductFusionTest, OnlyChannelsAndWholeResidualsAreAbsorbed) {
  EXPECT_EQ(Fused(Do(ops::kAdd, {Dense(), Weights({5, 1})})), "Add MatMul");
  EXPECT_EQ(Fused(Do(ops::kAdd, {Dense(), Feed({2, 5, 4})})), "Add MatMul");
  EXPECT_EQ(Fused(Do(ops::kMul, {Dense(), Weights({1, 1, 4})})), "MatMul Mul");
  EXPECT_EQ(Fused(Do(ops::kSub, {Weights({4}), Dense()})), "MatMul Sub");
}

TEST_F(ProductFusionTest, AProductWithTwoReadersIsNotRepeated) {
  const Output y = Dense();
  EXPECT_EQ(Fused(Do(ops::kSub, {Do(ops::kRelu, {y}), y})), "MatMul Relu Sub");
}

TEST_F(ProductFusionTest, InfinitiesAreNotRegrouped) {
  Output y = Do(ops::kAdd, {Dense(), Weights({4})});
  EXPECT_EQ(Fused(Do(ops::kMul, {y, Number(kInfinity)})), "MatMul Mul");
  y = Do(ops::kMatMul,
         {Feed(Make<float>({1, 1}, {kInfinity})), Weights({1, 2})});
  y = Do(ops::kMul, {Do(ops::kMul, {y, Number(1e-30)}), Number(1e-30)});
  EXPECT_EQ(Fused(y), "MatMul Mul");
}

TEST_F(ProductFusionTest, ReshapesThatKeepTheChannelsAreSeenThrough) {
  Output y = Do(ops::kReshape, {Dense(), b_.Ints({5, 1, 4})});
  y = Do(ops::kAdd, {Do(ops::kAdd, {y, Weights({4})}), Feed({5, 1, 4})});
  EXPECT_EQ(Fused(Do(ops::kTanh, {y})), "MatMul");
  y = Do(ops::kReshape, {Dense(), b_.Ints({4, 5})});
  EXPECT_EQ(Fused(Do(ops::kAdd, {y, Weights({5})})), "Add MatMul");
}

TEST_F(ProductFusionTest, IntegerMatMulTakesAComputedScaleAndWhatFollows) {
  for (const Shape& scale : {Shape{}, Shape{2}}) {
    Output y =
        Do(ops::kIntegerMatMul,
           {Feed(Make<uint8_t>({1, 3}, {1, 200, 7})),
            b_.Literal(Make<int8_t>({3, 2}, {1, -2, 3, 4, -5, 6})),
            Feed(Tensor::Scalar<uint8_t>(9)), b_.Scalar(DType::kInt8, 1)});
    y = Do(ops::kCast({.dtype = DType::kFloat32}), {y});
    y = Do(ops::kAdd, {Do(ops::kMul, {y, Feed(scale)}), Weights({2})});
    EXPECT_EQ(Fused(Do(ops::kGelu, {y})),
              scale.empty() ? "BroadcastTo IntegerMatMul" : "IntegerMatMul");
  }
}

TEST_F(ProductFusionTest, ConvTakesZeroPaddingAndNoOtherKind) {
  const auto padded = [&](const Shape& pads, float fill) {
    const Output x =
        Do(ops::kPad, {Feed({1, 4, 5, 2}), Pairs(pads), Number(fill)});
    return Do(ops::kConv({.window = {.strides = Shape{2, 1},
                                     .pads = Shape{0, 1, 0, 0}}}),
              {x, Weights({3, 3, 2 + pads.back(), 3})});
  };
  EXPECT_EQ(Fused(padded({0, 0, 1, 2, 3, 0, 0, 0}, 0)), "Conv");
  EXPECT_EQ(Fused(padded({0, 0, 1, 2, 3, 0, 0, 0}, 1)), "Conv Pad");
  EXPECT_EQ(Fused(padded({0, 0, 1, 2, 3, 0, 0, 1}, 0)), "Conv Pad");
  EXPECT_EQ(Fused(padded({0, 0, 1, 2, -1, 0, 0, 0}, 0)), "Conv Pad");
}

TEST_F(ProductFusionTest, SpaceToBatchAroundConvIsADilation) {
  Output y = Do(ops::kSpaceToBatch,
                {Feed({2, 7, 8, 2}), b_.Ints({2, 3}), Pairs({2, 3, 3, 4})});
  y = Do(ops::kConv, {y, Weights({3, 3, 2, 3})});
  y = Do(ops::kBatchToSpace, {y, b_.Ints({2, 3}), Pairs({0, 1, 0, 1})});
  EXPECT_EQ(Fused(Do(ops::kRelu, {y})), "Conv");

  y = Do(ops::kSpaceToBatch, {Feed({1, 9, 2}), b_.Ints({4}), Pairs({8, 3})});
  y = Do(ops::kExpandDims, {y, b_.Ints({1})});
  y = Do(ops::kConv, {y, Weights({1, 3, 2, 3})});
  y = Do(ops::kSqueeze, {y, b_.Ints({1})});
  EXPECT_EQ(Fused(Do(ops::kBatchToSpace, {y, b_.Ints({4}), Pairs({0, 3})})),
            "Conv");
}

TEST_F(ProductFusionTest, TransposedOperandsAreReadWhereTheyLie) {
  const Output a = Transpose(Feed({3, 2, 5}), {1, 0, 2});
  const Output b = Transpose(Feed({5, 4, 2}), {2, 1, 0});
  EXPECT_EQ(Fused(Do(ops::kMatMul({.transpose_b = true}), {a, b})), "MatMul");
}

TEST_F(ProductFusionTest, AttentionTakesItsTransposesScalesAndMask) {
  for (const int64_t axis : {-1, 2}) {
    const Output q =
        Do(ops::kMul, {Transpose(Feed({2, 5, 3, 4}), {0, 2, 1, 3}), Number(2)});
    const Output k = Transpose(Feed({2, 6, 3, 4}), {0, 2, 3, 1});
    const Output v = Transpose(Feed({2, 6, 3, 7}), {0, 2, 1, 3});
    Output y = Do(ops::kDiv, {Do(ops::kMatMul, {q, k}), Number(3)});
    // The second sequence is masked entirely, which gives NaN.
    std::vector<float> mask(12, -kInfinity);
    std::fill_n(mask.begin(), 4, 0);
    y = Do(ops::kAdd, {Feed(Make<float>({2, 1, 1, 6}, mask)), y});
    y = Do(ops::kMatMul, {Do(ops::kSoftmax({.axis = axis}), {y}), v});
    const std::string left = Fused(Transpose(y, {0, 2, 1, 3}));
    if (axis == -1) {
      EXPECT_EQ(left, "Attention");
    } else {
      EXPECT_NE(left.find("Softmax"), std::string::npos) << left;
    }
  }
}

TEST_F(ProductFusionTest, AttentionTakesZerosForNansAndNoOtherValue) {
  const auto attend = [&](int64_t keys, float fill) {
    // Rows that are all masked, hold a NaN, hold infinity, and are ordinary.
    std::vector<float> mask(4 * keys);
    std::fill_n(mask.begin(), keys, -kInfinity);
    mask[2 * keys - 1] = std::numeric_limits<float>::quiet_NaN();
    mask[3 * keys - 1] = kInfinity;
    Output y = Do(ops::kMatMul, {Feed({2, 4, 3}), Feed({2, 3, keys})});
    y = Do(ops::kAdd, {y, Feed(Make<float>({4, keys}, mask))});
    y = Do(ops::kSoftmax, {y});
    y = Do(ops::kSelect, {Do(ops::kIsNan, {y}), Number(fill), y});
    return Fused(Do(ops::kMatMul, {y, Feed({2, keys, 5})}));
  };
  EXPECT_EQ(attend(3, 0), "Attention");
  EXPECT_EQ(attend(50, 0), "Attention");
  EXPECT_NE(attend(3, 1).find("Select"), std::string::npos);
}

}  // namespace
}  // namespace sluice
