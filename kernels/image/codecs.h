// What the decoders of the image formats share. Each reads its file's header,
// asks the Canvas for room, and fills that.

#ifndef KERNELS_IMAGE_CODECS_H_
#define KERNELS_IMAGE_CODECS_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "graph/ops/image/decode.h"
#include "kernels/kernel.h"

namespace sluice::image {

struct Layout {
  int64_t row_samples() const { return width * channels; }
  int64_t frame_samples() const { return height * row_samples(); }

  int64_t frames = 1;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  bool wide = false;  // samples are uint16, which only suits a wider output
};

// The output of one DecodeImage.
class Canvas {
 public:
  // `frames` is not kAllIfAnimated.
  Canvas(const KernelContext& context, const ops::DecodeImageAttrs& attrs,
         ops::Frames frames)
      : context_(context), attrs_(attrs), frames_(frames) {}

  const KernelContext& context() const { return context_; }
  const ops::DecodeImageAttrs& attrs() const { return attrs_; }
  // The channels to give for a file that has `own`.
  int64_t Channels(int64_t own) const {
    return attrs_.channels > 0 ? attrs_.channels : own;
  }
  bool first_frame_only() const { return frames_ == ops::Frames::kFirst; }

  // Room for the samples, left unset, unless they are beyond the limit.
  absl::StatusOr<uint8_t*> Allocate(const Layout& layout);
  // Turns the samples into the output's dtype.
  void Finish() const;

 private:
  const KernelContext& context_;
  const ops::DecodeImageAttrs& attrs_;
  const ops::Frames frames_;
  Tensor staged_;  // the samples, if the output has another dtype
};

// Passes for an image that has pixels, and no more than the limit.
absl::Status CheckPixels(const Layout& layout);

// The error for a file that its decoder cannot make sense of.
absl::Status Damaged(const char* format, absl::string_view reason);
inline constexpr char kEndsEarly[] = "it ends too early";

absl::Status DecodeBmp(absl::string_view file, Canvas& canvas);
absl::Status DecodeGif(absl::string_view file, Canvas& canvas);
absl::Status DecodeJpeg(absl::string_view file, Canvas& canvas);
absl::Status DecodePng(absl::string_view file, Canvas& canvas);
absl::Status DecodePnm(absl::string_view file, Canvas& canvas);
absl::Status DecodeWebp(absl::string_view file, Canvas& canvas);

// What the header says. CMYK has four channels.
absl::StatusOr<Layout> JpegLayout(absl::string_view file);

}  // namespace sluice::image

#endif  // KERNELS_IMAGE_CODECS_H_
