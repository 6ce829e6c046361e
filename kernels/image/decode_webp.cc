// WebP, through libwebp.

#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>
#include <memory>

#include "kernels/image/codecs.h"

namespace sluice::image {
namespace {

absl::Status Undecodable() { return Damaged("WebP", "it cannot be decoded"); }

absl::Status DecodeAnimation(const WebPData& data, Layout layout,
                             Canvas& canvas) {
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo info;
  if (!WebPAnimDecoderGetInfo(decoder.get(), &info) ||
      info.canvas_height != layout.height ||
      info.canvas_width != layout.width) {
    return Undecodable();
  }
  if (!canvas.first_frame_only()) layout.frames = info.frame_count;
  ASSIGN_OR_RETURN(uint8_t * pixels, canvas.Allocate(layout));
  for (int64_t frame = 0; frame < layout.frames; ++frame) {
    RETURN_IF_ERROR(canvas.context().Poll());
    uint8_t* rgba = nullptr;
    int time = 0;
    if (!WebPAnimDecoderGetNext(decoder.get(), &rgba, &time)) {
      return Undecodable();
    }
    for (int64_t i = 0; i < layout.height * layout.width; ++i) {
      pixels = std::copy_n(rgba + 4 * i, layout.channels, pixels);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status DecodeWebp(absl::string_view file, Canvas& canvas) {
  const WebPData data{reinterpret_cast<const uint8_t*>(file.data()),
                      file.size()};
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(data.bytes, data.size, &features) != VP8_STATUS_OK) {
    return Damaged("WebP", "its header cannot be read");
  }
  const bool alpha = features.has_alpha || features.has_animation;
  const Layout layout{.height = features.height,
                      .width = features.width,
                      .channels = canvas.Channels(alpha ? 4 : 3)};
  if (layout.channels < 3) {
    return Invalid("a WebP image gives 3 or 4 channels, not ", layout.channels);
  }
  RETURN_IF_ERROR(CheckPixels(layout));
  if (features.has_animation) return DecodeAnimation(data, layout, canvas);
  ASSIGN_OR_RETURN(uint8_t* const pixels, canvas.Allocate(layout));
  const auto decode =
      layout.channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  return decode(data.bytes, data.size, pixels, layout.frame_samples(),
                static_cast<int>(layout.row_samples()))
             ? absl::OkStatus()
             : Undecodable();
}

}  // namespace sluice::image
