// Sets of dtypes, for the shape rules of ops that compute on numbers.

#ifndef GRAPH_OPS_DTYPE_SETS_H_
#define GRAPH_OPS_DTYPE_SETS_H_

#include <cstdint>

#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {

using DTypeSet = uint32_t;

constexpr DTypeSet DTypeRange(DType first, DType last) {
  return (DTypeSet{2} << static_cast<int>(last)) -
         (DTypeSet{1} << static_cast<int>(first));
}

inline constexpr DTypeSet kBools = DTypeRange(DType::kBool, DType::kBool);
inline constexpr DTypeSet kIntegers = DTypeRange(DType::kInt8, DType::kUint64);
inline constexpr DTypeSet kFloats =
    DTypeRange(DType::kFloat16, DType::kFloat64) |
    DTypeRange(DType::kBFloat16, DType::kBFloat16);
inline constexpr DTypeSet kComplexes =
    DTypeRange(DType::kComplex64, DType::kComplex128);
inline constexpr DTypeSet kStrings = DTypeRange(DType::kString, DType::kString);
inline constexpr DTypeSet kReals = kIntegers | kFloats;
inline constexpr DTypeSet kNumbers = kReals | kComplexes;

// Passes if `dtype` is unknown.
inline absl::Status ExpectOneOf(DType dtype, DTypeSet set) {
  if (dtype > DType::kBFloat16) return Invalid("there is no such dtype");
  if (dtype == DType::kUnknown || (set & DTypeRange(dtype, dtype)) != 0) {
    return absl::OkStatus();
  }
  // Many functions have a meaning for complex numbers that Sluice lacks.
  if ((kComplexes & DTypeRange(dtype, dtype)) != 0) {
    return Unsupported("the op does not take ", NameOf(dtype));
  }
  return Invalid("the op does not take ", NameOf(dtype));
}

}  // namespace sluice::ops

#endif  // GRAPH_OPS_DTYPE_SETS_H_
