// Moves the copying that surrounds a Conv into its window attrs.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "graph/ops/array/array.h"
#include "graph/ops/conv/conv.h"
#include "graph/ops/conv/window.h"
#include "graph/passes/rewriter.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

// The pads of a Conv that could take more, as its attr lists them. A kernel may
// skip padding, which is the same as multiplying it only by a finite filter.
std::optional<Shape> ExplicitPads(const Rewriter& r, const Node& conv) {
  const std::optional<Tensor> filter = r.Elements(conv.inputs[1]);
  const ops::WindowAttrs& window = conv.attrs.As<ops::ConvAttrs>().window;
  if (!filter || filter->dtype() != DType::kFloat32 ||
      !conv.outputs[0].ranked || window.padding != ops::Padding::kExplicit ||
      !std::ranges::all_of(filter->values<float>(),
                           [](float x) { return std::isfinite(x); })) {
    return std::nullopt;
  }
  Shape pads = window.pads;
  pads.resize(size_t{2} * (filter->rank() - 2));
  return pads;
}

std::optional<Shape> ConstantInts(const Rewriter& r, Output output) {
  if (r.value(output) == nullptr) return std::nullopt;
  absl::StatusOr<Shape> values = IntsOf(*r.value(output));
  const auto small = [](int64_t x) {
    return x >= -ops::kMaxWindowValue / 2 && x <= ops::kMaxWindowValue / 2;
  };
  if (!values.ok() || !std::ranges::all_of(*values, small)) return std::nullopt;
  return *std::move(values);
}

// Adds to `pads` what a Pad puts around an image, if that is only zeros.
bool AddZeroPadding(const Rewriter& r, const Node& pad, Shape& pads) {
  const int rank = static_cast<int>(pads.size()) / 2 + 2;
  const std::optional<Shape> widths = ConstantInts(r, pad.inputs[1]);
  if (!widths || pad.outputs[0].rank() != rank ||
      pad.attrs.As<ops::PadAttrs>().mode != ops::PadMode::kConstant) {
    return false;
  }
  if (pad.inputs.size() > 2) {
    const Tensor* fill = r.value(pad.inputs[2]);
    if (fill == nullptr || DoubleAt(*fill, 0) != 0) return false;
  }
  std::optional<Shape> axes;
  if (pad.inputs.size() > 3 && !(axes = ConstantInts(r, pad.inputs[3]))) {
    return false;
  }
  for (int i = 0; i < widths->size(); ++i) {
    const int64_t width = (*widths)[i];
    const int64_t axis = axes ? ((*axes)[i / 2] + rank) % rank : i / 2;
    if (width == 0) continue;
    if (width < 0 || axis == 0 || axis == rank - 1) return false;
    int64_t& total = pads[i % 2 * (rank - 2) + axis - 1];
    total += width;
    if (total > ops::kMaxWindowValue) return false;
  }
  return true;
}

void AbsorbPad(Rewriter& r, NodeId id) {
  const Node* conv = r.Match({id, 0}, ops::kConv);
  const Node* pad = conv ? r.Match(conv->inputs[0], ops::kPad) : nullptr;
  if (pad == nullptr) return;
  std::optional<Shape> pads = ExplicitPads(r, *conv);
  if (!pads || !AddZeroPadding(r, *pad, *pads)) return;
  const NodeId pad_id = conv->inputs[0].node;
  Edges inputs = conv->inputs;
  inputs[0] = pad->inputs[0];
  ops::ConvAttrs attrs = conv->attrs.As<ops::ConvAttrs>();
  attrs.window.pads = *pads;
  if (r.Replace({id, 0}, r.Add(ops::kConv(std::move(attrs)), inputs, id))) {
    r.Erase(pad_id);
  }
}

// Steps over the view that makes a 1-D image 2-D, or back.
Output SkipView(const Rewriter& r, Output output) {
  static constexpr const Op* kViews[] = {&ops::kExpandDims, &ops::kSqueeze,
                                         &ops::kReshape};
  for (const Op* op : kViews) {
    if (const Node* view = r.Match(output, *op)) return view->inputs[0];
  }
  return output;
}

