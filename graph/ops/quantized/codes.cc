#include "graph/ops/quantized/codes.h"

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/dims.h"

namespace sluice::ops {
namespace {

// How many words hold `count` codes.
absl::StatusOr<Dim> CountWords(const CodesAttrs& attrs, const Dim& count,
                               DType words) {
  if (attrs.radix < 2 || attrs.radix > 256 || attrs.group < 1 ||
      attrs.Numbers() == 0) {
    return Invalid("codes of radix ", attrs.radix, " cannot form groups of ",
                   attrs.group);
  }
  if (words == DType::kUnknown) return Dim();
  if (words != DType::kUint8 && words != DType::kUint32) {
    return Invalid("words must be uint8 or uint32, not ", NameOf(words));
  }
  const int64_t word_bits = words == DType::kUint8 ? 8 : 32;
  const Dim groups = FloorQuotient(count + (attrs.group - 1), attrs.group);
  return FloorQuotient(groups * attrs.NumberBits() + (word_bits - 1),
                       word_bits);
}

// Makes the output input 0, but for its dtype and its length along the axis.
absl::Status DescribeResult(ShapeContext& c, DType dtype, const Dim& length) {
  TensorInfo& y = c.output() = c.input(0).As(dtype);
  if (!y.ranked) return absl::OkStatus();
  ASSIGN_OR_RETURN(const int axis,
                   NormalizeAxis(c.attrs<CodesAttrs>().axis, y.rank()));
  y.dims[axis] = length;
  return absl::OkStatus();
}

absl::Status PackCodesRule(ShapeContext& c) {
  const auto& attrs = c.attrs<CodesAttrs>();
  const TensorInfo& codes = c.input(0);
  RETURN_IF_ERROR(ExpectDType(codes, DType::kUint8, "the codes"));
  ASSIGN_OR_RETURN(const Dim length,
                   CountWords(attrs, codes.extent(attrs.axis), attrs.words));
  return DescribeResult(c, attrs.words, length);
}

absl::Status UnpackCodesRule(ShapeContext& c) {
  const auto& attrs = c.attrs<CodesAttrs>();
  const TensorInfo& words = c.input(0);
  ASSIGN_OR_RETURN(const Dim count, SizeIn(c.input(1), "the count"));
  ASSIGN_OR_RETURN(const Dim length, CountWords(attrs, count, words.dtype));
  if (Differ(length, words.extent(attrs.axis))) {
    return Invalid(count.ToString(), " codes take ", length.ToString(),
                   " words, not ", words.extent(attrs.axis).ToString());
  }
  return DescribeResult(c, DType::kUint8, count);
}

}  // namespace

uint64_t CodesAttrs::Numbers() const {
  int64_t numbers = 1;
  for (int64_t i = 0; i < group; ++i) {
    if (__builtin_mul_overflow(numbers, radix, &numbers)) return 0;
  }
  return numbers;
}

const OpWith<CodesAttrs> kPackCodes =
    With<CodesAttrs>({.name = "PackCodes", .rule = PackCodesRule});
const OpWith<CodesAttrs> kUnpackCodes =
    With<CodesAttrs>({.name = "UnpackCodes",
                      .min_inputs = 2,
                      .rule = UnpackCodesRule,
                      .shape_inputs = InputMask(1)});

}  // namespace sluice::ops
