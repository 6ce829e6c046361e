// JSON as a stream of tokens.

#ifndef RUNTIME_SERVER_JSON_SCANNER_H_
#define RUNTIME_SERVER_JSON_SCANNER_H_

#include <cstddef>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "scheduler/run/memory_budget.h"

namespace sluice::server {

// Enough for a tensor of the highest rank inside any request.
inline constexpr int kMaxJsonDepth = 32;

enum class JsonKind {
  kNull,
  kBoolean,
  kNumber,
  kString,
  kArray,
  kObject,
  // Only tokens are of these kinds.
  kKey,
  kArrayEnd,
  kObjectEnd,
};

struct JsonToken {
  JsonKind kind;
  absl::string_view source;
  // Of a string or a key, without escapes. Valid until the next token.
  absl::string_view decoded;
};

// The value of NaN, Inf, Infinity or one of their negatives.
std::optional<double> NonFiniteNamed(absl::string_view word);

// Visits the tokens of the value that `text` starts with, and returns the rest.
// Those words count as numbers, as in TensorFlow Serving.
absl::StatusOr<absl::string_view> ScanJson(
    absl::string_view text, MemoryBudget* budget,
    absl::FunctionRef<absl::Status(const JsonToken&)> visit);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_JSON_SCANNER_H_
