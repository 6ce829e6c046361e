// Kernels that cut strings into tokens and count them.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "graph/ops/text/text.h"
#include "kernels/text/support.h"
#include "kernels/text/utf8.h"

namespace sluice {
namespace {

using String = std::string;
using Tokens = std::vector<absl::string_view>;

class Splitter {
 public:
  explicit Splitter(ops::StringSplitAttrs attrs) : attrs_(attrs) {}

  absl::Status operator()(const KernelContext& c) const {
    const String& separator = *c.input(1).data<String>();
    auto* splits = c.output(1).mutable_data<int64_t>();
    *splits++ = 0;
    Tokens tokens;
    Pacer pacer(c);
    for (const String& text : c.input(0).values<String>()) {
      pacer.Spend(StringNs(text));
      if (!separator.empty() || attrs_.max_splits == 0) {
        AtSeparator(text, separator, tokens);
      } else if (attrs_.any_of) {
        for (const char& byte : text) tokens.emplace_back(&byte, 1);
      } else {
        AtSpaces(text, tokens);
      }
      *splits++ = std::ssize(tokens);
    }
    return SetStrings(c, 0, tokens);
  }

 private:
  void Add(absl::string_view token, Tokens& tokens) const {
    if (!token.empty() || !attrs_.skip_empty) tokens.push_back(token);
  }

  void AtSeparator(absl::string_view text, const String& separator,
                   Tokens& tokens) const {
    if (text.empty() && !attrs_.split_empty) return;
    for (int64_t done = 0; done != attrs_.max_splits; ++done) {
      const size_t end =
          attrs_.any_of ? text.find_first_of(separator) : text.find(separator);
      if (end == absl::string_view::npos) break;
      Add(text.substr(0, end), tokens);
      text.remove_prefix(end + (attrs_.any_of ? 1 : separator.size()));
    }
    Add(text, tokens);
  }

  void AtSpaces(absl::string_view text, Tokens& tokens) const {
    for (int64_t done = 0;; ++done) {
      text = absl::StripLeadingAsciiWhitespace(text);
      if (done == attrs_.max_splits) return Add(text, tokens);
      if (text.empty()) return;
      const size_t length =
          std::ranges::find_if(text, absl::ascii_isspace) - text.begin();
      tokens.push_back(text.substr(0, length));
      text.remove_prefix(length);
    }
  }

  ops::StringSplitAttrs attrs_;
};

class NGramMaker {
 public:
  explicit NGramMaker(ops::NGramsAttrs attrs) : attrs_(std::move(attrs)) {}

  absl::Status operator()(const KernelContext& c) const {
    const absl::Span<const String> tokens = c.input(0).values<String>();
    const Int64s rows(c.input(1));
    RETURN_IF_ERROR(CheckSplits(rows, tokens.size()));
    std::vector<int64_t> splits(rows.size());
    for (size_t r = 1; r < rows.size() && !tokens.empty(); ++r) {
      splits[r] = splits[r - 1];
      ForEachWidth(rows[r] - rows[r - 1],
                   [&](int64_t, int64_t, int64_t n) { splits[r] += n; });
    }
    ASSIGN_OR_RETURN(String * out, NewOutput<String>(c, 0, {splits.back()}));
    Pacer pacer(c);
    for (size_t r = 1; r < rows.size() && !tokens.empty(); ++r) {
      const auto row = tokens.subspan(rows[r - 1], rows[r] - rows[r - 1]);
      ForEachWidth(row.size(), [&](int64_t width, int64_t pad, int64_t n) {
        for (int64_t i = 0; i < n; ++i) {
          pacer.Spend(20 * width);
          *out++ = Join(row, i - pad, width);
        }
      });
    }
    return SetIntegers(c, 1, c.input(1).dtype(), splits);
  }

 private:
  // Calls visit(width, padding, number of n-grams) for a row of this length.
  void ForEachWidth(
      int64_t length,
      absl::FunctionRef<void(int64_t, int64_t, int64_t)> visit) const {
    bool any = false;
    for (const int64_t width : attrs_.widths) {
      const int64_t pad = attrs_.pad_width < 0
                              ? width - 1
                              : std::min(attrs_.pad_width, width - 1);
      const int64_t count = length + 2 * pad - width + 1;
      if (count > 0) visit(width, pad, count);
      any |= count > 0;
    }
    const int64_t pad = std::max<int64_t>(attrs_.pad_width, 0);
    if (!any && attrs_.keep_short && length > 0)
      visit(length + 2 * pad, pad, 1);
  }

