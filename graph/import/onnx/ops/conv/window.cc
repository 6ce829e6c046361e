#include "graph/import/onnx/ops/conv/window.h"

#include <algorithm>

#include "graph/base/limits.h"
#include "graph/import/expressions.h"
#include "graph/ops/math/reduce.h"

namespace sluice::onnx {

Shape PerAxis(LoweringContext& n, const char* name) {
  const absl::Span<const int64_t> values = n.IntsOrNone(name);
  return {values.begin(), values.end()};
}

Value IntsOr(LoweringContext& n, const char* name, size_t count,
             int64_t fallback) {
  return n.IntsOrNone(name).empty() ? n.IntsLiteral(Shape(count, fallback))
                                    : n.IntsLiteral(n.IntsOrNone(name));
}

Value TotalPadding(LoweringContext& n, size_t axes) {
  return Binary(ops::kReduceSum,
                Reshape(IntsOr(n, "pads", 2 * axes, 0), {2, -1}),
                n.IntLiteral(0));
}

ops::WindowAttrs WindowAttrsOf(LoweringContext& n) {
  enum { kNotSet, kValid, kSameUpper, kSameLower };
  ops::WindowAttrs attrs = {.strides = PerAxis(n, "strides"),
                            .dilations = PerAxis(n, "dilations")};
  const Shape pads = PerAxis(n, "pads");
  const int auto_pad =
      n.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (auto_pad == kNotSet) attrs.pads = pads;
  if (auto_pad == kSameUpper) attrs.padding = ops::Padding::kSameUpper;
  if (auto_pad == kSameLower) attrs.padding = ops::Padding::kSameLower;
  return attrs;
}

int ImageRank(Value image, std::optional<Value> filter) {
  const size_t axes = image.node().IntsOrNone("kernel_shape").size();
  if (axes > 0) return static_cast<int>(std::min<size_t>(axes + 2, kMaxRank));
  return filter && filter->rank() >= 0 ? filter->rank() : image.rank();
}

}  // namespace sluice::onnx
