#include "runtime/server/protocol_types.h"

#include <algorithm>

#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::server {
namespace {

constexpr ProtocolType kTypes[] = {
    {DType::kUnknown, "INVALID", "DT_INVALID"},
    {DType::kBool, "BOOL", "DT_BOOL"},
    {DType::kInt8, "INT8", "DT_INT8"},
    {DType::kInt16, "INT16", "DT_INT16"},
    {DType::kInt32, "INT32", "DT_INT32"},
    {DType::kInt64, "INT64", "DT_INT64"},
    {DType::kUint8, "UINT8", "DT_UINT8"},
    {DType::kUint16, "UINT16", "DT_UINT16"},
    {DType::kUint32, "UINT32", "DT_UINT32"},
    {DType::kUint64, "UINT64", "DT_UINT64"},
    {DType::kFloat16, "FP16", "DT_HALF"},
    {DType::kBFloat16, "BF16", "DT_BFLOAT16"},
    {DType::kFloat32, "FP32", "DT_FLOAT"},
    {DType::kFloat64, "FP64", "DT_DOUBLE"},
    {DType::kString, "BYTES", "DT_STRING"},
};

}  // namespace

const ProtocolType& ProtocolTypeOf(DType dtype) {
  const auto* found = std::ranges::find(kTypes, dtype, &ProtocolType::dtype);
  return found == std::end(kTypes) ? kTypes[0] : *found;
}

absl::StatusOr<DType> ParseDatatype(absl::string_view name) {
  for (const ProtocolType& type : absl::MakeSpan(kTypes).subspan(1)) {
    if (name == type.open_inference) return type.dtype;
  }
  return Invalid("datatype '", name.substr(0, 200), "' is not supported");
}

absl::StatusOr<const char*> DatatypeOf(DType dtype) {
  const ProtocolType& type = ProtocolTypeOf(dtype);
  if (type.dtype != DType::kUnknown) return type.open_inference;
  return Unsupported("the protocol has no ", NameOf(dtype));
}

}  // namespace sluice::server
