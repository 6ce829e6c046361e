// BMP, without compression.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "kernels/image/codecs.h"
#include "kernels/pacer.h"

namespace sluice::image {
namespace {

using Rgba = std::array<uint8_t, 4>;

// Where the header's fields lie.
constexpr size_t kPixelsOffset = 10;
constexpr size_t kInfo = 14;  // begins with its own size
constexpr size_t kWidth = 18;
constexpr size_t kHeight = 22;
constexpr size_t kBits = 28;
constexpr size_t kCompression = 30;
constexpr size_t kMasks = 54;

// The values of the compression field that mean none.
constexpr uint32_t kPlain = 0;
constexpr uint32_t kBitFields = 3;

// A little-endian number. Bytes past the end are zeros.
uint32_t NumberAt(absl::string_view bytes, size_t at, size_t size = 4) {
  uint32_t number = 0;
  for (size_t i = 0; i < size && at + i < bytes.size(); ++i) {
    number |= uint32_t{static_cast<uint8_t>(bytes[at + i])} << 8 * i;
  }
  return number;
}

// Turns what a row holds for a pixel into its colour.
class PixelFormat {
 public:
  PixelFormat(absl::string_view header, int bits, bool literal) : bits_(bits) {
    masks_ = bits == 16 ? Masks{0x7C00, 0x03E0, 0x001F, 0} : MasksOfBytes(bits);
    if (!literal && NumberAt(header, kCompression) == kBitFields) {
      for (int i = 0; i < 4; ++i) masks_[i] = NumberAt(header, kMasks + 4 * i);
    }
    in_bytes_ = bits >= 24 && masks_ == MasksOfBytes(bits);
    const size_t palette = kInfo + NumberAt(header, kInfo);
    for (uint32_t i = 0; bits <= 8 && i < 1 << bits; ++i) {
      palette_[i] =
          Unpack(literal && bits == 8 ? i * 0x010101
                                      : NumberAt(header, palette + 4 * i));
    }
  }

  Rgba At(absl::string_view row, int64_t x) const {
    const int64_t bit = x * bits_;
    if (in_bytes_) {
      const auto* bgr = reinterpret_cast<const uint8_t*>(row.data()) + bit / 8;
      return {bgr[2], bgr[1], bgr[0], bits_ == 32 ? bgr[3] : uint8_t{255}};
    }
    if (bits_ > 8) return Unpack(NumberAt(row, bit / 8, bits_ / 8));
    const uint32_t byte = static_cast<uint8_t>(row[bit / 8]);
    return palette_[byte >> (8 - bits_ - bit % 8) & ((1 << bits_) - 1)];
  }

 private:
  using Masks = std::array<uint32_t, 4>;

  static Masks MasksOfBytes(int bits) {
    return {0xFF0000, 0x00FF00, 0x0000FF, bits == 32 ? 0xFF000000 : 0};
  }

  Rgba Unpack(uint32_t packed) const {
    Rgba color = {0, 0, 0, 255};
    for (int i = 0; i < 4; ++i) {
      if (masks_[i] == 0) continue;
      const int shift = std::countr_zero(masks_[i]);
      const uint64_t value = (packed & masks_[i]) >> shift;
      const uint32_t most = masks_[i] >> shift;
      color[i] = most == 255 ? value : value * 255 / most;
    }
    return color;
  }

  int bits_;
  Masks masks_;
  bool in_bytes_;  // the usual case, which needs no masks
  std::array<Rgba, 256> palette_;
};

absl::Status CheckHeader(absl::string_view file, int bits) {
  if (NumberAt(file, kInfo) == 12) {
    return Unsupported("Sluice does not decode the BMP images of OS/2");
  }
  if (file.size() < kMasks) return Damaged("BMP", kEndsEarly);
  if (NumberAt(file, kPixelsOffset) < kMasks) {
    return Damaged("BMP", "its pixels start inside its header");
  }
  const uint32_t compression = NumberAt(file, kCompression);
  if (compression != kPlain && (compression != kBitFields || bits < 16)) {
    return Unsupported("Sluice does not decode BMP images of compression ",
                       compression);
  }
  if (std::ranges::count(std::array{1, 2, 4, 8, 16, 24, 32}, bits) == 0) {
    return Damaged("BMP", absl::StrCat("a pixel cannot have ", bits, " bits"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status DecodeBmp(absl::string_view file, Canvas& canvas) {
  const int bits = static_cast<int>(NumberAt(file, kBits, 2));
  RETURN_IF_ERROR(CheckHeader(file, bits));
  if (canvas.attrs().channels == 1) {
    return Invalid("a BMP image gives its own channels, 3 or 4, but not 1");
  }
  const bool literal = canvas.attrs().literal && bits % 8 == 0 && bits != 16;
  // Rows run from the bottom up, unless the height is negative.
  const int64_t height = static_cast<int32_t>(NumberAt(file, kHeight));
  const Layout layout{.height = std::abs(height),
                      .width = static_cast<int32_t>(NumberAt(file, kWidth)),
                      .channels = canvas.Channels(literal ? bits / 8 : 3)};
  RETURN_IF_ERROR(CheckPixels(layout));
  const size_t start = NumberAt(file, kPixelsOffset);
  const size_t row_bytes = (layout.width * bits + 31) / 32 * 4;
  if (start + row_bytes * layout.height > file.size()) {
    return Damaged("BMP", kEndsEarly);
  }
  ASSIGN_OR_RETURN(uint8_t * pixels, canvas.Allocate(layout));
  const PixelFormat format(file.substr(0, start), bits, literal);
  Pacer pacer(canvas.context());
  for (int64_t y = 0; y < layout.height; ++y) {
    pacer.Spend(10 * layout.width);
    const int64_t stored = height < 0 ? y : height - 1 - y;
    const absl::string_view row = file.substr(start + stored * row_bytes);
    for (int64_t x = 0; x < layout.width; ++x) {
      const Rgba color = format.At(row, x);
      for (int i = 0; i < 4; ++i) {
        if (i < layout.channels) *pixels++ = color[i];
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace sluice::image
