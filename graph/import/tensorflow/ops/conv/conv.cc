// Matrix products, convolutions, pooling, biases and batch normalisation.

#include <algorithm>
#include <numeric>

#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/array/array.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/math/reduce.h"

namespace sluice::tensorflow {
namespace {

bool IsChannelsFirst(const NodeContext& c) {
  return c.Choice("data_format", {"NHWC", "NCHW", "NDHWC", "NCDHW"})
      .starts_with("NC");
}

// Takes a node's images and attributes to channels last, and back.
class Layout {
 public:
  Layout(const NodeContext& c, int spatial_rank)
      : c_(c), axes_(spatial_rank + 2) {
    std::iota(axes_.begin(), axes_.end(), 0);
    if (IsChannelsFirst(c)) {
      std::rotate(axes_.begin() + 1, axes_.begin() + 2, axes_.end());
    }
  }

  Output In(Output image) const { return Permute(image, axes_); }
  Output Out(Output image) const {
    Shape inverse(axes_.size());
    for (int i = 0; i < axes_.size(); ++i) inverse[axes_[i]] = i;
    return Permute(image, inverse);
  }
  // The same for a vector that holds an image's shape.
  Output ShapeIn(Output shape) const {
    if (!IsChannelsFirst(c_) || c_.builder().info(shape).dim(0) == 2) {
      return shape;
    }
    return c_.Add(ops::kGather, {shape, c_.builder().Ints(axes_)});
  }

  // The spatial ones of `values`, which has one for each axis; the other two
  // must be 1. With no values, all are.
  absl::StatusOr<Shape> Spatial(absl::Span<const int64_t> values,
                                absl::string_view what) const {
    if (values.empty()) return Shape(axes_.size() - 2, 1);
    if (values.size() != axes_.size()) {
      return Invalid(what, " must have ", axes_.size(), " elements");
    }
    if (values[0] != 1 || values[axes_.back()] != 1) {
      return Unsupported(what, " over the batch or the channels");
    }
    Shape spatial;
    for (size_t i = 1; i + 1 < axes_.size(); ++i) {
      spatial.push_back(values[axes_[i]]);
    }
    return spatial;
  }

  // The window attrs of graph/ops/linalg/matmul.h.
  absl::StatusOr<Attrs> Window(absl::Span<const int64_t> all_strides) const {
    ASSIGN_OR_RETURN(const Shape strides, Spatial(all_strides, "strides"));
    ASSIGN_OR_RETURN(const Shape dilations,
                     Spatial(c_.Ints("dilations"), "dilations"));
    Attrs attrs{{"strides", strides}, {"dilations", dilations}};
    const std::string padding = c_.String("padding");
    const absl::Span<const int64_t> pairs = c_.Ints("explicit_paddings");
    if (padding != "EXPLICIT" && !pairs.empty()) {
      return Invalid("explicit_paddings do not go with padding '", padding,
                     "'");
    }
    if (padding == "SAME") {
      attrs.Set({"padding", ops::Padding::kSameUpper});
    } else if (padding == "EXPLICIT") {
      if (pairs.size() != 2 * axes_.size()) {
        return Invalid(
            "explicit_paddings must have two elements for each axis");
      }
      Shape pads;
      for (const int side : {0, 1}) {
        if (pairs[side] != 0 || pairs[2 * axes_.back() + side] != 0) {
          return Invalid("the batch and the channels cannot be padded");
        }
        for (size_t i = 1; i + 1 < axes_.size(); ++i) {
          pads.push_back(pairs[2 * axes_[i] + side]);
        }
      }
      attrs.Set({"pads", pads});
    } else if (padding != "VALID") {
      return Invalid("there is no padding '", padding, "'");
    }
    return attrs;
  }

 private:
  Output Permute(Output image, const Shape& axes) const {
    if (!IsChannelsFirst(c_)) return image;
    return c_.Add(ops::kTranspose, {image, c_.builder().Ints(axes)});
  }

