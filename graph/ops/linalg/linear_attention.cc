#include "graph/ops/linalg/linear_attention.h"

#include <iterator>

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/dims.h"

namespace sluice::ops {
namespace {

enum Input { kQueries, kKeys, kValues, kGates, kRates, kState };

absl::Status CheckHeads(const LinearAttentionAttrs& attrs) {
  const int64_t queries = attrs.query_heads;
  const int64_t keys = attrs.key_heads;
  const int64_t values = attrs.value_heads;
  if (std::min({queries, keys, values}) > 0 && values % keys == 0 &&
      (queries % values == 0 || values % queries == 0)) {
    return absl::OkStatus();
  }
  return Invalid(queries, " query heads, ", keys, " key heads and ", values,
                 " value heads cannot be paired");
}

absl::Status ExpectWidth(const TensorInfo& x, const Dim& either,
                         const Dim& other, const char* what) {
  if (!x.extent(2).is_number() || !either.is_number() || !other.is_number() ||
      x.extent(2) == either || x.extent(2) == other) {
    return absl::OkStatus();
  }
  return Invalid(what, " must end in a dimension of ", either.ToString(),
                 " or ", other.ToString(), ", but are ", x.ToString());
}

absl::Status LinearAttentionRule(ShapeContext& c) {
  constexpr const char* kNames[] = {"the queries", "the keys", "the values",
                                    "the gates", "the rates"};
  const auto& attrs = c.attrs<LinearAttentionAttrs>();
  RETURN_IF_ERROR(CheckHeads(attrs));
  Dims steps(2);  // batch and time
  for (int i = 0; i < std::ssize(kNames); ++i) {
    const TensorInfo& x = c.input(i);
    RETURN_IF_ERROR(ExpectDType(x, DType::kFloat32, kNames[i]));
    RETURN_IF_ERROR(ExpectRank(x, 3, kNames[i]));
    ASSIGN_OR_RETURN(steps, MergeShapes(steps, {x.extent(0), x.extent(1)},
                                        "the batches and times"));
  }
  const auto depth_of = [&](Input input, int64_t heads) {
    return DimQuotient(c.input(input).extent(2), heads, "the last dimension");
  };
  ASSIGN_OR_RETURN(const Dim queries, depth_of(kQueries, attrs.query_heads));
  ASSIGN_OR_RETURN(const Dim keys, depth_of(kKeys, attrs.key_heads));
  ASSIGN_OR_RETURN(const Dim rows, MergeDims(queries, keys));
  ASSIGN_OR_RETURN(const Dim columns, depth_of(kValues, attrs.value_heads));
  if (rows == 0 || columns == 0) return Invalid("the heads have no depth");
  const Dim heads = attrs.value_heads;
  RETURN_IF_ERROR(
      ExpectWidth(c.input(kGates), heads, heads * rows, kNames[kGates]));
  RETURN_IF_ERROR(ExpectWidth(c.input(kRates), 1, heads, kNames[kRates]));

  const TensorInfo& given = c.input(kState);
  RETURN_IF_ERROR(ExpectDType(given, DType::kFloat32, "the state"));
  Dims state = {steps[0], heads, rows, columns};
  if (given.ranked) {
    ASSIGN_OR_RETURN(state,
                     MergeShapes(given.dims, state, "the state and the heads"));
  }
  c.output(0) = TensorInfo::Of(
      DType::kFloat32, {steps[0], steps[1], columns * attrs.result_heads()});
  c.output(1) = TensorInfo::Of(DType::kFloat32, state);
  state.insert(state.begin() + 1, attrs.traces ? steps[1] : Dim(0));
  c.output(2) = TensorInfo::Of(DType::kFloat32, state);
  return absl::OkStatus();
}

}  // namespace

const OpWith<LinearAttentionAttrs> kLinearAttention =
    With<LinearAttentionAttrs>({.name = "LinearAttention",
                                .min_inputs = 6,
                                .num_outputs = 3,
                                .rule = LinearAttentionRule,
                                .traits = Op::kTotal});

}  // namespace sluice::ops
