// Each graph is run node by node before and after it is optimised.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "absl/strings/str_join.h"
#include "graph/builder.h"
#include "graph/core_ops.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"
#include "graph/passes/optimize.h"
#include "kernels/run_kernel.h"
#include "tests/support/tensors.h"

namespace sluice {
namespace {

// An output with arithmetic, so that the tests read like the models' sources.
struct Term {
  Term Then(const Operation& operation) const {
    return {b, b->Add(operation, {output})};
  }
  Term With(const Op& op, Term other) const {
    return {b, b->Add(op, {output, other.output})};
  }
  Term Number(double value) const {
    return {b, b->Scalar(DType::kFloat32, value)};
  }
  Term Weights(const Shape& shape, uint32_t seed) const {
    return {b, b->Literal(RandomFloats(shape, seed))};
  }
  Term Pow(double exponent) const { return With(ops::kPow, Number(exponent)); }
  Term Clip(double low, double high) const {
    return {b, b->Add(ops::kClip,
                      {output, Number(low).output, Number(high).output})};
  }
  Term Mean(const Shape& axes = {-1}) const {
    return {b, b->Add(ops::kReduceMean({.keep_dims = true}),
                      {output, b->Ints(axes)})};
  }

  Term operator-() const { return Then(ops::kNeg); }
  Term operator+(Term y) const { return With(ops::kAdd, y); }
  Term operator-(Term y) const { return With(ops::kSub, y); }
  Term operator*(Term y) const { return With(ops::kMul, y); }
  Term operator/(Term y) const { return With(ops::kDiv, y); }
  Term operator+(double y) const { return *this + Number(y); }
  Term operator*(double y) const { return *this * Number(y); }
  Term operator/(double y) const { return *this / Number(y); }
  friend Term operator+(double x, Term y) { return y.Number(x) + y; }
  friend Term operator*(double x, Term y) { return y.Number(x) * y; }

