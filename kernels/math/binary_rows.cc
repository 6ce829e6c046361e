// The portable rows of the element-wise ops of two inputs.

#include <algorithm>
#include <cmath>
#include <functional>
#include <string>

#include "graph/ops/math/elementwise.h"
#include "kernels/math/arithmetic.h"
#include "kernels/math/rows.h"

namespace sluice {
namespace {

template <typename T, typename F>
void BinaryRow(const void* a, const void* b, void* out, size_t n) {
  const T* x = static_cast<const T*>(a);
  const T* y = static_cast<const T*>(b);
  // Integer promotion is undone.
  using Result = decltype(F()(*x, *y));
  using Z =
      std::conditional_t<std::is_integral_v<T> && !std::is_same_v<Result, bool>,
                         T, Result>;
  Z* z = static_cast<Z*>(out);
  // Loop counters and conditions come straight through.
  if constexpr (std::is_arithmetic_v<T>) {
    if (n == 1) [[likely]] {
      *z = static_cast<Z>(F()(*x, *y));
      return;
    }
  }
  for (size_t i = 0; i < n; ++i) z[i] = static_cast<Z>(F()(x[i], y[i]));
}

template <typename Types, typename F>
Row FindBinaryRow(DType dtype) {
  Row row = nullptr;
  Dispatch(Types(), dtype, [&]<typename T>() { row = BinaryRow<T, F>; });
  return row;
}

template <typename Types, typename F>
constexpr RowEntry Cheap(const Op& op, Types, F) {
  return {&op, FindBinaryRow<Types, F>, 0.3};
}

template <typename Types, typename F>
constexpr RowEntry Costly(const Op& op, Types, F) {
  return {&op, FindBinaryRow<Types, F>, 4};
}

// The kernels have refused zero divisors. That leaves the lowest value divided
// by -1, which traps.
template <typename T>
bool IsMinusOne(T y) {
  return std::is_signed_v<T> && y == static_cast<T>(-1);
}

template <typename T>
T Quotient(T x, T y) {
  return IsMinusOne(y) ? Minus()(T{0}, x) : static_cast<T>(x / y);
}

template <typename T>
T Remainder(T x, T y) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(IsMinusOne(y) ? 0 : x % y);
  } else {
    return std::fmod(x, y);
  }
}

// Whether the quotient that leaves this remainder was rounded up.
template <typename T>
bool RoundedUp(T remainder, T y) {
  return IsNegative(remainder) != IsNegative(y) && remainder != 0;
}

template <typename T>
T FloorMod(T x, T y) {
  const T remainder = Remainder(x, y);
  return RoundedUp(remainder, y) ? static_cast<T>(remainder + y) : remainder;
}

template <typename T>
T IntegerPower(T base, T exponent) {
  T result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = Times()(result, base);
    base = Times()(base, base);
  }
  return result;
}

template <typename T>
T SquaredDifference(T x, T y) {
  const T difference = Minus()(x, y);
  if constexpr (std::is_arithmetic_v<T>) {
    return Times()(difference, difference);
  } else {
    return std::norm(difference);
  }
}

template <typename T>
T ShiftCount(T y) {
  return std::clamp<T>(y, 0, 8 * sizeof(T) - 1);
}

constexpr auto kDoubleAndComplex = kDoubleType + kComplexTypes;
constexpr TypeList<std::string> kStringType;
constexpr auto kComparableTypes = kNumberTypes + kBoolType + kStringType;

