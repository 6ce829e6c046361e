// Ops on strings and n-grams.

#include "graph/ops/text/text.h"

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/import/onnx/ops/state/table.h"
#include "graph/ops/array/array.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/sparse/sparse.h"
#include "graph/ops/text/features.h"

namespace sluice::onnx {
namespace {

Value Text(NodeContext& n, const std::string& text) {
  return n.Literal(Tensor::Scalar(text));
}

absl::Status LowerStringNormalizer(NodeContext& n) {
  const std::string locale = n.String("locale", "");
  // Only these two languages pair their letters in a way of their own.
  if (absl::StartsWith(locale, "tr") || absl::StartsWith(locale, "az")) {
    return Unsupported("locale '", locale, "'");
  }
  const absl::Span<const std::string> words = n.StringsOrNone("stopwords");
  const Value kept = Unary(
      ops::kDropWords({.words = {words.begin(), words.end()},
                       .ignore_case = !n.Bool("is_case_sensitive", false)}),
      n.input(0));
  const int action = n.Choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  if (action == 0) return n.Yield(kept);
  return n.Yield(
      Unary(ops::kStringCase({.upper = action == 2,
                              .utf8 = locale != "C" && locale != "POSIX"}),
            kept));
}

absl::Status LowerRegexFullMatch(NodeContext& n) {
  return n.Yield(
      Binary(ops::kRegexMatch, n.input(0), Text(n, n.String("pattern"))));
}

absl::Status LowerStringSplit(NodeContext& n) {
  const std::string delimiter = n.String("delimiter", "");
  const Value shape = ShapeOf(n.input(0));
  Value x = n.input(0);
  if (delimiter.empty()) x = Unary(ops::kStringStrip, x);
  const Value tokens =
      Binary(ops::kStringSplit({.max_splits = n.Int("maxsplit", -1),
                                .skip_empty = delimiter.empty()}),
             x, Text(n, delimiter));
  const Value splits = tokens.WithPort(1);
  const Value padded = n.Add(ops::kRaggedToDense,
                             {tokens, Text(n, ""), n.IntLiteral(-1), splits});
  const Value counts = Slice(splits, 0, 1, kToEnd) - Slice(splits, 0, 0, -1);
  return n.Yield({Reshape(padded, Concat({shape, DimAt(padded, 1)})),
                  Reshape(counts, shape)});
}

// From a weight for each n-gram of the pool to one for each column.
absl::StatusOr<Value> ColumnWeights(NodeContext& n,
                                    absl::Span<const float> weights,
                                    absl::Span<const int64_t> columns,
                                    int64_t size) {
  if (weights.size() != columns.size()) {
    return Invalid(columns.size(), " n-grams cannot have ", weights.size(),
                   " weights");
  }
  absl::flat_hash_map<int64_t, float> seen;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (const auto [first, is_new] = seen.emplace(columns[i], weights[i]);
        !is_new && first->second != weights[i]) {
      return Unsupported("n-grams of different weights in one column");
    }
  }
  const Value zeros = Fill(n.IntsLiteral({size}), n.Scalar(DType::kFloat32, 0));
  return n.Add(ops::kScatterElements, {zeros, n.IntsLiteral(columns),
                                       n.Literal(Tensor::Vector(weights))});
}

absl::StatusOr<std::shared_ptr<const NGramTrie>> ReadNGrams(
    NodeContext& n, absl::Span<const int64_t> columns) {
  const Tensor pool = ListAttribute(n, "pool");
  const absl::Span<const int64_t> starts = n.IntsOrNone("ngram_counts");
  const absl::Status misfit =
      Invalid("the n-gram counts or indexes do not fit the pool");
  if (columns.empty() || std::ranges::min(columns) < 0 ||
      std::ranges::max(columns) > INT32_MAX || starts.empty() ||
      starts[0] != 0 || !std::ranges::is_sorted(starts) ||
      starts.back() > pool.size()) {
    return misfit;
  }
  const int64_t shortest = n.Int("min_gram_length");
  const int64_t longest = n.Int("max_gram_length");
  auto trie = std::make_shared<NGramTrie>(pool);
  size_t gram = 0;
  for (int64_t length = 1; length <= std::ssize(starts); ++length) {
    const int64_t end = length < starts.size() ? starts[length] : pool.size();
    for (int64_t i = starts[length - 1]; i + length <= end;
         i += length, ++gram) {
      if (gram < columns.size() && length >= shortest && length <= longest) {
        trie->Add(i, length, columns[gram]);
      }
    }
  }
  if (gram != columns.size()) return misfit;
  return trie;
}

absl::Status LowerTfIdf(NodeContext& n) {
  const absl::Span<const int64_t> indexes = n.IntsOrNone("ngram_indexes");
  ASSIGN_OR_RETURN(const auto trie, ReadNGrams(n, indexes));
  const int64_t size = std::ranges::max(indexes) + 1;
  Value y = Unary(
      ops::kCountNGrams(
          {.trie = trie, .size = size, .max_skip = n.Int("max_skip_count")}),
      n.input(0));
  const int mode = n.Choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == 1) y = Binary(ops::kMinimum, y, y.Like(1));
  const absl::Span<const float> weights = n.FloatsOrNone("weights");
  if (mode == 0 || weights.empty()) return n.Yield(y);
  ASSIGN_OR_RETURN(const Value factors,
                   ColumnWeights(n, weights, indexes, size));
  return n.Yield(y * factors);
}

absl::Status LowerTokenizer(NodeContext& n) {
  const absl::Span<const std::string> separators =
      n.StringsOrNone("separators");
  const std::string token = n.String("tokenexp", "");  // the others prevail
  if (separators.empty() && token.empty()) {
    return Invalid("it needs 'separators' or 'tokenexp'");
  }
  ops::TokenizeAttrs attrs = {.patterns = std::make_shared<ops::Patterns>(),
                              .min_characters = n.Int("mincharnum"),
                              .mark = n.Bool("mark"),
                              .pad = n.String("pad_value")};
  if (separators.empty() && token != ".") {
    attrs.tokens = ops::Tokens::kMatches;
    attrs.patterns->texts = {token};
  } else if (separators.size() > 1 ||
             (separators.size() == 1 && !separators[0].empty())) {
    attrs.tokens = ops::Tokens::kBetween;
    attrs.patterns->texts = {separators.begin(), separators.end()};
  }
  if (attrs.min_characters < 1 ||
      (attrs.min_characters > 1 && attrs.tokens == ops::Tokens::kCharacters)) {
    return Invalid("'mincharnum' cannot be ", attrs.min_characters);
  }
  return n.Yield(Unary(ops::kTokenize(attrs), n.input(0)));
}

absl::Status LowerMurmurHash3(NodeContext& n) {
  const auto seed = static_cast<uint32_t>(n.Int("seed", 0));
  const Value hashes = Unary(ops::kMurmurHash3({.seed = seed}), n.input(0));
  return n.Yield(n.Bool("positive", true) ? hashes
                                          : Cast(hashes, DType::kInt32));
}

}  // namespace

void AddTextLowerings(OpTable& table) {
  table.Add("RegexFullMatch", LowerRegexFullMatch);
  table.Add("StringConcat", LowerAs<ops::kStringJoin>);
  table.Add("StringNormalizer", LowerStringNormalizer);
  table.Add("StringSplit", LowerStringSplit);
  table.Add("TfIdfVectorizer", LowerTfIdf);
  table.Add("com.microsoft.MurmurHash3", LowerMurmurHash3);
  table.Add("com.microsoft.Tokenizer", LowerTokenizer);
}

}  // namespace sluice::onnx
