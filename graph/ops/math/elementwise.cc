#include "graph/ops/math/elementwise.h"

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/dtype_sets.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

using ResultType = DType (*)(DType);

DType Same(DType dtype) { return dtype; }
DType Truth(DType) { return DType::kBool; }

DType Part(DType dtype) {
  if (!IsComplex(dtype)) return dtype;
  return dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

DType Pair(DType dtype) {
  if (dtype == DType::kUnknown) return dtype;
  return dtype == DType::kFloat64 ? DType::kComplex128 : DType::kComplex64;
}

absl::Status BroadcastInputs(ShapeContext& c, DType dtype) {
  TensorInfo result = TensorInfo::Of(dtype, {});
  for (int i = 0; i < c.num_inputs(); ++i) {
    // Most inputs change nothing, and this rule runs for most nodes.
    if (result.ranked && c.input(i).ranked && result.dims == c.input(i).dims) {
      continue;
    }
    ASSIGN_OR_RETURN(result,
                     Broadcast(result.As(c.input(i).dtype), c.input(i)));
  }
  result.dtype = dtype;
  c.output() = std::move(result);
  return absl::OkStatus();
}

absl::Status DescribeElementwise(ShapeContext& c, DTypeSet takes,
                                 ResultType result) {
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 0, c.num_inputs()));
  RETURN_IF_ERROR(ExpectOneOf(dtype, takes));
  return BroadcastInputs(c, result(dtype));
}

template <DTypeSet kTakes, ResultType kResult>
absl::Status ElementwiseRule(ShapeContext& c) {
  return DescribeElementwise(c, kTakes, kResult);
}

absl::Status CastRule(ShapeContext& c) {
  const DType to = c.attrs<CastAttrs>().dtype;
  if (to == DType::kUnknown) return Invalid("there is no dtype to cast to");
  constexpr DTypeSet kArrays = kNumbers | kBools | kStrings;
  RETURN_IF_ERROR(ExpectOneOf(c.input(0).dtype, kArrays));
  RETURN_IF_ERROR(ExpectOneOf(to, kArrays));
  c.output() = c.input(0).As(to);
  return absl::OkStatus();
}

absl::Status SelectRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectDType(c.input(0), DType::kBool, "the condition"));
  ASSIGN_OR_RETURN(const DType dtype, CommonDType(c, 1, 3));
  return BroadcastInputs(c, dtype);
}

constexpr uint32_t kCanFail = Op::kElementwise | Op::kWidensFloat16;
constexpr uint32_t kCannotFail = kCanFail | Op::kTotal;

template <DTypeSet kTakes, ResultType kResult = Same>
constexpr Op Unary(const char* name) {
  return {.name = name,
          .rule = ElementwiseRule<kTakes, kResult>,
          .traits = kCannotFail};
}

template <DTypeSet kTakes, ResultType kResult = Same>
constexpr Op Binary(const char* name, uint32_t traits = kCannotFail) {
  return {.name = name,
          .min_inputs = 2,
          .rule = ElementwiseRule<kTakes, kResult>,
          .traits = traits};
}

}  // namespace

const Op kNeg = Unary<kNumbers>("Neg");
const Op kAbs = Unary<kNumbers, Part>("Abs");
const Op kSign = Unary<kNumbers>("Sign");
const Op kSquare = Unary<kNumbers>("Square");
const Op kReciprocal = Unary<kFloats | kComplexes>("Reciprocal");
const Op kSqrt = Unary<kFloats | kComplexes>("Sqrt");
const Op kRsqrt = Unary<kFloats | kComplexes>("Rsqrt");
const Op kExp = Unary<kFloats | kComplexes>("Exp");
const Op kLog = Unary<kFloats | kComplexes>("Log");
const Op kExpm1 = Unary<kFloats>("Expm1");
const Op kLog1p = Unary<kFloats>("Log1p");
const Op kSin = Unary<kFloats>("Sin");
const Op kCos = Unary<kFloats>("Cos");
const Op kTan = Unary<kFloats>("Tan");
const Op kAsin = Unary<kFloats>("Asin");
const Op kAcos = Unary<kFloats>("Acos");
const Op kAtan = Unary<kFloats>("Atan");
const Op kSinh = Unary<kFloats>("Sinh");
const Op kCosh = Unary<kFloats>("Cosh");
const Op kTanh = Unary<kFloats>("Tanh");
const Op kAsinh = Unary<kFloats>("Asinh");
const Op kAcosh = Unary<kFloats>("Acosh");
const Op kAtanh = Unary<kFloats>("Atanh");
const Op kErf = Unary<kFloats>("Erf");
const Op kErfc = Unary<kFloats>("Erfc");
const Op kLgamma = Unary<kFloats>("Lgamma");
const Op kDigamma = Unary<kFloats>("Digamma");
const Op kFloor = Unary<kReals>("Floor");
const Op kCeil = Unary<kReals>("Ceil");
const Op kRound = Unary<kReals>("Round");
const Op kIsNan = Unary<kFloats, Truth>("IsNan");
const Op kIsInf = Unary<kFloats, Truth>("IsInf");
const Op kIsFinite = Unary<kFloats, Truth>("IsFinite");

