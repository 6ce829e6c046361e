// Arithmetic on single elements of any dtype, free of undefined behaviour.

#ifndef KERNELS_MATH_ARITHMETIC_H_
#define KERNELS_MATH_ARITHMETIC_H_

#include <cmath>
#include <complex>
#include <cstdint>
#include <type_traits>

#include "graph/tensor/dtype_dispatch.h"

namespace sluice {

template <>
inline constexpr DType kDTypeOf<std::complex<float>> = DType::kComplex64;
template <>
inline constexpr DType kDTypeOf<std::complex<double>> = DType::kComplex128;

inline constexpr TypeList<std::complex<float>, std::complex<double>>
    kComplexTypes;
inline constexpr TypeList<bool> kBoolType;
// For ops that have vector code for float32.
inline constexpr TypeList<double> kDoubleType;
inline constexpr auto kRealsButFloat = kDoubleType + kIntegerTypes;
inline constexpr auto kNumbersButFloat = kRealsButFloat + kComplexTypes;
inline constexpr auto kNumberTypes = kRealTypes + kComplexTypes;

// `x` in a type whose arithmetic wraps around.
template <typename T>
constexpr auto Wrapping(T x) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>(
        x);
  } else {
    return x;
  }
}

// The comparison that a compiler would warn about for unsigned types.
template <typename T>
constexpr bool IsNegative(T x) {
  return x < T{0};
}

template <typename T>
bool IsNan(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(x);
  return false;
}

struct Plus {
  template <typename T>
  T operator()(T x, T y) const {
    return static_cast<T>(Wrapping(x) + Wrapping(y));
  }
};

struct Minus {
  template <typename T>
  T operator()(T x, T y) const {
    return static_cast<T>(Wrapping(x) - Wrapping(y));
  }
};

struct Times {
  template <typename T>
  T operator()(T x, T y) const {
    return static_cast<T>(Wrapping(x) * Wrapping(y));
  }
};

// These two give NaN if either input is.
struct Larger {
  template <typename T>
  T operator()(T x, T y) const {
    return x < y || IsNan(y) ? y : x;
  }
};

struct Smaller {
  template <typename T>
  T operator()(T x, T y) const {
    return y < x || IsNan(y) ? y : x;
  }
};

}  // namespace sluice

#endif  // KERNELS_MATH_ARITHMETIC_H_
