#include "kernels/text/utf8.h"

#include <gtest/gtest.h>

#include <vector>

namespace sluice::kernel_test {
namespace {

std::vector<int32_t> Decode(absl::string_view text) {
  std::vector<int32_t> codes;
  while (!text.empty()) codes.push_back(TakeCodePoint(text));
  return codes;
}

// As in tf.strings.unicode_decode.
TEST(Utf8Test, EachIllFormedStartIsOneError) {
  using Codes = std::vector<int32_t>;
  EXPECT_EQ(Decode("\xF0\x9F\x98z"), (Codes{-1, 'z'}));
  EXPECT_EQ(Decode("\xE2\x82"), (Codes{-1}));
  EXPECT_EQ(Decode("\xC0\x80"), (Codes{-1, -1}));
  EXPECT_EQ(Decode("\xED\xA0\x80"), (Codes{-1, -1, -1}));
  EXPECT_EQ(Decode("\xF4\x90\x80\x80"), (Codes{-1, -1, -1, -1}));
  EXPECT_EQ(Decode("\xE2\xF0\x9F\x98\x80"), (Codes{-1, 0x1F600}));
}

// As in tf.strings.upper and lower.
TEST(Utf8Test, CaseHasThreeSpecialRules) {
  EXPECT_EQ(ChangeCase("grüße", true), "GRÜSSE");
  EXPECT_EQ(ChangeCase("İ", false), "i\u0307");
  EXPECT_EQ(ChangeCase("ΣΑΣΑΣ Σ ªΣ", false), "σασας σ ªς");
}

}  // namespace
}  // namespace sluice::kernel_test
