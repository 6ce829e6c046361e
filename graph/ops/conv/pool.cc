#include "graph/ops/conv/pool.h"

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

absl::Status PoolRule(ShapeContext& c) {
  const TensorInfo& image = c.input(0);
  c.output() = TensorInfo::Unranked(image.dtype);
  if (image.ranked) {
    ASSIGN_OR_RETURN(const WindowGeometry geometry,
                     PoolGeometry(c.attrs<PoolAttrs>(), image));
    c.output() =
        SlidImage(image, c.attrs<PoolAttrs>().window, geometry, image.dtype);
    c.output().dims.back() = image.extent(-1);
  }
  if (c.num_outputs() > 1) c.output(1) = c.output().As(DType::kInt64);
  return absl::OkStatus();
}

absl::Status AverageOfBytesRule(ShapeContext& c) {
  RETURN_IF_ERROR(PoolRule(c));
  c.output().dtype = DType::kFloat32;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<WindowGeometry> PoolGeometry(const PoolAttrs& attrs,
                                            const TensorInfo& image) {
  ASSIGN_OR_RETURN(WindowGeometry geometry,
                   ReadWindowAttrs(attrs.window, image.rank()));
  ASSIGN_OR_RETURN(const Shape taps,
                   WindowList(attrs.size, "window", geometry.spatial_rank, 1));
  if (NumElements(taps) < 0) return Invalid("the window is too large");
  for (int i = 0; i < taps.size(); ++i) geometry.used_axes()[i].taps = taps[i];
  RETURN_IF_ERROR(SlideOver(image, attrs.window, geometry));
  geometry.out_channels = geometry.in_channels;
  return geometry;
}

const OpWith<PoolAttrs> kMaxPool =
    With<PoolAttrs>({.name = "MaxPool",
                     .rule = PoolRule,
                     .traits = Op::kTotal | Op::kWidensFloat16});
const OpWith<PoolAttrs> kMaxPoolWithIndices =
    With<PoolAttrs>({.name = "MaxPoolWithIndices",
                     .num_outputs = 2,
                     .rule = PoolRule,
                     .traits = Op::kTotal | Op::kWidensFloat16});
const OpWith<PoolAttrs> kAverageOfBytes =
    With<PoolAttrs>({.name = "AverageOfBytes",
                     .rule = AverageOfBytesRule,
                     .traits = Op::kTotal});
const OpWith<PoolAttrs> kAveragePool =
    With<PoolAttrs>({.name = "AveragePool",
                     .rule = PoolRule,
                     .traits = Op::kTotal | Op::kWidensFloat16});

}  // namespace sluice::ops
