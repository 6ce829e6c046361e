// Maximum and average pooling.

#include "graph/ops/conv/pool.h"

#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/import/tensorflow/ops/conv/window.h"

namespace sluice::tensorflow {
namespace {

using PoolOp = OpWith<ops::PoolAttrs>;

absl::Status Pool(NodeContext& n, const PoolOp& op, int spatial_rank,
                  absl::Span<const int64_t> sizes,
                  absl::Span<const int64_t> strides) {
  const Layout layout(n, spatial_rank);
  ops::PoolAttrs attrs{.skip_nans = &op != &ops::kAveragePool};
  ASSIGN_OR_RETURN(attrs.window, layout.Window(strides));
  ASSIGN_OR_RETURN(attrs.size, layout.Spatial(sizes, "ksize"));
  if (&op != &ops::kMaxPoolWithIndices) {
    return n.Yield(layout.Out(Unary(op(attrs), layout.In(n.input(0)))));
  }
  attrs.index_order = n.Bool("include_batch_in_index", false)
                          ? ops::IndexOrder::kChannelsLast
                          : ops::IndexOrder::kChannelsLastPerImage;
  const Value pooled = Unary(op(attrs), n.input(0));
  return n.Yield(
      {pooled, Cast(pooled.WithPort(1), n.Type("Targmax", DType::kInt64))});
}

Lowering Pooling(const PoolOp& op, int spatial_rank) {
  return [&op, spatial_rank](NodeContext& n) {
    return Pool(n, op, spatial_rank, n.Ints("ksize"), n.Ints("strides"));
  };
}

absl::Status LowerMaxPoolV2(NodeContext& n) {
  const Value ksize = n.input(1);
  const Value steps = n.input(2);
  if (!ksize.constant() || !steps.constant()) {
    return Unsupported("a computed window");
  }
  ASSIGN_OR_RETURN(const Shape sizes, IntsOf(*ksize.constant()));
  ASSIGN_OR_RETURN(const Shape strides, IntsOf(*steps.constant()));
  return Pool(n, ops::kMaxPool, 2, sizes, strides);
}

}  // namespace

void AddPoolLowerings(LoweringTable& table) {
  table.Add("MaxPool", Pooling(ops::kMaxPool, 2));
  table.Add("MaxPoolV2", LowerMaxPoolV2);
  table.Add("MaxPool3D", Pooling(ops::kMaxPool, 3));
  table.Add("MaxPoolWithArgmax", Pooling(ops::kMaxPoolWithIndices, 2),
            "output argmax");
  table.Add("AvgPool", Pooling(ops::kAveragePool, 2));
  table.Add("AvgPool3D", Pooling(ops::kAveragePool, 3));
}

}  // namespace sluice::tensorflow
