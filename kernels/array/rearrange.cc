// The kernels that are views, or strided copies of their first input.

#include <algorithm>

#include "graph/ops/array/array.h"
#include "graph/ops/array/geometry.h"
#include "graph/ops/array/slicer.h"
#include "kernels/array/strided_copy.h"

namespace sluice {
namespace array {
namespace {

using ops::DimSpan;

// Output 0 is input 0 read with these dimensions and strides.
Kernel Reading(const PrepareContext& p, DimSpan dims, DimSpan strides,
               int64_t offset = 0) {
  return StridedCopy(p.input(0).dtype, StridedCopy::ToDense(dims, strides),
                     offset)
      .ToKernel();
}

Kernel Permuting(const PrepareContext& p, DimSpan dims, DimSpan perm) {
  const Shape strides = StridesOf(dims);
  Shape new_dims;
  Shape new_strides;
  for (const int64_t axis : perm) {
    new_dims.push_back(dims[axis]);
    new_strides.push_back(strides[axis]);
  }
  return Reading(p, new_dims, new_strides);
}

// The strides that read a tensor of `dims` as if it had been broadcast.
Shape BroadcastStrides(DimSpan dims, size_t rank) {
  Shape strides = StridesOf(dims);
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) strides[i] = 0;
  }
  strides.insert(strides.begin(), rank - dims.size(), 0);
  return strides;
}

absl::StatusOr<Kernel> PrepareView(const PrepareContext&) {
  return ViewKernel();
}

absl::StatusOr<Kernel> PrepareBitcast(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  // No view: the input need not be aligned for a wider dtype.
  return Kernel{.direct = [](const void* x, const void*, void* y,
                             size_t n) { std::memmove(y, x, n); },
                .direct_n = p.output().size() * DTypeSize(p.output().dtype)};
}

absl::StatusOr<Kernel> PrepareBroadcastTo(const PrepareContext& p) {
  const Shape dims = p.output().shape();
  return Reading(p, dims, BroadcastStrides(p.input(0).shape(), dims.size()));
}

absl::StatusOr<Kernel> PrepareTile(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  const Shape given = p.input(0).shape();
  const Shape given_strides = StridesOf(given);
  Shape dims;
  Shape strides;
  for (int i = 0; i < given.size(); ++i) {
    dims.insert(dims.end(), {IntAt(*p.value(1), i), given[i]});
    strides.insert(strides.end(), {0, given_strides[i]});
  }
  return Reading(p, dims, strides);
}

absl::StatusOr<Kernel> PrepareTranspose(const PrepareContext& p) {
  ASSIGN_OR_RETURN(const Shape perm,
                   ops::PermutationOf(p.num_inputs() > 1 ? p.value(1) : nullptr,
                                      p.input(0).rank()));
  return Permuting(p, p.input(0).shape(), perm);
}

absl::StatusOr<Kernel> PrepareReverse(const PrepareContext& p) {
  const Shape dims = p.input(0).shape();
  ASSIGN_OR_RETURN(const Shape axes,
                   ops::DistinctAxes(*p.value(1), p.input(0).rank()));
  Shape strides = StridesOf(dims);
  int64_t offset = 0;
  for (const int64_t axis : axes) {
    offset += (dims[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return Reading(p, dims, strides, offset);
}

// Both directions are transposes between two orders of six axes.
absl::StatusOr<Kernel> PrepareDepth(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::DepthToSpaceAttrs>();
  if (p.output().size() == 0) return EmptyKernel();
  enum : int64_t { kN, kH, kW, kC, kRow, kColumn };
  const bool to_space = &p.op() == &ops::kDepthToSpace;
  const bool first = attrs.channels_first;
  const int64_t block = attrs.block;
  const Shape deep = to_space ? p.input(0).shape() : p.output().shape();
  const int64_t sizes[] = {deep[0],
                           deep[first ? 2 : 1],
                           deep[first ? 3 : 2],
                           deep[first ? 1 : 3] / (block * block),
                           block,
                           block};
  const Shape depth =
      attrs.channel_major ? Shape{kC, kRow, kColumn} : Shape{kRow, kColumn, kC};
  Shape from = first ? ops::JoinShapes({{kN}, depth, {kH, kW}})
                     : ops::JoinShapes({{kN, kH, kW}, depth});
  Shape to = first ? Shape{kN, kC, kH, kRow, kW, kColumn}
                   : Shape{kN, kH, kRow, kW, kColumn, kC};
  if (!to_space) std::swap(from, to);
  Shape dims;
  Shape perm;
  for (int i = 0; i < from.size(); ++i) {
    dims.push_back(sizes[from[i]]);
    perm.push_back(std::ranges::find(from, to[i]) - from.begin());
  }
  return Permuting(p, dims, perm);
}

// The copy from the selected elements to a dense array.
struct SelectedAxes {
  SelectedAxes(DimSpan dims, const ops::Selection& selection)
      : axes(dims.size()) {
    int64_t stride = 1;
    int64_t dense = 1;
    for (size_t i = dims.size(); i-- > 0;) {
      const auto& [start, step, count] = selection.axes[i];
      axes[i] = {count.number(), step * stride, dense};
      offset += start.number() * stride;
      stride *= dims[i];
      dense *= count.number();
    }
  }

  StridedCopy::Axes axes;
  int64_t offset = 0;
};

absl::Status SelectNow(const ops::Slicer& slicer, const KernelContext& c,
                       ops::Selection& selection) {
  ops::Slicer::Bounds bounds;
  for (int i = 0; i < bounds.size() && i + 1 < c.num_inputs(); ++i) {
    bounds[i] = ops::Slicer::Bound(c.input(i + 1));
  }
  return slicer.Select(DimsOf(c.input(0).shape()),
                       static_cast<int>(c.input(1).size()), bounds, selection);
}

absl::StatusOr<Kernel> PrepareSlice(const PrepareContext& p) {
  const ops::Slicer slicer(p.op(), &p.op() == &ops::kStridedSlice
                                       ? p.attrs<ops::StridedSliceAttrs>()
                                       : ops::StridedSliceAttrs());
  ops::Slicer::Bounds bounds;
  bool fixed = true;
  for (int i = 1; fixed && i < p.num_inputs(); ++i) {
    fixed = p.value(i) != nullptr;
    if (fixed) bounds[i - 1] = ops::Slicer::Bound(*p.value(i));
  }
  if (fixed) {
    const TensorInfo& x = p.input(0);
    ops::Selection selection;
    RETURN_IF_ERROR(slicer.Select(x.dims, static_cast<int>(p.input(1).size()),
                                  bounds, selection));
    const SelectedAxes selected(x.shape(), selection);
    return StridedCopy(x.dtype, selected.axes, selected.offset).ToKernel();
  }
  return Kernel{.run = [slicer](const KernelContext& c) {
    const Tensor& x = c.input(0);
    ops::Selection selection;
    RETURN_IF_ERROR(SelectNow(slicer, c, selection));
    RETURN_IF_ERROR(c.AllocateOutput(0, x.dtype(), NumbersOf(selection.dims)));
    const SelectedAxes selected(x.shape(), selection);
    StridedCopy(x.dtype(), selected.axes, selected.offset)
        .Run(c, x.data(), c.output().mutable_data());
    return absl::OkStatus();
  }};
}

absl::Status UpdateSlice(const ops::Slicer& slicer, const KernelContext& c) {
  ops::Selection selection;
  RETURN_IF_ERROR(SelectNow(slicer, c, selection));
  Tensor spare;
  ASSIGN_OR_RETURN(const Tensor* value, ApartFromOutput(c, 4, spare));
  const Shape shape = NumbersOf(selection.dims);
  const auto fits = [](int64_t own, int64_t dim) {
    return own == 1 || own == dim;
  };
  if (value->rank() > shape.size() ||
      !std::equal(value->shape().rbegin(), value->shape().rend(),
                  shape.rbegin(), fits)) {
    return Invalid("cannot broadcast ", value->TypeString(), " to the slice ",
                   ShapeString(shape));
  }
  const Shape strides = BroadcastStrides(value->shape(), shape.size());
  SelectedAxes selected(c.input(0).shape(), selection);
  // Apart from those of size 1, the selected axes are those of the slice.
  int next = 0;
  for (StridedCopy::Axis& axis : selected.axes) {
    if (axis.count == 1) continue;
    while (shape[next] == 1) ++next;
    axis = {axis.count, strides[next++], axis.from};
  }
  CopyUnlessInPlace(c);
  StridedCopy(value->dtype(), selected.axes, 0, selected.offset)
      .Run(c, value->data(), c.output().mutable_data());
  return absl::OkStatus();
}

absl::StatusOr<Kernel> PrepareStridedUpdate(const PrepareContext& p) {
  return Kernel{
      .run = [slicer = ops::Slicer(p.op(), p.attrs<ops::StridedSliceAttrs>())](
                 const KernelContext& c) { return UpdateSlice(slicer, c); },
      .in_place = InputMask(0)};
}

// SpaceToBatch and BatchToSpace: a strided copy for each position in the block.
struct BatchExchange {
  absl::Status operator()(const KernelContext& c) const {
    Tensor& y = c.output();
    if (!to_space && padded) {
      Mover(y.dtype()).Fill(nullptr, y.mutable_data(), 0, y.size());
    }
    if (c.input(0).size() == 0) return absl::OkStatus();
    const Shape& space = to_space ? y.shape() : c.input(0).shape();
    const Shape& batch = to_space ? c.input(0).shape() : y.shape();
    for (int64_t position = 0; position < batch[0] / space[0]; ++position) {
      Part(y.dtype(), space, batch, position)
          .Run(c, c.input(0).data(), y.mutable_data());
    }
    return absl::OkStatus();
  }

  StridedCopy Part(DType dtype, DimSpan space, DimSpan batch,
                   int64_t position) const {
    const Shape space_strides = StridesOf(space);
    const Shape batch_strides = StridesOf(batch);
    StridedCopy::Axes axes;
    for (int i = 0; i < space.size(); ++i) {
      axes.push_back({space[i], space_strides[i], batch_strides[i]});
    }
    int64_t from = 0;
    int64_t to = position * space[0] * batch_strides[0];
    for (size_t i = block.size(); i > 0; --i) {
      // Index k of the batch tensor is index k * step - shift of the other.
      const int64_t step = block[i - 1];
      const int64_t shift = margins[i - 1] - position % step;
      position /= step;
      const int64_t first = (shift + step - 1) / step;
      const int64_t end = (space[i] + shift + step - 1) / step;
      axes[i].count = end - first;
      axes[i].from *= end - first > 1 ? step : 1;
      if (end > first) from += (first * step - shift) * space_strides[i];
      to += first * batch_strides[i];
    }
    if (to_space) {
      for (StridedCopy::Axis& axis : axes) std::swap(axis.from, axis.to);
      std::swap(from, to);
    }
    return {dtype, axes, from, to};
  }

  bool to_space;
  bool padded;
  Shape block;
  Shape margins;  // before each axis
};

absl::StatusOr<Kernel> PrepareBatchExchange(const PrepareContext& p) {
  if (p.output().size() == 0) return EmptyKernel();
  ASSIGN_OR_RETURN(const Shape block, IntsOf(*p.value(1)));
  ASSIGN_OR_RETURN(const ops::AxisPads pads,
                   ops::PadsOf(*p.input(2).Integers(), nullptr,
                               static_cast<int>(block.size())));
  return Kernel{.run = BatchExchange{&p.op() == &ops::kBatchToSpace,
                                     p.output().size() != p.input(0).size(),
                                     block, NumbersOf(pads.before)},
                .splits = true};
}

}  // namespace
}  // namespace array

void AddArrayRearrangeKernels(KernelRegistry& registry) {
  registry.Add(ops::kReshape, array::PrepareView);
  registry.Add(ops::kFlatten, array::PrepareView);
  registry.Add(ops::kSqueeze, array::PrepareView);
  registry.Add(ops::kExpandDims, array::PrepareView);
  registry.Add(ops::kExpectShape, array::PrepareView);
  registry.Add(ops::kSlice, array::PrepareSlice);
  registry.Add(ops::kBlock, array::PrepareSlice);
  registry.Add(ops::kStridedSlice, array::PrepareSlice);
  registry.Add(ops::kStridedUpdate, array::PrepareStridedUpdate);
  registry.Add(ops::kBitcast, array::PrepareBitcast);
  registry.Add(ops::kBroadcastTo, array::PrepareBroadcastTo);
  registry.Add(ops::kTile, array::PrepareTile);
  registry.Add(ops::kTranspose, array::PrepareTranspose);
  registry.Add(ops::kReverse, array::PrepareReverse);
  registry.Add(ops::kDepthToSpace, array::PrepareDepth);
  registry.Add(ops::kSpaceToDepth, array::PrepareDepth);
  registry.Add(ops::kSpaceToBatch, array::PrepareBatchExchange);
  registry.Add(ops::kBatchToSpace, array::PrepareBatchExchange);
}

}  // namespace sluice
