// Ops on codes that are narrower than the bytes or words that hold them.

#include <string>

#include "absl/strings/strip.h"
#include "graph/import/expressions.h"
#include "graph/import/onnx/lowering.h"
#include "graph/ops/quantized/codes.h"
#include "graph/ops/quantized/gguf.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::onnx {
namespace {

absl::StatusOr<ops::CodesAttrs> CodesOf(NodeContext& n) {
  const int64_t axis = n.Int("axis", -1);
  if (!n.Has("bits")) {
    return ops::CodesAttrs{
        .axis = axis, .radix = n.Int("radix"), .group = n.Int("group_size")};
  }
  if (n.Has("radix") || n.Has("group_size")) {
    return Invalid("bits excludes radix and group_size");
  }
  const int64_t bits = n.Int("bits");
  if (bits < 1 || bits > 8) return Invalid("bits is ", bits, ", not 1 to 8");
  return ops::CodesAttrs{.axis = axis, .radix = int64_t{1} << bits};
}

absl::Status LowerPack(NodeContext& n) {
  ASSIGN_OR_RETURN(ops::CodesAttrs attrs, CodesOf(n));
  attrs.words = n.Type("output_type", DType::kUint8);
  return n.Yield(n.Add(ops::kPackCodes(attrs), n.inputs()));
}

absl::Status LowerUnpack(NodeContext& n) {
  ASSIGN_OR_RETURN(const ops::CodesAttrs attrs, CodesOf(n));
  return n.Yield(n.Add(ops::kUnpackCodes(attrs), n.inputs()));
}

absl::Status LowerDequantizePacked(NodeContext& n) {
  const std::string name = n.String("format");
  absl::string_view rest = name;
  const ops::GgufFormat* format = absl::ConsumePrefix(&rest, "gguf:")
                                      ? ops::GgufFormat::Find(rest)
                                      : nullptr;
  if (format == nullptr) return Unsupported("format '", name, "'");
  const DType dtype = n.Type("output_dtype", DType::kFloat32);
  if (!IsFloat(dtype)) {
    return Invalid("output_dtype is ", NameOf(dtype), ", which is no float");
  }
  const absl::Span<const int64_t> shape = n.Ints("shape");
  const Value y =
      n.Add(ops::kDecodeGguf({format, Shape(shape.begin(), shape.end())}),
            n.inputs());
  return n.Yield(RoundTo(y, dtype));
}

}  // namespace

void AddPackedLowerings(OpTable& table) {
  table.Add("DequantizePacked", LowerDequantizePacked);
  table.Add("Pack", LowerPack);
  table.Add("Unpack", LowerUnpack);
}

}  // namespace sluice::onnx
