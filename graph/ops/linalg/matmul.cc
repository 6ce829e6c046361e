#include "graph/ops/linalg/matmul.h"

#include <algorithm>
#include <utility>

#include "graph/base/status.h"
#include "graph/ops/conv/window.h"
#include "graph/ops/linalg/epilogue.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

absl::StatusOr<TensorInfo> Permuted(const TensorInfo& info,
                                    absl::Span<const int64_t> perm) {
  if (perm.empty() || !info.ranked) return info.Type();
  TensorInfo result = TensorInfo::Ranked(info.dtype, info.rank());
  for (int axis = 0; axis < info.rank(); ++axis) {
    const auto found = std::ranges::find(perm, axis);
    if (found == perm.end() || perm.size() != info.rank()) {
      return Invalid("cannot transpose ", info.ToString(), " by ",
                     ShapeString(perm));
    }
    result.dims[found - perm.begin()] = info.dims[axis];
  }
  return result;
}

absl::StatusOr<TensorInfo> Operand(const ShapeContext& c, int input,
                                   const char* perm, const char* transpose) {
  ASSIGN_OR_RETURN(TensorInfo info,
                   Permuted(c.input(input), c.attrs().Ints(perm)));
  if (c.attrs().Bool(transpose) && info.rank() >= 2) {
    std::swap(info.dims[info.rank() - 1], info.dims[info.rank() - 2]);
  }
  return info;
}

TensorInfo BatchOf(TensorInfo matrices) {
  matrices.dims.resize(std::max(matrices.rank() - 2, 0));
  return matrices;
}

absl::StatusOr<TensorInfo> Product(const TensorInfo& a, const TensorInfo& b,
                                   DType dtype) {
  if (!a.ranked || !b.ranked) return TensorInfo::Unranked(dtype);
  const absl::StatusOr<TensorInfo> batch = Broadcast(BatchOf(a), BatchOf(b));
  if (a.rank() == 0 || b.rank() == 0 || !batch.ok() ||
      !MergeDims(a.dim(-1), b.dim(b.rank() == 1 ? 0 : -2)).ok()) {
    return Invalid("cannot multiply ", a.ToString(), " by ", b.ToString());
  }
  TensorInfo result = batch->As(dtype);
  if (a.rank() > 1) result.dims.push_back(a.dim(-2));
  if (b.rank() > 1) result.dims.push_back(b.dim(-1));
  return result;
}

absl::Status MatMulRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  ASSIGN_OR_RETURN(const TensorInfo a, Operand(c, 0, "perm_a", "transpose_a"));
  ASSIGN_OR_RETURN(const TensorInfo b, Operand(c, 1, "perm_b", "transpose_b"));
  ASSIGN_OR_RETURN(c.output(), Product(a, b, dtype));
  return CheckEpilogue(kMatMul, c);
}

// Checks that inputs 0 and 1 hold bytes, and that 2 and 3 have their dtypes.
absl::Status ExpectQuantised(const ShapeContext& c) {
  for (int i = 0; i < 2; ++i) {
    const DType dtype = c.input(i).dtype;
    if (dtype == DType::kUnknown) continue;
    if (dtype != DType::kInt8 && dtype != DType::kUint8) {
      return Invalid("an operand must be int8 or uint8, not ", NameOf(dtype));
    }
    if (i + 2 < c.num_inputs()) {
      RETURN_IF_ERROR(ExpectDType(c.input(i + 2), dtype, "its zero point"));
    }
  }
  return absl::OkStatus();
}

// Checks that `zero` is one value, or one for each index of `operand` that
// differs in more than the axis `summed`, which is -1 or -2.
absl::Status ExpectZeroPoints(const TensorInfo& zero, const TensorInfo& operand,
                              int summed) {
  if (zero.size() < 0 || zero.size() == 1 || operand.size() < 0) {
    return absl::OkStatus();
  }
  if (operand.rank() >= 2) {
    Shape each = operand.dims;
    each[operand.rank() + summed] = 1;
    if (zero.dims == each || zero.dims == Shape{operand.dim(-3 - summed)}) {
      return absl::OkStatus();
    }
  }
  return Invalid(operand.ToString(), " cannot have the zero points ",
                 zero.ToString());
}

absl::Status IntegerMatMulRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectQuantised(c));
  for (int i = 2; i < std::min(c.num_inputs(), 4); ++i) {
    RETURN_IF_ERROR(ExpectZeroPoints(c.input(i), c.input(i - 2), 1 - i));
  }
  const auto epilogue = EpilogueAttrs::From(kIntegerMatMul, c.attrs());
  const bool fused = c.num_inputs() > 4 || !epilogue.empty();
  if (fused && !epilogue.scale) return Invalid("an epilogue needs a scale");
  ASSIGN_OR_RETURN(
      c.output(),
      Product(c.input(0), c.input(1), fused ? DType::kFloat32 : DType::kInt32));
  return fused ? CheckEpilogue(kIntegerMatMul, c) : absl::OkStatus();
}

absl::Status DescribeConv(ShapeContext& c, DType dtype) {
  c.output() = TensorInfo::Unranked(dtype);
  if (!c.input(0).ranked && !c.input(1).ranked) return absl::OkStatus();
  ASSIGN_OR_RETURN(const WindowGeometry geometry,
                   ConvGeometry(c.attrs(), c.input(0), c.input(1)));
  c.output() = geometry.Output(dtype);
  return absl::OkStatus();
}

