#include "kernels/simd/recurrent.h"

#include <algorithm>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd/recurrent.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "hwy/highway.h"
#include "kernels/simd/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::simd::HWY_NAMESPACE {
namespace {

void LstmRow(const float* gates, const float* cell, int64_t units,
             float* output, float* next_cell) {
  for (int64_t i = 0; i < units; i += kLanes) {
    const FirstLanes lanes(units - i);
    const Vector write = math::Sigmoid(lanes.Load(gates + i));
    const Vector keep = math::Sigmoid(lanes.Load(gates + 2 * units + i));
    const Vector candidate = math::Tanh(lanes.Load(gates + 3 * units + i));
    lanes.Store(
        hn::MulAdd(keep, lanes.Load(cell + i), hn::Mul(write, candidate)),
        next_cell + i);
  }
  // A loop of its own, so that it does not wait for the long chain above.
  for (int64_t i = 0; i < units; i += kLanes) {
    const FirstLanes lanes(units - i);
    const Vector read = math::Sigmoid(lanes.Load(gates + units + i));
    lanes.Store(hn::Mul(read, math::Tanh(lanes.Load(next_cell + i))),
                output + i);
  }
}

void GruRow(const float* x, const float* h, const float* state, int64_t units,
            float* next_state) {
  for (int64_t z = 0; z < units; z += kLanes) {
    const FirstLanes lanes(units - z);
    const int64_t r = z + units;
    const int64_t n = r + units;
    const Vector keep =
        math::Sigmoid(hn::Add(lanes.Load(x + z), lanes.Load(h + z)));
    const Vector reset =
        math::Sigmoid(hn::Add(lanes.Load(x + r), lanes.Load(h + r)));
    const Vector candidate =
        math::Tanh(hn::MulAdd(reset, lanes.Load(h + n), lanes.Load(x + n)));
    lanes.Store(
        hn::MulAdd(keep, hn::Sub(lanes.Load(state + z), candidate), candidate),
        next_state + z);
  }
}

void Weigh(const float* matrix, int64_t rows, int64_t columns,
           const float* weights, float* sum) {
  std::fill_n(sum, columns, 0.0F);
  for (int64_t i = 0; i < rows; ++i, matrix += columns) {
    const Vector weight = hn::Set(Floats(), weights[i]);
    for (int64_t j = 0; j < columns; j += kLanes) {
      const FirstLanes lanes(columns - j);
      lanes.Store(
          hn::MulAdd(weight, lanes.Load(matrix + j), lanes.Load(sum + j)),
          sum + j);
    }
  }
}

void GateAndAdd(float* matrix, int64_t rows, int64_t columns,
                const float* gates, const float* left, const float* right) {
  for (int64_t i = 0; i < rows; ++i, matrix += columns) {
    const Vector gate = hn::Set(Floats(), gates[i]);
    const Vector factor = hn::Set(Floats(), left[i]);
    for (int64_t j = 0; j < columns; j += kLanes) {
      const FirstLanes lanes(columns - j);
      const Vector kept = hn::Mul(gate, lanes.Load(matrix + j));
      lanes.Store(hn::MulAdd(factor, lanes.Load(right + j), kept), matrix + j);
    }
  }
}

}  // namespace
}  // namespace sluice::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice::simd {

HWY_EXPORT(LstmRow);
HWY_EXPORT(GruRow);
HWY_EXPORT(Weigh);
HWY_EXPORT(GateAndAdd);

void LstmCell(const float* gates, const float* cell, int64_t units,
              float* output, float* next_cell) {
  HWY_DYNAMIC_DISPATCH(LstmRow)(gates, cell, units, output, next_cell);
}

void GruCell(const float* x, const float* h, const float* state, int64_t units,
             float* next_state) {
  HWY_DYNAMIC_DISPATCH(GruRow)(x, h, state, units, next_state);
}

void WeighRows(const float* matrix, int64_t rows, int64_t columns,
               const float* weights, float* sum) {
  HWY_DYNAMIC_DISPATCH(Weigh)(matrix, rows, columns, weights, sum);
}

void GateAndAddOuter(float* matrix, int64_t rows, int64_t columns,
                     const float* gates, const float* left,
                     const float* right) {
  HWY_DYNAMIC_DISPATCH(GateAndAdd)(matrix, rows, columns, gates, left, right);
}

}  // namespace sluice::simd
#endif  // HWY_ONCE
