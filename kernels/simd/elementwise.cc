#include "kernels/simd/elementwise.h"

#include <cmath>

#include "graph/ops/math/elementwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/elementwise.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"
#include "kernels/simd/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

using namespace math;  // NOLINT(google-build-using-namespace)

using UnaryFunction = Vector (*)(Vector);
using BinaryFunction = Vector (*)(Vector, Vector);
using ParametricFunction = Vector (*)(Vector, float, float);

// The operands of a row.
struct Run {
  HWY_INLINE explicit Run(const void* from)
      : data(static_cast<const float*>(from)) {}
  HWY_INLINE Vector Load(size_t i) const {
    return hn::LoadU(Floats(), data + i);
  }
  HWY_INLINE Vector Load(size_t i, FirstLanes lanes) const {
    return lanes.Load(data + i);
  }
  const float* data;
};

struct Repeated {
  HWY_INLINE explicit Repeated(const void* from)
      : value(*static_cast<const float*>(from)) {}
  HWY_INLINE Vector Load(size_t) const { return Splat(value); }
  HWY_INLINE Vector Load(size_t, FirstLanes) const { return Splat(value); }
  float value;
};

template <typename F, typename... Operands>
HWY_INLINE void Map(F f, void* to, size_t n, Operands... operands) {
  float* out = static_cast<float*>(to);
  size_t i = 0;
  // With two operands, the op is so short that the loop itself counts.
  for (; kLanes > 1 && sizeof...(operands) == 2 && i + 4 * kLanes <= n;
       i += 4 * kLanes) {
    SLUICE_UNROLL for (size_t j = 0; j < 4 * kLanes; j += kLanes) {
      hn::StoreU(f(operands.Load(i + j)...), Floats(), out + i + j);
    }
  }
  for (; i + kLanes <= n; i += kLanes) {
    hn::StoreU(f(operands.Load(i)...), Floats(), out + i);
  }
  if (kLanes > 1 && i < n) {
    const FirstLanes lanes(n - i);
    lanes.Store(f(operands.Load(i, lanes)...), out + i);
  }
}

template <auto kFunction>
struct Call {
  template <typename... Vectors>
  HWY_INLINE Vector operator()(Vectors... x) const {
    return kFunction(x...);
  }
};

template <ParametricFunction kFunction>
struct CallWith {
  HWY_INLINE Vector operator()(Vector x) const {
    return kFunction(x, first, second);
  }
  float first;
  float second;
};

template <UnaryFunction kFunction>
HWY_FLATTEN void UnaryRow(const void* a, const void*, void* out, size_t n) {
  Map(Call<kFunction>(), out, n, Run(a));
}

template <ParametricFunction kFunction>
HWY_FLATTEN void ParametricRow(const void* a, const void* b, void* out,
                               size_t n) {
  const auto [first, second] = *static_cast<const Parameters*>(b);
  Map(CallWith<kFunction>{static_cast<float>(first),
                          static_cast<float>(second)},
      out, n, Run(a));
}

template <BinaryFunction kFunction, typename A, typename B>
HWY_FLATTEN void BinaryRow(const void* a, const void* b, void* out, size_t n) {
  Map(Call<kFunction>(), out, n, A(a), B(b));
}

template <BinaryFunction kFunction, typename A, typename B>
HWY_FLATTEN void OneVector(const void* a, const void* b, void* out, size_t) {
  Map(Call<kFunction>(), out, kLanes, A(a), B(b));
}

// A masked store would not be forwarded to the next op's load.
template <BinaryFunction kFunction>
HWY_FLATTEN void OneElement(const void* a, const void* b, void* out, size_t) {
  *static_cast<float*>(out) =
      hn::GetLane(kFunction(Repeated(a).Load(0), Repeated(b).Load(0)));
}

template <UnaryFunction kFunction>
Rows Unary(int64_t) {
  return {UnaryRow<kFunction>};
}

