// Elementary functions and activations on vectors of float. Each is within a
// few units in the last place, treats NaN and infinities as <cmath> does, and
// computes every lane alone. The coefficients are minimax fits for relative
// error.

// Highway includes this file once per target.
#if defined(KERNELS_SIMD_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef KERNELS_SIMD_VECTOR_MATH_INL_H_
#undef KERNELS_SIMD_VECTOR_MATH_INL_H_
#else
#define KERNELS_SIMD_VECTOR_MATH_INL_H_
#endif

#include <cstdint>
#include <limits>

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE::math {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Ints = hn::RebindToSigned<Floats>;
using Vector = hn::Vec<Floats>;

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
// Adding this rounds a small number to an integer, left in the low bits.
inline constexpr float kRounder = 0x1.8p23F;
// ln 2, split so that small multiples of the first part are exact.
inline constexpr float kLn2High = 0.693359375F;
inline constexpr float kLn2Low = -2.12194440e-4F;

HWY_INLINE Vector Splat(float x) { return hn::Set(Floats(), x); }

// c0 + c1 * x + c2 * x^2 + ...
template <typename... Rest>
HWY_INLINE Vector Polynomial(Vector x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat(c0);
  } else {
    return hn::MulAdd(Polynomial(x, rest...), x, Splat(c0));
  }
}

// max(x, low) and min(x, high). They give `x` if the two are equal or
// unordered.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
HWY_INLINE Vector AtLeast(Vector x, Vector low) { return hn::Max(low, x); }
HWY_INLINE Vector AtMost(Vector x, Vector high) { return hn::Min(high, x); }
#else
HWY_INLINE Vector AtLeast(Vector x, Vector low) {
  return hn::IfThenElse(hn::Lt(x, low), low, x);
}
HWY_INLINE Vector AtMost(Vector x, Vector high) {
  return hn::IfThenElse(hn::Gt(x, high), high, x);
}
#endif

// Keeps a NaN in `x`.
HWY_INLINE Vector Clip(Vector x, float low, float high) {
  return AtMost(AtLeast(x, Splat(low)), Splat(high));
}

// NaN if either is.
HWY_INLINE Vector Maximum(Vector a, Vector b) {
  return hn::IfThenElse(hn::IsNaN(b), b, AtLeast(a, b));
}
HWY_INLINE Vector Minimum(Vector a, Vector b) {
  return hn::IfThenElse(hn::IsNaN(b), b, AtMost(a, b));
}

// e^x = 2^n * (1 + fraction), for x in the range of normal results.
struct ExpParts {
  HWY_INLINE explicit ExpParts(Vector x)
      : rounded(hn::MulAdd(x, Splat(1.44269504F), Splat(kRounder))) {
    const Vector n = hn::Sub(rounded, Splat(kRounder));
    const Vector r =
        hn::NegMulAdd(n, Splat(kLn2Low), hn::NegMulAdd(n, Splat(kLn2High), x));
    const Vector tail = Polynomial(r, 0.499999981F, 0.166665432F, 0.0416672018F,
                                   0.00836658038F, 0.00138825093F);
    fraction = hn::MulAdd(hn::Mul(r, r), tail, r);
  }

  // y * 2^n.
  HWY_INLINE Vector Scale(Vector y) const {
    const auto exponent = hn::ShiftLeft<23>(hn::BitCast(Ints(), rounded));
    return hn::BitCast(Floats(), hn::Add(hn::BitCast(Ints(), y), exponent));
  }

  Vector rounded;
  Vector fraction;
};

// Exp for x <= 0; garbage for NaN. Subnormal results, which are slow to compute
// with, become 0 as they do in TensorFlow.
HWY_INLINE Vector ExpOfNonPositive(Vector x) {
  const ExpParts parts(x);
  return hn::IfThenZeroElse(hn::Lt(x, Splat(-87.3365F)),
                            parts.Scale(hn::Add(parts.fraction, Splat(1))));
}

HWY_INLINE Vector Exp(Vector x) {
  return hn::IfThenElse(hn::Le(x, Splat(88.72283F)), ExpOfNonPositive(x),
                        hn::Add(x, Splat(kInfinity)));
}

