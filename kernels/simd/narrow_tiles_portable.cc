#include "kernels/simd/narrow_tiles-inl.h"
#include "sluice/tensor.h"

namespace sluice::simd {
namespace {

struct Portable {
  using Floats = float __attribute__((vector_size(16)));
  using Ints = int32_t __attribute__((vector_size(16)));
  using Words = uint32_t __attribute__((vector_size(16)));
  using Shorts = int16_t __attribute__((vector_size(16)));
  using UnsignedShorts = uint16_t __attribute__((vector_size(16)));

  static constexpr int kFloatRows = 3;
  static constexpr int kByteRows = 2;
  static constexpr bool kHasQuadDots = true;

  static Floats MulAdd(Floats a, Floats b, Floats c) { return a * b + c; }
  static Floats Min(Floats a, Floats b) { return a < b ? a : b; }
  static Floats Max(Floats a, Floats b) { return a > b ? a : b; }

  // Signed field i of each lane.
  template <int kBits>
  static Words Field(Words x, int i) {
    return reinterpret_cast<Words>(
        reinterpret_cast<Ints>(x << (32 - kBits * (i + 1))) >> (32 - kBits));
  }
  static Words ShortDots(Words a, Words b) {
    return Field<16>(a, 0) * Field<16>(b, 0) +
           Field<16>(a, 1) * Field<16>(b, 1);
  }
  static Words AddQuadDots(Words u, Words s, Words sum) {
    for (int i = 0; i < 4; ++i) sum += (u >> 8 * i & 255) * Field<8>(s, i);
    return sum;
  }

  static Floats LoadFloat16(const uint16_t* from) {
    const auto lane = [&](int i) {
      return static_cast<float>(std::bit_cast<Float16>(from[i]));
    };
    return Floats{lane(0), lane(1), lane(2), lane(3)};
  }
  static Words LoadShorts(const uint16_t* from) {
    return Words{from[0], from[1], from[2], from[3]};
  }
  static Words LoadBytes(const uint8_t* from) {
    return Words{from[0], from[1], from[2], from[3]};
  }
  static void StoreBytes(Words a, Words b, uint8_t* to) {
    for (int i = 0; i < 4; ++i) to[i] = a[i], to[4 + i] = b[i];
  }
};

}  // namespace

Tiles PortableTiles() { return TilesFor<Portable>("portable"); }

}  // namespace sluice::simd
