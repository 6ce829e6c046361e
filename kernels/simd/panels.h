// How narrow weights lie in memory: in panels of as many columns as a tile of
// kernels/simd/narrow_tiles.h takes, each a run of 32-bit words.
//
// Elements of 16 or 32 bits lie as [depth, column]. Codes of 8, 4 or 2 bits lie
// as [word, column]: code 4j + i of a word is field j of its byte i, so that a
// shift and a mask leave four neighbours as bytes.

#ifndef KERNELS_SIMD_PANELS_H_
#define KERNELS_SIMD_PANELS_H_

#include <cstdint>

#include "kernels/simd/gemm.h"

namespace sluice::simd {

inline constexpr int64_t kMostPanelColumns = 32;
// The depth that one step of an exact 8-bit product takes.
inline constexpr int64_t kOctet = 8;

// Without VNNI, bytes are multiplied fastest into sums of 16 bits. An octet of
// a panel is of the first kind that no unsigned bytes can overflow.
enum OctetKind : uint8_t {
  kSumsEight,  // products in 16 bits, with a partner that follows it
  kSumsFour,
  kSumsTwo,
  kSumsNone,
  kOctetKinds,
};

struct PanelLayout {
  // The depth of a run of taps, which is padded with zeros.
  int64_t run_depth() const {
    const int64_t step = exact ? kOctet : bits == 32 ? 1 : 32;
    return CeilDiv(run_taps * source.depth, step) * step;
  }
  int64_t depth() const { return source.taps / run_taps * run_depth(); }
  int64_t octets() const { return depth() / kOctet; }
  int64_t element_words() const { return depth() * bits / 32 * width; }
  int64_t header_words() const {
    return exact ? width + CeilDiv(kOctetKinds + octets(), width) * width : 0;
  }
  int64_t panel_words() const { return header_words() + element_words(); }
  int64_t panels() const { return CeilDiv(source.columns, width); }
  int64_t words() const { return panels() * panel_words(); }

  WeightLayout source;  // Its strides count fields of `source_bits`.
  int source_bits = 8;  // Fewer than 8 share a byte, the lowest first.
  int bits = 8;
  uint8_t offset = 0;  // Is added to each code, to change its sign.
  // The codes are signed bytes for an exact product, and their octets are
  // sorted by kind. A header has the sum of each column, the number of
  // octets of each kind, and where along the depth each octet belongs.
  bool exact = false;
  int64_t run_taps = 1;  // More only if `exact`.
  int64_t width = 0;
};

// Packs panels [begin, end) into their places in `packed`.
void PackPanels(const PanelLayout& layout, const void* source, int64_t begin,
                int64_t end, uint32_t* packed);

// The inverse, for all panels. `source` must be zeros if fields share bytes.
void UnpackPanels(const PanelLayout& layout, const uint32_t* packed,
                  void* source);

// The first `count` elements or codes of a column, unless they are `exact`.
void ReadColumn(const PanelLayout& layout, const uint32_t* packed,
                int64_t column, int64_t count, uint32_t* out);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_PANELS_H_
