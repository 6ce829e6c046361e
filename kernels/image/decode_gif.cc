// GIF, through giflib. As in TensorFlow, the canvas is as large as the largest
// frame and starts black, and each frame is painted over the one before.

#include <gif_lib.h>

#include <algorithm>
#include <vector>

#include "kernels/image/codecs.h"
#include "kernels/pacer.h"

namespace sluice::image {
namespace {

// One pass through a file.
class GifReader {
 public:
  explicit GifReader(absl::string_view file)
      : rest_(file), gif_(DGifOpen(&rest_, OnRead, &open_error_)) {}
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;
  ~GifReader() { DGifCloseFile(gif_, nullptr); }

  const GifImageDesc& frame() const { return gif_->Image; }

  // Reads up to the next frame's pixels. False at the end of the file.
  absl::StatusOr<bool> NextFrame() {
    if (gif_ == nullptr) return Fault(open_error_);
    clear_index_ = NO_TRANSPARENT_COLOR;
    while (true) {
      GifRecordType record;
      RETURN_IF_ERROR(Check(DGifGetRecordType(gif_, &record)));
      if (record == TERMINATE_RECORD_TYPE) return false;
      if (record == IMAGE_DESC_RECORD_TYPE) break;
      RETURN_IF_ERROR(ReadExtension());
    }
    RETURN_IF_ERROR(Check(DGifGetImageHeader(gif_)));
    if (frame().Width <= 0 || frame().Height <= 0) {
      return Damaged("GIF", "a frame has no pixels");
    }
    return true;
  }

  absl::Status SkipPixels() {
    GifByteType* block = nullptr;
    do {
      RETURN_IF_ERROR(Check(DGifGetCodeNext(gif_, &block)));
    } while (block != nullptr);
    return absl::OkStatus();
  }

  absl::Status Paint(const Layout& layout, uint8_t* pixels, Pacer& pacer) {
    struct Pass {
      int first;
      int step;
    };
    static constexpr Pass kPlain[] = {{0, 1}};
    static constexpr Pass kInterlaced[] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}};
    std::vector<GifPixelType> line(frame().Width);
    const int64_t visible =
        std::clamp<int64_t>(layout.width - frame().Left, 0, frame().Width);
    for (const Pass pass : frame().Interlace ? absl::MakeSpan(kInterlaced)
                                             : absl::MakeSpan(kPlain)) {
      for (int y = pass.first; y < frame().Height; y += pass.step) {
        pacer.Spend(20 + 10 * frame().Width);
        RETURN_IF_ERROR(Check(DGifGetLine(gif_, line.data(), frame().Width)));
        const int64_t row = frame().Top + y;
        if (row >= layout.height || visible == 0) continue;
        RETURN_IF_ERROR(
            PaintRow(absl::MakeSpan(line).first(visible),
                     pixels + (row * layout.width + frame().Left) * 3));
      }
    }
    return absl::OkStatus();
  }

 private:
  static int OnRead(GifFileType* gif, GifByteType* to, int size) {
    auto& rest = *static_cast<absl::string_view*>(gif->UserData);
    const size_t count = rest.copy(reinterpret_cast<char*>(to), size);
    rest.remove_prefix(count);
    return static_cast<int>(count);
  }

  static absl::Status Fault(int code) {
    const char* text = GifErrorString(code);
    return Damaged("GIF", code == D_GIF_ERR_READ_FAILED ? kEndsEarly
                          : text != nullptr             ? text
                                                        : "it cannot be read");
  }
  absl::Status Check(int result) const {
    return result == GIF_OK ? absl::OkStatus() : Fault(gif_->Error);
  }

  absl::Status ReadExtension() {
    int code = 0;
    GifByteType* block = nullptr;  // its length, and then its bytes
    RETURN_IF_ERROR(Check(DGifGetExtension(gif_, &code, &block)));
    GraphicsControlBlock control;
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      clear_index_ = control.TransparentColor;
    }
    while (block != nullptr) {
      RETURN_IF_ERROR(Check(DGifGetExtensionNext(gif_, &block)));
    }
    return absl::OkStatus();
  }

  absl::Status PaintRow(absl::Span<const GifPixelType> indices,
                        uint8_t* rgb) const {
    const ColorMapObject* palette =
        frame().ColorMap ? frame().ColorMap : gif_->SColorMap;
    for (const GifPixelType index : indices) {
      if (index != clear_index_) {
        if (palette == nullptr || index >= palette->ColorCount) {
          return Damaged("GIF", "a colour is not in the palette");
        }
        rgb[0] = palette->Colors[index].Red;
        rgb[1] = palette->Colors[index].Green;
        rgb[2] = palette->Colors[index].Blue;
      }
      rgb += 3;
    }
    return absl::OkStatus();
  }

  absl::string_view rest_;
  int open_error_ = 0;
  GifFileType* gif_;
  int clear_index_ = NO_TRANSPARENT_COLOR;
};

// Decompresses nothing.
absl::StatusOr<Layout> Measure(absl::string_view file, Pacer& pacer) {
  Layout layout{.frames = 0, .channels = 3};
  GifReader reader(file);
  while (true) {
    pacer.Spend(2000);
    ASSIGN_OR_RETURN(const bool more, reader.NextFrame());
    if (!more) return layout;
    ++layout.frames;
    layout.height = std::max<int64_t>(layout.height, reader.frame().Height);
    layout.width = std::max<int64_t>(layout.width, reader.frame().Width);
    RETURN_IF_ERROR(reader.SkipPixels());
  }
}

}  // namespace

absl::Status DecodeGif(absl::string_view file, Canvas& canvas) {
  if (canvas.Channels(3) != 3) {
    return Invalid("a GIF image gives 3 channels, not ", canvas.Channels(3));
  }
  Pacer pacer(canvas.context());
  ASSIGN_OR_RETURN(Layout layout, Measure(file, pacer));
  if (canvas.first_frame_only() && layout.frames > 1) layout.frames = 1;
  ASSIGN_OR_RETURN(uint8_t * pixels, canvas.Allocate(layout));
  const int64_t size = layout.frame_samples();
  std::fill_n(pixels, size, 0);
  GifReader reader(file);
  for (int64_t i = 0; i < layout.frames; ++i, pixels += size) {
    pacer.Spend(2000 + size / 8);
    if (i > 0) std::copy_n(pixels - size, size, pixels);
    RETURN_IF_ERROR(reader.NextFrame().status());
    RETURN_IF_ERROR(reader.Paint(layout, pixels, pacer));
  }
  return absl::OkStatus();
}

}  // namespace sluice::image
