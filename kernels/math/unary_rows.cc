// The portable rows of the element-wise ops of one input.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "graph/ops/math/elementwise.h"
#include "kernels/math/arithmetic.h"
#include "kernels/math/rows.h"

namespace sluice {
namespace {

template <typename T, typename F>
void UnaryRow(const void* a, const void* b, void* out, size_t n) {
  const T* x = static_cast<const T*>(a);
  if constexpr (std::is_invocable_v<F, T>) {
    // Integer promotion is undone.
    using Y = std::conditional_t<std::is_integral_v<T>, T, decltype(F()(*x))>;
    for (size_t i = 0; i < n; ++i) {
      static_cast<Y*>(out)[i] = static_cast<Y>(F()(x[i]));
    }
  } else {
    const auto [first, second] = *static_cast<const Parameters*>(b);
    for (size_t i = 0; i < n; ++i) {
      static_cast<T*>(out)[i] = F()(x[i], first, second);
    }
  }
}

template <typename Types, typename F>
Row FindUnaryRow(DType dtype) {
  Row row = nullptr;
  Dispatch(Types(), dtype, [&]<typename T>() { row = UnaryRow<T, F>; });
  return row;
}

template <typename Types, typename F>
constexpr RowEntry Cheap(const Op& op, Types, F) {
  return {&op, FindUnaryRow<Types, F>, 0.3};
}

template <typename Types, typename F>
constexpr RowEntry Costly(const Op& op, Types, F) {
  return {&op, FindUnaryRow<Types, F>, 8};
}

template <typename T>
T Negated(T x) {
  return static_cast<T>(-Wrapping(x));
}

template <typename T>
T Sign(T x) {
  return IsNan(x) ? x : static_cast<T>((x > 0) - IsNegative(x));
}

// std::lgamma writes to a global variable.
template <typename T>
T LogGamma(T x) {
  int sign = 0;
  return static_cast<T>(lgamma_r(x, &sign));
}

double Digamma(double x) {
  constexpr double kPi = std::numbers::pi;
  double sum = 0;
  if (x == 0) return -std::numeric_limits<double>::infinity();
  if (x < 0) {
    const double fraction = x - std::round(x);
    if (fraction == 0) return std::numeric_limits<double>::quiet_NaN();
    sum = -kPi / std::tan(kPi * fraction);
    x = 1 - x;
  }
  // The asymptotic series is accurate from here on.
  for (; x < 16; x += 1) sum -= 1 / x;
  const double z = 1 / (x * x);
  const double series =
      z *
      (1. / 12 - z * (1. / 120 - z * (1. / 252 - z * (1. / 240 - z / 132))));
  return sum + std::log(x) - 0.5 / x - series;
}

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double Softplus(double x) {
  return Larger()(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

double Gelu(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }

double GeluTanh(double x) {
  const double scale = std::sqrt(2 / std::numbers::pi);
  return x / 2 * (1 + std::tanh(scale * (x + 0.044715 * x * x * x)));
}

template <typename T>
T Clip(T x, int low, int high) {
  return std::clamp(x, static_cast<T>(low), static_cast<T>(high));
}

constexpr auto kDoubleAndComplex = kDoubleType + kComplexTypes;
constexpr auto kUnchanged = [](auto x) { return x; };

// clang-format off
constexpr RowEntry kTable[] = {
  Cheap(ops::kNeg, kNumbersButFloat, [](auto x) { return Negated(x); }),
  Cheap(ops::kAbs, kIntegerTypes,
        [](auto x) { return IsNegative(x) ? Negated(x) : x; }),
  Cheap(ops::kAbs, kDoubleAndComplex, [](auto x) { return std::abs(x); }),
  Cheap(ops::kSign, kRealTypes, [](auto x) { return Sign(x); }),
  Costly(ops::kSign, kComplexTypes,
         [](auto x) { return std::abs(x) == 0 ? x : x / std::abs(x); }),
  Cheap(ops::kSquare, kNumbersButFloat, [](auto x) { return Times()(x, x); }),
  Cheap(ops::kReciprocal, kDoubleAndComplex,
        [](auto x) { return decltype(x){1} / x; }),
  Costly(ops::kSqrt, kDoubleAndComplex, [](auto x) { return std::sqrt(x); }),
  Costly(ops::kRsqrt, kDoubleAndComplex,
         [](auto x) { return decltype(x){1} / std::sqrt(x); }),
  Costly(ops::kExp, kDoubleAndComplex, [](auto x) { return std::exp(x); }),
  Costly(ops::kLog, kDoubleAndComplex, [](auto x) { return std::log(x); }),
  Costly(ops::kLog1p, kDoubleType, [](auto x) { return std::log1p(x); }),
  Costly(ops::kSin, kDoubleType, [](auto x) { return std::sin(x); }),
  Costly(ops::kCos, kDoubleType, [](auto x) { return std::cos(x); }),
  Costly(ops::kTanh, kDoubleType, [](auto x) { return std::tanh(x); }),
  Costly(ops::kErf, kDoubleType, [](auto x) { return std::erf(x); }),
  Costly(ops::kErfc, kDoubleType, [](auto x) { return std::erfc(x); }),
  Costly(ops::kExpm1, kFloatTypes, [](auto x) { return std::expm1(x); }),
  Costly(ops::kTan, kFloatTypes, [](auto x) { return std::tan(x); }),
  Costly(ops::kAsin, kFloatTypes, [](auto x) { return std::asin(x); }),
  Costly(ops::kAcos, kFloatTypes, [](auto x) { return std::acos(x); }),
  Costly(ops::kAtan, kFloatTypes, [](auto x) { return std::atan(x); }),
  Costly(ops::kSinh, kFloatTypes, [](auto x) { return std::sinh(x); }),
  Costly(ops::kCosh, kFloatTypes, [](auto x) { return std::cosh(x); }),
  Costly(ops::kAsinh, kFloatTypes, [](auto x) { return std::asinh(x); }),
  Costly(ops::kAcosh, kFloatTypes, [](auto x) { return std::acosh(x); }),
  Costly(ops::kAtanh, kFloatTypes, [](auto x) { return std::atanh(x); }),
  Costly(ops::kLgamma, kFloatTypes, [](auto x) { return LogGamma(x); }),
  Costly(ops::kDigamma, kFloatTypes,
         [](auto x) { return static_cast<decltype(x)>(Digamma(x)); }),

  Cheap(ops::kFloor, kDoubleType, [](auto x) { return std::floor(x); }),
  Cheap(ops::kFloor, kIntegerTypes, kUnchanged),
  Cheap(ops::kCeil, kDoubleType, [](auto x) { return std::ceil(x); }),
  Cheap(ops::kCeil, kIntegerTypes, kUnchanged),
  Cheap(ops::kRound, kDoubleType, [](auto x) { return std::nearbyint(x); }),
  Cheap(ops::kRound, kIntegerTypes, kUnchanged),
  Cheap(ops::kIsNan, kFloatTypes, [](auto x) { return std::isnan(x); }),
  Cheap(ops::kIsInf, kFloatTypes, [](auto x) { return std::isinf(x); }),
  Cheap(ops::kIsFinite, kFloatTypes, [](auto x) { return std::isfinite(x); }),

  Cheap(ops::kRelu, kRealsButFloat,
        [](auto x) { return IsNegative(x) ? 0 : x; }),
  Cheap(ops::kRelu6, kRealsButFloat, [](auto x) { return Clip(x, 0, 6); }),
  Costly(ops::kSigmoid, kDoubleType, [](auto x) { return Sigmoid(x); }),
  Costly(ops::kSoftplus, kDoubleType, [](auto x) { return Softplus(x); }),
  Costly(ops::kGelu, kDoubleType, [](auto x) { return Gelu(x); }),
  Costly(ops::kGeluTanh, kDoubleType, [](auto x) { return GeluTanh(x); }),
  Cheap(ops::kSoftsign, kDoubleType,
        [](auto x) { return x / (1 + std::abs(x)); }),
  Costly(ops::kSwish, kDoubleType, [](auto x) { return x * Sigmoid(x); }),
  Cheap(ops::kHardSwish, kDoubleType,
        [](auto x) { return x * Clip(x / 6 + 0.5, 0, 1); }),
  Cheap(ops::kLeakyRelu, kDoubleType,
        [](double x, double alpha, double) { return x > 0 ? x : alpha * x; }),
  Costly(ops::kElu, kDoubleType, [](double x, double alpha, double scale) {
    return scale * (x < 0 ? alpha * std::expm1(x) : x);
  }),
  Cheap(ops::kHardSigmoid, kDoubleType, [](double x, double alpha, double beta) {
    return Clip(alpha * x + beta, 0, 1);
  }),

  Cheap(ops::kLogicalNot, kBoolType, [](auto x) { return !x; }),
  Cheap(ops::kBitwiseNot, kIntegerTypes, [](auto x) { return ~x; }),
  Cheap(ops::kReal, kComplexTypes, [](auto x) { return x.real(); }),
  Cheap(ops::kImag, kComplexTypes, [](auto x) { return x.imag(); }),
  Costly(ops::kAngle, kComplexTypes, [](auto x) { return std::arg(x); }),
  Cheap(ops::kConj, kComplexTypes, [](auto x) { return std::conj(x); }),
};
// clang-format on

}  // namespace

absl::Span<const RowEntry> UnaryRowTable() { return kTable; }

}  // namespace sluice