  Builder* b;
  Output output;
};

Term Erf(Term x) { return x.Then(ops::kErf); }
Term Tanh(Term x) { return x.Then(ops::kTanh); }
Term Sigmoid(Term x) { return x.Then(ops::kSigmoid); }
Term Relu(Term x) { return x.Then(ops::kRelu); }
Term Relu6(Term x) { return x.Then(ops::kRelu6); }

using Formula = std::function<Term(Term)>;

Tensor RunNodeByNode(const Graph& graph, const Tensor& x) {
  std::vector<Tensor> values(graph.size());
  const Frames frames = AnalyzeFrames(graph).value();
  for (const NodeId id : frames.order) {
    const Node& node = graph[id];
    std::vector<Tensor> inputs;
    for (const Output input : node.inputs) inputs.push_back(values[input.node]);
    values[id] = node.op == &ops::kPlaceholder ? x
                 : inputs.empty() ? node.attrs.As<ops::ConstAttrs>().value
                                  : Apply(node.operation(), inputs).value();
  }
  return values[graph.fetches[0].output.node];
}

// The ops that are left, after checking that the result is the same.
std::string Fused(const Formula& formula, const Shape& shape = {6, 2, 19},
                  double tolerance = 1e-5) {
  Tensor x =
      Apply(ops::kMul, {RandomFloats(shape, 1), Tensor::Scalar(6.0F)}).value();
  x.mutable_data<float>()[0] = std::numeric_limits<float>::quiet_NaN();
  x.mutable_data<float>()[40] = std::numeric_limits<float>::infinity();
  x.mutable_data<float>()[80] = -std::numeric_limits<float>::infinity();
  Builder b;
  b.Fetch("y",
          formula({&b, b.Feed("x", TensorInfo::Of(DType::kFloat32, shape))})
              .output);
  Graph graph = std::move(b).Finish().value();
  const Tensor want = RunNodeByNode(graph, x);
  Folding folding(Evaluate);
  EXPECT_TRUE(Optimize(graph, folding).ok());
  EXPECT_TRUE(Near(RunNodeByNode(graph, x), want, tolerance));
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    if (!node.inputs.empty()) names.push_back(node.op->name);
  }
  std::ranges::sort(names);
  return absl::StrJoin(names, " ");
}

void ExpectAllBecome(const std::string& ops,
                     const std::vector<Formula>& formulas) {
  for (size_t i = 0; i < formulas.size(); ++i) {
    SCOPED_TRACE(i);
    EXPECT_EQ(Fused(formulas[i]), ops);
  }
}

void ExpectNoneHas(const std::string& op,
                   const std::vector<Formula>& formulas) {
  for (size_t i = 0; i < formulas.size(); ++i) {
    SCOPED_TRACE(i);
    EXPECT_EQ(Fused(formulas[i]).find(op), std::string::npos);
  }
}

constexpr double kRoot2 = 1.4142135623730951;

TEST(FusionTest, FindsGeluInAnyAssociation) {
  ExpectAllBecome(
      "Gelu",
      {[](Term x) { return x * (Erf(x * (1 / kRoot2)) + 1) * 0.5; },
       [](Term x) { return 0.5 * x * (1 + Erf(x / kRoot2)); },
       [](Term x) { return x * (0.5 * (1 + Erf(x / kRoot2))); },
       [](Term x) { return (0.5 + 0.5 * Erf(x / kRoot2)) * x; },
       [](Term x) { return 0.5 * x * (-x * (1 / kRoot2)).Then(ops::kErfc); }});
  ExpectAllBecome(
      "GeluTanh",
      {[](Term x) {
         return 0.5 * x * (1 + Tanh(0.7978845608 * (x + 0.044715 * x.Pow(3))));
       },
       [](Term x) {
         return 0.5 * x * (1 + Tanh(x * 0.7978845608 * (1 + 0.044715 * x * x)));
       },
       [](Term x) {
         return x * (0.5 *
                     (1 + Tanh(0.7978845608 * (x + 0.044715 * (x * (x * x))))));
       }});
}

TEST(FusionTest, LeavesWhatOnlyResemblesGelu) {
  ExpectNoneHas(
      "Gelu", {[](Term x) { return 0.5 * x * (1 + Erf(x / 1.42)); },
               [](Term x) { return 0.4 * x * (1 + Erf(x / kRoot2)); },
               [](Term x) { return 0.5 * x * (1 + Erf(Relu(x) / kRoot2)); },
               // NaN at infinity.
               [](Term x) { return 0.5 * x * (1 + Erf((x * 2 - x) / kRoot2)); },
               // Of a higher rank than x.
               [](Term x) {
                 const Term half = {
                     x.b, x.b->Literal(Make<float>({1, 1, 1, 1}, {0.5}))};
                 return half * x * (1 + Erf(x / kRoot2));
               }});
}

TEST(FusionTest, FindsSwishAndItsHardForms) {
  ExpectAllBecome("Swish", {[](Term x) { return Sigmoid(x) * x; }});
  EXPECT_EQ(Fused([](Term x) { return x * 2 * Sigmoid(x * 2); }), "Mul Swish");
  ExpectNoneHas("Swish", {[](Term x) { return x * Sigmoid(x * 1.702); },
                          [](Term x) { return x * Relu6(x + 2) / 6; }});
  ExpectAllBecome(
      "HardSwish",
      {[](Term x) { return x * (Relu6(x + 3) * (1.0 / 6)); },
       [](Term x) { return x * Relu6(x + 3) * 0.16666667; },
       [](Term x) { return (x + 3).Clip(0, 6) * x / 6; },
       [](Term x) {
         return x * Relu(x + 3).With(ops::kMinimum, x.Number(6)) / 6;
       },
       [](Term x) {
         return x * x.Then(ops::kHardSigmoid({.alpha = 1.0 / 6, .beta = 0.5}));
       }});
  ExpectAllBecome("HardSigmoid", {[](Term x) { return Relu6(x + 3) / 6; }});
}

TEST(FusionTest, FindsLeakyAndParametricRelu) {
  EXPECT_EQ(Fused([](Term x) { return (0.2 * x).With(ops::kMaximum, x); }),
            "LeakyRelu");
  EXPECT_EQ(Fused([](Term x) { return (2 * x).With(ops::kMaximum, x); }),
            "Maximum Mul");
  EXPECT_EQ(
      Fused([](Term x) { return Relu(x) + x.Weights({19}, 2) * Relu(-x); }),
      "Add PRelu");
  EXPECT_EQ(Fused([](Term x) {
              const Term positive = x.With(ops::kGreater, x.Number(0));
              const Term leak = x.Weights({19}, 2) * x;
              return Term{x.b, x.b->Add(ops::kSelect, {positive.output,
                                                       x.output, leak.output})};
            }),
            "PRelu");
}

Term InverseDeviation(Term x, const Shape& axes = {-1}) {
  const Term variance =
      x.With(ops::kSquaredDifference, x.Mean(axes)).Mean(axes);
  return (variance + 1e-3).Then(ops::kRsqrt);
}

TEST(FusionTest, FindsLayerNormAsEachExporterWritesIt) {
  ExpectAllBecome(
      "LayerNorm",
      {[](Term x) {
         return (x - x.Mean()) * InverseDeviation(x) * x.Weights({19}, 2) +
                x.Weights({19}, 3);
       },
       [](Term x) {
         return InverseDeviation(x, {1, 2}) * (x - x.Mean({1, 2}));
       },
       [](Term x) {
         const Term centered = x - x.Mean();
         const Term root = (centered.Pow(2).Mean() + 1e-5).Then(ops::kSqrt);
         return x.Weights({19}, 2) * (centered / root) +
                x.Weights({1, 2, 1}, 3);
       },
       [](Term x) {
         const Term f = InverseDeviation(x) * x.Weights({19}, 2);
         return x * f + (x.Weights({19}, 3) - x.Mean() * f);
       },
       [](Term x) {
         const Term f = InverseDeviation(x) * x.Weights({1, 1, 19}, 2);
         return x * f + (-x.Mean() * f + x.Weights({1, 1, 19}, 3));
       },
       [](Term x) {
         return x * InverseDeviation(x) + -x.Mean() * InverseDeviation(x);
       },
       [](Term x) {
         const Term root = ((x * x).Mean() + 1e-6).Then(ops::kSqrt);
         return x.Weights({19}, 2) * (x * (x.Number(1) / root));
       }});
}

TEST(FusionTest, LeavesOtherNormalisations) {
  ExpectNoneHas(
      "LayerNorm",
      {[](Term x) { return (x - x.Mean({1})) * InverseDeviation(x, {1}); },
       [](Term x) {
         return (x - x.Mean({1, 2})) * InverseDeviation(x);
       },
       [](Term x) {
         return x * InverseDeviation(x) + x.Mean() * InverseDeviation(x);
       }});
  EXPECT_EQ(Fused([](Term x) {
              return (x - x.Mean()) * InverseDeviation(x) *
                     x.Weights({2, 1, 1, 1}, 2);
            }),
            "LayerNorm Mul");
}

TEST(FusionTest, ChainsOfLargeTensorsGiveTheSameBits) {
  const Shape large = {37, 1301, 11};
  const Formula formula = [](Term x) {
    const Term y = (x * x.Weights({11}, 2)).Clip(-2, 3);
    const Term leaky = y.Then(ops::kLeakyRelu({.alpha = 0.3}));
    return (x.Number(1) / leaky - Tanh(y) * y.Pow(2)) /
               x.Weights({37, 1, 1}, 3) +
           y;
  };
  EXPECT_EQ(Fused(formula, large, 0), "ElementwiseChain");
  const Formula pair = [](Term x) { return Tanh(Relu(x)); };
  EXPECT_EQ(Fused(pair), "Relu Tanh");
  EXPECT_EQ(Fused(pair, {2'100'001}, 0), "ElementwiseChain");
  // What another node reads must still be written out.
  EXPECT_EQ(
      Fused([](Term x) { return Tanh(Relu(x)) - Relu(x).Mean(); }, large, 0),
      "ElementwiseChain ReduceMean Relu");
}

TEST(FusionTest, LongAndWideChainsAreCut) {
  const std::string ops = Fused(
      [](Term x) {
        for (int i = 0; i < 15; ++i) x = Tanh(x + x.Weights({129}, i)) * x;
        return x;
      },
      {4100, 129}, 0);
  EXPECT_EQ(
      ops,
      "ElementwiseChain ElementwiseChain ElementwiseChain ElementwiseChain");
}

}  // namespace
}  // namespace sluice
