#include "graph/ops/text/example.h"

#include <algorithm>
#include <utility>

#include "graph/attrs_box.h"
#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

absl::Status CheckDense(const ExampleFeature& feature,
                        const TensorInfo& fallback) {
  const TensorInfo& type = feature.type;
  const bool open = type.rank() > 0 && type.dim(0) == kUnknownDim;
  const int64_t size = ProductOf(DimsView(type.dims).subspan(open)).number();
  if (size < 0 || size > kMaxTensorBytes || (open && size == 0)) {
    return Invalid("it cannot be ", type.ToString());
  }
  const int64_t given = fallback.size();
  if (given >= 0 && (open ? given != 1 : given != 0 && given != size)) {
    return Invalid("its default cannot be ", fallback.ToString());
  }
  return ExpectDType(fallback, type.dtype, "its default");
}

absl::Status CheckRecords(const TensorInfo& records,
                          absl::Span<const ExampleFeature> features) {
  RETURN_IF_ERROR(ExpectDType(records, DType::kString, "the records"));
  if (records.rank() > 1) {
    return Invalid("the records must be a scalar or a vector");
  }
  for (const auto& [key, type] : features) {
    if (type.dtype != DType::kString && type.dtype != DType::kFloat32 &&
        type.dtype != DType::kInt64) {
      return Invalid("feature '", key, "' must be string, float32 or int64");
    }
  }
  return absl::OkStatus();
}

absl::Status ParseExampleRule(ShapeContext& c) {
  const TensorInfo& records = c.input(0);
  const auto& features = c.attrs<ParseExampleAttrs>().features;
  RETURN_IF_ERROR(CheckRecords(records, features));
  const int64_t dense = std::ranges::count_if(
      features, [](const auto& feature) { return feature.type.ranked; });
  if (c.num_inputs() != 1 + dense ||
      c.num_outputs() != 2 * std::ssize(features) - dense) {
    return Invalid("the inputs and outputs do not fit the features");
  }
  int input = 1;
  int output = 0;
  for (const ExampleFeature& feature : features) {
    const TensorInfo& type = feature.type;
    if (!type.ranked) {
      c.output(output++) = TensorInfo::Ranked(type.dtype, 1);
      c.output(output++) = TensorInfo::Of(DType::kInt64, {records.count() + 1});
      continue;
    }
    RETURN_IF_ERROR(WithContext(CheckDense(feature, c.input(input++)),
                                absl::StrCat("feature '", feature.key, "'")));
    TensorInfo& result = c.output(output++);
    result = records.As(type.dtype);
    if (result.ranked) {
      result.dims.insert(result.dims.end(), type.dims.begin(), type.dims.end());
    }
  }
  return absl::OkStatus();
}

absl::Status ParseFeatureListsRule(ShapeContext& c) {
  const auto& features = c.attrs<ParseFeatureListsAttrs>().features;
  RETURN_IF_ERROR(CheckRecords(c.input(0), features));
  RETURN_IF_ERROR(ExpectDType(c.input(1), DType::kBool, "what is optional"));
  if (!MergeDims(c.input(1).size(), std::ssize(features)).ok() ||
      c.num_outputs() != 3 * std::ssize(features)) {
    return Invalid("the inputs and outputs do not fit the features");
  }
  int output = 0;
  for (const auto& [key, type] : features) {
    if (type.ranked && type.size() < 0) {
      return Invalid("a step of '", key, "' cannot be ", type.ToString());
    }
    TensorInfo& values = c.output(output++);
    values = TensorInfo::Ranked(type.dtype, 1);
    values.dims.insert(values.dims.end(), type.dims.begin(), type.dims.end());
    c.output(output++) =
        TensorInfo::Of(DType::kInt64, {c.input(0).count() + 1});
    c.output(output++) = TensorInfo::Ranked(DType::kInt64, 1);
  }
  return absl::OkStatus();
}

}  // namespace

ParseExampleAttrs ParseExampleAttrs::Of(std::vector<ExampleFeature> features) {
  int64_t outputs = 0;
  for (const ExampleFeature& feature : features)
    outputs += feature.type.ranked ? 1 : 2;
  return {.features = std::move(features), .num_outputs = outputs};
}

const OpWith<ParseExampleAttrs> kParseExample =
    With<ParseExampleAttrs>({.name = "ParseExample",
                             .max_inputs = kVariadic,
                             .num_outputs = kVariadic,
                             .rule = ParseExampleRule});
const OpWith<ParseFeatureListsAttrs> kParseFeatureLists =
    With<ParseFeatureListsAttrs>({.name = "ParseFeatureLists",
                                  .min_inputs = 2,
                                  .num_outputs = kVariadic,
                                  .rule = ParseFeatureListsRule});

}  // namespace sluice::ops
