#include "runtime/server/json_text.h"

#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/writer.h>

namespace sluice {
namespace {

// A RapidJSON stream. Its own StringBuffer does not check what malloc returns.
struct StringOutput {
  using Ch = char;
  void Put(char c) { text += c; }
  void Flush() {}

  std::string text;
};

// The bytes at the front of `text` that are UTF-8.
size_t Utf8Length(absl::string_view text) {
  rapidjson::MemoryStream stream(text.data(), text.size());
  size_t length = 0;
  unsigned code_point;
  while (length < text.size() &&
         rapidjson::UTF8<>::Decode(stream, &code_point)) {
    length = stream.Tell();
  }
  return length;
}

std::string Quoted(absl::string_view utf8) {
  StringOutput output;
  output.text.reserve(utf8.size() + 2);
  rapidjson::Writer<StringOutput>(output).String(
      utf8.empty() ? "" : utf8.data(), utf8.size());
  return std::move(output.text);
}

}  // namespace

std::string AsUtf8(absl::string_view text) {
  std::string utf8;
  while (true) {
    const size_t length = Utf8Length(text);
    utf8.append(text.data(), length);
    if (length == text.size()) return utf8;
    utf8 += "\uFFFD";
    text.remove_prefix(length + 1);
  }
}

std::string JsonString(absl::string_view text) { return Quoted(AsUtf8(text)); }

std::optional<std::string> ExactJsonString(absl::string_view text) {
  if (Utf8Length(text) < text.size()) return std::nullopt;
  return Quoted(text);
}

}  // namespace sluice
