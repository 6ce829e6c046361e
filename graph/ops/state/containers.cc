#include "graph/ops/state/containers.h"

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/dtype_sets.h"
#include "graph/ops/state/list.h"

namespace sluice::ops {
namespace {

absl::Status ExpectObject(const TensorInfo& info, const char* what) {
  RETURN_IF_ERROR(ExpectDType(info, DType::kObject, what));
  return ExpectRank(info, 0, what);
}

absl::Status ExpectTensor(const TensorInfo& info) {
  if (info.dtype != DType::kObject) return absl::OkStatus();
  return Unsupported("a container cannot hold lists, variables or tables");
}

absl::Status OptionalRule(ShapeContext& c) {
  if (c.num_inputs() > 0) {
    c.output() = ListInfo(c.input(0), 1);
    return ExpectTensor(c.input(0));
  }
  TensorInfo element = TensorInfo::Unranked(c.attrs<OptionalAttrs>().dtype);
  element.never = true;
  c.output() = ListInfo(element);
  return absl::OkStatus();
}

absl::Status IsPresentRule(ShapeContext& c) {
  c.output() = TensorInfo::Of(DType::kBool, {});
  return ExpectObject(c.input(0), "the optional");
}

absl::Status FlattenRule(ShapeContext& c) {
  c.output(0) = TensorInfo::Ranked(ListElement(c.input(0)).dtype, 1);
  c.output(1) = TensorInfo::Ranked(DType::kInt64, 2);
  return ExpectObject(c.input(0), "the sequence");
}

absl::Status UnflattenRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectTensor(c.input(0)));
  RETURN_IF_ERROR(ExpectRank(c.input(0), 1, "the values"));
  RETURN_IF_ERROR(ExpectDType(c.input(1), DType::kInt64, "the shapes"));
  RETURN_IF_ERROR(ExpectRank(c.input(1), 2, "the shapes"));
  c.output() = ListInfo(TensorInfo::Unranked(c.input(0).dtype));
  return absl::OkStatus();
}

absl::Status SortEntriesRule(ShapeContext& c) {
  const TensorInfo& keys = c.input(0);
  const TensorInfo& values = c.input(1);
  RETURN_IF_ERROR(ExpectOneOf(keys.dtype, kIntegers | kStrings));
  RETURN_IF_ERROR(ExpectTensor(values));
  RETURN_IF_ERROR(ExpectRank(keys, 1, "the keys"));
  RETURN_IF_ERROR(ExpectRank(values, 1, "the values"));
  if (keys.size() >= 0 && values.size() >= 0 && keys.size() != values.size()) {
    return Invalid(keys.size(), " keys cannot have ", values.size(), " values");
  }
  c.output(0) = TensorInfo::Of(keys.dtype, {keys.extent(0)});
  c.output(1) = TensorInfo::Of(values.dtype, {keys.extent(0)});
  return absl::OkStatus();
}

}  // namespace

const OpWith<OptionalAttrs> kOptional =
    With<OptionalAttrs>({.name = "Optional",
                         .min_inputs = 0,
                         .max_inputs = 1,
                         .rule = OptionalRule});
const Op kIsPresent{.name = "IsPresent", .rule = IsPresentRule};
const Op kListFlatten{
    .name = "ListFlatten", .num_outputs = 2, .rule = FlattenRule};
const Op kListUnflatten{
    .name = "ListUnflatten", .min_inputs = 2, .rule = UnflattenRule};
const Op kSortEntries{.name = "SortEntries",
                      .min_inputs = 2,
                      .num_outputs = 2,
                      .rule = SortEntriesRule};

}  // namespace sluice::ops
