#include "graph/ops/text/text.h"

#include <algorithm>

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/sparse/sparse.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::ops {
namespace {

absl::Status ExpectStrings(const TensorInfo& info) {
  return ExpectDType(info, DType::kString, "the input");
}

absl::Status ExpectOneString(const TensorInfo& info, const char* what) {
  if (info.size() >= 0 && info.size() != 1) {
    return Invalid(what, " must be one string, but is ", info.ToString());
  }
  return ExpectDType(info, DType::kString, what);
}

absl::Status MapTo(ShapeContext& c, DType dtype) {
  c.output() = c.input(0).As(dtype);
  return ExpectStrings(c.input(0));
}

absl::Status MapRule(ShapeContext& c) { return MapTo(c, DType::kString); }

absl::Status LengthRule(ShapeContext& c) { return MapTo(c, DType::kInt32); }

absl::Status BroadcastAll(ShapeContext& c) {
  RETURN_IF_ERROR(MapRule(c));
  for (int i = 1; i < c.num_inputs(); ++i) {
    ASSIGN_OR_RETURN(c.output(), Broadcast(c.output(), c.input(i)));
  }
  return absl::OkStatus();
}

absl::Status SubstringRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectInteger(c.input(1), "the start"));
  RETURN_IF_ERROR(ExpectInteger(c.input(2), "the length"));
  return BroadcastAll(c);
}

absl::Status JoinRule(ShapeContext& c) {
  RETURN_IF_ERROR(CommonDType(c, 0, c.num_inputs()).status());
  return BroadcastAll(c);
}

absl::Status ReduceRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  RETURN_IF_ERROR(ExpectStrings(x));
  RETURN_IF_ERROR(ExpectInteger(c.input(1), "the axes"));
  c.output() = TensorInfo::Unranked(DType::kString);
  if (!x.ranked || !c.value(1)) return absl::OkStatus();
  uint32_t reduced = 0;
  for (int64_t i = 0; i < c.value(1)->size(); ++i) {
    ASSIGN_OR_RETURN(const int axis,
                     NormalizeAxis(IntAt(*c.value(1), i), x.rank()));
    if (InMask(reduced, axis)) return Invalid("axis ", axis, " is repeated");
    reduced |= InputMask(axis);
  }
  c.output().ranked = true;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!InMask(reduced, axis)) {
      c.output().dims.push_back(x.dims[axis]);
    } else if (c.attrs<StringReduceAttrs>().keep_dims) {
      c.output().dims.push_back(1);
    }
  }
  return absl::OkStatus();
}

absl::Status SegmentJoinRule(ShapeContext& c) {
  const TensorInfo& x = c.input(0);
  const TensorInfo& ids = c.input(1);
  RETURN_IF_ERROR(ExpectStrings(x));
  RETURN_IF_ERROR(ExpectInteger(ids, "the ids"));
  ASSIGN_OR_RETURN(const int64_t count, CountInput(c, 2, "the count"));
  c.output() = TensorInfo::Unranked(DType::kString);
  if (!x.ranked || !ids.ranked) return absl::OkStatus();
  if (ids.rank() > x.rank()) return Invalid("the ids have too many axes");
  for (int i = 0; i < ids.rank(); ++i) {
    RETURN_IF_ERROR(MergeDims(x.dims[i], ids.dims[i]).status());
  }
  Dims dims = {count};
  dims.insert(dims.end(), x.dims.begin() + ids.rank(), x.dims.end());
  c.output() = TensorInfo::Of(DType::kString, dims);
  return absl::OkStatus();
}

absl::Status MatchRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectOneString(c.input(1), "the pattern"));
  return MapTo(c, DType::kBool);
}

absl::Status ReplaceRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectOneString(c.input(1), "the pattern"));
  RETURN_IF_ERROR(ExpectOneString(c.input(2), "the rewrite"));
  return MapRule(c);
}

absl::Status BucketRule(ShapeContext& c) {
  const auto& attrs = c.attrs<StringBucketAttrs>();
  if (attrs.buckets < 1) return Invalid("there must be a bucket");
  if (attrs.hash == StringHash::kSipHash && attrs.key.size() != 2) {
    return Invalid("the key must be two integers");
  }
  return MapTo(c, DType::kInt64);
}

