#include "kernels/image/codecs.h"

#include <algorithm>

namespace sluice::image {
namespace {

template <typename From, typename To>
void Scale(const Tensor& from, To factor, Tensor& to) {
  std::ranges::transform(from.values<From>(), to.mutable_data<To>(),
                         [=](From sample) -> To { return sample * factor; });
}

}  // namespace

absl::StatusOr<uint8_t*> Canvas::Allocate(const Layout& layout) {
  RETURN_IF_ERROR(CheckPixels(layout));
  Shape shape = {layout.height, layout.width, layout.channels};
  if (frames_ == ops::Frames::kAll) {
    shape.insert(shape.begin(), layout.frames);
  } else if (layout.frames > 1) {
    return Invalid("the image is an animation of ", layout.frames,
                   " frames, and this op gives only one");
  }
  RETURN_IF_ERROR(context_.AllocateOutput(0, attrs_.dtype, shape));
  const DType samples = layout.wide ? DType::kUint16 : DType::kUint8;
  if (samples == attrs_.dtype) return context_.output().mutable_data<uint8_t>();
  ASSIGN_OR_RETURN(staged_, context_.Temporary(samples, shape));
  return staged_.mutable_data<uint8_t>();
}

void Canvas::Finish() const {
  Tensor& output = context_.output();
  if (staged_.dtype() == DType::kUint16) {
    Scale<uint16_t, float>(staged_, 1.0 / 65535, output);
  } else if (staged_.dtype() != DType::kUint8) {
    return;
  } else if (attrs_.dtype == DType::kUint16) {
    Scale<uint8_t, uint16_t>(staged_, 256, output);
  } else {
    Scale<uint8_t, float>(staged_, 1.0 / 255, output);
  }
}

absl::Status CheckPixels(const Layout& layout) {
  if (layout.frames <= 0 || layout.height <= 0 || layout.width <= 0) {
    return Invalid("the image has no pixels");
  }
  if (layout.width <= ops::kMaxImagePixels / layout.height / layout.frames) {
    return absl::OkStatus();
  }
  return Invalid(
      "the image has ",
      layout.frames > 1 ? absl::StrCat(layout.frames, " frames of ") : "",
      layout.width, " by ", layout.height, " pixels, and the limit is ",
      ops::kMaxImagePixels);
}

absl::Status Damaged(const char* format, absl::string_view reason) {
  return Invalid("the ", format, " image is damaged: ", reason);
}

}  // namespace sluice::image
