// Ops on strings, which are bytes unless an op says that it reads UTF-8. Those
// that give a varying number of results for each string give a ragged tensor:
// values and int64 splits, as in graph/ops/sparse/sparse.h.

#ifndef GRAPH_OPS_TEXT_TEXT_H_
#define GRAPH_OPS_TEXT_TEXT_H_

#include <cstdint>

#include "graph/op.h"

namespace sluice::ops {

// The limit on field widths, precisions and n-gram widths.
inline constexpr int64_t kMaxTextWidth = 4096;

// (x) -> x in lower case. Attrs: upper; utf8, to map more than ASCII.
extern const Op kStringCase;
// (x) -> x without ASCII white space at its ends.
extern const Op kStringStrip;
// (x) -> int32 lengths. Attr: utf8, to count characters.
extern const Op kStringLength;
// (x, start, length) -> parts of x; all three broadcast. A negative start
// counts from the end, and a negative length reaches it. Attr: utf8, to count
// characters, of which a negative length takes none.
extern const Op kSubstring;
// (x...) -> them joined with attr `separator`. They broadcast.
extern const Op kStringJoin;
// (x, axes) -> x joined along each of the axes in turn. Attrs: separator,
// keep_dims.
extern const Op kStringReduce;
// (x, ids, count) -> y, where y[s] joins each x[i] with ids[i] == s. The shape
// of ids is a prefix of that of x. Attr: separator, which follows no empty
// start.
extern const Op kStringSegmentJoin;

// (x, pattern) -> whether all of x matches the one RE2 pattern.
extern const Op kRegexMatch;
// (x, pattern, rewrite) -> x with the first match replaced. Attr: all.
extern const Op kRegexReplace;

enum class StringHash { kFarmHash, kMurmur, kSipHash };
// (x) -> an int64 hash modulo attr `buckets`. Attrs: hash, a StringHash; key,
// two integers for SipHash.
extern const Op kStringBucket;

// (real or bool x) -> x as printf writes it. Attrs: flag, one of " +-0#" or
// none; width = -1; precision = -1; notation, "f", "e" or "g", for floats.
extern const Op kFormatNumber;
// (x) -> the numbers of attr `dtype` that x spells.
extern const Op kParseNumber;
// (x...) -> one string: attr `pieces`, with the tensors printed between them.
// Attr: edge_items, how many to show at each end of an axis; -1 for all.
extern const Op kFormatTensors;
// (x) -> x in URL-safe Base64. Attr: pad.
extern const Op kEncodeBase64;
extern const Op kDecodeBase64;
// (x, all of one length) -> its bytes as attr `dtype`, along a new last axis.
// Attr: big_endian.
extern const Op kDecodeBytes;

// (x, one separator) -> (tokens, splits) for the flattened x. An empty
// separator stands for runs of white space. Attrs: any_of, to split at each of
// the separator's bytes or, if it has none, into bytes; max_splits = -1;
// skip_empty, to drop empty tokens; split_empty, to let an empty string be one
// token rather than none.
extern const Op kStringSplit;

// (tokens, splits) -> (n-grams, splits of the same dtype). Attrs: widths;
// separator; left_pad, right_pad; pad_width, where -1 stands for n - 1;
// keep_short, to make one n-gram of a row that would give none.
extern const Op kNGrams;

enum class BadUnicode { kReplace, kIgnore, kFail };
// (UTF-8 x) -> (splits of attr `dtype`, int32 code points, their int64 byte
// offsets) for the flattened x. Attrs: errors, a BadUnicode; replacement;
// replace_controls.
extern const Op kDecodeUtf8;
// (int32 code points, splits) -> a string for each row. Attrs: errors,
// replacement.
extern const Op kEncodeUtf8;

// (x[n] or x[1,n]) -> x without attr `words`, or one empty string if nothing is
// left. Attr: ignore_case.
extern const Op kDropWords;

// (integer or string x[n] or x[rows,n]) -> float32 [size] or [rows,size]: how
// often each known n-gram occurs. Attrs: pool, the n-grams' items end to end;
// lengths and columns, one for each n-gram; size; min_length and max_length, of
// those that count; max_skip, the most items left out between neighbours.
extern const Op kCountNGrams;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_TEXT_TEXT_H_
