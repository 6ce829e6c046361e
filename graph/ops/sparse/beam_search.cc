#include "graph/ops/sparse/beam_search.h"

#include "graph/attrs_box.h"
#include "graph/ops/dtype_sets.h"

namespace sluice::ops {
namespace {

absl::Status BeamSearchRule(ShapeContext& c) {
  const auto& attrs = c.attrs<BeamSearchAttrs>();
  const TensorInfo& logits = c.input(0);
  RETURN_IF_ERROR(ExpectOneOf(logits.dtype, kFloats));
  RETURN_IF_ERROR(ExpectRank(logits, 3, "the logits"));
  RETURN_IF_ERROR(ExpectInteger(c.input(1), "the lengths"));
  RETURN_IF_ERROR(ExpectRank(c.input(1), 1, "the lengths"));
  if (logits.dim(2) == 0) return Invalid("there are no classes");
  if (attrs.paths() > attrs.width) {
    return Invalid("a beam of width ", attrs.width, " cannot give ",
                   attrs.paths(), " paths");
  }
  ASSIGN_OR_RETURN(const Dim batch,
                   MergeDims(logits.extent(1), c.input(1).extent(0)));
  c.output() = TensorInfo::Of(logits.dtype, {batch, attrs.paths()});
  for (int path = 0; path < attrs.paths(); ++path) {
    c.output(1 + 2 * path) = TensorInfo::Ranked(DType::kInt64, 1);
    c.output(2 + 2 * path) = TensorInfo::Of(DType::kInt64, {batch + 1});
  }
  return absl::OkStatus();
}

}  // namespace

const OpWith<BeamSearchAttrs> kBeamSearch =
    With<BeamSearchAttrs>({.name = "BeamSearch",
                           .min_inputs = 2,
                           .num_outputs = kVariadic,
                           .rule = BeamSearchRule,
                           .traits = Op::kWidensFloat16});

}  // namespace sluice::ops
