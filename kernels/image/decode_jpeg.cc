// JPEG, through libjpeg-turbo.

#include <algorithm>
#include <csetjmp>
#include <cstdio>

// They need <cstdio>, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "kernels/image/codecs.h"

namespace sluice::image {
namespace {

// Each scan of a progressive file is a pass over the image, and may take a few
// bytes. Encoders write about ten.
constexpr int kMaxScans = 500;

class JpegReader {
 public:
  JpegReader() {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = OnError;
    errors_.emit_message = OnMessage;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&info_); }

  absl::StatusOr<Layout> ReadHeader(absl::string_view file) {
    RETURN_IF_ERROR(Try([&] {
      jpeg_create_decompress(&info_);
      jpeg_mem_src(&info_, reinterpret_cast<const uint8_t*>(file.data()),
                   file.size());
      jpeg_read_header(&info_, TRUE);
    }));
    return Layout{.height = info_.image_height,
                  .width = info_.image_width,
                  .channels = info_.num_components};
  }

  absl::Status ReadPixels(Canvas& canvas) {
    const ops::JpegOptions& options = canvas.attrs().jpeg;
    context_ = &canvas.context();
    recover_ = options.recover;
    RETURN_IF_ERROR(Configure(canvas));
    ASSIGN_OR_RETURN(uint8_t* const pixels, canvas.Allocate(layout_));
    ASSIGN_OR_RETURN(
        Tensor line,
        context_->Temporary(DType::kUint8, {int64_t{info_.output_width}, 4}));
    RETURN_IF_ERROR(Try([&] { jpeg_start_decompress(&info_); }));

    const absl::Status read =
        Try([&] { ReadRows(line.mutable_data<uint8_t>(), pixels); });
    if (read.ok()) return read;
    const float fraction =
        static_cast<float>(rows_read_) / static_cast<float>(layout_.height);
    if (!absl::IsInvalidArgument(read) ||
        !(fraction >= options.least_fraction)) {
      return read;
    }
    std::fill(pixels + rows_read_ * layout_.row_samples(),
              pixels + layout_.frame_samples(), 0);
    return absl::OkStatus();
  }

 private:
  // libjpeg leaves `calls` by a jump, so nothing in there may have a
  // destructor.
  absl::Status Try(absl::FunctionRef<void()> calls) {
    if (setjmp(jump_) == 0) calls();
    return fault_;
  }

  static JpegReader& Self(j_common_ptr info) {
    return *static_cast<JpegReader*>(info->client_data);
  }

  static void OnError(j_common_ptr info) {
    char message[JMSG_LENGTH_MAX];
    info->err->format_message(info, message);
    Self(info).fault_ = info->err->msg_code == JERR_OUT_OF_MEMORY
                            ? absl::ResourceExhaustedError(message)
                            : Damaged("JPEG", message);
    std::longjmp(Self(info).jump_, 1);
  }

  // After these warnings libjpeg makes pixels up. The others, such as for stray
  // bytes before a marker, are common in files that lack nothing.
  static void OnMessage(j_common_ptr info, int level) {
    constexpr int kLosses[] = {JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_MUST_RESYNC,
                               JWRN_HUFF_BAD_CODE, JWRN_ARITH_BAD_CODE};
    if (level < 0 && !Self(info).recover_ &&
        std::ranges::count(kLosses, info->err->msg_code) > 0) {
      OnError(info);
    }
  }

  static void OnProgress(j_common_ptr info) {
    JpegReader& self = Self(info);
    self.fault_ = self.info_.input_scan_number > kMaxScans
                      ? Invalid("the JPEG image has over ", kMaxScans, " scans")
                      : self.context_->Poll();
    if (!self.fault_.ok()) std::longjmp(self.jump_, 1);
  }

  absl::Status Configure(const Canvas& canvas) {
    const ops::JpegOptions& options = canvas.attrs().jpeg;
    const int64_t channels = canvas.Channels(std::min(info_.num_components, 3));
    if (channels != 1 && channels != 3) {
      return Invalid("a JPEG image gives 1 or 3 channels, not ", channels);
    }
    const bool inks = info_.num_components == 4;
    if (inks && channels == 1) return Invalid("a CMYK image cannot give grey");
    info_.out_color_space = inks            ? JCS_CMYK
                            : channels == 1 ? JCS_GRAYSCALE
                                            : JCS_RGB;
    info_.do_fancy_upsampling = options.smooth;
    info_.dct_method = options.fast ? JDCT_IFAST : JDCT_ISLOW;
    info_.scale_num = 1;
    info_.scale_denom = options.ratio;
    info_.progress = &progress_;
    RETURN_IF_ERROR(Try([&] { jpeg_calc_output_dimensions(&info_); }));
    layout_ = {.height = info_.output_height,
               .width = info_.output_width,
               .channels = channels};
    return context_->num_inputs() > 1 ? Crop(context_->input(1))
                                      : absl::OkStatus();
  }

  absl::Status Crop(const Tensor& window) {
    top_ = IntAt(window, 0);
    left_ = IntAt(window, 1);
    const int64_t height = IntAt(window, 2);
    const int64_t width = IntAt(window, 3);
    if (top_ < 0 || height <= 0 || height > layout_.height - top_ ||
        left_ < 0 || width <= 0 || width > layout_.width - left_) {
      return Invalid("the crop window [", top_, ",", left_, ",", height, ",",
                     width, "] does not fit an image of height ",
                     layout_.height, " and width ", layout_.width);
    }
    layout_.height = height;
    layout_.width = width;
    return absl::OkStatus();
  }

  void ReadRows(uint8_t* line, uint8_t* pixels) {
    // libjpeg moves the left edge to that of a block.
    JDIMENSION start = left_;
    JDIMENSION width = layout_.width;
    jpeg_crop_scanline(&info_, &start, &width);
    if (top_ > 0) jpeg_skip_scanlines(&info_, top_);
    const uint8_t* wanted = line + (left_ - start) * info_.output_components;
    for (; rows_read_ < layout_.height; ++rows_read_) {
      jpeg_read_scanlines(&info_, &line, 1);
      uint8_t* row = pixels + rows_read_ * layout_.row_samples();
      if (info_.out_color_space == JCS_CMYK) {
        InksToRgb(wanted, row);
      } else {
        std::copy_n(wanted, layout_.row_samples(), row);
      }
    }
  }

  // Adobe's files hold how much of each ink is absent.
  void InksToRgb(const uint8_t* inks, uint8_t* rgb) const {
    const int invert = info_.saw_Adobe_marker ? 0 : 255;
    for (int64_t x = 0; x < layout_.width; ++x, inks += 4) {
      for (int i = 0; i < 3; ++i) {
        *rgb++ = (inks[i] ^ invert) * (inks[3] ^ invert) / 255;
      }
    }
  }

  jpeg_decompress_struct info_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {.progress_monitor = OnProgress};
  std::jmp_buf jump_;
  absl::Status fault_;
  const KernelContext* context_ = nullptr;
  bool recover_ = false;
  Layout layout_;  // of the window
  int64_t top_ = 0;
  int64_t left_ = 0;
  int64_t rows_read_ = 0;
};

}  // namespace

absl::StatusOr<Layout> JpegLayout(absl::string_view file) {
  return JpegReader().ReadHeader(file);
}

absl::Status DecodeJpeg(absl::string_view file, Canvas& canvas) {
  JpegReader reader;
  ASSIGN_OR_RETURN(const Layout whole, reader.ReadHeader(file));
  RETURN_IF_ERROR(CheckPixels(whole));
  return reader.ReadPixels(canvas);
}

}  // namespace sluice::image
