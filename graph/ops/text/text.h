// Ops on strings, which are bytes unless an op says that it reads UTF-8. Those
// that give a varying number of results for each string give a ragged tensor:
// values and int64 splits, as in graph/ops/sparse/sparse.h.

#ifndef GRAPH_OPS_TEXT_TEXT_H_
#define GRAPH_OPS_TEXT_TEXT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "graph/op.h"
#include "graph/ops/text/ngram_trie.h"

namespace sluice::ops {

// The limit on field widths, precisions and n-gram widths.
inline constexpr int64_t kMaxTextWidth = 4096;

// (x) -> x in lower or upper case.
struct StringCaseAttrs {
  bool upper = false;
  bool utf8 = false;  // map more than ASCII
};
extern const OpWith<StringCaseAttrs> kStringCase;

// (x) -> x without ASCII white space at its ends.
extern const Op kStringStrip;

// (x) -> int32 lengths.
struct StringLengthAttrs {
  bool utf8 = false;  // count characters
};
extern const OpWith<StringLengthAttrs> kStringLength;

// (x, start, length) -> parts of x; all three broadcast. A negative start
// counts from the end, and a negative length reaches it.
struct SubstringAttrs {
  // Count characters, of which a negative length takes none.
  bool utf8 = false;
};
extern const OpWith<SubstringAttrs> kSubstring;

// (x...) -> them joined. They broadcast.
struct StringJoinAttrs {
  std::string separator;
};
extern const OpWith<StringJoinAttrs> kStringJoin;

// (x, axes) -> x joined along each of the axes in turn.
struct StringReduceAttrs {
  std::string separator;
  bool keep_dims = false;
};
extern const OpWith<StringReduceAttrs> kStringReduce;

// (x, ids, count) -> y, where y[s] joins each x[i] with ids[i] == s. The shape
// of ids is a prefix of that of x. The separator follows no empty start.
extern const OpWith<StringJoinAttrs> kStringSegmentJoin;

// (x, pattern) -> whether all of x matches the one RE2 pattern.
extern const Op kRegexMatch;

// (x, pattern, rewrite) -> x with the first match replaced, or all.
struct RegexReplaceAttrs {
  bool all = false;
};
extern const OpWith<RegexReplaceAttrs> kRegexReplace;

enum class StringHash { kFarmHash, kMurmur, kSipHash };
// (x) -> an int64 hash modulo `buckets`.
struct StringBucketAttrs {
  StringHash hash = StringHash::kFarmHash;
  int64_t buckets = 0;
  Shape key;  // two integers, for SipHash
};
extern const OpWith<StringBucketAttrs> kStringBucket;

// (real or bool x) -> x as printf writes it.
struct FormatNumberAttrs {
  std::string flag;  // one of " +-0#", or none
  int64_t width = -1;
  int64_t precision = -1;
  std::string notation;  // "f", "e" or "g", for floats
};
extern const OpWith<FormatNumberAttrs> kFormatNumber;

// (x) -> the numbers that x spells.
struct ParseNumberAttrs {
  DType dtype = DType::kUnknown;
};
extern const OpWith<ParseNumberAttrs> kParseNumber;

// (x...) -> one string: the pieces, with the tensors printed between them.
struct FormatTensorsAttrs {
  std::vector<std::string> pieces;
  int64_t edge_items = -1;  // to show at each end of an axis; -1 for all
};
extern const OpWith<FormatTensorsAttrs> kFormatTensors;

// (x) -> x in URL-safe Base64.
struct EncodeBase64Attrs {
  bool pad = false;
};
extern const OpWith<EncodeBase64Attrs> kEncodeBase64;
extern const Op kDecodeBase64;

// (x, all of one length) -> its bytes as `dtype`, along a new last axis.
struct DecodeBytesAttrs {
  DType dtype = DType::kUnknown;
  bool big_endian = false;
};
extern const OpWith<DecodeBytesAttrs> kDecodeBytes;

// (x, one separator) -> (tokens, splits) for the flattened x. An empty
// separator stands for runs of white space.
struct StringSplitAttrs {
  // Split at each of the separator's bytes or, if it has none, into bytes.
  bool any_of = false;
  int64_t max_splits = -1;
  bool skip_empty = false;   // drop empty tokens
  bool split_empty = false;  // an empty string is one token rather than none
};
extern const OpWith<StringSplitAttrs> kStringSplit;

// (tokens, splits) -> (n-grams, splits of the same dtype).
struct NGramsAttrs {
  Shape widths;
  std::string separator;
  std::string left_pad;
  std::string right_pad;
  int64_t pad_width = 0;    // -1 stands for n - 1
  bool keep_short = false;  // make one n-gram of a row that would give none
};
extern const OpWith<NGramsAttrs> kNGrams;

enum class BadUnicode { kReplace, kIgnore, kFail };
// (UTF-8 x) -> (splits, int32 code points, their int64 byte offsets) for the
// flattened x.
struct DecodeUtf8Attrs {
  DType dtype = DType::kInt64;  // of the splits
  BadUnicode errors = BadUnicode::kReplace;
  int64_t replacement = 0xFFFD;
  bool replace_controls = false;
};
extern const OpWith<DecodeUtf8Attrs> kDecodeUtf8;

// (int32 code points, splits) -> a string for each row.
struct EncodeUtf8Attrs {
  BadUnicode errors = BadUnicode::kReplace;
  int64_t replacement = 0xFFFD;
};
extern const OpWith<EncodeUtf8Attrs> kEncodeUtf8;

// (x[n] or x[1,n]) -> x without the words, or one empty string if nothing is
// left.
struct DropWordsAttrs {
  std::vector<std::string> words;
  bool ignore_case = false;
};
extern const OpWith<DropWordsAttrs> kDropWords;

// (integer or string x[n] or x[rows,n]) -> float32 [size] or [rows,size]: how
// often each known n-gram occurs.
struct CountNGramsAttrs {
  std::shared_ptr<const NGramTrie> trie;
  int64_t size = 0;
  int64_t max_skip = 0;  // the most items left out between neighbours
};
extern const OpWith<CountNGramsAttrs> kCountNGrams;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_TEXT_TEXT_H_
