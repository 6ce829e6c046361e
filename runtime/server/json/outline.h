#ifndef RUNTIME_SERVER_JSON_OUTLINE_H_
#define RUNTIME_SERVER_JSON_OUTLINE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/server/json/scanner.h"
#include "scheduler/run/memory_budget.h"
#include "sluice/tensor.h"

namespace sluice::server {

// Members in one outline, which bounds its memory.
inline constexpr int kMaxJsonMembers = 10'000;

// The outline of a JSON value: objects have their members, but an array is only
// measured, and stays text until somebody reads it. It borrows that text.
struct Json {
  struct Member;

  // Checks all of `text`, which must hold one object.
  static absl::StatusOr<Json> ParseObject(absl::string_view text,
                                          MemoryBudget* budget);

  // Null if there is no such member. The last of one name counts.
  const Json* Find(absl::string_view key) const;
  // The same, but JSON's null counts as absent and other kinds are errors.
  absl::StatusOr<const Json*> Optional(absl::string_view key,
                                       JsonKind wanted) const;
  absl::StatusOr<const Json*> Required(absl::string_view key,
                                       JsonKind wanted) const;

  absl::StatusOr<std::optional<bool>> OptionalBool(absl::string_view key) const;
  absl::StatusOr<std::optional<uint64_t>> OptionalUnsigned(
      absl::string_view key) const;
  absl::StatusOr<std::optional<std::string>> OptionalString(
      absl::string_view key) const;
  absl::StatusOr<std::string> RequiredString(absl::string_view key) const;

  // Whether this is {"b64": ...}, which stands for a string of bytes.
  bool is_base64() const;
  // Whether this is any other object.
  bool has_names() const { return kind == JsonKind::kObject && !is_base64(); }

  // Of an array that is not empty.
  absl::StatusOr<Json> FirstItem() const;
  // Outlines an array's items, one at a time.
  absl::Status ForEachItem(
      absl::FunctionRef<absl::Status(const Json&)> visit) const;

  JsonKind kind = JsonKind::kNull;
  absl::string_view text;
  MemoryBudget* budget = nullptr;
  std::vector<Member> members;
  int64_t items = 0;
  // By the nesting of arrays, in which an object is one element. None if the
  // arrays differ in length.
  std::optional<Shape> shape = Shape();
};

struct Json::Member {
  std::string key;
  Json value;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_JSON_OUTLINE_H_
