#include "graph/ops/math/elementwise.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <fstream>
#include <functional>
#include <limits>
#include <numbers>

#include "absl/strings/str_split.h"
#include "kernels/math/rows.h"
#include "kernels/registry.h"
#include "tests/kernels/harness.h"

namespace sluice::kernel_test {
namespace {

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

Tensor CastTo(DType dtype, const Tensor& x) {
  return Apply(ops::kCast({.dtype = dtype}), {x}).value();
}

template <typename T>
Tensor Vector(absl::Span<const T> values) {
  return Tensor::Vector(values);
}

// The op on inputs that broadcast, with `f` applied to each set of elements.
Case Broadcasting(const Op& op, const std::vector<Tensor>& inputs,
                  absl::FunctionRef<double(const std::vector<double>&)> f) {
  TensorInfo all = TensorInfo::Of(DType::kBool, {});
  for (const Tensor& x : inputs) all = *Broadcast(all, TensorInfo::Constant(x));
  Case test{op, inputs, all.shape()};
  std::vector<double> elements;
  ForEachIndex(test.shape, [&](const Shape& index) {
    elements.clear();
    for (const Tensor& x : inputs)
      elements.push_back(DoubleAt(x, Position(x.shape(), index)));
    test.want.push_back(f(elements));
  });
  return test;
}

// Some leading axes dropped, and some others made 1.
Shape Thinned(Dice& dice, Shape shape) {
  if (dice.Roll(0, 2) == 0) return shape;
  shape.erase(shape.begin(), shape.begin() + dice.Roll(0, shape.size()));
  for (int64_t& dim : shape) dim = dice.Roll(0, 2) == 0 ? 1 : dim;
  return shape;
}

TEST(ElementwiseTest, AnyShapesBroadcastLikeNaiveLoops) {
  constexpr DType kTypes[] = {DType::kFloat32, DType::kFloat64, DType::kInt16,
                              DType::kInt32, DType::kInt64};
  Dice dice(1);
  for (int trial = 0; trial < 400; ++trial) {
    Shape shape(dice.Roll(0, 4));
    do {
      for (int64_t& dim : shape)
        dim = dice.Pick({0, 1, 2, 2, 3, 3, 5, 8, 16, 17, 97, 530});
    } while (NumElements(shape) > 6000 || NumElements(shape) < 0);
    const DType dtype = kTypes[std::max<int64_t>(dice.Roll(-2, 4), 0)];
    const auto operand = [&] { return dice.Fill(dtype, Thinned(dice, shape)); };
    const Tensor a = operand();
    const Tensor b = operand();
    const Tensor c = operand();
    const Tensor flags = *Apply(ops::kLess, {operand(), ScalarOf(dtype, 0)});
    SCOPED_TRACE(a.TypeString() + b.TypeString() + c.TypeString() +
                 flags.TypeString());
    const std::function<Case()> cases[] = {
        [&] {
          return Broadcasting(ops::kSub, {a, b},
                              [](auto& x) { return x[0] - x[1]; });
        },
        [&] {
          return Broadcasting(ops::kLess, {a, b},
                              [](auto& x) { return x[0] < x[1]; });
        },
        [&] {
          return Broadcasting(ops::kAddN, {a, b, c, a}, [](auto& x) {
            return x[0] + x[1] + x[2] + x[3];
          });
        },
        [&] {
          return Broadcasting(ops::kClip, {a, b, c}, [](auto& x) {
            return std::min(std::max(x[0], x[1]), x[2]);
          });
        },
        [&] {
          return Broadcasting(ops::kSelect, {flags, a, b},
                              [](auto& x) { return x[0] != 0 ? x[1] : x[2]; });
        }};
    Check(cases[std::max<int64_t>(dice.Roll(-2, 4), 0)](), 1e-6);
  }
}

TEST(ElementwiseTest, LargeWorkIsSplitWithoutChangingABit) {
  Dice dice(2);
  const Tensor x = dice.Fill(DType::kFloat32, {101, 3, 173});
  for (const Shape& shape :
       {Shape{}, Shape{173}, Shape{101, 1, 1}, Shape{3, 1}}) {
    Check(Broadcasting(ops::kMul, {dice.Fill(DType::kFloat32, shape), x},
                       [](auto& v) { return v[0] * v[1]; }),
          1e-6);
  }
  Check(Broadcasting(ops::kTanh, {x}, [](auto& v) { return std::tanh(v[0]); }),
        1e-6);
}

// Floats of all magnitudes, and more of those where functions bend.
Tensor Sweep() {
  std::vector<float> values = {kInf,  -kInf,    kNan,    0.0F,
                               -0.0F, 88.7228F, 88.7229F};
  for (int64_t bits = 1; bits < int64_t{1} << 32; bits += 1'000'003) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (int i = -3000; i < 3000; ++i) values.push_back(i * 0.00407F);
  for (int i = -1000; i < 1000; ++i) values.push_back(i * 4.3191F);
  return Vector<float>(values);
}

double Logistic(double x) { return 1 / (1 + std::exp(-x)); }

TEST(ElementwiseTest, VectorFunctionsAreAccurateEverywhere) {
  const struct {
    Operation operation;
    double (*exact)(double);
    double relative = 4e-7;
    double absolute = 2e-38;  // subnormal results may be 0
  } functions[] = {
      {ops::kExp, std::exp},
      {ops::kLog, std::log},
      {ops::kLog1p, std::log1p},
      {ops::kSin, std::sin},
      {ops::kCos, std::cos},
      {ops::kTanh, std::tanh, 5e-7},
      {ops::kErf, std::erf, 5e-7},
      {ops::kErfc, std::erfc, 5e-6},
      {ops::kFloor, std::floor, 0},
      {ops::kCeil, std::ceil, 0},
      {ops::kRound, std::nearbyint, 0},
      {ops::kRsqrt, [](double x) { return 1 / std::sqrt(x); }},
      {ops::kSigmoid, Logistic},
      {ops::kSwish, [](double x) { return x * Logistic(x); }, 4e-7, 1e-36},
      {ops::kSoftplus,
       [](double x) { return x > 40 ? x : std::log1p(std::exp(x)); }},
      {ops::kHardSwish,
       [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
      {ops::kGelu,
       [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); },
       4e-7, 2e-6},
      {ops::kGeluTanh,
       [](double x) {
         return x * Logistic(1.5957691216 * (x + 0.044715 * x * x * x));
       },
       4e-7, 2e-6},
      {ops::kElu({.alpha = 2, .scale = 3}),
       [](double x) { return 3 * (x < 0 ? 2 * std::expm1(x) : x); }},
      {ops::kLeakyRelu({.alpha = 0.25}),
       [](double x) { return x < 0 ? x / 4 : x; }, 0},
      {ops::kHardSigmoid({.alpha = 0.25, .beta = 0.5}),
       [](double x) { return std::clamp(x / 4 + 0.5, 0.0, 1.0); }, 4e-7, 0},
  };
  const Tensor x = Sweep();
  const auto check = [&](DType dtype) {
    for (const auto& [operation, exact, relative, absolute] : functions) {
      const Tensor y =
          CastTo(DType::kFloat32, *Apply(operation, {CastTo(dtype, x)}));
      for (int64_t i = 0; i < x.size(); ++i) {
        const float want = exact(x.data<float>()[i]);
        const float got = y.data<float>()[i];
        if (got == want || (std::isnan(got) && std::isnan(want))) continue;
        ASSERT_TRUE(std::isfinite(want) &&
                    std::abs(got - want) <=
                        absolute + relative * std::abs(want))
            << operation.op->name << "(" << x.data<float>()[i] << ") is " << got
            << ", off by " << got - want;
      }
    }
  };
  OnEveryTarget([&] { check(DType::kFloat32); });
  check(DType::kFloat64);
}

TEST(ElementwiseTest, AResultDoesNotDependOnItsPosition) {
  const Tensor x = Sweep();
  OnEveryTarget([&] {
    for (const Op* op : {&ops::kExp, &ops::kSin, &ops::kGelu, &ops::kSigmoid}) {
      const Tensor all = *Apply(*op, {x});
      for (int64_t i = 3; i < x.size(); i += 397) {
        if (std::isnan(all.data<float>()[i])) continue;
        EXPECT_EQ(
            *Apply(*op, {Tensor::Scalar(x.data<float>()[i])})->data<float>(),
            all.data<float>()[i]);
      }
    }
  });
}

TEST(ElementwiseTest, SaturatedActivationsAreExact) {
  const Tensor x = Vector<float>({-100, -11, 0, 11, 100});
  OnEveryTarget([&] {
    for (const Op* op : {&ops::kTanh, &ops::kErf}) {
      EXPECT_TRUE(Near(Apply(*op, {x}), Vector<float>({-1, -1, 0, 1, 1}), 0));
    }
    EXPECT_TRUE(Near(Apply(ops::kSigmoid, {Vector<float>({-100, 0, 100})}),
                     Vector<float>({0, 0.5, 1}), 0));
  });
}

TEST(ElementwiseTest, CommonPowersAgreeWithPow) {
  const Tensor x = Vector<float>({kNan, kInf, -kInf, 0.0F, -0.0F, -2, 3, 0.1F});
  for (const float exponent : {2.0F, 3.0F, -1.0F, 0.5F, 1.7F}) {
    Check(Broadcasting(ops::kPow, {x, Tensor::Scalar(exponent)},
                       [](auto& v) { return std::pow(v[0], v[1]); }),
          1e-6);
  }
}

Tensor Parse(absl::string_view text, DType dtype) {
  const std::vector<std::string> words = absl::StrSplit(text, ' ');
  return CastTo(dtype, Vector<std::string>(words));
}

// In TensorFlow, the sign of a zero from these depends on whether it falls in a
// whole vector or in the remainder. Sluice always answers as the remainder
// does.
bool HasNoFixedZero(const Op& op) {
  return std::ranges::count(
             std::array{&ops::kRelu, &ops::kRelu6, &ops::kMaximum,
                        &ops::kMinimum, &ops::kXdivy, &ops::kXlogy,
                        &ops::kXlog1py},
             &op) > 0;
}

// One line of edge_cases.txt; see make_edge_cases.py.
void CheckEdgeCase(const std::string& line) {
  const std::vector<std::string> parts = absl::StrSplit(line, "; ");
  const std::vector<std::string> head = absl::StrSplit(parts[0], ' ');
  SCOPED_TRACE(parts[0]);
  const Op* op = nullptr;
  for (const auto& entry : BuiltInKernels().entries()) {
    if (entry.op->name == head[0]) op = entry.op;
  }
  ASSERT_NE(op, nullptr);
  const DType dtype = head[1] == "float32" ? DType::kFloat32
                      : head[1] == "int32" ? DType::kInt32
                                           : DType::kInt64;
  std::vector<Tensor> inputs = {Parse(parts[1], dtype)};
  const int64_t size = inputs[0].size();
  if (head[2] == "pairs") {
    inputs = {*inputs[0].Reshaped({size, 1}), Parse(parts[2], dtype)};
  } else if (head[2] == "rows") {
    inputs = {*inputs[0].Reshaped({size / 3, 3})};
    if (op->max_inputs == 2) inputs.push_back(Tensor::Scalar(1));
  }
  ASSERT_OK_AND_ASSIGN(const Tensor got, Apply(*op, inputs));
  const Tensor want = *Parse(parts.back(), got.dtype()).Reshaped(got.shape());
  if (!IsFloat(got.dtype())) {
    EXPECT_TRUE(Near(got, want));
    return;
  }
  for (int64_t i = 0; i < got.size(); ++i) {
    const float x = got.data<float>()[i];
    const float y = want.data<float>()[i];
    EXPECT_TRUE(Near(Tensor::Scalar(x), Tensor::Scalar(y), 2e-6)) << "at " << i;
    if (x == 0 && y == 0 && !HasNoFixedZero(*op)) {
      EXPECT_EQ(std::signbit(x), std::signbit(y)) << "at " << i;
    }
  }
}

TEST(ElementwiseTest, EdgeCasesMatchTensorFlow) {
  OnEveryTarget([] {
    std::ifstream file("tests/kernels/math/edge_cases.txt");
    ASSERT_TRUE(file.is_open());
    for (std::string line; std::getline(file, line);) CheckEdgeCase(line);
  });
}

TEST(ElementwiseTest, IntegerDivisionByZeroFails) {
  const Tensor x = Vector<int32_t>({1, 2});
  for (const Op* op : {&ops::kDiv, &ops::kFloorDiv, &ops::kFloorMod,
                       &ops::kTruncateDiv, &ops::kTruncateMod}) {
    EXPECT_TRUE(FailsWith(Apply(*op, {x, Vector<int32_t>({1, 0})}),
                          "division by zero"));
    EXPECT_TRUE(Apply(*op, {Vector<int32_t>({}), Tensor::Scalar(0)}).ok());
  }
  EXPECT_TRUE(
      FailsWith(Apply(ops::kPow, {x, Tensor::Scalar(-1)}), "negative power"));
}

TEST(ElementwiseTest, IntegersWrap) {
  const Tensor lowest = Tensor::Scalar(std::numeric_limits<int64_t>::min());
  const Tensor minus_one = Tensor::Scalar<int64_t>(-1);
  EXPECT_TRUE(Near(Apply(ops::kFloorDiv, {lowest, minus_one}), lowest));
  EXPECT_TRUE(Near(Apply(ops::kFloorMod, {lowest, minus_one}),
                   Tensor::Scalar<int64_t>(0)));
  const Tensor top = Tensor::Scalar<uint16_t>(65535);
  EXPECT_TRUE(Near(Apply(ops::kMul, {top, top}), Tensor::Scalar<uint16_t>(1)));
  EXPECT_TRUE(Near(Apply(ops::kPow, {Vector<int32_t>({-3, 2, 0}),
                                     Vector<int32_t>({3, 32, 0})}),
                   Vector<int32_t>({-27, 0, 1})));
}

TEST(ElementwiseTest, EveryOpRunsOnEveryDTypeThatItsRuleTakes) {
  for (const auto table : {UnaryRowTable(), BinaryRowTable()}) {
    for (const RowEntry& entry : table) {
      for (int type = 1; type <= static_cast<int>(DType::kString); ++type) {
        const Tensor one =
            CastTo(static_cast<DType>(type), Vector<int32_t>({1, 1}));
        const auto result =
            Apply(*entry.op, std::vector(entry.op->min_inputs, one));
        EXPECT_TRUE(result.ok() || FailsWith(result, "the op does not take"))
            << entry.op->name;
      }
    }
  }
}

TEST(ElementwiseTest, WrongInputsAreNamed) {
  const Tensor x = Vector<float>({1, 2});
  EXPECT_TRUE(FailsWith(Apply(ops::kAdd, {x, Vector<float>({1, 2, 3})}),
                        "cannot broadcast float32[2] with float32[3]"));
  EXPECT_TRUE(FailsWith(Apply(ops::kAdd, {x, Tensor::Scalar(1)}),
                        "cannot mix float32 and int32"));
  EXPECT_TRUE(FailsWith(Apply(ops::kSelect, {x, x, x}), "must be bool"));
}

TEST(ElementwiseTest, StringsBroadcast) {
  const Tensor column = Make<std::string>({2, 1}, {"a", "b"});
  const Tensor row = Vector<std::string>({"b", ""});
  EXPECT_TRUE(Near(Apply(ops::kAdd, {column, row}),
                   Make<std::string>({2, 2}, {"ab", "a", "bb", "b"})));
  EXPECT_TRUE(Near(Apply(ops::kEqual, {column, row}),
                   Make<bool>({2, 2}, {false, false, true, false})));
  EXPECT_TRUE(
      Near(Apply(ops::kSelect, {Vector<bool>({true, false}), column, row}),
           Make<std::string>({2, 2}, {"a", "", "b", ""})));
}

TEST(ElementwiseTest, ComplexNumbersMultiplyAndComeApart) {
  const Tensor z =
      *Apply(ops::kComplex, {Tensor::Scalar(3.0F), Tensor::Scalar(4.0F)});
  const Tensor square = *Apply(ops::kMul, {z, z});
  EXPECT_TRUE(Near(Apply(ops::kReal, {square}), Tensor::Scalar(-7.0F)));
  EXPECT_TRUE(Near(Apply(ops::kImag, {*Apply(ops::kConj, {square})}),
                   Tensor::Scalar(-24.0F)));
  EXPECT_TRUE(Near(Apply(ops::kAbs, {square}), Tensor::Scalar(25.0F)));
}

TEST(ElementwiseTest, AddNTakesOneInputOrTenThousand) {
  const Tensor x = Vector<float>({1, -2});
  EXPECT_TRUE(Near(Apply(ops::kAddN, {x}), x, 0));
  EXPECT_TRUE(Near(Apply(ops::kAddN, {x, x}), Vector<float>({2, -4}), 0));
  EXPECT_TRUE(Near(Apply(ops::kAddN, std::vector(10'000, x)),
                   Vector<float>({1e4, -2e4}), 0));
}

TEST(CastTest, FloatsTruncateAndNeverTrap) {
  const Tensor x = Vector<float>({-1.9F, 300.5F, kNan, 1e20F, -0.0F});
  constexpr int32_t kLowest = std::numeric_limits<int32_t>::min();
  EXPECT_TRUE(Near(CastTo(DType::kInt32, x),
                   Vector<int32_t>({-1, 300, kLowest, kLowest, 0})));
  EXPECT_TRUE(
      Near(CastTo(DType::kUint8, x), Vector<uint8_t>({255, 44, 0, 0, 0})));
  EXPECT_TRUE(Near(CastTo(DType::kBool, x),
                   Vector<bool>({true, true, true, true, false})));
  EXPECT_TRUE(Near(CastTo(DType::kUint64, Tensor::Scalar(1e19)),
                   Tensor::Scalar<uint64_t>(10'000'000'000'000'000'000U)));
}

TEST(CastTest, SmallIntegersSurviveEveryPairOfDTypes) {
  const Tensor x = Vector<int32_t>({0, 1, 100});
  for (int from = 2; from <= static_cast<int>(DType::kComplex128); ++from) {
    for (int to = 2; to <= static_cast<int>(DType::kComplex128); ++to) {
      const Tensor y =
          CastTo(static_cast<DType>(to), CastTo(static_cast<DType>(from), x));
      EXPECT_TRUE(Near(CastTo(DType::kInt32, y), x)) << from << " to " << to;
    }
  }
}

TEST(CastTest, NumbersBecomeStringsAndComeBack) {
  const Tensor x = Vector<float>({0.1F, 1e6, 1e-7F, kNan, -kInf});
  const Tensor text =
      Vector<std::string>({"0.1", "1000000", "1e-07", "NaN", "-INF"});
  EXPECT_TRUE(Near(CastTo(DType::kString, x), text));
  EXPECT_TRUE(Near(CastTo(DType::kFloat32, text), x, 0));
  EXPECT_TRUE(Near(Parse("9007199254740993 -5 100.7", DType::kInt64),
                   Vector<int64_t>({9007199254740993, -5, 100})));
  EXPECT_TRUE(FailsWith(Apply(ops::kCast({.dtype = DType::kFloat32}),
                              {Vector<std::string>({"1x"})}),
                        "'1x' is not a number"));
}

}  // namespace
}  // namespace sluice::kernel_test
