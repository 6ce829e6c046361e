// Small unsigned integers, called codes, stored several to a byte or word.

#ifndef GRAPH_OPS_QUANTIZED_CODES_H_
#define GRAPH_OPS_QUANTIZED_CODES_H_

#include <bit>
#include <cstdint>

#include "graph/op.h"

namespace sluice::ops {

// Along `axis`, each `group` of codes are the digits of a number, the least
// first. These numbers follow one another with no gaps, from the lowest bit of
// a word on. A code or a number out of range fails the run.
struct CodesAttrs {
  // How many such numbers there are; 0 if more than an int64 can count.
  uint64_t Numbers() const;
  int NumberBits() const {
    return static_cast<int>(std::bit_width(Numbers() - 1));
  }

  int64_t axis = -1;
  int64_t radix = 2;  // from 2 to 256
  int64_t group = 1;
  DType words = DType::kUint8;  // or uint32; for PackCodes
};
// (uint8 codes) -> words.
extern const OpWith<CodesAttrs> kPackCodes;
// (words, count) -> `count` uint8 codes along the axis.
extern const OpWith<CodesAttrs> kUnpackCodes;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_QUANTIZED_CODES_H_
