#include "runtime/server/endpoint.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "graph/base/status.h"
#include "runtime/signatures.h"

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

absl::StatusOr<ModelVersion> Endpoint::Served() const {
  std::optional<ModelVersion> current = service.current();
  if (!current) {
    return absl::UnavailableError(
        absl::StrCat("no version of model '", name, "' has been loaded"));
  }
  if (version.value_or(current->number) != current->number) {
    return absl::NotFoundError(
        absl::StrCat("model '", name, "' is served in version ",
                     current->number, ", not ", *version));
  }
  return *std::move(current);
}

absl::StatusOr<Response> Endpoint::Run(Request request) const {
  request.version = version;
  request.deadline = std::min(request.deadline, deadline);
  return service.Run(std::move(request));
}

absl::StatusOr<const TensorSpec*> SpecNamed(absl::Span<const TensorSpec> specs,
                                            absl::string_view name,
                                            const char* role) {
  for (const TensorSpec& spec : specs) {
    if (spec.name == name) return &spec;
  }
  return Invalid("there is no ", role, " '", name.substr(0, 200),
                 "'; the model has ", absl::StrJoin(NamesOf(specs), ", "));
}

absl::Span<const ProtocolType> ProtocolTypes() {
  return absl::MakeSpan(kTypes).subspan(1);
}

const ProtocolType& ProtocolTypeOf(DType dtype) {
  const auto* found = std::ranges::find(kTypes, dtype, &ProtocolType::dtype);
  return found == std::end(kTypes) ? kTypes[0] : *found;
}

}  // namespace sluice::server