// e^x - 1 for x <= 0.
HWY_INLINE Vector Expm1OfNonPositive(Vector x) {
  const ExpParts parts(AtLeast(x, Splat(-20)));
  const Vector power = parts.Scale(Splat(1));
  return hn::MulAdd(parts.fraction, power, hn::Sub(power, Splat(1)));
}

HWY_INLINE Vector Log(Vector x) {
  const auto subnormal = hn::Lt(x, Splat(std::numeric_limits<float>::min()));
  const Vector normal =
      hn::IfThenElse(subnormal, hn::Mul(x, Splat(0x1p23F)), x);
  // normal = 2^n * (1 + m), with 1 + m between sqrt(1/2) and sqrt(2).
  const auto bits = hn::BitCast(Ints(), normal);
  const auto exponent = hn::ShiftRight<23>(
      hn::Sub(bits, hn::BitCast(Ints(), Splat(0.70710678F))));
  const Vector m =
      hn::Sub(hn::BitCast(Floats(), hn::Sub(bits, hn::ShiftLeft<23>(exponent))),
              Splat(1));
  const Vector n = hn::Sub(hn::ConvertTo(Floats(), exponent),
                           hn::IfThenElseZero(subnormal, Splat(23)));
  const Vector tail = Polynomial(m, -0.499999883F, 0.333333256F, -0.250015842F,
                                 0.200019819F, -0.166090655F, 0.141816833F,
                                 -0.132429661F, 0.129052259F, -0.0762276619F);
  Vector y = hn::MulAdd(hn::Mul(m, m), tail, hn::Mul(n, Splat(kLn2Low)));
  y = hn::MulAdd(n, Splat(kLn2High), hn::Add(y, m));
  y = hn::IfThenElse(hn::Lt(x, Splat(kInfinity)), y, x);
  y = hn::IfThenElse(hn::Lt(x, Splat(0)), Splat(kNan), y);
  return hn::IfThenElse(hn::Eq(x, Splat(0)), Splat(-kInfinity), y);
}

HWY_INLINE Vector Log1p(Vector x) {
  // The ratio undoes the rounding of the sum.
  const Vector sum = hn::Add(x, Splat(1));
  const Vector y = hn::Mul(Log(sum), hn::Div(x, hn::Sub(sum, Splat(1))));
  return hn::IfThenElse(
      hn::Or(hn::Eq(sum, Splat(1)), hn::Eq(x, Splat(kInfinity))), x, y);
}

// The rational functions of Tanh and Erf pass 1 just before x is cut off, so
// that they saturate at exactly 1.
HWY_INLINE Vector Tanh(Vector x) {
  x = Clip(x, -10, 10);
  const Vector z = hn::Mul(x, x);
  const Vector p = Polynomial(z, 1.0F, 0.133810093F, 0.00349556875F,
                              2.06087627e-05F, 1.33542153e-08F);
  const Vector q = Polynomial(z, 1.0F, 0.467143249F, 0.0258769085F,
                              0.000328560311F, 7.77637648e-07F);
  return Clip(hn::Div(hn::Mul(x, p), q), -1, 1);
}

HWY_INLINE Vector Erf(Vector x) {
  x = Clip(x, -4.2F, 4.2F);
  const Vector z = hn::Mul(x, x);
  const Vector p = Polynomial(z, 1.12837915F, 0.189670354F, 0.052668483F,
                              0.00373848098F, 0.000285062272F, 2.06640548e-06F);
  const Vector q = Polynomial(z, 1.0F, 0.501423756F, 0.113820357F,
                              0.0149145474F, 0.00115740353F, 3.82693273e-05F);
  return Clip(hn::Div(hn::Mul(x, p), q), -1, 1);
}

// The rounding of x^2 shows in the far tail, up to a relative 5e-6.
HWY_INLINE Vector Erfc(Vector x) {
  const Vector t = hn::Div(Splat(2), hn::Add(hn::Abs(x), Splat(2)));
  const Vector p =
      Polynomial(hn::Sub(t, Splat(0.5F)), 0.510791371F, 0.687160985F,
                 0.558939438F, 0.145739556F, -0.171873149F, -0.102967364F,
                 0.0953400914F, 0.0480992454F, -0.0588471423F);
  const Vector y =
      hn::Mul(hn::Mul(t, p), ExpOfNonPositive(hn::Neg(hn::Mul(x, x))));
  return hn::IfThenElse(hn::Lt(x, Splat(0)), hn::Sub(Splat(2), y), y);
}

