// Debian 12 has no library for this checksum: its Abseil is too old, and
// LevelDB does not export its own.

#include "graph/import/tensorflow/saved_model/crc32c.h"

#include <array>
#include <bit>

namespace sluice::tensorflow {
namespace {

constexpr size_t kStride = 16;

// Entry [k][b] is the remainder of byte b followed by k zero bytes, so a whole
// stride takes one round of independent look-ups.
constexpr auto kRemainders = [] {
  constexpr uint32_t kPolynomial = 0x82F63B78;
  std::array<std::array<uint32_t, 256>, kStride> table{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& row : table) {
      for (int bit = 0; bit < 8; ++bit) {
        crc = crc >> 1 ^ (crc & 1) * kPolynomial;
      }
      row[byte] = crc;
    }
  }
  return table;
}();

}  // namespace

uint32_t ExtendCrc32c(uint32_t crc, const void* data, size_t size) {
  const auto* bytes = static_cast<const uint8_t*>(data);
  crc = ~crc;
  for (; size >= kStride; size -= kStride, bytes += kStride) {
    uint32_t next = 0;
#pragma GCC unroll 16
    for (size_t i = kStride; i-- > 0;) {
      const uint8_t carried = i < sizeof crc ? crc >> 8 * i : 0;
      next ^= kRemainders[kStride - 1 - i][bytes[i] ^ carried];
    }
    crc = next;
  }
  for (size_t i = 0; i < size; ++i) {
    crc = crc >> 8 ^ kRemainders[0][(crc ^ bytes[i]) & 0xFF];
  }
  return ~crc;
}

uint32_t MaskCrc32c(uint32_t crc) { return std::rotr(crc, 15) + 0xA282EAD8; }

}  // namespace sluice::tensorflow