absl::Status FormatNumberRule(ShapeContext& c) {
  const auto& attrs = c.attrs<FormatNumberAttrs>();
  if (std::max(attrs.width, attrs.precision) > kMaxTextWidth) {
    return Invalid("the width and precision are limited to ", kMaxTextWidth);
  }
  const std::string& flag = attrs.flag;
  if (flag.size() > 1 || flag.find_first_not_of(" +-0#") != std::string::npos) {
    return Invalid("cannot fill with '", flag, "'");
  }
  c.output() = c.input(0).As(DType::kString);
  return absl::OkStatus();
}

absl::Status ParseNumberRule(ShapeContext& c) {
  return MapTo(c, c.attrs<ParseNumberAttrs>().dtype);
}

absl::Status FormatTensorsRule(ShapeContext& c) {
  if (c.attrs<FormatTensorsAttrs>().pieces.size() != c.num_inputs() + 1) {
    return Invalid("the template needs ", c.num_inputs(), " placeholders");
  }
  c.output() = TensorInfo::Of(DType::kString, {});
  return absl::OkStatus();
}

absl::Status DecodeBytesRule(ShapeContext& c) {
  const DType dtype = c.attrs<DecodeBytesAttrs>().dtype;
  if (!IsPlain(dtype)) return Invalid("bytes cannot be ", NameOf(dtype));
  RETURN_IF_ERROR(MapTo(c, dtype));
  if (c.output().ranked) c.output().dims.push_back(kUnknownDim);
  return absl::OkStatus();
}

// The splits for one row for each element of `x`.
TensorInfo SplitsFor(const TensorInfo& x, DType dtype) {
  return TensorInfo::Of(dtype, {x.count() + 1});
}

absl::Status SplitRule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectOneString(c.input(1), "the separator"));
  c.output(0) = TensorInfo::Ranked(DType::kString, 1);
  c.output(1) = SplitsFor(c.input(0), DType::kInt64);
  return ExpectStrings(c.input(0));
}

absl::Status NGramsRule(ShapeContext& c) {
  const auto& attrs = c.attrs<NGramsAttrs>();
  RETURN_IF_ERROR(ExpectRank(c.input(0), 1, "the tokens"));
  RETURN_IF_ERROR(RowsOfSplits(c.input(1)).status());
  for (const int64_t width : attrs.widths) {
    if (width < 1 || width > kMaxTextWidth) {
      return Invalid("an n-gram cannot have width ", width);
    }
  }
  if (attrs.pad_width > kMaxTextWidth) {
    return Invalid("the padding is limited to ", kMaxTextWidth);
  }
  c.output(0) = TensorInfo::Ranked(DType::kString, 1);
  c.output(1) = c.input(1).Type();
  return ExpectStrings(c.input(0));
}

absl::Status DecodeUtf8Rule(ShapeContext& c) {
  c.output(0) = SplitsFor(c.input(0), c.attrs<DecodeUtf8Attrs>().dtype);
  c.output(1) = TensorInfo::Ranked(DType::kInt32, 1);
  c.output(2) = TensorInfo::Ranked(DType::kInt64, 1);
  RETURN_IF_ERROR(RowsOfSplits(c.output(0)).status());
  return ExpectStrings(c.input(0));
}

absl::Status EncodeUtf8Rule(ShapeContext& c) {
  RETURN_IF_ERROR(ExpectDType(c.input(0), DType::kInt32, "the code points"));
  RETURN_IF_ERROR(ExpectRank(c.input(0), 1, "the code points"));
  ASSIGN_OR_RETURN(const int64_t rows, RowsOfSplits(c.input(1)));
  c.output() = TensorInfo::Of(DType::kString, {rows});
  return absl::OkStatus();
}

// The input with `columns` as its last dimension.
absl::Status OneOrTwoAxes(ShapeContext& c, DType dtype, int64_t columns) {
  c.output() = c.input(0).As(dtype);
  const int rank = c.input(0).rank();
  if (rank == 0 || rank > 2) {
    return Invalid("the input must be a vector or a matrix");
  }
  if (rank > 0) c.output().dims.back() = columns;
  return absl::OkStatus();
}

absl::Status DropWordsRule(ShapeContext& c) {
  if (c.input(0).rank() == 2) {
    RETURN_IF_ERROR(MergeDims(c.input(0).dim(0), 1).status());
  }
  RETURN_IF_ERROR(ExpectStrings(c.input(0)));
  return OneOrTwoAxes(c, DType::kString, kUnknownDim);
}

absl::Status CountNGramsRule(ShapeContext& c) {
  const auto& attrs = c.attrs<CountNGramsAttrs>();
  if (attrs.trie == nullptr || attrs.trie->columns() > attrs.size) {
    return Invalid("the n-grams do not fit their columns");
  }
  RETURN_IF_ERROR(attrs.trie->of_strings()
                      ? ExpectStrings(c.input(0))
                      : ExpectInteger(c.input(0), "the input"));
  return OneOrTwoAxes(c, DType::kFloat32, attrs.size);
}