Dims WithOneAt(Dims dims, int axis) {
  if (axis > 0) dims.insert(dims.begin() + axis, 1);
  return dims;
}

// The axis of 1 that `conv` adds to the image `in` and drops from `out`: 0 for
// none, and -1 if the views around it do anything else.
int AddedAxis(const Rewriter& r, const Node& conv, const TensorInfo& in,
              const TensorInfo& out) {
  for (int axis = 0; axis < in.rank() && in.rank() == out.rank(); ++axis) {
    if (WithOneAt(in.dims, axis) == r.info(conv.inputs[0]).dims &&
        WithOneAt(out.dims, axis) == conv.outputs[0].dims) {
      return axis;
    }
  }
  return -1;
}

bool AllEqual(absl::Span<const int64_t> values, int64_t wanted) {
  return std::ranges::count(values, wanted) == values.size();
}

// TensorFlow writes a dilated Conv as SpaceToBatch, Conv, BatchToSpace.
void AbsorbDilation(Rewriter& r, NodeId id) {
  const Node* join = r.Match({id, 0}, ops::kBatchToSpace);
  // The assumptions show that none of these nodes fails.
  const auto is_filled = [](const Node* node) {
    return node != nullptr && node->outputs[0].is_sized() &&
           IsPositive(node->outputs[0].count());
  };
  if (!is_filled(join)) return;
  const Output conv_output = SkipView(r, join->inputs[0]);
  const Node* conv = r.MatchPrivate(conv_output, ops::kConv);
  if (conv == nullptr || r.CountUses(join->inputs[0].node) > 1) return;
  const Output split_output = SkipView(r, conv->inputs[0]);
  const Node* split = r.Match(split_output, ops::kSpaceToBatch);
  if (!is_filled(split)) return;
  const std::optional<Shape> block = ConstantInts(r, split->inputs[1]);
  const std::optional<Shape> widths = ConstantInts(r, split->inputs[2]);
  const std::optional<Shape> crops = ConstantInts(r, join->inputs[2]);
  std::optional<Shape> pads = ExplicitPads(r, *conv);
  ops::ConvAttrs attrs = conv->attrs.As<ops::ConvAttrs>();
  const int added =
      AddedAxis(r, *conv, split->outputs[0], r.info(join->inputs[0]));
  if (!block || !widths || !crops || !pads || added < 0 ||
      block != ConstantInts(r, join->inputs[1]) ||
      block->size() != split->outputs[0].rank() - 2 || !AllEqual(*pads, 0) ||
      !AllEqual(attrs.window.strides, 1) ||
      !AllEqual(attrs.window.dilations, 1) || attrs.epilogue.residual) {
    return;
  }
  Shape dilations(pads->size() / 2, 1);
  for (int i = 0; i < widths->size(); ++i) {
    const int axis = i / 2 + (added > 0 && i / 2 + 1 >= added);
    if ((*widths)[i] < (*crops)[i]) return;
    dilations[axis] = (*block)[i / 2];
    (*pads)[i % 2 * dilations.size() + axis] = (*widths)[i] - (*crops)[i];
  }

  const auto reshape = [&](Output x, const Dims& dims) {
    return added == 0 ? x : r.Reshape(x, dims, id);
  };
  Edges inputs = conv->inputs;
  inputs[0] = reshape(split->inputs[0],
                      WithOneAt(r.info(split->inputs[0]).dims, added));
  attrs.window.pads = *pads;
  attrs.window.dilations = dilations;
  const Output dilated =
      r.Add(ops::kConv(std::move(attrs)), inputs, conv_output.node);
  if (!r.Replace({id, 0}, reshape(dilated, join->outputs[0].dims))) return;
  for (const Output old :
       {join->inputs[0], conv_output, conv->inputs[0], split_output}) {
    r.Erase(old.node);
  }
}

}  // namespace

void FuseConvDilation(Rewriter& r) {
  for (const NodeId id : r.order()) AbsorbDilation(r, id);
}

void FuseConvPadding(Rewriter& r) {
  for (const NodeId id : r.order()) AbsorbPad(r, id);
}

}  // namespace sluice