// Sine and Cosine hold for |x| up to this.
inline constexpr float kLargestAngle = 4096;

// sin(x - turns * pi), negated if the last bit of `parity` is set.
HWY_INLINE Vector ReducedSine(Vector x, Vector turns, Vector parity) {
  // Four pieces of pi, whose products with `turns` are exact but for the last.
  x = hn::NegMulAdd(turns, Splat(0x1.92p1F), x);
  x = hn::NegMulAdd(turns, Splat(0x1.fb4p-11F), x);
  x = hn::NegMulAdd(turns, Splat(0x1.444p-23F), x);
  x = hn::NegMulAdd(turns, Splat(0x1.68c234p-38F), x);
  const Vector y =
      hn::Mul(x, Polynomial(hn::Mul(x, x), 1.0F, -0.1666666F, 0.00833307329F,
                            -0.000198099103F, 2.60605966e-06F));
  const auto sign = hn::ShiftLeft<31>(hn::BitCast(Ints(), parity));
  return hn::Xor(Clip(y, -1, 1), hn::BitCast(Floats(), sign));
}

HWY_INLINE Vector Sine(Vector x) {
  const Vector rounded = hn::MulAdd(x, Splat(0.318309886F), Splat(kRounder));
  return ReducedSine(x, hn::Sub(rounded, Splat(kRounder)), rounded);
}

HWY_INLINE Vector Cosine(Vector x) {
  const Vector rounded =
      hn::Add(hn::MulAdd(x, Splat(0.318309886F), Splat(0.5F)), Splat(kRounder));
  const Vector turns = hn::Sub(hn::Sub(rounded, Splat(kRounder)), Splat(0.5F));
  // The polynomial falls a rounding error short of 1 at its end.
  return hn::IfThenElse(hn::Lt(hn::Abs(x), Splat(1e-4F)), Splat(1),
                        ReducedSine(x, turns, rounded));
}

HWY_INLINE Vector Sigmoid(Vector x) {
  return hn::Div(Splat(1), hn::Add(Splat(1), Exp(hn::Neg(x))));
}

HWY_INLINE Vector Swish(Vector x) {
  return hn::Div(x, hn::Add(Splat(1), Exp(hn::Neg(x))));
}

HWY_INLINE Vector Softplus(Vector x) {
  return hn::Add(AtLeast(x, Splat(0)),
                 Log1p(ExpOfNonPositive(hn::Neg(hn::Abs(x)))));
}

HWY_INLINE Vector LeakyRelu(Vector x, Vector slope) {
  return hn::IfThenElse(hn::Gt(x, Splat(0)), x, hn::Mul(x, slope));
}

HWY_INLINE Vector HardSigmoid(Vector x, float alpha, float beta) {
  return Clip(hn::MulAdd(x, Splat(alpha), Splat(beta)), 0, 1);
}

HWY_INLINE Vector HardSwish(Vector x) {
  // Adding first makes the gate exactly 0 at -3.
  const Vector gate = Clip(hn::Add(x, Splat(3)), 0, 6);
  return hn::Mul(x, hn::Mul(gate, Splat(1.0F / 6)));
}

HWY_INLINE Vector Gelu(Vector x) {
  const Vector erf = Erf(hn::Mul(x, Splat(0.707106781F)));
  return hn::Mul(x, hn::MulAdd(erf, Splat(0.5F), Splat(0.5F)));
}

HWY_INLINE Vector GeluTanh(Vector x) {
  const Vector inner =
      hn::Mul(x, Polynomial(hn::Mul(x, x), 0.797884561F, 0.0356774081F));
  return hn::Mul(x, hn::MulAdd(Tanh(inner), Splat(0.5F), Splat(0.5F)));
}

}  // namespace sluice::simd::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif  // KERNELS_SIMD_VECTOR_MATH_INL_H_
