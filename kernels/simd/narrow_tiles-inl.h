// The tiles of kernels/simd/narrow_gemm.h, for any instruction set. Each keeps
// the sums of a few rows by two vectors of columns in registers.
//
// A file includes this where its instruction set is switched on, and describes
// that set in a struct `Isa`. The compiler's vector types do the rest.
//
//   Floats, Ints, Words, Shorts, UnsignedShorts    vectors of one size
//   kFloatRows, kByteRows     the tallest tiles that fit the registers
//   MulAdd(a, b, c)
//   Min(a, b), Max(a, b)      b, if they are equal or unordered
//   LoadFloat16, LoadShorts, LoadBytes    one for each lane, widened
//   StoreBytes(a, b, to)      the lanes of both, each less than 256
//   ShortDots(a, b)           of the two signed shorts in each lane
//   kHasQuadDots              whether it has the first of these, or the second:
//   AddQuadDots(u, s, sum)    of the four unsigned and signed bytes in a lane
//   PairDots(u, s)            of each two, saturated to a short
//   AddSignedQuadDots         optional, if two signed operands are faster
//   Pinned(x)                 x, computed here: regrouped, sums would spill

#ifndef KERNELS_SIMD_NARROW_TILES_INL_H_
#define KERNELS_SIMD_NARROW_TILES_INL_H_

#include "kernels/simd/narrow_byte_tiles-inl.h"
#include "kernels/simd/narrow_finisher-inl.h"
#include "kernels/simd/narrow_float_tiles-inl.h"
#include "kernels/simd/narrow_rounded_tile-inl.h"

namespace sluice::simd {

// `tiles`, with those that multiply bytes made for this instruction set.
template <typename Isa>
Tiles WithByteTiles(const char* name, Tiles tiles) {
  using V = Vectors<Isa>;
  tiles.name = name;
  tiles.multiply[kRoundedCodes8] =
      V::template MultiplyCodes<typename V::template RoundedTile<8>>;
  tiles.multiply[kRoundedCodes4] =
      V::template MultiplyCodes<typename V::template RoundedTile<4>>;
  tiles.multiply[kRoundedCodes2] =
      V::template MultiplyCodes<typename V::template RoundedTile<2>>;
  tiles.multiply[kBytes] = V::BytesTile::Multiply;
  return tiles;
}

template <typename Isa>
Tiles TilesFor(const char* name) {
  using V = Vectors<Isa>;
  Tiles tiles = {.panel_columns = V::kWidth, .finish = V::Finish};
  tiles.multiply[kFloat16] =
      V::template CoverFloats<typename V::template HalvesTile<kFloat16>,
                              Isa::kFloatRows>;
  tiles.multiply[kBFloat16] =
      V::template CoverFloats<typename V::template HalvesTile<kBFloat16>,
                              Isa::kFloatRows>;
  tiles.multiply[kCodes8] =
      V::template MultiplyCodes<typename V::template CodesTile<8>>;
  tiles.multiply[kCodes4] =
      V::template MultiplyCodes<typename V::template CodesTile<4>>;
  tiles.multiply[kCodes2] =
      V::template MultiplyCodes<typename V::template CodesTile<2>>;
  tiles.multiply[kDepthwiseBytes] =
      V::template Cover<typename V::DepthwiseTile, Isa::kByteRows>;
  return WithByteTiles<Isa>(name, tiles);
}

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_NARROW_TILES_INL_H_
