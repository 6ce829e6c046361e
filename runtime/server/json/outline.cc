#include "runtime/server/json/outline.h"

#include <array>

#include "absl/container/inlined_vector.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "graph/base/status.h"

namespace sluice::server {
namespace {

constexpr char kSpaces[] = " \t\r\n";

// Finds an array's shape from its tokens.
class ArrayMeter {
 public:
  // Returns whether the token ends the array.
  bool Take(JsonKind kind) {
    if (kind == JsonKind::kObjectEnd) {
      --objects_;
    } else if (objects_ > 0) {
      objects_ += kind == JsonKind::kObject;
    } else if (kind == JsonKind::kArray) {
      if (depth_ > 0) ++counts_[depth_ - 1];
      counts_[depth_++] = 0;
    } else if (kind == JsonKind::kArrayEnd) {
      if (counts_[depth_ - 1] == 0) ReachBottom();
      if (--depth_ < shape_.size()) {
        if (shape_[depth_] < 0) shape_[depth_] = counts_[depth_];
        is_regular_ &= shape_[depth_] == counts_[depth_];
      }
    } else {
      objects_ = kind == JsonKind::kObject;
      ++counts_[depth_ - 1];
      ReachBottom();
    }
    return depth_ == 0;
  }

  void Describe(Json& array) const {
    array.items = counts_[0];
    array.shape = is_regular_ ? std::optional(shape_) : std::nullopt;
  }

 private:
  void ReachBottom() {
    if (shape_.empty()) shape_.assign(depth_, -1);
    is_regular_ &= shape_.size() == depth_;
  }

  int depth_ = 0;
  int objects_ = 0;  // that are open
  std::array<int64_t, kMaxJsonDepth> counts_;
  Shape shape_;
  bool is_regular_ = true;
};

// Outlines the value at the front of `text`, and takes it off.
absl::StatusOr<Json> TakeOutline(absl::string_view& text,
                                 MemoryBudget* budget) {
  Json root;
  Json* value =
      &root;  // that the next token begins or, in an array, is part of
  absl::InlinedVector<Json*, 4> objects;
  std::optional<ArrayMeter> meter;
  int members = 0;
  const auto visit = [&](const JsonToken& token) {
    const auto extend = [&](Json& json) {
      json.text = absl::string_view(json.text.data(),
                                    token.source.end() - json.text.begin());
    };
    if (meter) {
      if (meter->Take(token.kind)) {
        meter->Describe(*value);
        meter.reset();
        extend(*value);
      }
    } else if (token.kind == JsonKind::kKey) {
      if (++members > kMaxJsonMembers) {
        return Invalid("an object has more than ", kMaxJsonMembers, " members");
      }
      objects.back()->members.push_back({std::string{token.decoded}});
      value = &objects.back()->members.back().value;
    } else if (token.kind == JsonKind::kObjectEnd) {
      extend(*objects.back());
      objects.pop_back();
    } else {
      *value = {token.kind, token.source, budget};
      if (token.kind == JsonKind::kObject) objects.push_back(value);
      if (token.kind == JsonKind::kArray) meter.emplace().Take(token.kind);
    }
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(text, ScanJson(text, budget, visit));
  return root;
}

absl::Status MustBe(absl::string_view key, const char* type) {
  return Invalid("'", key, "' must be of type ", type);
}

}  // namespace

absl::StatusOr<Json> Json::ParseObject(absl::string_view text,
                                       MemoryBudget* budget) {
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  ASSIGN_OR_RETURN(Json json, TakeOutline(text, budget));
  if (text.find_first_not_of(kSpaces) != text.npos) {
    return Invalid("the body is not JSON: more follows its first value");
  }
  if (json.kind != JsonKind::kObject) {
    return Invalid("the body must be a JSON object");
  }
  return json;
}

const Json* Json::Find(absl::string_view key) const {
  for (size_t i = members.size(); i-- > 0;) {
    if (members[i].key == key) return &members[i].value;
  }
  return nullptr;
}

absl::StatusOr<const Json*> Json::Optional(absl::string_view key,
                                           JsonKind wanted) const {
  const Json* member = Find(key);
  if (member == nullptr || member->kind == JsonKind::kNull) return nullptr;
  if (member->kind == wanted) return member;
  constexpr const char* kNames[] = {"null",   "boolean", "number",
                                    "string", "array",   "object"};
  return MustBe(key, kNames[static_cast<int>(wanted)]);
}

absl::StatusOr<const Json*> Json::Required(absl::string_view key,
                                           JsonKind wanted) const {
  ASSIGN_OR_RETURN(const Json* member, Optional(key, wanted));
  if (member == nullptr) return Invalid("'", key, "' is missing");
  return member;
}

absl::StatusOr<std::optional<bool>> Json::OptionalBool(
    absl::string_view key) const {
  ASSIGN_OR_RETURN(const Json* member, Optional(key, JsonKind::kBoolean));
  if (member == nullptr) return std::optional<bool>();
  return std::optional(member->text == "true");
}

absl::StatusOr<std::optional<uint64_t>> Json::OptionalUnsigned(
    absl::string_view key) const {
  const Json* member = Find(key);
  if (member == nullptr || member->kind == JsonKind::kNull) return std::nullopt;
  uint64_t number;
  if (absl::SimpleAtoi(member->text, &number)) return number;
  return MustBe(key, "unsigned integer");
}

absl::StatusOr<std::optional<std::string>> Json::OptionalString(
    absl::string_view key) const {
  ASSIGN_OR_RETURN(const Json* member, Optional(key, JsonKind::kString));
  if (member == nullptr) return std::nullopt;
  std::string decoded;
  RETURN_IF_ERROR(ScanJson(member->text, budget, [&](const JsonToken& token) {
                    decoded = std::string{token.decoded};
                    return absl::OkStatus();
                  }).status());
  return decoded;
}

absl::StatusOr<std::string> Json::RequiredString(absl::string_view key) const {
  ASSIGN_OR_RETURN(std::optional<std::string> string, OptionalString(key));
  if (!string) return Invalid("'", key, "' is missing");
  return *std::move(string);
}

bool Json::is_base64() const {
  return members.size() == 1 && members[0].key == "b64" &&
         members[0].value.kind == JsonKind::kString;
}

absl::StatusOr<Json> Json::FirstItem() const {
  absl::string_view rest = text.substr(1);
  return TakeOutline(rest, budget);
}

absl::Status Json::ForEachItem(
    absl::FunctionRef<absl::Status(const Json&)> visit) const {
  absl::string_view rest = text;
  for (int64_t i = 0; i < items; ++i) {
    // Past the bracket or the comma.
    rest.remove_prefix(rest.find_first_not_of(kSpaces) + 1);
    ASSIGN_OR_RETURN(const Json item, TakeOutline(rest, budget));
    RETURN_IF_ERROR(visit(item));
  }
  return absl::OkStatus();
}

}  // namespace sluice::server
