// Turns a DType into a C++ type:
//
//   Dispatch(kIntegerTypes, dtype, [&]<typename T>() { ... });

#ifndef GRAPH_TENSOR_DTYPE_DISPATCH_H_
#define GRAPH_TENSOR_DTYPE_DISPATCH_H_

#include <cstdint>

#include "sluice/tensor.h"

namespace sluice {

template <typename... Ts>
struct TypeList {};

template <typename... As, typename... Bs>
constexpr TypeList<As..., Bs...> operator+(TypeList<As...>, TypeList<Bs...>) {
  return {};
}

// Kernels that compute see these widened to float.
inline constexpr TypeList<Float16, BFloat16> kHalfTypes;
inline constexpr TypeList<float, double> kFloatTypes;
inline constexpr TypeList<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t,
                          uint32_t, uint64_t>
    kIntegerTypes;
inline constexpr auto kRealTypes = kFloatTypes + kIntegerTypes;

// Calls visit<T>() for the listed type that `dtype` names. Returns false if
// there is none.
template <typename... Ts, typename Visit>
bool Dispatch(TypeList<Ts...>, DType dtype, Visit&& visit) {
  return ((dtype == kDTypeOf<Ts> && (visit.template operator()<Ts>(), true)) ||
          ...);
}

}  // namespace sluice

#endif  // GRAPH_TENSOR_DTYPE_DISPATCH_H_