constexpr Op TotalMap(const char* name, ShapeRule rule) {
  return {.name = name, .rule = rule, .traits = Op::kTotal};
}

}  // namespace

const OpWith<StringCaseAttrs> kStringCase =
    With<StringCaseAttrs>(TotalMap("StringCase", MapRule));
const Op kStringStrip = TotalMap("StringStrip", MapRule);
const OpWith<StringLengthAttrs> kStringLength =
    With<StringLengthAttrs>(TotalMap("StringLength", LengthRule));
const OpWith<StringBucketAttrs> kStringBucket =
    With<StringBucketAttrs>(TotalMap("StringBucket", BucketRule));
const OpWith<EncodeBase64Attrs> kEncodeBase64 =
    With<EncodeBase64Attrs>(TotalMap("EncodeBase64", MapRule));
const Op kDecodeBase64{.name = "DecodeBase64", .rule = MapRule};
const OpWith<DecodeBytesAttrs> kDecodeBytes =
    With<DecodeBytesAttrs>({.name = "DecodeBytes", .rule = DecodeBytesRule});
const OpWith<FormatNumberAttrs> kFormatNumber =
    With<FormatNumberAttrs>({.name = "FormatNumber", .rule = FormatNumberRule});
const OpWith<ParseNumberAttrs> kParseNumber =
    With<ParseNumberAttrs>({.name = "ParseNumber", .rule = ParseNumberRule});
const OpWith<DropWordsAttrs> kDropWords =
    With<DropWordsAttrs>({.name = "DropWords", .rule = DropWordsRule});
const OpWith<CountNGramsAttrs> kCountNGrams =
    With<CountNGramsAttrs>({.name = "CountNGrams", .rule = CountNGramsRule});
const OpWith<SubstringAttrs> kSubstring = With<SubstringAttrs>(
    {.name = "Substring", .min_inputs = 3, .rule = SubstringRule});
const OpWith<StringJoinAttrs> kStringJoin =
    With<StringJoinAttrs>({.name = "StringJoin",
                           .max_inputs = kVariadic,
                           .rule = JoinRule,
                           .traits = Op::kTotal});
const OpWith<StringReduceAttrs> kStringReduce =
    With<StringReduceAttrs>({.name = "StringReduce",
                             .min_inputs = 2,
                             .rule = ReduceRule,
                             .shape_inputs = InputMask(1)});
const OpWith<StringJoinAttrs> kStringSegmentJoin =
    With<StringJoinAttrs>({.name = "StringSegmentJoin",
                           .min_inputs = 3,
                           .rule = SegmentJoinRule,
                           .shape_inputs = InputMask(2)});
const Op kRegexMatch{.name = "RegexMatch",
                     .min_inputs = 2,
                     .rule = MatchRule,
                     .shape_inputs = InputMask(1)};
const OpWith<RegexReplaceAttrs> kRegexReplace =
    With<RegexReplaceAttrs>({.name = "RegexReplace",
                             .min_inputs = 3,
                             .rule = ReplaceRule,
                             .shape_inputs = InputMask(1, 2)});
const OpWith<FormatTensorsAttrs> kFormatTensors =
    With<FormatTensorsAttrs>({.name = "FormatTensors",
                              .min_inputs = 0,
                              .max_inputs = kVariadic,
                              .rule = FormatTensorsRule,
                              .traits = Op::kTotal});
const OpWith<StringSplitAttrs> kStringSplit =
    With<StringSplitAttrs>({.name = "StringSplit",
                            .min_inputs = 2,
                            .num_outputs = 2,
                            .rule = SplitRule});
const OpWith<NGramsAttrs> kNGrams = With<NGramsAttrs>(
    {.name = "NGrams", .min_inputs = 2, .num_outputs = 2, .rule = NGramsRule});
const OpWith<DecodeUtf8Attrs> kDecodeUtf8 = With<DecodeUtf8Attrs>(
    {.name = "DecodeUtf8", .num_outputs = 3, .rule = DecodeUtf8Rule});
const OpWith<EncodeUtf8Attrs> kEncodeUtf8 = With<EncodeUtf8Attrs>(
    {.name = "EncodeUtf8", .min_inputs = 2, .rule = EncodeUtf8Rule});

}  // namespace sluice::ops
