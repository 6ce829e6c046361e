#ifndef KERNELS_SIMD_QUANTIZE_H_
#define KERNELS_SIMD_QUANTIZE_H_

#include <cstdint>

namespace sluice::simd {

struct Quantization {
  float scale = 1;
  int32_t zero = 0;
  int32_t lowest = 0;  // -128 for signed bytes
};

// Stores round(x / scale) + zero, clamped to [lowest, lowest + 255]. NaN gives
// `lowest`.
void Quantize(const float* x, int64_t count, const Quantization& how,
              uint8_t* out);

// Stores (x - zero) * scale, for bytes that are signed if `lowest` is.
void Dequantize(const uint8_t* x, int64_t count, const Quantization& how,
                float* out);

struct QuantizedSum {
  Quantization a;
  Quantization b;
  Quantization sum;
  bool rectifies = false;
};

// The bits that Dequantize, an addition and Quantize would give.
void AddQuantized(const uint8_t* a, const uint8_t* b, int64_t count,
                  const QuantizedSum& how, uint8_t* out);

// A rounded row is signed bytes, and then these for each group of them.
struct GroupFactors {
  float scale;
  float minus_sum;  // of the bytes
};
constexpr int64_t RoundedGroup(int64_t block) {
  return block % 32 == 0 ? 32 : 16;
}
constexpr int64_t RoundedRowBytes(int64_t depth, int64_t block) {
  return depth + depth / RoundedGroup(block) * int64_t{sizeof(GroupFactors)};
}

// Rounds each block of a row to multiples of its greatest size over 127. That
// scale is not finite if an element is not. `depth` is whole groups.
void RoundBlocks(const float* x, int64_t depth, int64_t block, uint8_t* row);

struct Bounds {
  float low = 0;
  float high = 0;
};

// The narrowest bounds that hold 0 and every x that is not NaN.
Bounds BoundsWithZero(const float* x, int64_t count);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_QUANTIZE_H_