const Op kRelu = Unary<kReals>("Relu");
const Op kRelu6 = Unary<kReals>("Relu6");
const Op kSigmoid = Unary<kFloats>("Sigmoid");
const Op kSoftplus = Unary<kFloats>("Softplus");
const Op kSoftsign = Unary<kFloats>("Softsign");
const Op kSwish = Unary<kFloats>("Swish");
const Op kHardSwish = Unary<kFloats>("HardSwish");
const Op kGelu = Unary<kFloats>("Gelu");
const Op kGeluTanh = Unary<kFloats>("GeluTanh");
const OpWith<LeakyReluAttrs> kLeakyRelu =
    With<LeakyReluAttrs>(Unary<kFloats>("LeakyRelu"));
const OpWith<EluAttrs> kElu = With<EluAttrs>(Unary<kFloats>("Elu"));
const OpWith<HardSigmoidAttrs> kHardSigmoid =
    With<HardSigmoidAttrs>(Unary<kFloats>("HardSigmoid"));
const Op kPRelu = Binary<kReals>("PRelu");
const Op kClip{.name = "Clip",
               .min_inputs = 3,
               .rule = ElementwiseRule<kReals, Same>,
               .traits = kCannotFail};

const Op kAdd = Binary<kNumbers | kStrings>("Add");
const Op kSub = Binary<kNumbers>("Sub");
const Op kMul = Binary<kNumbers>("Mul");
const Op kSquaredDifference = Binary<kNumbers>("SquaredDifference");
const Op kDiv = Binary<kNumbers>("Div", kCanFail);
const Op kPow = Binary<kNumbers>("Pow", kCanFail);
const Op kFloorDiv = Binary<kReals>("FloorDiv", kCanFail);
const Op kFloorMod = Binary<kReals>("FloorMod", kCanFail);
const Op kTruncateDiv = Binary<kReals>("TruncateDiv", kCanFail);
const Op kTruncateMod = Binary<kReals>("TruncateMod", kCanFail);
const Op kMaximum = Binary<kReals>("Maximum");
const Op kMinimum = Binary<kReals>("Minimum");
const Op kAtan2 = Binary<kFloats>("Atan2");
const Op kDivNoNan = Binary<kFloats>("DivNoNan");
const Op kMulNoNan = Binary<kFloats>("MulNoNan");
const Op kXdivy = Binary<kFloats>("Xdivy");
const Op kXlogy = Binary<kFloats>("Xlogy");
const Op kXlog1py = Binary<kFloats>("Xlog1py");

const Op kEqual = Binary<kNumbers | kBools | kStrings, Truth>("Equal");
const Op kNotEqual = Binary<kNumbers | kBools | kStrings, Truth>("NotEqual");
const Op kLess = Binary<kReals, Truth>("Less");
const Op kLessEqual = Binary<kReals, Truth>("LessEqual");
const Op kGreater = Binary<kReals, Truth>("Greater");
const Op kGreaterEqual = Binary<kReals, Truth>("GreaterEqual");

const Op kLogicalNot = Unary<kBools>("LogicalNot");
const Op kLogicalAnd = Binary<kBools>("LogicalAnd");
const Op kLogicalOr = Binary<kBools>("LogicalOr");
const Op kBitwiseNot = Unary<kIntegers>("BitwiseNot");
const Op kBitwiseAnd = Binary<kIntegers>("BitwiseAnd");
const Op kBitwiseOr = Binary<kIntegers>("BitwiseOr");
const Op kBitwiseXor = Binary<kIntegers>("BitwiseXor");
const Op kShiftLeft = Binary<kIntegers>("ShiftLeft");
const Op kShiftRight = Binary<kIntegers>("ShiftRight");

const Op kComplex = Binary<kFloats, Pair>("Complex");
const Op kReal = Unary<kComplexes, Part>("Real");
const Op kImag = Unary<kComplexes, Part>("Imag");
const Op kAngle = Unary<kComplexes, Part>("Angle");
const Op kConj = Unary<kComplexes>("Conj");

const OpWith<CastAttrs> kCast = With<CastAttrs>(
    {.name = "Cast", .rule = CastRule, .traits = Op::kElementwise});
const Op kSelect{.name = "Select",
                 .min_inputs = 3,
                 .rule = SelectRule,
                 .traits = Op::kElementwise | Op::kTotal | Op::kMovesElements};
const Op kAddN{.name = "AddN",
               .max_inputs = kVariadic,
               .rule = ElementwiseRule<kNumbers, Same>,
               .traits = kCannotFail};

}  // namespace sluice::ops
