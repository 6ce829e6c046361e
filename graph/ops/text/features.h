// Ops that make a classic model's features out of text.

#ifndef GRAPH_OPS_TEXT_FEATURES_H_
#define GRAPH_OPS_TEXT_FEATURES_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "graph/base/fork.h"
#include "graph/op.h"

namespace sluice::ops {

// RE2 patterns, which match as much as they can.
struct Patterns {
  std::vector<std::string> texts;

  // The first kernel leaves them here for those of other shapes: compiling them
  // again, and warming them, takes as long as many texts do.
  ForkSafeMutex mutex;
  std::shared_ptr<const void> compiled;
};

enum class Tokens {
  kCharacters,
  kMatches,  // of the one pattern
  kBetween,  // what each pattern in turn leaves between its matches
};
// (UTF-8 x[n] or x[rows,n]) -> each string's tokens, along a new last axis that
// is as long as the most need, or 0 if none has any. If x has no strings, the
// result is [0] or [rows,0].
struct TokenizeAttrs {
  Tokens tokens = Tokens::kCharacters;
  std::shared_ptr<Patterns> patterns;
  int64_t min_characters = 1;
  bool mark = false;  // put STX before a string's tokens, and ETX after them
  std::string pad;
};
extern const OpWith<TokenizeAttrs> kTokenize;

// (x) -> uint32: MurmurHash3 of each element's bytes.
struct MurmurHash3Attrs {
  uint32_t seed = 0;
};
extern const OpWith<MurmurHash3Attrs> kMurmurHash3;

}  // namespace sluice::ops

#endif  // GRAPH_OPS_TEXT_FEATURES_H_
