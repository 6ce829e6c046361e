// PNG, through libpng.

#include <png.h>

#include <bit>
#include <csetjmp>
#include <cstring>
#include <new>

#include "kernels/image/codecs.h"
#include "kernels/pacer.h"

namespace sluice::image {
namespace {

class PngReader {
 public:
  explicit PngReader(absl::string_view file)
      : rest_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, OnError,
                                    [](png_structp, const char*) {})),
        info_(png_create_info_struct(png_)) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  absl::Status Read(Canvas& canvas) {
    if (info_ == nullptr) throw std::bad_alloc();
    RETURN_IF_ERROR(Try([&] { ReadHeader(); }));
    Layout layout{.height = png_get_image_height(png_, info_),
                  .width = png_get_image_width(png_, info_),
                  .channels = canvas.Channels(OwnChannels()),
                  .wide = canvas.attrs().dtype != DType::kUint8};
    ASSIGN_OR_RETURN(uint8_t* const pixels, canvas.Allocate(layout));
    const int64_t row_bytes = layout.row_samples() * (layout.wide ? 2 : 1);
    Pacer pacer(canvas.context());
    return Try([&] {
      const int passes = png_set_interlace_handling(png_);
      const bool stretch = Convert(layout, canvas.attrs().literal);
      png_read_update_info(png_, info_);
      if (png_get_rowbytes(png_, info_) * (stretch ? 2 : 1) != row_bytes) {
        png_error(png_, "its rows have an unexpected length");
      }
      for (int64_t i = 0; i < passes * layout.height; ++i) {
        pacer.Spend(20 + 2 * row_bytes);
        png_read_row(png_, pixels + i % layout.height * row_bytes, nullptr);
      }
      png_read_end(png_, nullptr);
      for (int64_t y = 0; stretch && y < layout.height; ++y) {
        Stretch(pixels + y * row_bytes, layout.row_samples());
      }
    });
  }

 private:
  // libpng leaves `calls` by a jump, so nothing in there may have a destructor.
  absl::Status Try(absl::FunctionRef<void()> calls) {
    if (setjmp(png_jmpbuf(png_)) == 0) calls();
    return fault_;
  }

  static void OnError(png_structp png, const char* message) {
    static_cast<PngReader*>(png_get_error_ptr(png))->fault_ =
        Damaged("PNG", message);
    png_longjmp(png, 1);
  }

  static void OnRead(png_structp png, png_bytep to, size_t size) {
    auto& rest = *static_cast<absl::string_view*>(png_get_io_ptr(png));
    if (size > rest.size()) png_error(png, kEndsEarly);
    std::memcpy(to, rest.data(), size);
    rest.remove_prefix(size);
  }

  void ReadHeader() {
    png_set_read_fn(png_, &rest_, OnRead);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // we have one
    // A small file can hold gigabytes of compressed text.
    constexpr png_byte kTexts[] = "iTXt\0tEXt\0zTXt";
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, kTexts, 3);
    png_read_info(png_, info_);
  }

  int type() const { return png_get_color_type(png_, info_); }
  bool has_clear_color() const {
    return png_get_valid(png_, info_, PNG_INFO_tRNS) != 0;
  }
  int OwnChannels() const {
    if (type() != PNG_COLOR_TYPE_PALETTE) return png_get_channels(png_, info_);
    return has_clear_color() ? 4 : 3;
  }

  // Asks libpng for that layout. Returns whether the samples have yet to be
  // stretched to 16 bits: libpng would do it too early, and add an alpha.
  bool Convert(const Layout& layout, bool literal) {
    const int bits = png_get_bit_depth(png_, info_);
    const bool color = (type() & PNG_COLOR_MASK_COLOR) != 0;
    if (type() == PNG_COLOR_TYPE_PALETTE) png_set_palette_to_rgb(png_);
    if (!color && bits < 8) png_set_expand_gray_1_2_4_to_8(png_);
    if (!color && layout.channels > 2) png_set_gray_to_rgb(png_);
    if (color && layout.channels < 3) {
      png_set_rgb_to_gray(png_, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
    }
    if (layout.channels % 2 == 1) {
      png_set_strip_alpha(png_);
    } else if (has_clear_color()) {
      png_set_tRNS_to_alpha(png_);
    } else if ((type() & PNG_COLOR_MASK_ALPHA) == 0) {
      png_set_add_alpha(png_, literal ? (1 << bits) - 1 : 0xFFFF,
                        PNG_FILLER_AFTER);
    }
    if (!layout.wide) png_set_strip_16(png_);
    if (std::endian::native == std::endian::little) png_set_swap(png_);
    return layout.wide && bits < 16;
  }

  // Repeats each of the first `count` bytes, in place.
  static void Stretch(uint8_t* row, int64_t count) {
    while (count-- > 0) row[2 * count + 1] = row[2 * count] = row[count];
  }

  absl::string_view rest_;
  absl::Status fault_;
  png_structp png_;
  png_infop info_;
};

}  // namespace

absl::Status DecodePng(absl::string_view file, Canvas& canvas) {
  return PngReader(file).Read(canvas);
}

}  // namespace sluice::image
