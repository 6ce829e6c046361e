#include "graph/ops/text/text.h"

#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "graph/import/tensorflow/lowering.h"
#include "graph/ops/sparse/sparse.h"

namespace sluice::tensorflow {
namespace {

Output TextAttr(const NodeContext& c, absl::string_view name) {
  return c.builder().Literal(Tensor::Scalar(c.String(name)));
}

Lowering ChangeCase(bool upper) {
  return [upper](NodeContext& c) {
    const std::string encoding = c.String("encoding");
    if (!encoding.empty() && encoding != "utf-8") {
      return Invalid("the encoding cannot be '", encoding, "'");
    }
    return c.Emit(ops::kStringCase, c.inputs(),
                  {{"upper", upper}, {"utf8", !encoding.empty()}});
  };
}

Lowering WithUnit(const Op& op) {
  return [&op](NodeContext& c) {
    return c.Emit(
        op, c.inputs(),
        {{"utf8", c.Choice("unit", {"BYTE", "UTF8_CHAR"}) == "UTF8_CHAR"}});
  };
}

Lowering Joining(const Op& op) {
  return [&op](NodeContext& c) {
    return c.Emit(op, c.inputs(),
                  {{"separator", c.String("separator")},
                   {"keep_dims", c.Bool("keep_dims")}});
  };
}

Lowering Bucket(ops::StringHash hash) {
  return [hash](NodeContext& c) {
    return c.Emit(ops::kStringBucket, c.inputs(),
                  {{"hash", hash},
                   {"buckets", c.Int("num_buckets")},
                   {"key", c.Ints("key")}});
  };
}

absl::Status Replace(NodeContext& c, Output pattern, Output rewrite) {
  return c.Emit(ops::kRegexReplace, {c.input(0), pattern, rewrite},
                {{"all", c.Bool("replace_global", true)}});
}

absl::Status LowerAsString(NodeContext& c) {
  const bool scientific = c.Bool("scientific");
  const bool shortest = c.Bool("shortest");
  if (scientific && shortest) {
    return Invalid("scientific and shortest exclude each other");
  }
  const char* notation = scientific ? "e" : shortest ? "g" : "f";
  return c.Emit(ops::kFormatNumber, c.inputs(),
                {{"flag", c.String("fill")},
                 {"width", c.Int("width", -1)},
                 {"precision", c.Int("precision", -1)},
                 {"notation", absl::string_view(notation)}});
}

absl::Status LowerToNumber(NodeContext& c) {
  return c.Emit(ops::kParseNumber, c.inputs(),
                {{"dtype", c.Type("out_type", DType::kFloat32)}});
}

absl::Status LowerFormat(NodeContext& c) {
  const std::vector<std::string> pieces =
      absl::StrSplit(c.String("template", "%s"), c.String("placeholder", "%s"));
  return c.Emit(ops::kFormatTensors, c.inputs(),
                {{"pieces", Tensor::Vector<std::string>(pieces)},
                 {"edge_items", c.Int("summarize", 3)}});
}

absl::Status LowerDecodeRaw(NodeContext& c) {
  return c.Emit(ops::kDecodeBytes, c.inputs(),
                {{"dtype", c.Type("out_type")},
                 {"big_endian", !c.Bool("little_endian", true)}});
}

absl::Status Split(NodeContext& c, Attrs attrs) {
  const Output tokens = c.Add(ops::kStringSplit, c.inputs(), std::move(attrs));
  const Output indices = c.Add(ops::kRaggedIndices, {tokens.WithPort(1)});
  return c.SetOutputs({indices, tokens, indices.WithPort(1)});
}

absl::Status LowerSplit(NodeContext& c) {
  return Split(c,
               {{"any_of", true}, {"skip_empty", c.Bool("skip_empty", true)}});
}

absl::Status LowerSplitV2(NodeContext& c) {
  return Split(c,
               {{"split_empty", true}, {"max_splits", c.Int("maxsplit", -1)}});
}

absl::Status LowerNGrams(NodeContext& c) {
  return c.Emit(ops::kNGrams, c.inputs(),
                {{"widths", c.Ints("ngram_widths")},
                 {"separator", c.String("separator")},
                 {"left_pad", c.String("left_pad")},
                 {"right_pad", c.String("right_pad")},
                 {"pad_width", c.Int("pad_width")},
                 {"keep_short", c.Bool("preserve_short_sequences")}});
}

// The op's first `outputs` outputs are the node's.
Lowering Unicode(const Op& op, const char* encoding_attr, int outputs) {
  return [=, &op](NodeContext& c) {
    const std::string encoding = c.String(encoding_attr);
    if (!absl::EqualsIgnoreCase(encoding, "UTF-8") &&
        !absl::EqualsIgnoreCase(encoding, "UTF8")) {
      return Unsupported("encoding ", encoding);
    }
    using enum ops::BadUnicode;
    const std::string errors =
        c.Choice("errors", {"replace", "strict", "ignore"});
    Outputs results = c.builder().AllOutputs(
        c.Add(op, c.inputs(),
              {{"errors", errors == "strict"   ? kFail
                          : errors == "ignore" ? kIgnore
                                               : kReplace},
               {"replacement", c.Int("replacement_char", 0xFFFD)},
               {"replace_controls", c.Bool("replace_control_characters")},
               {"dtype", c.Type("Tsplits", DType::kInt64)}}));
    results.resize(outputs);
    return c.SetOutputs(results);
  };
}

}  // namespace

void AddStringLowerings(LoweringTable& table) {
  table.Add("AsString", LowerAsString);
  table.Add("DecodeBase64", Direct(ops::kDecodeBase64));
  table.Add("DecodeRaw", LowerDecodeRaw);
  table.Add("EncodeBase64", [](NodeContext& c) {
    return c.Emit(ops::kEncodeBase64, c.inputs(), {{"pad", c.Bool("pad")}});
  });
  table.Add("ReduceJoin", Joining(ops::kStringReduce));
  table.Add("RegexFullMatch", Direct(ops::kRegexMatch));
  table.Add("RegexReplace",
            [](NodeContext& c) { return Replace(c, c.input(1), c.input(2)); });
  table.Add("StaticRegexFullMatch", [](NodeContext& c) {
    return c.Emit(ops::kRegexMatch, {c.input(0), TextAttr(c, "pattern")});
  });
  table.Add("StaticRegexReplace", [](NodeContext& c) {
    const Output pattern = TextAttr(c, "pattern");
    return Replace(c, pattern, TextAttr(c, "rewrite"));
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
  table.Add("UnicodeDecode", Unicode(ops::kDecodeUtf8, "input_encoding", 2),
            "row_splits char_values");
  table.Add("UnicodeDecodeWithOffsets",
            Unicode(ops::kDecodeUtf8, "input_encoding", 3),
            "row_splits char_values char_to_byte_starts");
  table.Add("UnicodeEncode", Unicode(ops::kEncodeUtf8, "output_encoding", 1));
  table.Add("UnsortedSegmentJoin", Joining(ops::kStringSegmentJoin));
}

}  // namespace sluice::tensorflow