absl::Status ConvRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  RETURN_IF_ERROR(DescribeConv(c, dtype));
  return CheckEpilogue(kConv, c);
}

absl::Status IntegerConvRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectQuantised(c));
  RETURN_IF_ERROR(DescribeConv(c, DType::kInt32));
  for (int i = 2; i < c.num_inputs(); ++i) {
    const int64_t count = c.input(i).size();
    if (count != 1 && !MergeDims(count, i == 2 ? 1 : c.output().dim(-1)).ok()) {
      return Invalid("there cannot be ", count, " zero points");
    }
  }
  return absl::OkStatus();
}

absl::Status ConvTransposeRule(ShapeContext& c) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, 2));
  c.output() = TensorInfo::Unranked(dtype);
  if (!c.input(0).ranked && !c.input(1).ranked) return absl::OkStatus();
  const TensorInfo* sizes = c.num_inputs() > 2 ? &c.input(2) : nullptr;
  ASSIGN_OR_RETURN(
      const WindowGeometry geometry,
      ConvTransposeGeometry(c.attrs(), c.input(0), c.input(1), sizes));
  c.output() = geometry.Input(dtype);
  return absl::OkStatus();
}

absl::Status PoolRule(ShapeContext& c) {
  const TensorInfo& image = c.input(0);
  c.output() = TensorInfo::Unranked(image.dtype);
  if (image.ranked) {
    ASSIGN_OR_RETURN(const WindowGeometry geometry,
                     PoolGeometry(c.attrs(), image));
    c.output() = geometry.Output(image.dtype);
  }
  if (c.num_outputs() > 1) c.output(1) = c.output().As(DType::kInt64);
  return absl::OkStatus();
}

absl::Status AttentionRule(ShapeContext& c) {
  constexpr DType kFloat = DType::kFloat32;
  for (int i = 0; i < c.num_inputs(); ++i) {
    RETURN_IF_ERROR(
        ExpectDType(c.input(i), i < 4 ? kFloat : DType::kBool, "an operand"));
    if (i < 3 && c.input(i).ranked && c.input(i).rank() < 2) {
      return Invalid("an operand must hold matrices");
    }
  }
  const Attrs& attrs = c.attrs();
  ASSIGN_OR_RETURN(const auto q, Permuted(c.input(0), attrs.Ints("perm_q")));
  ASSIGN_OR_RETURN(const auto k, Permuted(c.input(1), attrs.Ints("perm_k")));
  ASSIGN_OR_RETURN(const auto v, Permuted(c.input(2), attrs.Ints("perm_v")));
  ASSIGN_OR_RETURN(const TensorInfo scores, Product(q, k, kFloat));
  if (c.num_inputs() > 4 && c.input(4).rank() > 0 &&
      !MergeDims(c.input(4).dim(-1), 1).ok()) {
    return Invalid("only whole rows can be blank");
  }
  for (int i = 3; i < c.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(const TensorInfo masked, Broadcast(scores, c.input(i)));
    if (scores.is_static() && masked.is_static() &&
        masked.dims != scores.dims) {
      return Invalid("the mask is larger than the scores, ", scores.ToString());
    }
  }
  ASSIGN_OR_RETURN(const TensorInfo mixed, Product(scores, v, kFloat));
  const absl::Span<const int64_t> perm = attrs.Ints("perm_out");
  if (!perm.empty() && perm.back() != perm.size() - 1) {
    return Invalid("perm_out must keep the last axis last");
  }
  ASSIGN_OR_RETURN(c.output(), Permuted(mixed, perm));
  return absl::OkStatus();
}

constexpr uint32_t kArithmetic = Op::kTotal | Op::kWidensFloat16;

constexpr Op Linear(const char* name, int min_inputs, int max_inputs,
                    ShapeRule rule) {
  return {.name = name,
          .min_inputs = min_inputs,
          .max_inputs = max_inputs,
          .rule = rule,
          .traits = kArithmetic};
}

}  // namespace

const Op kMatMul = Linear("MatMul", 2, 5, MatMulRule);
const Op kIntegerMatMul = Linear("IntegerMatMul", 2, 7, IntegerMatMulRule);
const Op kConv = Linear("Conv", 2, 5, ConvRule);
const Op kIntegerConv = Linear("IntegerConv", 2, 4, IntegerConvRule);
const Op kConvTranspose{.name = "ConvTranspose",
                        .min_inputs = 2,
                        .max_inputs = 3,
                        .rule = ConvTransposeRule,
                        .traits = kArithmetic,
                        .shape_inputs = InputMask(2)};
const Op kMaxPool = Linear("MaxPool", 1, 1, PoolRule);
const Op kMaxPoolWithIndices{.name = "MaxPoolWithIndices",
                             .num_outputs = 2,
                             .rule = PoolRule,
                             .traits = kArithmetic};
const Op kAveragePool = Linear("AveragePool", 1, 1, PoolRule);
const Op kAttention = Linear("Attention", 3, 5, AttentionRule);

}  // namespace sluice::ops