template <ParametricFunction kFunction>
Rows Parametric(int64_t) {
  return {ParametricRow<kFunction>};
}

template <BinaryFunction kFunction>
Rows Binary(int64_t length) {
  if (length == 1) {
    return {OneElement<kFunction>, OneElement<kFunction>,
            OneElement<kFunction>};
  }
  if (kLanes > 1 && length == kLanes) {
    return {OneVector<kFunction, Run, Run>, OneVector<kFunction, Repeated, Run>,
            OneVector<kFunction, Run, Repeated>};
  }
  return {BinaryRow<kFunction, Run, Run>, BinaryRow<kFunction, Repeated, Run>,
          BinaryRow<kFunction, Run, Repeated>};
}

Vector Square(Vector x) { return hn::Mul(x, x); }
Vector Cube(Vector x) { return hn::Mul(hn::Mul(x, x), x); }
Vector Reciprocal(Vector x) { return hn::Div(Splat(1), x); }
Vector Rsqrt(Vector x) { return Reciprocal(hn::Sqrt(x)); }
Vector Relu(Vector x) { return AtLeast(x, Splat(0)); }
Vector Relu6(Vector x) { return Clip(x, 0, 6); }
Vector Softsign(Vector x) { return hn::Div(x, hn::Add(hn::Abs(x), Splat(1))); }
Vector SquaredDifference(Vector a, Vector b) { return Square(hn::Sub(a, b)); }
Vector Leaky(Vector x, float alpha, float) {
  return LeakyRelu(x, Splat(alpha));
}

Vector Elu(Vector x, float alpha, float scale) {
  const Vector below = hn::Mul(Expm1OfNonPositive(x), Splat(alpha));
  return hn::Mul(hn::IfThenElse(hn::Lt(x, Splat(0)), below, x), Splat(scale));
}

Vector ClipTo(Vector x, float low, float high) {
  return Minimum(Maximum(x, Splat(low)), Splat(high));
}

// Unlike Sqrt, positive at -0 and at -infinity.
Vector HalfPower(Vector x) {
  return hn::Abs(hn::IfThenElse(hn::IsInf(x), x, hn::Sqrt(x)));
}

// Leaves the lanes whose angles are too large for kNear to the C library.
template <UnaryFunction kNear, float (*kFar)(float)>
Vector Periodic(Vector x) {
  const auto far = hn::Gt(hn::Abs(x), Splat(kLargestAngle));
  if (HWY_LIKELY(hn::AllFalse(Floats(), far))) return kNear(x);
  HWY_ALIGN float lanes[kLanes];
  hn::Store(x, Floats(), lanes);
  for (float& lane : lanes) lane = kFar(lane);
  return hn::IfThenElse(far, hn::Load(Floats(), lanes), kNear(x));
}

template <size_t kStep>
void PowerRow(const void* a, const void* b, void* out, size_t n) {
  const float* exponents = static_cast<const float*>(b);
  if (kStep == 0) {
    if (*exponents == 2) return UnaryRow<Square>(a, b, out, n);
    if (*exponents == 3) return UnaryRow<Cube>(a, b, out, n);
    if (*exponents == -1) return UnaryRow<Reciprocal>(a, b, out, n);
    if (*exponents == 0.5F) return UnaryRow<HalfPower>(a, b, out, n);
  }
  for (size_t i = 0; i < n; ++i) {
    static_cast<float*>(out)[i] =
        std::pow(static_cast<const float*>(a)[i], exponents[i * kStep]);
  }
}

Rows Power(int64_t) { return {.plain = PowerRow<1>, .scalar_b = PowerRow<0>}; }