  String Join(absl::Span<const String> row, int64_t start,
              int64_t width) const {
    String gram;
    for (int64_t i = start; i < start + width; ++i) {
      if (i > start) gram += attrs_.separator;
      gram += i < 0                 ? attrs_.left_pad
              : i < std::ssize(row) ? row[i]
                                    : attrs_.right_pad;
    }
    return gram;
  }

  ops::NGramsAttrs attrs_;
};

class WordDropper {
 public:
  explicit WordDropper(const ops::DropWordsAttrs& attrs)
      : ignore_case_(attrs.ignore_case) {
    for (const String& word : attrs.words) {
      words_.insert(Folded(word));
    }
  }

  absl::Status operator()(const KernelContext& c) const {
    std::vector<const String*> kept;
    Pacer pacer(c);
    for (const String& word : c.input(0).values<String>()) {
      pacer.Spend(StringNs(word));
      if (!words_.contains(Folded(word))) kept.push_back(&word);
    }
    Shape shape = c.input(0).shape();
    shape.back() = std::max<int64_t>(1, std::ssize(kept));
    ASSIGN_OR_RETURN(String * out, NewOutput<String>(c, 0, shape));
    for (const String* word : kept) *out++ = *word;
    return absl::OkStatus();
  }

 private:
  String Folded(const String& word) const {
    return ignore_case_ ? ChangeCase(word, false) : word;
  }

  bool ignore_case_;
  absl::flat_hash_set<String> words_;
};

// Walks a trie of the known n-grams from each position.
class NGramCounter {
 public:
  explicit NGramCounter(const ops::CountNGramsAttrs& attrs)
      : trie_(attrs.trie), max_skip_(attrs.max_skip) {}

  absl::Status operator()(const KernelContext& c) const {
    const Tensor& x = c.input(0);
    Tensor& y = c.output();
    std::fill_n(y.mutable_data<float>(), y.size(), 0.0f);
    if (x.size() == 0) return absl::OkStatus();
    std::vector<int64_t> ids(x.shape().back());
    const int64_t length = std::ssize(ids);
    Pacer pacer(c);
    for (int64_t row = 0; row < x.size() / length; ++row) {
      for (int64_t i = 0; i < length; ++i)
        ids[i] = trie_->Id(x, row * length + i);
      float* counts = y.mutable_data<float>() + row * y.shape().back();
      for (int64_t skip = 0; skip <= max_skip_ && skip < length; ++skip) {
        for (int64_t i = 0; i < length; ++i) {
          pacer.Spend(20);
          Walk(ids, i, skip, counts);
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  void Walk(const std::vector<int64_t>& ids, int64_t start, int64_t skip,
            float* counts) const {
    int64_t node = NGramTrie::kRoot;
    for (size_t i = start; i < ids.size(); i += skip + 1) {
      node = trie_->Child(node, ids[i]);
      if (node == NGramTrie::kNone) return;
      const int64_t column = trie_->Column(node);
      // A single item counts once, whatever the skip.
      if (column >= 0 && (skip == 0 || i > start)) ++counts[column];
    }
  }

  std::shared_ptr<const NGramTrie> trie_;
  int64_t max_skip_;
};

template <typename Run, typename Struct>
absl::StatusOr<Kernel> Prepare(const PrepareContext& p) {
  return Kernel{.run = [run = std::make_shared<const Run>(p.attrs<Struct>())](
                           const KernelContext& c) { return (*run)(c); }};
}

}  // namespace

void AddTextTokensKernels(KernelRegistry& registry) {
  registry.Add(ops::kStringSplit, Prepare<Splitter, ops::StringSplitAttrs>);
  registry.Add(ops::kNGrams, Prepare<NGramMaker, ops::NGramsAttrs>);
  registry.Add(ops::kDropWords, Prepare<WordDropper, ops::DropWordsAttrs>);
  registry.Add(ops::kCountNGrams, Prepare<NGramCounter, ops::CountNGramsAttrs>);
}

}  // namespace sluice
