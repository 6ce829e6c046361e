#include "graph/ops/linalg/solve.h"

#include <algorithm>

#include "graph/attrs_box.h"
#include "graph/ops/dims.h"
#include "graph/ops/dtype_sets.h"

namespace sluice::ops {
namespace {

absl::Status ExpectMatrices(const TensorInfo& a, bool square) {
  RETURN_IF_ERROR(ExpectOneOf(a.dtype, kFloats | kComplexes));
  RETURN_IF_ERROR(ExpectMinRank(a, 2, "a matrix"));
  if (square && !MergeDims(a.dim(-1), a.dim(-2)).ok()) {
    return Invalid(a.ToString(), " does not hold square matrices");
  }
  return absl::OkStatus();
}

absl::Status CheckWork(const TensorInfo& a) {
  const double rows = std::max<double>(a.dim(-2), 0);
  const double columns = std::max<double>(a.dim(-1), 0);
  const double work = rows * columns * std::min(rows, columns);
  if (work * (IsComplex(a.dtype) ? 8 : 1) <= kMaxFactorizationWork) {
    return absl::OkStatus();
  }
  return Invalid("factorising ", a.ToString(), " is beyond the limit");
}

absl::Status SolveRule(ShapeContext& c) {
  using enum SystemKind;
  const SystemKind kind = c.attrs<SolveAttrs>().kind;
  const TensorInfo& a = c.input(0);
  const TensorInfo& b = c.input(1);
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  const bool triangular = kind == kLower || kind == kUpper;
  RETURN_IF_ERROR(ExpectMatrices(a, triangular || kind == kSquare));
  RETURN_IF_ERROR(ExpectMatrices(b, /*square=*/false));
  if (!triangular) RETURN_IF_ERROR(CheckWork(a));
  if (c.num_inputs() > 2) {
    RETURN_IF_ERROR(ExpectDType(c.input(2), DType::kFloat64, "the weight"));
    RETURN_IF_ERROR(ExpectRank(c.input(2), 0, "the weight"));
  }
  if (!MergeDims(a.dim(-2), b.dim(-2)).ok()) {
    return Invalid("the two sides differ in their number of rows");
  }
  c.output() = TensorInfo::Unranked(dtype);
  if (!a.ranked || !b.ranked) return absl::OkStatus();
  const auto batch = [&](TensorInfo x) {
    x.dims.resize(x.rank() - 2);
    return x;
  };
  ASSIGN_OR_RETURN(c.output(),
                   Broadcast(batch(a.As(dtype)), batch(b.As(dtype))));
  c.output().dims.push_back(a.extent(-1));
  c.output().dims.push_back(b.extent(-1));
  return absl::OkStatus();
}

absl::Status SquareRule(ShapeContext& c) {
  c.output() = c.input(0).Type();
  RETURN_IF_ERROR(ExpectMatrices(c.input(0), /*square=*/true));
  return CheckWork(c.input(0));
}

absl::Status LuRule(ShapeContext& c) {
  RETURN_IF_ERROR(SquareRule(c));
  c.output(1) = c.input(0).As(DType::kInt64);
  if (c.output(1).ranked) c.output(1).dims.pop_back();
  return absl::OkStatus();
}

absl::Status LogDeterminantRule(ShapeContext& c) {
  RETURN_IF_ERROR(SquareRule(c));
  if (c.output().ranked) c.output().dims.resize(c.output().rank() - 2);
  c.output(1) = c.output();
  return absl::OkStatus();
}

}  // namespace

const OpWith<SolveAttrs> kSolve =
    With<SolveAttrs>({.name = "Solve",
                      .min_inputs = 2,
                      .max_inputs = 3,
                      .rule = SolveRule,
                      .traits = Op::kWidensFloat16});
const Op kInverse{
    .name = "Inverse", .rule = SquareRule, .traits = Op::kWidensFloat16};
const Op kCholesky{.name = "Cholesky",
                   .rule = SquareRule,
                   .traits = Op::kTotal | Op::kWidensFloat16};
const Op kLu{.name = "Lu",
             .num_outputs = 2,
             .rule = LuRule,
             .traits = Op::kWidensFloat16};
const Op kLogDeterminant{.name = "LogDeterminant",
                         .num_outputs = 2,
                         .rule = LogDeterminantRule,
                         .traits = Op::kTotal | Op::kWidensFloat16};

}  // namespace sluice::ops
