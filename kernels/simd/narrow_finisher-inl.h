// From a strip's sums to its results.

#ifndef KERNELS_SIMD_NARROW_FINISHER_INL_H_
#define KERNELS_SIMD_NARROW_FINISHER_INL_H_

#include "kernels/simd/narrow_vectors-inl.h"

namespace sluice::simd {

// One panel of a strip, which is whole unless kRagged.
template <typename Isa>
template <bool kRagged>
struct Vectors<Isa>::Finisher {
  HWY_INLINE void Read(const float* from, Floats (&to)[2]) const {
    if (kRagged) {
      Floats part[2] = {};
      std::memcpy(part, from, columns * sizeof(float));
      to[0] = part[0], to[1] = part[1];
    } else {
      to[0] = Load<Floats>(from), to[1] = Load<Floats>(from + kLanes);
    }
  }

  HWY_INLINE void Write(const Floats (&y)[2], float* to) const {
    if (kRagged) {
      const Floats part[] = {y[0], y[1]};
      std::memcpy(to, part, columns * sizeof(float));
    } else {
      Store(y[0], to), Store(y[1], to + kLanes);
    }
  }

  HWY_INLINE void Affine(const uint32_t* from, bool integers,
                         Floats (&y)[2]) const {
    SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
      const auto sum = Load<Words>(from + v * kLanes);
      y[v] =
          Isa::MulAdd(integers ? ToFloats(sum) : reinterpret_cast<Floats>(sum),
                      scale[v], bias[v]);
    }
  }

  HWY_INLINE void ToBytes(const Quantization& how, uint8_t* c) const {
    // Added to this, a float rounds to even, and its low bits are the
    // integer.
    constexpr float kRounder = 0x1.8p23F;
    const auto least = static_cast<float>(how.lowest - how.zero);
    const Floats floor = Splat(std::clamp(low, least, least + 255));
    const Floats ceiling = Splat(std::clamp(high, least, least + 255));
    const auto zero = static_cast<uint32_t>(how.zero);
    for (int64_t r = 0; r < rows; ++r, c += c_stride) {
      Floats y[2];
      Affine(sums + r * sums_stride, /*integers=*/true, y);
      Words bytes[2];
      SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
        const Floats bounded = Isa::Min(Isa::Max(y[v], floor), ceiling);
        bytes[v] = (reinterpret_cast<Words>(bounded + kRounder) + zero) & 255;
      }
      uint8_t part[kWidth];
      Isa::StoreBytes(bytes[0], bytes[1], kRagged ? part : c);
      if (kRagged) std::memcpy(c, part, columns);
    }
  }

  HWY_INLINE void ToResults(bool integers, const float* residual, bool clamps,
                            float* c) const {
    for (int64_t r = 0; r < rows; ++r) {
      Floats y[2];
      Affine(sums + r * sums_stride, integers, y);
      if (residual != nullptr) {
        Floats more[2];
        Read(residual + r * c_stride, more);
        y[0] += more[0], y[1] += more[1];
      }
      SLUICE_UNROLL for (int v = 0; v < 2; ++v) {
        if (clamps) y[v] = Isa::Min(Splat(high), Isa::Max(Splat(low), y[v]));
      }
      Write(y, c + r * c_stride);
    }
  }

  static void Run(const NarrowProduct& p, const Strip& strip, int64_t left) {
    const int64_t column = strip.panel * kWidth + left;
    const int64_t at = strip.row * p.c_stride + column;
    const Epilogue epilogue = p.epilogue.At(at, column);
    const bool clamps = epilogue.activation.kind == Activation::kClamp;
    const bool integers = p.format >= kBytes;
    // Adding -0 changes nothing, not even the sign of a zero.
    Finisher f = {.sums = strip.sums + left,
                  .sums_stride = strip.panels * kWidth,
                  .rows = strip.count,
                  .columns = std::min(kWidth, strip.columns - left),
                  .c_stride = p.c_stride,
                  .scale = {Splat(1), Splat(1)},
                  .bias = {Splat(-0.0F), Splat(-0.0F)},
                  .low = clamps ? epilogue.activation.alpha : -HUGE_VALF,
                  .high = clamps ? epilogue.activation.beta : HUGE_VALF};
    if (epilogue.scale != nullptr) f.Read(epilogue.scale, f.scale);
    if (epilogue.bias != nullptr) f.Read(epilogue.bias, f.bias);
    if (p.rounding != nullptr) {
      return f.ToBytes(*p.rounding, static_cast<uint8_t*>(p.c) + at);
    }
    float* c = static_cast<float*>(p.c) + at;
    if (integers && epilogue.scale == nullptr) {
      for (int64_t r = 0; r < f.rows; ++r) {
        std::memcpy(c + r * p.c_stride, f.sums + r * f.sums_stride,
                    (kRagged ? f.columns : kWidth) * sizeof(int32_t));
      }
      return;
    }
    f.ToResults(integers, epilogue.residual, clamps, c);
    if (epilogue.activation.kind > Activation::kClamp) {
      Activate(epilogue.activation, c, f.rows, f.columns, p.c_stride);
    }
  }

  const uint32_t* sums;
  int64_t sums_stride;
  int64_t rows;
  int64_t columns;
  int64_t c_stride;
  Floats scale[2];
  Floats bias[2];
  float low;
  float high;
};

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_NARROW_FINISHER_INL_H_