// Highway's functions are overloaded, and some are templates.
Vector Negative(Vector x) { return hn::Neg(x); }
Vector Magnitude(Vector x) { return hn::Abs(x); }
Vector Root(Vector x) { return hn::Sqrt(x); }
Vector Down(Vector x) { return hn::CopySign(hn::Floor(x), x); }
Vector Up(Vector x) { return hn::CopySign(hn::Ceil(x), x); }
Vector Sum(Vector a, Vector b) { return hn::Add(a, b); }
Vector Difference(Vector a, Vector b) { return hn::Sub(a, b); }
Vector Product(Vector a, Vector b) { return hn::Mul(a, b); }
Vector Quotient(Vector a, Vector b) { return hn::Div(a, b); }

Vector Nearest(Vector x) {
  // From 2^23 on, a float has no fraction.
  const Vector big = Splat(0x1p23F);
  const Vector rounded = hn::Sub(hn::Add(hn::Abs(x), big), big);
  return hn::IfThenElse(hn::Lt(hn::Abs(x), big), hn::CopySign(rounded, x), x);
}

struct Entry {
  const Op* op;
  Rows (*rows)(int64_t length);
  double element_ns = 0.08;
};

constexpr Entry kEntries[] = {
    {&ops::kAdd, Binary<Sum>},
    {&ops::kSub, Binary<Difference>},
    {&ops::kMul, Binary<Product>},
    {&ops::kDiv, Binary<Quotient>},
    {&ops::kMaximum, Binary<Maximum>},
    {&ops::kMinimum, Binary<Minimum>},
    {&ops::kSquaredDifference, Binary<SquaredDifference>},
    {&ops::kPRelu, Binary<LeakyRelu>},
    {&ops::kPow, Power, 1},
    {&ops::kNeg, Unary<Negative>},
    {&ops::kAbs, Unary<Magnitude>},
    {&ops::kSquare, Unary<Square>},
    {&ops::kReciprocal, Unary<Reciprocal>},
    {&ops::kSqrt, Unary<Root>},
    {&ops::kRsqrt, Unary<Rsqrt>, 0.15},
    {&ops::kFloor, Unary<Down>},
    {&ops::kCeil, Unary<Up>},
    {&ops::kRound, Unary<Nearest>},
    {&ops::kExp, Unary<Exp>, 0.15},
    {&ops::kLog, Unary<Log>, 0.2},
    {&ops::kLog1p, Unary<Log1p>, 0.3},
    {&ops::kSin, Unary<Periodic<Sine, sinf>>, 0.2},
    {&ops::kCos, Unary<Periodic<Cosine, cosf>>, 0.2},
    {&ops::kTanh, Unary<Tanh>, 0.15},
    {&ops::kErf, Unary<Erf>, 0.15},
    {&ops::kErfc, Unary<Erfc>, 0.3},
    {&ops::kRelu, Unary<Relu>},
    {&ops::kRelu6, Unary<Relu6>},
    {&ops::kSigmoid, Unary<Sigmoid>, 0.15},
    {&ops::kSoftplus, Unary<Softplus>, 0.5},
    {&ops::kSoftsign, Unary<Softsign>},
    {&ops::kSwish, Unary<Swish>, 0.15},
    {&ops::kHardSwish, Unary<HardSwish>},
    {&ops::kGelu, Unary<Gelu>, 0.2},
    {&ops::kGeluTanh, Unary<GeluTanh>, 0.2},
    {&ops::kLeakyRelu, Parametric<Leaky>},
    {&ops::kElu, Parametric<Elu>, 0.15},
    {&ops::kHardSigmoid, Parametric<HardSigmoid>},
    {&ops::kClip, Parametric<ClipTo>},
};

Rows FindRows(const Op* op, int64_t length) {
  for (const Entry& entry : kEntries) {
    if (entry.op != op) continue;
    Rows rows = entry.rows(length);
    rows.element_ns = entry.element_ns;
    return rows;
  }
  return {};
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(FindRows);

Rows FindFloatRows(const Op& op, int64_t length) {
  return HWY_DYNAMIC_DISPATCH(FindRows)(&op, length);
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