  const NodeContext& c_;
  Shape axes_;  // where each channels-last axis is in the node's own layout
};

absl::Status LowerMatMul(NodeContext& c) {
  RETURN_IF_ERROR(ExpectRank(c.info(0), 2, "a"));
  RETURN_IF_ERROR(ExpectRank(c.info(1), 2, "b"));
  // Our MatMul would also take vectors and batches.
  const auto matrix = [&](int i) {
    if (c.info(i).ranked) return c.input(i);
    return c.Add(ops::kExpectShape, {c.input(i)},
                 {{"shape", Shape(2, kUnknownDim)}});
  };
  return c.Emit(ops::kMatMul, {matrix(0), matrix(1)},
                {{"transpose_a", c.Bool("transpose_a")},
                 {"transpose_b", c.Bool("transpose_b")}});
}

absl::Status LowerBatchMatMul(NodeContext& c) {
  const auto operand = [&](int i, bool adjoint) {
    Output x = c.input(i);
    if (adjoint && IsComplex(c.dtype(i))) x = c.Add(ops::kConj, {x});
    const DType dtype = c.Type("Tout", c.dtype(i));
    return dtype == c.dtype(i) ? x : c.Add(ops::kCast, {x}, {{"dtype", dtype}});
  };
  return c.Emit(
      ops::kMatMul, {operand(0, c.Bool("adj_x")), operand(1, c.Bool("adj_y"))},
      {{"transpose_a", c.Bool("adj_x")}, {"transpose_b", c.Bool("adj_y")}});
}

absl::Status LowerPaddedConvolution(NodeContext& c) {
  ASSIGN_OR_RETURN(Outputs inputs,
                   c.LowerAs("MirrorPad", {c.input(0), c.input(1)}));
  inputs.push_back(c.input(2));
  ASSIGN_OR_RETURN(Outputs outputs, c.LowerAs("Conv2D", std::move(inputs)));
  return c.SetOutputs(std::move(outputs));
}

Lowering Convolution(int spatial_rank, ops::FilterLayout filter) {
  return [=](NodeContext& c) -> absl::Status {
    const Layout layout(c, spatial_rank);
    ASSIGN_OR_RETURN(Attrs attrs, layout.Window(c.Ints("strides")));
    attrs.Set({"filter_layout", filter});
    return c.SetOutput(layout.Out(
        c.Add(ops::kConv, {layout.In(c.input(0)), c.input(1)}, attrs)));
  };
}

// The inputs are the result's shape, the filter and the image.
Lowering TransposedConvolution(int spatial_rank, ops::FilterLayout filter) {
  return [=](NodeContext& c) -> absl::Status {
    const Layout layout(c, spatial_rank);
    ASSIGN_OR_RETURN(Attrs attrs, layout.Window(c.Ints("strides")));
    attrs.Set({"filter_layout", filter});
    attrs.Set({"exact", true});
    return c.SetOutput(layout.Out(
        c.Add(ops::kConvTranspose,
              {layout.In(c.input(2)), c.input(1), layout.ShapeIn(c.input(0))},
              attrs)));
  };
}

absl::Status Pool(NodeContext& c, const Op& op, int spatial_rank,
                  absl::Span<const int64_t> sizes,
                  absl::Span<const int64_t> strides) {
  const Layout layout(c, spatial_rank);
  ASSIGN_OR_RETURN(Attrs attrs, layout.Window(strides));
  ASSIGN_OR_RETURN(const Shape window, layout.Spatial(sizes, "ksize"));
  attrs.Set({"window", window});
  if (&op != &ops::kAveragePool) attrs.Set({"skip_nans", true});
  if (&op != &ops::kMaxPoolWithIndices) {
    return c.SetOutput(layout.Out(c.Add(op, {layout.In(c.input(0))}, attrs)));
  }
  attrs.Set({"index_order", c.Bool("include_batch_in_index")
                                ? ops::IndexOrder::kChannelsLast
                                : ops::IndexOrder::kChannelsLastPerImage});
  const Output pooled = c.Add(op, {c.input(0)}, attrs);
  return c.SetOutputs(
      {pooled, c.Add(ops::kCast, {pooled.WithPort(1)},
                     {{"dtype", c.Type("Targmax", DType::kInt64)}})});
}

Lowering Pooling(const Op& op, int spatial_rank) {
  return [&op, spatial_rank](NodeContext& c) {
    return Pool(c, op, spatial_rank, c.Ints("ksize"), c.Ints("strides"));
  };
}

absl::Status LowerMaxPoolV2(NodeContext& c) {
  if (!c.value(1) || !c.value(2)) return Unsupported("a computed window");
  ASSIGN_OR_RETURN(const Shape sizes, IntsOf(*c.value(1)));
  ASSIGN_OR_RETURN(const Shape strides, IntsOf(*c.value(2)));
  return Pool(c, ops::kMaxPool, 2, sizes, strides);
}

// A vector with one value for each channel, shaped to broadcast over input 0.
Output PerChannel(const NodeContext& c, Output vector) {
  if (!IsChannelsFirst(c)) return vector;
  Builder& b = c.builder();
  const Output spatial = c.Add(ops::kShape, {c.input(0)}, {{"start", 2}});
  const Output ones =
      c.Add(ops::kFill, {c.Add(ops::kShape, {spatial}), b.Int(1)});
  return c.Add(ops::kReshape, {vector, c.Add(ops::kConcat, {b.Ints({-1}), ones},
                                             {{"axis", 0}})});
}

absl::Status LowerBiasAdd(NodeContext& c) {
  return c.Emit(ops::kAdd, {c.input(0), PerChannel(c, c.input(1))});
}

Output Converted(const NodeContext& c, Output x, DType dtype) {
  if (c.builder().dtype(x) == dtype) return x;
  return c.Add(ops::kCast, {x}, {{"dtype", dtype}});
}

struct Channels {
  Output scale;
  Output offset;
  Output mean;
  Output variance;
};

// A Mul and an Add, whose other operands fold if the channels' values are
// constants. Half-precision images have single-precision values.
Output Normalize(const NodeContext& c, const Channels& channels,
                 float epsilon) {
  const DType dtype = c.builder().dtype(channels.mean);
  const Output padded =
      c.Add(ops::kAdd, {channels.variance, c.builder().Scalar(dtype, epsilon)});
  const Output factor =
      c.Add(ops::kMul, {c.Add(ops::kRsqrt, {padded}), channels.scale});
  const Output shift = c.Add(
      ops::kSub, {channels.offset, c.Add(ops::kMul, {channels.mean, factor})});
  const Output scaled = c.Add(
      ops::kMul, {Converted(c, c.input(0), dtype), PerChannel(c, factor)});
  return Converted(c, c.Add(ops::kAdd, {scaled, PerChannel(c, shift)}),
                   c.dtype(0));
}

// Normalises by the batch's own moments, and updates the running ones.
absl::Status LowerTrainingBatchNorm(NodeContext& c, float epsilon, float rate) {
  Builder& b = c.builder();
  const DType dtype = c.dtype(1);
  // All axes but that of the channels.
  const Output rank = c.Add(ops::kRank, {c.input(0)});
  const Output axes =
      IsChannelsFirst(c)
          ? c.Add(ops::kConcat,
                  {b.Ints({0}), c.Add(ops::kRange, {b.Int(2), rank, b.Int(1)})})
          : c.Add(ops::kRange,
                  {b.Int(0), c.Add(ops::kSub, {rank, b.Int(1)}), b.Int(1)});
  const Output x = Converted(c, c.input(0), dtype);
  const Output mean = c.Add(ops::kReduceMean, {x, axes});
  const Output variance =
      c.Add(ops::kReduceMean,
            {c.Add(ops::kSquaredDifference, {x, PerChannel(c, mean)}), axes});

  const Output one = b.Scalar(dtype, 1);
  const Output count =
      Converted(c,
                c.Add(ops::kReduceProd,
                      {c.Add(ops::kGather, {c.Add(ops::kShape, {x}), axes})}),
                dtype);
  const Output unbiased = c.Add(
      ops::kDiv, {c.Add(ops::kMul, {variance, count}),
                  c.Add(ops::kMaximum, {c.Add(ops::kSub, {count, one}), one})});
  const auto blend = [&](Output old, Output now) {
    if (rate == 1) return now;
    return c.Add(ops::kAdd, {c.Add(ops::kMul, {old, b.Scalar(dtype, 1 - rate)}),
                             c.Add(ops::kMul, {now, b.Scalar(dtype, rate)})});
  };
  return c.SetOutputs(
      {Normalize(c, {c.input(1), c.input(2), mean, variance}, epsilon),
       blend(c.input(3), mean), blend(c.input(4), unbiased), mean, variance,
       mean});
}

// The last three outputs are scratch values for the gradient.
absl::Status LowerBatchNorm(NodeContext& c) {
  const float epsilon = c.Float("epsilon", 1e-4F);
  const float rate = c.Float("exponential_avg_factor", 1);
  if (c.Bool("is_training", true)) {
    return LowerTrainingBatchNorm(c, epsilon, rate);
  }
  const Channels channels{c.input(1), c.input(2), c.input(3), c.input(4)};
  return c.SetOutputs({Normalize(c, channels, epsilon), channels.mean,
                       channels.variance, channels.mean, channels.variance,
                       channels.mean});
}

absl::Status LowerGlobalNormalization(NodeContext& c) {
  Output scale = c.input(4);
  if (!c.Bool("scale_after_normalization")) {
    scale = c.builder().Scalar(c.dtype(1), 1);
  }
  return c.SetOutput(Normalize(c, {scale, c.input(3), c.input(1), c.input(2)},
                               c.Float("variance_epsilon")));
}

}  // namespace

void AddLayerLowerings(LoweringTable& table) {
  table.Add("MatMul", LowerMatMul);
  table.Add("SparseMatMul", LowerMatMul);  // dense, with a hint
  for (const std::string version : {"", "V2", "V3"}) {
    table.Add("BatchMatMul" + version, LowerBatchMatMul);
    table.Add("FusedBatchNorm" + version, LowerBatchNorm,
              "y batch_mean batch_variance reserve_space_1 reserve_space_2 "
              "reserve_space_3");
  }
  table.Add("BatchNormWithGlobalNormalization", LowerGlobalNormalization);
  table.Add("BiasAdd", LowerBiasAdd);
  table.Add("BiasAddV1", LowerBiasAdd);

  constexpr auto kDense = ops::FilterLayout::kSpatialInOut;
  constexpr auto kDepthwise = ops::FilterLayout::kDepthwise;
  table.Add("Conv2D", Convolution(2, kDense));
  table.Add("FusedPadConv2D", LowerPaddedConvolution);
  table.Add("Conv3D", Convolution(3, kDense));
  table.Add("DepthwiseConv2dNative", Convolution(2, kDepthwise));
  table.Add("Conv2DBackpropInput", TransposedConvolution(2, kDense));
  table.Add("Conv3DBackpropInputV2", TransposedConvolution(3, kDense));
  table.Add("DepthwiseConv2dNativeBackpropInput",
            TransposedConvolution(2, kDepthwise));

  table.Add("MaxPool", Pooling(ops::kMaxPool, 2));
  table.Add("MaxPoolV2", LowerMaxPoolV2);
  table.Add("MaxPool3D", Pooling(ops::kMaxPool, 3));
  table.Add("MaxPoolWithArgmax", Pooling(ops::kMaxPoolWithIndices, 2),
            "output argmax");
  table.Add("AvgPool", Pooling(ops::kAveragePool, 2));
  table.Add("AvgPool3D", Pooling(ops::kAveragePool, 3));
}

}  // namespace sluice::tensorflow
