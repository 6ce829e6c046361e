#include "graph/op.h"

#include <algorithm>
#include <optional>

#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice {
namespace {

absl::Status CheckLimits(const TensorInfo& info) {
  Shape smallest;
  for (const Dim& dim : info.dims) {
    smallest.push_back(dim.is_number() ? dim.number() : 0);
  }
  const bool typed = info.dtype != DType::kUnknown;
  return CheckedBytes(typed ? info.dtype : DType::kBool, smallest).status();
}

// Nothing if they do not broadcast. Two sizes that vary are likely equal.
std::optional<Dim> BroadcastDims(const Dim& x, const Dim& y) {
  if (x == y || y == 1) return x;
  if (x == 1) return y;
  const std::optional<bool> equal = IsEqual(x, y, /*likely=*/true);
  if (equal.value_or(false)) return Simpler(x, y);
  const std::optional<bool> x_is_one = IsEqual(x, 1, /*likely=*/false);
  if (x_is_one.value_or(false)) return y;
  const std::optional<bool> y_is_one = IsEqual(y, 1, /*likely=*/false);
  if (y_is_one.value_or(false)) return x;
  if (equal && x_is_one && y_is_one) return std::nullopt;
  if (x_is_one && y_is_one) return Simpler(x, y);
  return x_is_one ? x : y_is_one ? y : Dim();
}

}  // namespace

absl::Status ApplyShapeRule(const Op& op, const Attrs& attrs,
                            absl::Span<const TensorInfo* const> inputs,
                            absl::Span<TensorInfo> outputs) {
  std::ranges::fill(outputs, TensorInfo());
  if (inputs.size() < op.min_inputs || inputs.size() > op.max_inputs) {
    return Invalid(op.name, " cannot take ", inputs.size(), " inputs");
  }
  ShapeContext context(attrs, inputs, outputs);
  RETURN_IF_ERROR(op.rule(context));
  for (const TensorInfo& output : outputs) RETURN_IF_ERROR(CheckLimits(output));
  return absl::OkStatus();
}

bool DescribeOutputs(const Op& op, const Attrs& attrs,
                     absl::Span<const TensorInfo* const> inputs,
                     absl::Span<TensorInfo> outputs) {
  if (ApplyShapeRule(op, attrs, inputs, outputs).ok()) return true;
  std::vector<TensorInfo> dtypes;
  std::vector<const TensorInfo*> pointers;
  dtypes.reserve(inputs.size());
  for (const TensorInfo* input : inputs) {
    pointers.push_back(
        &dtypes.emplace_back(TensorInfo::Unranked(input->dtype)));
  }
  const bool typed = ApplyShapeRule(op, attrs, pointers, outputs).ok();
  for (TensorInfo& output : outputs) {
    output = TensorInfo::Unranked(typed ? output.dtype : DType::kUnknown);
  }
  return false;
}

absl::StatusOr<int> CountOutputs(const Op& op, const Attrs& attrs) {
  if (op.num_outputs != kVariadic) return op.num_outputs;
  const int64_t count = attrs.num_outputs();
  if (count < 0 || count > kMaxOutputs) {
    return Invalid(op.name, " needs between 0 and ", kMaxOutputs,
                   " outputs, not ", count);
  }
  return static_cast<int>(count);
}

absl::StatusOr<int> NormalizeAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return Invalid("axis ", axis, " is out of range for rank ", rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::StatusOr<TensorInfo> Broadcast(const TensorInfo& a, const TensorInfo& b) {
  if (!a.ranked || !b.ranked) return TensorInfo::Unranked(a.dtype);
  const int rank = std::max(a.rank(), b.rank());
  TensorInfo result = TensorInfo::Ranked(a.dtype, rank);
  for (int i = 1; i <= rank; ++i) {
    const std::optional<Dim> dim = BroadcastDims(
        i <= a.rank() ? a.extent(-i) : 1, i <= b.rank() ? b.extent(-i) : 1);
    if (!dim) {
      return Invalid("cannot broadcast ", a.ToString(), " with ", b.ToString());
    }
    result.dims[rank - i] = *dim;
  }
  return result;
}

absl::StatusOr<DType> CommonDType(const ShapeContext& context, int begin,
                                  int end) {
  DType common = DType::kUnknown;
  for (int i = begin; i < end; ++i) {
    const DType dtype = context.input(i).dtype;
    if (dtype == DType::kUnknown) continue;
    if (common != DType::kUnknown && common != dtype) {
      return Invalid("cannot mix ", NameOf(common), " and ", NameOf(dtype));
    }
    common = dtype;
  }
  return common;
}

absl::StatusOr<Dim> MergeDims(const Dim& a, const Dim& b) {
  if (Differ(a, b)) {
    return Invalid("dimensions ", a.ToString(), " and ", b.ToString(),
                   " must be equal");
  }
  return Simpler(a, b);
}

absl::Status ExpectRank(const TensorInfo& info, int rank, const char* what) {
  if (!info.ranked || info.rank() == rank) return absl::OkStatus();
  return Invalid(what, " must have rank ", rank, ", but is ", info.ToString());
}

absl::Status ExpectDType(const TensorInfo& info, DType dtype,
                         const char* what) {
  if (info.dtype == DType::kUnknown || info.dtype == dtype) {
    return absl::OkStatus();
  }
  return Invalid(what, " must be ", NameOf(dtype), ", but is ",
                 info.ToString());
}

absl::Status ExpectInteger(const TensorInfo& info, const char* what) {
  if (info.dtype == DType::kUnknown || IsInteger(info.dtype)) {
    return absl::OkStatus();
  }
  return Invalid(what, " must hold integers, but is ", info.ToString());
}

}  // namespace sluice
