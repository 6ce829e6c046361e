#include "kernels/simd/panels.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

namespace sluice::simd {
namespace {

// The depth that is moved at a time, which keeps both sides in the cache.
constexpr int64_t kChunk = 64;

// A part of one tap of one panel.
struct Chunk {
  int64_t first;  // field of the source
  int64_t depth;
  int64_t columns;
  int64_t word;  // of the panel's elements
  int64_t skew;  // the codes of that word that come before
};

template <typename Visit>
void ForEachChunk(const PanelLayout& layout, int64_t panel, Visit visit) {
  const WeightLayout& source = layout.source;
  const int64_t left = panel * layout.width;
  for (int64_t tap = 0; tap < source.taps; ++tap) {
    for (int64_t k = 0; k < source.depth; k += kChunk) {
      const int64_t row = tap / layout.run_taps * layout.run_depth() +
                          tap % layout.run_taps * source.depth + k;
      visit(Chunk{.first = tap * source.tap_stride + k * source.depth_stride +
                           left * source.column_stride,
                  .depth = std::min(kChunk, source.depth - k),
                  .columns = std::min(layout.width, source.columns - left),
                  .word = row * layout.bits / 32 * layout.width,
                  .skew = row % 4});
    }
  }
}

// Calls visit(k, column, field of the source), in the source's own order.
template <typename Visit>
void ForEachField(const WeightLayout source, const Chunk chunk, Visit visit) {
  if (source.column_stride == 1) {
    for (int64_t k = 0; k < chunk.depth; ++k) {
      const int64_t first = chunk.first + k * source.depth_stride;
      for (int64_t j = 0; j < chunk.columns; ++j) visit(k, j, first + j);
    }
    return;
  }
  for (int64_t j = 0; j < chunk.columns; ++j) {
    const int64_t first = chunk.first + j * source.column_stride;
    for (int64_t k = 0; k < chunk.depth; ++k) {
      visit(k, j, first + k * source.depth_stride);
    }
  }
}

template <size_t kBytes>
void PackElements(const PanelLayout& layout, const uint8_t* source,
                  const Chunk& chunk, uint32_t* packed) {
  auto* to = reinterpret_cast<uint8_t*>(packed + chunk.word);
  ForEachField(layout.source, chunk,
               [=, width = layout.width](int64_t k, int64_t j, int64_t at) {
                 std::memcpy(to + (k * width + j) * kBytes,
                             source + at * kBytes, kBytes);
               });
}

template <int kSourceBits>
void PackCodes(const PanelLayout& layout, const uint8_t* source,
               const Chunk& chunk, uint32_t* packed) {
  constexpr uint64_t kPerByte = 8 / kSourceBits;
  const int bits = layout.bits;
  const int mask = (1 << std::min(bits, kSourceBits)) - 1;
  uint32_t quads[kMostPanelColumns][kChunk / 4 + 1] = {};
  ForEachField(layout.source, chunk,
               [&quads, source, mask, offset = layout.offset,
                skew = chunk.skew](int64_t k, int64_t j, uint64_t at) {
                 const int field =
                     source[at / kPerByte] >> at % kPerByte * kSourceBits;
                 reinterpret_cast<uint8_t*>(quads[j])[skew + k] =
                     (field + offset) & mask;
               });
  for (int64_t quad = 0; quad < CeilDiv(chunk.skew + chunk.depth, 4); ++quad) {
    uint32_t* to = packed + chunk.word + quad * bits / 8 * layout.width;
    for (int64_t j = 0; j < chunk.columns; ++j) {
      to[j] |= quads[j][quad] << quad * bits % 8;
    }
  }
}

uint32_t FieldAt(const PanelLayout& layout, const uint32_t* words, int64_t k,
                 int64_t j) {
  if (layout.bits == 32) return words[k * layout.width + j];
  if (layout.bits == 16) {
    return words[(k * layout.width + j) / 2] >> j % 2 * 16 & UINT16_MAX;
  }
  const int64_t bit = k / 4 * layout.bits;
  return words[bit / 8 * layout.width + j] >> (k % 4 * 8 + bit % 8) &
         ((1U << layout.bits) - 1);
}

// What the weights of each sign add up to in each sum of 16 bits, which takes
// two neighbours of every quad.
class Reach {
 public:
  Reach(const int8_t* quads, int64_t width) {
    for (int64_t i = 0; i < 2 * width; ++i) {
      const int16_t a = quads[2 * i];
      const int16_t b = quads[2 * i + 1];
      sizes_[i] = static_cast<int16_t>(std::max<int16_t>(a, 0) +
                                       std::max<int16_t>(b, 0));
      sizes_[kSums + i] = static_cast<int16_t>(sizes_[i] - a - b);
    }
  }

  Reach operator+(Reach other) const {
    for (int i = 0; i < 2 * kSums; ++i) {
      other.sizes_[i] = static_cast<int16_t>(other.sizes_[i] + sizes_[i]);
    }
    return other;
  }

  bool Fits() const {
    int16_t most = 0;
    for (const int16_t size : sizes_) most = std::max(most, size);
    return most <= INT16_MAX / UINT8_MAX;
  }

 private:
  static constexpr int kSums = 2 * kMostPanelColumns;

