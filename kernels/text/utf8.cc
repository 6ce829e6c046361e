#include "kernels/text/utf8.h"

#include <utf8proc.h>

#include <algorithm>

#include "absl/strings/ascii.h"

namespace sluice {
namespace {

constexpr int kMaxBytes = 4;

// The length of the ill-formed start of `text`: as much as could begin a
// character, or else one byte. TensorFlow gives one replacement for each.
size_t IllFormedLength(absl::string_view text) {
  for (int n = std::min<int64_t>(kMaxBytes - 1, std::ssize(text)); n > 1; --n) {
    uint8_t completed[kMaxBytes] = {0x80, 0x80, 0x80, 0x80};
    std::copy_n(text.begin(), n, completed);
    int32_t code;
    if (utf8proc_iterate(completed, kMaxBytes, &code) > n) return n;
  }
  return 1;
}

bool IsCased(int32_t code) {
  if (code < 0) return false;
  const utf8proc_property_t& property = *utf8proc_get_property(code);
  switch (property.category) {
    case UTF8PROC_CATEGORY_LU:
    case UTF8PROC_CATEGORY_LL:
    case UTF8PROC_CATEGORY_LT:
      return true;
    case UTF8PROC_CATEGORY_LM:
    case UTF8PROC_CATEGORY_LO:
      // Raised and lowered letters count as lower case.
      return property.decomp_type == UTF8PROC_DECOMP_TYPE_SUPER ||
             property.decomp_type == UTF8PROC_DECOMP_TYPE_SUB;
    default:
      return utf8proc_tolower(code) != utf8proc_toupper(code);
  }
}

bool StartsCased(absl::string_view text) {
  return !text.empty() && IsCased(TakeCodePoint(text));
}

}  // namespace

int32_t TakeCodePoint(absl::string_view& text) {
  // Most text is ASCII, for which the call is most of the cost.
  if (const char first = text[0]; absl::ascii_isascii(first)) {
    text.remove_prefix(1);
    return first;
  }
  int32_t code = -1;
  const auto length = utf8proc_iterate(
      reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  text.remove_prefix(length > 0 ? length : IllFormedLength(text));
  return length > 0 ? code : -1;
}

void AppendCodePoint(int32_t code, std::string& text) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  uint8_t bytes[kMaxBytes];
  const auto length = utf8proc_encode_char(code, bytes);
  for (int i = 0; i < length; ++i) text += static_cast<char>(bytes[i]);
}

std::string ChangeCase(absl::string_view text, bool upper) {
  std::string result;
  int32_t previous = -1;
  while (!text.empty()) {
    const int32_t code = TakeCodePoint(text);
    if (code < 0) {
      result += "\uFFFD";
    } else if (code < 0x80) {
      result += upper ? absl::ascii_toupper(code) : absl::ascii_tolower(code);
    } else if (upper && code == U'\u00DF') {
      result += "SS";
    } else if (!upper && code == U'\u0130') {
      result += "i\u0307";
    } else if (!upper && code == U'\u03A3' && IsCased(previous) &&
               !StartsCased(text)) {
      result += "\u03C2";
    } else {
      AppendCodePoint(upper ? utf8proc_toupper(code) : utf8proc_tolower(code),
                      result);
    }
    previous = code;
  }
  return result;
}

}  // namespace sluice
