#include "graph/ops/text/features.h"

#include <optional>

#include "graph/attrs_box.h"
#include "graph/base/status.h"
#include "graph/ops/dtype_sets.h"

namespace sluice::ops {
namespace {

absl::Status TokenizeRule(ShapeContext& c) {
  const auto& attrs = c.attrs<TokenizeAttrs>();
  if (attrs.patterns == nullptr || attrs.min_characters < 1 ||
      (attrs.tokens == Tokens::kMatches && attrs.patterns->texts.size() != 1)) {
    return Invalid("the patterns or the least length make no tokens");
  }
  const TensorInfo& x = c.input(0);
  if (x.rank() == 0 || x.rank() > 2) {
    return Invalid("the input must be a vector or a matrix");
  }
  const std::optional<bool> empty = IsEqual(x.count(), 0, /*likely=*/false);
  TensorInfo& tokens = c.output();
  tokens = empty ? x.As(DType::kString) : TensorInfo::Unranked(DType::kString);
  if (empty == true) tokens.dims.back() = 0;
  if (empty == false) tokens.dims.emplace_back();
  return ExpectDType(x, DType::kString, "the input");
}

absl::Status HashRule(ShapeContext& c) {
  c.output() = c.input(0).As(DType::kUint32);
  return ExpectOneOf(c.input(0).dtype, kReals | kStrings);
}

}  // namespace

const OpWith<TokenizeAttrs> kTokenize =
    With<TokenizeAttrs>({.name = "Tokenize", .rule = TokenizeRule});
const OpWith<MurmurHash3Attrs> kMurmurHash3 = With<MurmurHash3Attrs>(
    {.name = "MurmurHash3", .rule = HashRule, .traits = Op::kTotal});

}  // namespace sluice::ops
