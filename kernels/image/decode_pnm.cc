// The Netpbm formats, as RGB. P1, P2 and P3 are bitmaps, grey and colour in
// decimal text, and P4, P5 and P6 the same in binary.

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "kernels/image/codecs.h"
#include "kernels/pacer.h"

namespace sluice::image {
namespace {

// Its readers give -1 if there is no such number.
class PnmScanner {
 public:
  explicit PnmScanner(absl::string_view rest) : rest_(rest) {}

  int64_t Decimal(size_t most_digits = 10) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    while (!rest_.empty() && rest_[0] == '#') {
      rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
      rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    }
    const absl::string_view digits = rest_.substr(0, most_digits);
    uint32_t number = 0;
    const auto read = std::from_chars(digits.begin(), digits.end(), number);
    rest_.remove_prefix(read.ptr - digits.begin());
    return read.ec == std::errc() ? int64_t{number} : -1;
  }

  int64_t BigEndian(int bytes) {
    if (std::ssize(rest_) < bytes) return -1;
    int64_t number = 0;
    for (int i = 0; i < bytes; ++i) {
      number = number << 8 | static_cast<uint8_t>(rest_[i]);
    }
    rest_.remove_prefix(bytes);
    return number;
  }

  // Each row starts on a new byte.
  int64_t Bit(int64_t column) {
    if (column % 8 == 0) byte_ = BigEndian(1);
    return byte_ < 0 ? -1 : byte_ >> (7 - column % 8) & 1;
  }

 private:
  absl::string_view rest_;
  int64_t byte_ = 0;
};

}  // namespace

absl::Status DecodePnm(absl::string_view file, Canvas& canvas) {
  const bool text = file[1] <= '3';
  const bool bitmap = file[1] == '1' || file[1] == '4';
  const bool color = file[1] == '3' || file[1] == '6';
  PnmScanner scanner(file.substr(2));
  Layout layout{.channels = 3};
  layout.width = scanner.Decimal();
  layout.height = scanner.Decimal();
  const int64_t most = bitmap ? 1 : scanner.Decimal();
  // One blank ends the header.
  if (layout.width < 0 || layout.height < 0 || most <= 0 || most > 65535 ||
      scanner.BigEndian(1) < 0) {
    return Damaged("PNM", "its header cannot be read");
  }
  const auto next = [&](int64_t x) {
    if (text) return bitmap ? scanner.Decimal(1) : scanner.Decimal();
    return bitmap ? scanner.Bit(x) : scanner.BigEndian(most > 255 ? 2 : 1);
  };
  ASSIGN_OR_RETURN(uint8_t * pixels, canvas.Allocate(layout));
  const int64_t row_values = color ? layout.row_samples() : layout.width;
  Pacer pacer(canvas.context());
  for (int64_t y = 0; y < layout.height; ++y) {
    pacer.Spend(10 * row_values);
    for (int64_t x = 0; x < row_values; ++x) {
      const int64_t value = next(x);
      if (value < 0 || value > most) {
        return Damaged("PNM", "a sample is missing or out of range");
      }
      // In a bitmap, 1 is black.
      const int64_t level = bitmap ? 1 - value : value;
      pixels =
          std::fill_n(pixels, color ? 1 : 3, (level * 255 + most / 2) / most);
    }
  }
  return absl::OkStatus();
}

}  // namespace sluice::image
