#include "graph/ops/linalg/support_vectors.h"

#include <algorithm>

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/dtype_sets.h"

namespace sluice::ops {
namespace {

absl::Status ExpectMatrix(const TensorInfo& x, int64_t columns,
                          const char* what) {
  RETURN_IF_ERROR(ExpectDType(x, DType::kFloat32, what));
  RETURN_IF_ERROR(ExpectRank(x, 2, what));
  return MergeDims(x.dim(1), columns).status();
}

absl::Status DistancesRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  const TensorInfo& y = c.input(1);
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  RETURN_IF_ERROR(ExpectOneOf(dtype, kFloats));
  RETURN_IF_ERROR(ExpectRank(x, 2, "the input"));
  RETURN_IF_ERROR(ExpectRank(y, 2, "the points"));
  if (!MergeDims(x.dim(1), y.dim(0)).ok()) {
    return Invalid("the input has ", x.dim(1), " features, not ", y.dim(0));
  }
  c.output() = TensorInfo::Of(dtype, {x.extent(0), y.extent(1)});
  return absl::OkStatus();
}

absl::Status PairScoresRule(ShapeContext& c) {
  const std::vector<int64_t>& starts = c.attrs<PairScoresAttrs>().starts;
  const int64_t classes = std::ssize(starts) - 1;
  RETURN_IF_ERROR(ExpectPairedClasses(classes));
  if (starts[0] != 0 || !std::ranges::is_sorted(starts)) {
    return Invalid("the classes' vectors are out of order");
  }
  RETURN_IF_ERROR(ExpectMatrix(c.input(0), starts.back(), "the input"));
  RETURN_IF_ERROR(ExpectMatrix(c.input(1), starts.back(), "the coefficients"));
  RETURN_IF_ERROR(MergeDims(c.input(1).dim(0), classes - 1).status());
  RETURN_IF_ERROR(ExpectDType(c.input(2), DType::kFloat32, "the bias"));
  RETURN_IF_ERROR(MergeDims(c.input(2).size(), CountPairs(classes)).status());
  const Dim rows = c.input(0).extent(0);
  c.output(0) = TensorInfo::Of(DType::kFloat32, {rows, CountPairs(classes)});
  c.output(1) = TensorInfo::Of(DType::kInt64, {rows});
  return absl::OkStatus();
}

absl::Status CoupleRule(ShapeContext& c) {
  const int64_t classes = c.attrs<CouplePairsAttrs>().classes;
  RETURN_IF_ERROR(ExpectPairedClasses(classes));
  c.output() = TensorInfo::Of(DType::kFloat32, {c.input(0).extent(0), classes});
  return ExpectMatrix(c.input(0), CountPairs(classes), "the input");
}

}  // namespace

absl::Status ExpectPairedClasses(int64_t classes) {
  constexpr int64_t kMost = 65'535;
  if (classes >= 2 && classes <= kMost) return absl::OkStatus();
  return Invalid("there must be 2 to ", kMost, " classes, not ", classes);
}

const Op kSquaredDistances{.name = "SquaredDistances",
                           .min_inputs = 2,
                           .rule = DistancesRule,
                           .traits = Op::kWidensFloat16 | Op::kTotal};
const OpWith<PairScoresAttrs> kPairScores =
    With<PairScoresAttrs>({.name = "PairScores",
                           .min_inputs = 3,
                           .num_outputs = 2,
                           .rule = PairScoresRule,
                           .traits = Op::kTotal});
const OpWith<CouplePairsAttrs> kCouplePairs = With<CouplePairsAttrs>(
    {.name = "CouplePairs", .rule = CoupleRule, .traits = Op::kTotal});

}  // namespace sluice::ops