  int16_t sizes_[2 * kSums] = {};
};

std::array<std::vector<uint32_t>, kOctetKinds> SortOctets(const int8_t* bytes,
                                                          int64_t octets,
                                                          int64_t width) {
  // With this many to choose from, 7-bit weights mostly find a partner.
  constexpr size_t kMostWaiting = 8;
  std::array<std::vector<uint32_t>, kOctetKinds> kinds;
  std::vector<std::pair<uint32_t, Reach>> waiting;
  for (uint32_t i = 0; i < octets; ++i, bytes += kOctet * width) {
    const Reach first(bytes, width);
    const Reach second(bytes + 4 * width, width);
    const Reach both = first + second;
    if (!both.Fits()) {
      kinds[first.Fits() && second.Fits() ? kSumsTwo : kSumsNone].push_back(i);
      continue;
    }
    const auto partner = std::ranges::find_if(waiting, [&](const auto& other) {
      return (both + other.second).Fits();
    });
    if (partner != waiting.end()) {
      kinds[kSumsEight].insert(kinds[kSumsEight].end(), {partner->first, i});
      waiting.erase(partner);
      continue;
    }
    waiting.emplace_back(i, both);
    if (waiting.size() > kMostWaiting) {
      kinds[kSumsFour].push_back(waiting.front().first);
      waiting.erase(waiting.begin());
    }
  }
  for (const auto& [i, reach] : waiting) kinds[kSumsFour].push_back(i);
  return kinds;
}

void DescribeOctets(const PanelLayout& layout, uint32_t* panel) {
  const int64_t width = layout.width;
  const auto* bytes =
      reinterpret_cast<const int8_t*>(panel + layout.header_words());
  uint32_t sums[kMostPanelColumns] = {};
  for (int64_t word = 0; word < layout.element_words(); word += width) {
    for (int64_t j = 0; j < width; ++j) {
      const int8_t* quad = bytes + 4 * (word + j);
      sums[j] += quad[0] + quad[1] + quad[2] + quad[3];
    }
  }
  uint32_t* counts = std::copy_n(sums, width, panel);
  uint32_t* order = counts + kOctetKinds;
  for (const std::vector<uint32_t>& kind :
       SortOctets(bytes, layout.octets(), width)) {
    *counts++ = kind.size();
    order = std::copy(kind.begin(), kind.end(), order);
  }
}

// Copies the octets of a whole panel into their order, or out of it.
void MoveOctets(const PanelLayout& layout, const uint32_t* from, bool sorting,
                uint32_t* to) {
  const int64_t words = 2 * layout.width;
  const uint32_t* order = from + layout.width + kOctetKinds;
  from += layout.header_words();
  for (int64_t i = 0; i < layout.octets(); ++i) {
    std::copy_n(from + (sorting ? order[i] : i) * words, words,
                to + (sorting ? i : order[i]) * words);
  }
}

}  // namespace

void PackPanels(const PanelLayout& layout, const void* source, int64_t begin,
                int64_t end, uint32_t* packed) {
  const auto pack = layout.source_bits == 32   ? PackElements<4>
                    : layout.source_bits == 16 ? PackElements<2>
                    : layout.source_bits == 8  ? PackCodes<8>
                    : layout.source_bits == 4  ? PackCodes<4>
                                               : PackCodes<2>;
  for (int64_t panel = begin; panel < end; ++panel) {
    uint32_t* words = packed + panel * layout.panel_words();
    std::fill_n(words, layout.panel_words(), 0);
    ForEachChunk(layout, panel, [&](const Chunk& chunk) {
      pack(layout, static_cast<const uint8_t*>(source), chunk,
           words + layout.header_words());
    });
    if (!layout.exact) continue;
    DescribeOctets(layout, words);
    const std::vector<uint32_t> unsorted(words, words + layout.panel_words());
    MoveOctets(layout, unsorted.data(), /*sorting=*/true,
               words + layout.header_words());
  }
}

void UnpackPanels(const PanelLayout& layout, const uint32_t* packed,
                  void* source) {
  const int bits = layout.source_bits;
  std::vector<uint32_t> words(layout.element_words());
  const auto unpack = [&](const Chunk& chunk) {
    ForEachField(layout.source, chunk, [&](int64_t k, int64_t j, int64_t at) {
      const uint32_t field =
          FieldAt(layout, words.data() + chunk.word, chunk.skew + k, j) -
          layout.offset;
      uint8_t* to = static_cast<uint8_t*>(source) + at * bits / 8;
      if (bits >= 8) {
        std::memcpy(to, &field, bits / 8);
      } else {
        *to |= field << at * bits % 8;
      }
    });
  };
  for (int64_t panel = 0; panel < layout.panels(); ++panel) {
    const uint32_t* from = packed + panel * layout.panel_words();
    if (layout.exact) {
      MoveOctets(layout, from, /*sorting=*/false, words.data());
    } else {
      std::copy_n(from, words.size(), words.begin());
    }
    ForEachChunk(layout, panel, unpack);
  }
}

void ReadColumn(const PanelLayout& layout, const uint32_t* packed,
                int64_t column, int64_t count, uint32_t* out) {
  const uint32_t* panel = packed + column / layout.width * layout.panel_words();
  const int64_t j = column % layout.width;
  for (int64_t k = 0; k < count; ++k) out[k] = FieldAt(layout, panel, k, j);
}

}  // namespace sluice::simd
