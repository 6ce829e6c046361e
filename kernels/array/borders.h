// Where an index beyond the ends of an axis of n > 0 elements lands.

#ifndef KERNELS_ARRAY_BORDERS_H_
#define KERNELS_ARRAY_BORDERS_H_

#include <cstdint>

namespace sluice::array {

// Borders are seldom wide enough to need the division.
inline int64_t Modulo(int64_t i, int64_t n) {
  if (i < -n || i >= n) i %= n;
  return i < 0 ? i + n : i;
}

inline int64_t Mirrored(int64_t i, int64_t n, bool repeats_edge) {
  if (n == 1) return 0;
  const int64_t period = 2 * (n - 1 + repeats_edge);
  const int64_t k = Modulo(i, period);
  return k < n ? k : period - k - repeats_edge;
}

}  // namespace sluice::array

#endif  // KERNELS_ARRAY_BORDERS_H_
