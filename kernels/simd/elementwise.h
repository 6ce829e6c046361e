// Element-wise ops on runs of float32.

#ifndef KERNELS_SIMD_ELEMENTWISE_H_
#define KERNELS_SIMD_ELEMENTWISE_H_

#include <cstddef>
#include <cstdint>

namespace sluice {
struct Op;
}  // namespace sluice

namespace sluice::simd {

// Computes `n` elements. `out` may be one of the inputs. For an op of one
// input, `b` is unused or points to its Parameters.
using Row = void (*)(const void* a, const void* b, void* out, size_t n);

// The attributes of an activation, or the bounds of Clip.
struct Parameters {
  double first = 0;
  double second = 0;
};

// The forms of one op in one dtype. Any but the first may be missing.
struct Rows {
  Row plain = nullptr;
  Row scalar_a = nullptr;  // `a` is one element, which stands for n
  Row scalar_b = nullptr;
  double element_ns = 0;
};

inline constexpr int64_t kAnyLength = -1;

// The rows of `op` for this CPU, or none. Given a `length`, they may ignore n.
Rows FindFloatRows(const Op& op, int64_t length = kAnyLength);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_ELEMENTWISE_H_
