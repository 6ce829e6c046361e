#include "kernels/text/utf8.h"

#include <clocale>
#include <cwctype>

#include "graph/base/fork.h"

namespace sluice {
namespace {

// Our own, since the process's locale belongs to the application.
locale_t UnicodeLocale() {
  static const locale_t locale = [] {
    const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return unicode ? unicode : newlocale(LC_CTYPE_MASK, "C", nullptr);
  }();
  return locale;
}

bool IsCased(int32_t code) {
  return code >= 0 && (iswupper_l(code, UnicodeLocale()) != 0 ||
                       iswlower_l(code, UnicodeLocale()) != 0);
}

bool StartsCased(absl::string_view text) {
  return !text.empty() && IsCased(TakeCodePoint(text));
}

}  // namespace

int32_t TakeCodePoint(absl::string_view& text) {
  const uint8_t lead = text[0];
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return -1;
  const int trail = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  // The second byte rules out overlong forms, surrogates and too large codes.
  uint8_t low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  int32_t code = lead & (0x3F >> trail);
  for (int i = 0; i < trail; ++i, low = 0x80, high = 0xBF) {
    const uint8_t byte = text.empty() ? 0 : text[0];
    if (byte < low || byte > high) return -1;
    code = code << 6 | (byte & 0x3F);
    text.remove_prefix(1);
  }
  return code;
}

void AppendCodePoint(int32_t code, std::string& text) {
  constexpr uint8_t kLeadBits[] = {0, 0xC0, 0xE0, 0xF0};
  int trail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text += static_cast<char>(kLeadBits[trail] | code >> 6 * trail);
  while (trail-- > 0) {
    text += static_cast<char>(0x80 | (code >> 6 * trail & 0x3F));
  }
}

std::string ChangeCase(absl::string_view text, bool upper) {
  const ForkShield shield;  // The first call makes the locale.
  std::string result;
  int32_t previous = -1;
  while (!text.empty()) {
    const int32_t code = TakeCodePoint(text);
    if (code < 0) {
      result += "\uFFFD";
    } else if (upper && code == U'\u00DF') {
      result += "SS";
    } else if (!upper && code == U'\u0130') {
      result += "i\u0307";
    } else if (!upper && code == U'\u03A3' && IsCased(previous) &&
               !StartsCased(text)) {
      result += "\u03C2";
    } else {
      AppendCodePoint(upper ? towupper_l(code, UnicodeLocale())
                            : towlower_l(code, UnicodeLocale()),
                      result);
    }
    previous = code;
  }
  return result;
}

}  // namespace sluice
