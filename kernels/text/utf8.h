#ifndef KERNELS_TEXT_UTF8_H_
#define KERNELS_TEXT_UTF8_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace sluice {

// Whether a byte is not the first of its character.
constexpr bool IsTrailByte(char byte) { return (byte & 0xC0) == 0x80; }

// Removes the first character of `text`, which is not empty, and returns it. If
// that is ill-formed, removes its longest valid start and returns -1.
int32_t TakeCodePoint(absl::string_view& text);

void AppendCodePoint(int32_t code, std::string& text);

// Unicode's one-to-one case mapping, and its rules for the sharp s, the dotted
// I and the final sigma. Ill-formed bytes become U+FFFD.
std::string ChangeCase(absl::string_view text, bool upper);

}  // namespace sluice

#endif  // KERNELS_TEXT_UTF8_H_
