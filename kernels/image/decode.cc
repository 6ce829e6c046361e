// Tells an image file's format, and hands the file to its decoder.

#include "graph/ops/image/decode.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "kernels/image/codecs.h"

namespace sluice {
namespace image {
namespace {

using absl::StartsWith;
using ops::Frames;
using ops::ImageFormat;

struct Codec {
  const char* name;
  bool (*matches)(absl::string_view file);
  // Null for a format that is known only in order to refuse it by name.
  absl::Status (*decode)(absl::string_view file, Canvas& canvas) = nullptr;
  bool animates = false;
};

// Whether the file is a box of the ISO base media format with this start.
bool IsBox(absl::string_view file, absl::string_view start) {
  return file.size() > 4 && StartsWith(file.substr(4), start);
}

// In the order of ImageFormat.
constexpr Codec kCodecs[] = {
    {"JPEG", [](absl::string_view f) { return StartsWith(f, "\xFF\xD8\xFF"); },
     DecodeJpeg},
    {"PNG", [](absl::string_view f) { return StartsWith(f, "\x89PNG"); },
     DecodePng},
    {"GIF", [](absl::string_view f) { return StartsWith(f, "GIF8"); },
     DecodeGif, true},
    {"BMP", [](absl::string_view f) { return StartsWith(f, "BM"); }, DecodeBmp},
    {"WebP",
     [](absl::string_view f) {
       return StartsWith(f, "RIFF") && IsBox(f.substr(4), "WEBP");
     },
     DecodeWebp, true},
    {"PNM",
     [](absl::string_view f) {
       return f.size() > 2 && f[0] == 'P' && f[1] >= '1' && f[1] <= '6' &&
              absl::ascii_isspace(f[2]);
     },
     DecodePnm},
    {"TIFF",
     [](absl::string_view f) {
       return StartsWith(f, "II*") || StartsWith(f, {"MM\0*", 4});
     }},
    {"JPEG 2000",
     [](absl::string_view f) {
       return IsBox(f, "jP  ") || StartsWith(f, "\xFF\x4F\xFF\x51");
     }},
    {"JPEG XL",
     [](absl::string_view f) {
       return IsBox(f, "JXL ") || StartsWith(f, "\xFF\x0A");
     }},
};

absl::string_view FileIn(const Tensor& input) {
  if (input.dtype() == DType::kString) return *input.data<std::string>();
  return {input.data<char>(), static_cast<size_t>(input.size())};
}

absl::Status WrongFormat(absl::string_view found,
                         const ops::DecodeImageAttrs& attrs) {
  const auto name = [](std::string* out, ImageFormat format) {
    *out += kCodecs[static_cast<int>(format)].name;
  };
  return Invalid("the image is ", found, ", and this op reads ",
                 absl::StrJoin(attrs.formats, ", ", name));
}

absl::Status Decode(const KernelContext& c,
                    const ops::DecodeImageAttrs& attrs) {
  const absl::string_view file = FileIn(c.input(0));
  const Codec* codec = std::ranges::find_if(
      kCodecs, [&](const Codec& one) { return one.matches(file); });
  if (codec == std::end(kCodecs)) {
    return WrongFormat(file.empty() ? "empty" : "of no known format", attrs);
  }
  if (codec->decode == nullptr) {
    return Unsupported("Sluice does not decode ", codec->name, " images");
  }
  const auto format = static_cast<ImageFormat>(codec - kCodecs);
  if (std::ranges::count(attrs.formats, format) == 0) {
    return WrongFormat(absl::StrCat("a ", codec->name), attrs);
  }
  Frames frames = attrs.frames;
  if (frames == Frames::kAllIfAnimated) {
    frames = codec->animates ? Frames::kAll : Frames::kSingle;
  }
  Canvas canvas(c, attrs, frames);
  RETURN_IF_ERROR(codec->decode(file, canvas));
  canvas.Finish();
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareDecode(const PrepareContext& p) {
  // The size is not known yet. This is about that of a small photograph.
  constexpr double kCostNs = 500'000;
  return Kernel{.run = [attrs = p.attrs<ops::DecodeImageAttrs>()](
                           const KernelContext& c) { return Decode(c, attrs); },
                .cost_ns = kCostNs};
}

absl::Status RunJpegShape(const KernelContext& c) {
  ASSIGN_OR_RETURN(const Layout layout, JpegLayout(FileIn(c.input(0))));
  std::ranges::copy(Shape{layout.height, layout.width, layout.channels},
                    c.output().mutable_data<int64_t>());
  return absl::OkStatus();
}

}  // namespace
}  // namespace image

void AddImageDecodeKernels(KernelRegistry& registry) {
  registry.Add(ops::kDecodeImage, image::PrepareDecode);
  registry.Add(ops::kJpegShape, Plain<image::RunJpegShape>);
}

}  // namespace sluice
