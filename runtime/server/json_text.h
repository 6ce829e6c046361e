// Pieces of JSON, for code that writes it without building a document.

#ifndef RUNTIME_SERVER_JSON_TEXT_H_
#define RUNTIME_SERVER_JSON_TEXT_H_

#include <charconv>
#include <iterator>
#include <optional>
#include <string>

#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"

namespace sluice {

// Each byte that is not UTF-8 becomes U+FFFD.
std::string AsUtf8(absl::string_view text);

// AsUtf8(text), escaped and in quotes.
std::string JsonString(absl::string_view text);

// The same, but nothing if `text` is not UTF-8.
std::optional<std::string> ExactJsonString(absl::string_view text);

inline const char* JsonBool(bool value) { return value ? "true" : "false"; }

// The shortest text that reads back as the same value.
template <typename T>
std::string ShortestText(T number) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), number).ptr};
}

// to_json(item) for each item, with commas between.
template <typename Items, typename ToJson>
std::string JsonList(const Items& items, ToJson to_json) {
  return absl::StrJoin(items, ",", [&](std::string* json, const auto& item) {
    *json += to_json(item);
  });
}

}  // namespace sluice

#endif  // RUNTIME_SERVER_JSON_TEXT_H_
