// How TensorFlow Serving's API names a model's versions and signatures.

#include "runtime/signatures.h"

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "graph/base/status.h"
#include "runtime/server/http/protocols.h"
#include "runtime/server/json_text.h"
#include "runtime/server/protocol_types.h"

namespace sluice::server {
namespace {

// What clients call the one signature of a GraphDef or an ONNX model.
constexpr char kDefaultSignature[] = "serving_default";

std::string DimJson(int64_t size) {
  return absl::StrFormat(R"({"size":"%d","name":""})", size);
}

// `tensors` has each one's name in the graph, if the model's format gives it.
std::string SpecsJson(const std::vector<TensorSpec>& specs,
                      const std::map<std::string, std::string>& tensors) {
  return JsonList(specs, [&](const TensorSpec& spec) {
    const auto tensor = tensors.find(spec.name);
    return absl::StrFormat(
        R"(%s:{"dtype":"%s","name":%s,)"
        R"("tensor_shape":{"dim":[%s],"unknown_rank":%s}})",
        JsonString(spec.name), ProtocolTypeOf(spec.dtype).tensorflow,
        JsonString(tensor == tensors.end() ? spec.name : tensor->second),
        JsonList(spec.shape.value_or(Shape()), DimJson), JsonBool(!spec.shape));
  });
}

std::string SignatureJson(const Signature& signature) {
  return absl::StrFormat(
      R"(%s:{"inputs":{%s},"outputs":{%s},"method_name":%s})",
      JsonString(signature.name.empty() ? kDefaultSignature : signature.name),
      SpecsJson(signature.inputs, signature.input_tensors),
      SpecsJson(signature.outputs, signature.output_tensors),
      JsonString(signature.method.empty() ? "tensorflow/serving/predict"
                                          : signature.method));
}

}  // namespace

absl::StatusOr<HttpResponse> VersionStatus(const Backend& backend,
                                           const ModelAddress& address) {
  const Repository& repository = backend.repository();
  ASSIGN_OR_RETURN(const Service service, repository.Find(address.name));
  std::map<int64_t, absl::Status, std::greater<>> versions;
  for (const RepositoryEntry& entry : repository.entries()) {
    if (entry.name != address.name) continue;
    versions.insert(entry.failures.begin(), entry.failures.end());
  }
  if (const std::optional<ModelVersion> current = service.current()) {
    versions[current->number] = absl::OkStatus();
  }
  if (address.version) {
    std::erase_if(versions, [&](const auto& version) {
      return version.first != *address.version;
    });
  }
  if (versions.empty()) {
    return absl::NotFoundError("model '" + address.name +
                               "' has no such version");
  }
  const auto version_json = [](const auto& version) {
    const auto& [number, status] = version;
    return absl::StrFormat(
        R"({"version":"%d","state":"%s",)"
        R"("status":{"error_code":"%s","error_message":%s}})",
        number, status.ok() ? "AVAILABLE" : "END",
        absl::StatusCodeToString(status.code()), JsonString(status.message()));
  };
  return TextResponse(absl::StrFormat(R"({"model_version_status":[%s]})",
                                      JsonList(versions, version_json)));
}

absl::StatusOr<HttpResponse> SignatureMetadata(const Backend& backend,
                                               const ModelAddress& address) {
  ASSIGN_OR_RETURN(const ModelVersion served, backend.Served(address));
  return TextResponse(absl::StrFormat(
      R"({"model_spec":{"name":%s,"signature_name":"","version":"%d"},)"
      R"("metadata":{"signature_def":{"signature_def":{%s}}}})",
      JsonString(address.name), served.number,
      JsonList(served.model.signatures(), SignatureJson)));
}

absl::StatusOr<const Signature*> RequestedSignature(const Model& model,
                                                    const Json& body) {
  ASSIGN_OR_RETURN(std::optional<std::string> name,
                   body.OptionalString("signature_name"));
  if (name == kDefaultSignature && model.signatures()[0].name.empty()) {
    name.reset();
  }
  return SignatureNamed(model, name.value_or(""));
}

}  // namespace sluice::server
