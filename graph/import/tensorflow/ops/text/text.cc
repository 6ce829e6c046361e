#include "graph/ops/text/text.h"

#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "graph/import/expressions.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/sparse/sparse.h"

namespace sluice::tensorflow {
namespace {

Value TextAttr(NodeContext& n, absl::string_view name) {
  return n.Literal(Tensor::Scalar(n.String(name)));
}

Shape IntList(NodeContext& n, absl::string_view name) {
  const absl::Span<const int64_t> values = n.Ints(name);
  return {values.begin(), values.end()};
}

Lowering ChangeCase(bool upper) {
  return [upper](NodeContext& n) {
    const std::string encoding = n.String("encoding", "");
    if (!encoding.empty() && encoding != "utf-8") {
      return Invalid("the encoding cannot be '", encoding, "'");
    }
    return n.Yield(
        n.Add(ops::kStringCase({.upper = upper, .utf8 = !encoding.empty()}),
              n.inputs()));
  };
}

template <typename Struct>
Lowering WithUnit(const OpWith<Struct>& op) {
  return [&op](NodeContext& n) {
    const bool utf8 = n.Choice("unit", {"BYTE", "UTF8_CHAR"}) == 1;
    return n.Yield(n.Add(op({.utf8 = utf8}), n.inputs()));
  };
}

Lowering Joining(const OpWith<ops::StringJoinAttrs>& op) {
  return [&op](NodeContext& n) {
    return n.Yield(
        n.Add(op({.separator = n.String("separator", "")}), n.inputs()));
  };
}

absl::Status LowerReduceJoin(NodeContext& n) {
  return n.Yield(
      n.Add(ops::kStringReduce({.separator = n.String("separator", ""),
                                .keep_dims = n.Bool("keep_dims", false)}),
            n.inputs()));
}

Lowering Bucket(ops::StringHash hash) {
  return [hash](NodeContext& n) {
    ops::StringBucketAttrs attrs{.hash = hash, .buckets = n.Int("num_buckets")};
    if (hash == ops::StringHash::kSipHash) attrs.key = IntList(n, "key");
    return n.Yield(n.Add(ops::kStringBucket(attrs), n.inputs()));
  };
}

absl::Status Replace(NodeContext& n, Value pattern, Value rewrite) {
  return n.Yield(
      n.Add(ops::kRegexReplace({.all = n.Bool("replace_global", true)}),
            {n.input(0), pattern, rewrite}));
}

absl::Status LowerAsString(NodeContext& n) {
  const bool scientific = n.Bool("scientific", false);
  const bool shortest = n.Bool("shortest", false);
  if (scientific && shortest) {
    return Invalid("scientific and shortest exclude each other");
  }
  const char* notation = scientific ? "e" : shortest ? "g" : "f";
  return n.Yield(n.Add(ops::kFormatNumber({.flag = n.String("fill", ""),
                                           .width = n.Int("width", -1),
                                           .precision = n.Int("precision", -1),
                                           .notation = notation}),
                       n.inputs()));
}

absl::Status LowerToNumber(NodeContext& n) {
  return n.Yield(
      n.Add(ops::kParseNumber({.dtype = n.Type("out_type", DType::kFloat32)}),
            n.inputs()));
}

absl::Status LowerFormat(NodeContext& n) {
  const std::vector<std::string> pieces =
      absl::StrSplit(n.String("template", "%s"), n.String("placeholder", "%s"));
  return n.Yield(
      n.Add(ops::kFormatTensors(
                {.pieces = pieces, .edge_items = n.Int("summarize", 3)}),
            n.inputs()));
}

absl::Status LowerDecodeRaw(NodeContext& n) {
  return n.Yield(
      n.Add(ops::kDecodeBytes({.dtype = n.Type("out_type"),
                               .big_endian = !n.Bool("little_endian", true)}),
            n.inputs()));
}

absl::Status Split(NodeContext& n, const ops::StringSplitAttrs& attrs) {
  const Value tokens = n.Add(ops::kStringSplit(attrs), n.inputs());
  const Value indices = n.Add(ops::kRaggedIndices, {tokens.WithPort(1)});
  return n.Yield({indices, tokens, indices.WithPort(1)});
}

absl::Status LowerSplit(NodeContext& n) {
  return Split(n, {.any_of = true, .skip_empty = n.Bool("skip_empty", true)});
}

absl::Status LowerSplitV2(NodeContext& n) {
  return Split(n, {.max_splits = n.Int("maxsplit", -1), .split_empty = true});
}

absl::Status LowerNGrams(NodeContext& n) {
  return n.YieldAll(
      n.Add(ops::kNGrams({.widths = IntList(n, "ngram_widths"),
                          .separator = n.String("separator"),
                          .left_pad = n.String("left_pad"),
                          .right_pad = n.String("right_pad"),
                          .pad_width = n.Int("pad_width"),
                          .keep_short = n.Bool("preserve_short_sequences")}),
            n.inputs()));
}

// What both Unicode ops say of bad characters. `attr` names the encoding.
absl::StatusOr<ops::EncodeUtf8Attrs> Utf8Attrs(NodeContext& n,
                                               const char* attr) {
  const std::string encoding = n.String(attr);
  if (!absl::EqualsIgnoreCase(encoding, "UTF-8") &&
      !absl::EqualsIgnoreCase(encoding, "UTF8")) {
    return Unsupported("encoding ", encoding);
  }
  using enum ops::BadUnicode;
  constexpr ops::BadUnicode kErrors[] = {kReplace, kFail, kIgnore};
  return ops::EncodeUtf8Attrs{
      .errors = kErrors[n.Choice("errors", {"replace", "strict", "ignore"})],
      .replacement = n.Int("replacement_char", 0xFFFD)};
}

absl::Status LowerUnicodeEncode(NodeContext& n) {
  ASSIGN_OR_RETURN(const auto attrs, Utf8Attrs(n, "output_encoding"));
  return n.Yield(n.Add(ops::kEncodeUtf8(attrs), n.inputs()));
}

absl::Status LowerUnicodeDecode(NodeContext& n) {
  ASSIGN_OR_RETURN(const auto common, Utf8Attrs(n, "input_encoding"));
  const Value splits =
      n.Add(ops::kDecodeUtf8({.dtype = n.Type("Tsplits", DType::kInt64),
                              .errors = common.errors,
                              .replacement = common.replacement,
                              .replace_controls =
                                  n.Bool("replace_control_characters", false)}),
            n.inputs());
  if (n.op().ends_with("WithOffsets")) return n.YieldAll(splits);
  return n.Yield({splits, splits.WithPort(1)});
}

}  // namespace

void AddTextLowerings(LoweringTable& table) {
  table.Add("AsString", LowerAsString);
  table.Add("DecodeBase64", Direct(ops::kDecodeBase64));
  table.Add("DecodeRaw", LowerDecodeRaw);
  table.Add("EncodeBase64", [](NodeContext& n) {
    return n.Yield(
        n.Add(ops::kEncodeBase64({.pad = n.Bool("pad", false)}), n.inputs()));
  });
  table.Add("ReduceJoin", LowerReduceJoin);
  table.Add("RegexFullMatch", Direct(ops::kRegexMatch));
  table.Add("RegexReplace",
            [](NodeContext& n) { return Replace(n, n.input(1), n.input(2)); });
  table.Add("StaticRegexFullMatch", [](NodeContext& n) {
    return n.Yield(
        Binary(ops::kRegexMatch, n.input(0), TextAttr(n, "pattern")));
  });
  table.Add("StaticRegexReplace", [](NodeContext& n) {
    const Value pattern = TextAttr(n, "pattern");
    return Replace(n, pattern, TextAttr(n, "rewrite"));
  });
  table.Add("StringFormat", LowerFormat);
  table.Add("StringJoin", Joining(ops::kStringJoin));
  table.Add("StringLength", WithUnit(ops::kStringLength));
  table.Add("StringLower", ChangeCase(false));
  table.Add("StringNGrams", LowerNGrams, "ngrams ngrams_splits");
  table.Add("StringSplit", LowerSplit, "indices values shape");
  table.Add("StringSplitV2", LowerSplitV2, "indices values shape");
  table.Add("StringStrip", Direct(ops::kStringStrip));
  table.Add("StringToHashBucket", Bucket(ops::StringHash::kMurmur));
  table.Add("StringToHashBucketFast", Bucket(ops::StringHash::kFarmHash));
  table.Add("StringToHashBucketStrong", Bucket(ops::StringHash::kSipHash));
  table.Add("StringToNumber", LowerToNumber);
  table.Add("StringUpper", ChangeCase(true));
  table.Add("Substr", WithUnit(ops::kSubstring));
  table.Add("UnicodeDecode", LowerUnicodeDecode, "row_splits char_values");
  table.Add("UnicodeDecodeWithOffsets", LowerUnicodeDecode,
            "row_splits char_values char_to_byte_starts");
  table.Add("UnicodeEncode", LowerUnicodeEncode);
  table.Add("UnsortedSegmentJoin", Joining(ops::kStringSegmentJoin));
}

}  // namespace sluice::tensorflow