// clang-format off
constexpr RowEntry kTable[] = {
  Cheap(ops::kAdd, kNumbersButFloat, Plus()),
  Cheap(ops::kSub, kNumbersButFloat, Minus()),
  Cheap(ops::kMul, kNumbersButFloat, Times()),
  Costly(ops::kAdd, kStringType, std::plus()),
  Cheap(ops::kDiv, kDoubleAndComplex, std::divides()),
  Costly(ops::kDiv, kIntegerTypes,
         [](auto x, auto y) { return Quotient(x, y); }),
  Costly(ops::kPow, kDoubleAndComplex,
         [](auto x, auto y) { return std::pow(x, y); }),
  Costly(ops::kPow, kIntegerTypes,
         [](auto x, auto y) { return IntegerPower(x, y); }),
  Cheap(ops::kSquaredDifference, kNumbersButFloat,
        [](auto x, auto y) { return SquaredDifference(x, y); }),
  Costly(ops::kFloorDiv, kFloatTypes,
         [](auto x, auto y) { return std::floor(x / y); }),
  Costly(ops::kFloorDiv, kIntegerTypes, [](auto x, auto y) {
    return Quotient(x, y) - RoundedUp(Remainder(x, y), y);
  }),
  Costly(ops::kFloorMod, kRealTypes,
         [](auto x, auto y) { return FloorMod(x, y); }),
  Costly(ops::kTruncateDiv, kFloatTypes,
         [](auto x, auto y) { return std::trunc(x / y); }),
  Costly(ops::kTruncateDiv, kIntegerTypes,
         [](auto x, auto y) { return Quotient(x, y); }),
  Costly(ops::kTruncateMod, kRealTypes,
         [](auto x, auto y) { return Remainder(x, y); }),
  Cheap(ops::kMaximum, kRealsButFloat, Larger()),
  Cheap(ops::kMinimum, kRealsButFloat, Smaller()),
  Cheap(ops::kPRelu, kRealsButFloat, [](auto x, auto slope) {
    return x > 0 ? x : Times()(x, slope);
  }),

  Costly(ops::kAtan2, kFloatTypes,
         [](auto x, auto y) { return std::atan2(x, y); }),
  Cheap(ops::kDivNoNan, kFloatTypes,
        [](auto x, auto y) { return y == 0 ? 0 : x / y; }),
  Cheap(ops::kMulNoNan, kFloatTypes,
        [](auto x, auto y) { return y == 0 ? 0 : x * y; }),
  Cheap(ops::kXdivy, kFloatTypes,
        [](auto x, auto y) { return x == 0 ? 0 : x / y; }),
  Costly(ops::kXlogy, kFloatTypes,
         [](auto x, auto y) { return x == 0 ? 0 : x * std::log(y); }),
  Costly(ops::kXlog1py, kFloatTypes,
         [](auto x, auto y) { return x == 0 ? 0 : x * std::log1p(y); }),
  Cheap(ops::kComplex, kFloatTypes,
        [](auto x, auto y) { return std::complex(x, y); }),

  Cheap(ops::kEqual, kComparableTypes, std::equal_to()),
  Cheap(ops::kNotEqual, kComparableTypes, std::not_equal_to()),
  Cheap(ops::kLess, kRealTypes, std::less()),
  Cheap(ops::kLessEqual, kRealTypes, std::less_equal()),
  Cheap(ops::kGreater, kRealTypes, std::greater()),
  Cheap(ops::kGreaterEqual, kRealTypes, std::greater_equal()),

  Cheap(ops::kLogicalAnd, kBoolType, std::bit_and()),
  Cheap(ops::kLogicalOr, kBoolType, std::bit_or()),
  Cheap(ops::kBitwiseAnd, kIntegerTypes, std::bit_and()),
  Cheap(ops::kBitwiseOr, kIntegerTypes, std::bit_or()),
  Cheap(ops::kBitwiseXor, kIntegerTypes, std::bit_xor()),
  Cheap(ops::kShiftLeft, kIntegerTypes,
        [](auto x, auto y) { return Wrapping(x) << ShiftCount(y); }),
  Cheap(ops::kShiftRight, kIntegerTypes,
        [](auto x, auto y) { return x >> ShiftCount(y); }),
};
// clang-format on

}  // namespace

absl::Span<const RowEntry> BinaryRowTable() { return kTable; }

}  // namespace sluice
