#include "graph/ops/text/features.h"

#include <re2/re2.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "graph/base/fork.h"
#include "kernels/text/support.h"
#include "kernels/text/utf8.h"

namespace sluice {
namespace {

using Text = absl::string_view;
using Regexes = std::deque<RE2>;

absl::StatusOr<std::shared_ptr<const Regexes>> Compile(
    ops::Patterns& patterns) {
  const std::lock_guard lock(patterns.mutex);
  if (patterns.compiled == nullptr) {
    RE2::Options options(RE2::Quiet);
    options.set_longest_match(true);
    auto regexes = std::make_shared<Regexes>();
    for (const std::string& text : patterns.texts) {
      const RE2& regex = regexes->emplace_back(text, options);
      if (regex.ok()) continue;
      return Invalid("bad pattern ", Quoted(text), ": ", regex.error());
    }
    patterns.compiled = std::move(regexes);
  }
  return std::static_pointer_cast<const Regexes>(patterns.compiled);
}

bool IsUtf8(Text text) {
  while (!text.empty()) {
    if (TakeCodePoint(text) < 0) return false;
  }
  return true;
}

// Where the character after the one at `start` begins; past the end of the
// text, if there is none at `start`.
size_t NextCharacter(Text text, size_t start) {
  size_t next = start + 1;
  while (next < text.size() && IsTrailByte(text[next])) ++next;
  return next;
}

// Collects the tokens of one run.
class Tokenizer {
 public:
  Tokenizer(const KernelContext& c, const ops::TokenizeAttrs& attrs,
            const Regexes& regexes)
      : c_(c), attrs_(attrs), regexes_(regexes), pacer_(c) {}

  absl::Status Run() && {
    std::vector<size_t> splits = {0};
    size_t most = 0;
    for (const std::string& text : c_.input(0).values<std::string>()) {
      pacer_.Spend(StringNs(text));
      if (!IsUtf8(text)) return Invalid(Quoted(text), " is not UTF-8");
      Cut(text);
      most = std::max(most, tokens_.size() - splits.back());
      splits.push_back(tokens_.size());
    }
    Shape shape = c_.input(0).shape();
    shape.push_back(static_cast<int64_t>(most) + (attrs_.mark && most ? 2 : 0));
    ASSIGN_OR_RETURN(std::string * out, NewOutput<std::string>(c_, 0, shape));
    for (size_t row = 1; row < splits.size() && most > 0; ++row) {
      std::string* const end = out + shape.back();
      pacer_.Spend(10 * shape.back());
      if (attrs_.mark) *out++ = "\x02";
      for (size_t i = splits[row - 1]; i < splits[row]; ++i) {
        (out++)->assign(tokens_[i].data(), tokens_[i].size());
      }
      if (attrs_.mark) *out++ = "\x03";
      while (out != end) *out++ = attrs_.pad;
    }
    return absl::OkStatus();
  }

 private:
  struct Match {
    size_t start;
    size_t end;
  };

  void Cut(Text text) {
    if (attrs_.tokens == ops::Tokens::kMatches) return AddMatches(text);
    if (attrs_.tokens == ops::Tokens::kCharacters) {
      for (size_t i = 0; i < text.size(); i = NextCharacter(text, i)) {
        Add(text, i, NextCharacter(text, i));
      }
      return;
    }
    const auto first = std::ssize(tokens_);
    tokens_.push_back(text);
    for (const RE2& separator : regexes_) {
      pieces_.assign(tokens_.begin() + first, tokens_.end());
      tokens_.resize(first);
      for (const Text piece : pieces_) AddBetween(piece, separator);
    }
  }

  // Returns false, and adds nothing, if the token is too short.
  bool Add(Text text, size_t start, size_t end) {
    const Text token = text.substr(start, end - start);
    const auto trailing = std::ranges::count_if(token, IsTrailByte);
    if (std::ssize(token) - trailing < attrs_.min_characters) return false;
    tokens_.push_back(token);
    return true;
  }

  bool Find(const RE2& regex, Text text, size_t from, Match& match) {
    if (from > text.size()) return false;
    // A pattern may read all the rest before it settles for a short match.
    pacer_.Spend(100 + static_cast<int64_t>(text.size() - from) / 4);
    const ForkShield shield;  // RE2 locks the states that it caches.
    re2::StringPiece found;
    if (!regex.Match({text.data(), text.size()}, from, text.size(),
                     RE2::UNANCHORED, &found, 1)) {
      return false;
    }
    match.start = found.data() - text.data();
    match.end = match.start + found.size();
    return true;
  }

  void AddMatches(Text text) {
    Match match;
    for (size_t from = 0; Find(regexes_.front(), text, from, match);) {
      from = Add(text, match.start, match.end)
                 ? match.end
                 : NextCharacter(text, match.start);
    }
  }

  // As in ONNX Runtime, an empty match swallows the character after it.
  void AddBetween(Text text, const RE2& separator) {
    size_t from = 0;
    for (Match match; Find(separator, text, from, match);) {
      Add(text, from, match.start);
      from = match.end > match.start ? match.end
                                     : NextCharacter(text, match.start);
    }
    if (from < text.size()) Add(text, from, text.size());
  }

  const KernelContext& c_;
  const ops::TokenizeAttrs& attrs_;
  const Regexes& regexes_;
  Pacer pacer_;
  std::vector<Text> tokens_;
  std::vector<Text> pieces_;
};

absl::StatusOr<Kernel> PrepareTokenize(const PrepareContext& p) {
  const auto& attrs = p.attrs<ops::TokenizeAttrs>();
  ASSIGN_OR_RETURN(const auto regexes, Compile(*attrs.patterns));
  if (p.input(0).size() == 0) return EmptyKernel();
  return Kernel{.run = [attrs, regexes](const KernelContext& c) {
    return Tokenizer(c, attrs, *regexes).Run();
  }};
}

// Austin Appleby's MurmurHash3_x86_32.
uint32_t MurmurHash3(Text bytes, uint32_t seed) {
  const auto scrambled = [](Text piece) {
    uint32_t word = 0;
    std::memcpy(&word, piece.data(), piece.size());
    return std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593;
  };
  uint32_t hash = seed;
  Text rest = bytes;
  for (; rest.size() >= 4; rest.remove_prefix(4)) {
    hash = std::rotl(hash ^ scrambled(rest.substr(0, 4)), 13) * 5 + 0xe6546b64;
  }
  hash ^= scrambled(rest) ^ static_cast<uint32_t>(bytes.size());
  hash = (hash ^ hash >> 16) * 0x85ebca6b;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35;
  return hash ^ hash >> 16;
}

absl::StatusOr<Kernel> PrepareHash(const PrepareContext& p) {
  return Kernel{.run = [seed = p.attrs<ops::MurmurHash3Attrs>().seed](
                           const KernelContext& c) {
    const Tensor& x = c.input(0);
    const size_t size = DTypeSize(x.dtype());
    Pacer pacer(c);
    for (int64_t i = 0; i < x.size(); ++i) {
      const Text bytes = x.dtype() == DType::kString
                             ? Text(x.data<std::string>()[i])
                             : Text(x.data<char>() + i * size, size);
      pacer.Spend(StringNs(bytes));
      c.output().mutable_data<uint32_t>()[i] = MurmurHash3(bytes, seed);
    }
    return absl::OkStatus();
  }};
}

}  // namespace

void AddTextFeaturesKernels(KernelRegistry& registry) {
  registry.Add(ops::kTokenize, PrepareTokenize);
  registry.Add(ops::kMurmurHash3, PrepareHash);
}

}  // namespace sluice
