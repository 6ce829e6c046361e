#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "graph/base/status.h"
#include "runtime/server/json.h"
#include "runtime/server/json_text.h"
#include "runtime/server/protocols.h"
#include "runtime/signatures.h"

namespace sluice::server::tensorflow_serving {
namespace {

// What clients call the one signature of a GraphDef or an ONNX model.
constexpr char kDefaultSignature[] = "serving_default";

// With "instances" each input and output is cut into rows; with "inputs" not.
enum class Format { kRows, kColumns };

struct Prediction {
  Request request;
  Format format;
};

bool HasNames(const Json& value) {
  return value.is_object() && !IsBase64(value);
}

// [{"a": 1, "b": 2}, {"a": 3, "b": 4}] becomes {"a": [1, 3], "b": [2, 4]}.
absl::Status RowsToColumns(Json& instances) {
  if (!instances.is_array() || instances.empty()) {
    return Invalid("'instances' must be a list that is not empty");
  }
  if (!HasNames(instances.front())) return absl::OkStatus();
  Json columns = Json::object();
  size_t row = 0;
  for (Json& instance : instances) {
    bool matches = instance.is_object();
    for (auto value = instance.begin(); matches && value != instance.end();
         ++value) {
      Json& column = columns[value.key()];
      matches = column.size() == row;
      column.push_back(std::move(*value));
    }
    if (!matches || instance.size() != columns.size()) {
      return Invalid("instance ", row, " names other inputs than instance 0");
    }
    ++row;
  }
  instances = std::move(columns);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NamedTensor>> ReadColumns(const Json& columns,
                                                     const Signature& signature,
                                                     Format format) {
  const std::vector<TensorSpec>& specs = signature.inputs;
  std::vector<NamedTensor> inputs;
  const auto add = [&](const TensorSpec& spec, const Json& value) {
    const absl::StatusOr<Tensor> tensor = TensorFromJson(spec.dtype, value);
    if (tensor.ok()) inputs.push_back({spec.name, *tensor});
    return WithContext(tensor.status(), "input '" + spec.name + "'");
  };
  const auto is_named = [&](const TensorSpec& spec) {
    return columns.contains(spec.name);
  };
  // TensorFlow Serving passes over other keys here. With every input named,
  // none of them is a misspelling.
  if (format == Format::kColumns && !signature.name.empty() &&
      HasNames(columns) && std::ranges::all_of(specs, is_named)) {
    for (const TensorSpec& spec : specs)
      RETURN_IF_ERROR(add(spec, columns[spec.name]));
    return inputs;
  }
  if (HasNames(columns)) {
    for (auto column = columns.begin(); column != columns.end(); ++column) {
      ASSIGN_OR_RETURN(const TensorSpec* spec,
                       SpecNamed(specs, column.key(), "input"));
      RETURN_IF_ERROR(add(*spec, *column));
    }
    return inputs;
  }
  if (specs.size() != 1 &&
      std::ranges::count(specs, false, &TensorSpec::optional) != 1) {
    return Invalid("the inputs must be named; the model has ",
                   absl::StrJoin(NamesOf(specs), ", "));
  }
  // The one that is required, or else the only one.
  RETURN_IF_ERROR(add(
      *std::ranges::min_element(specs, {}, &TensorSpec::optional), columns));
  return inputs;
}

absl::StatusOr<Prediction> ReadPrediction(const Endpoint& endpoint,
                                          const HttpRequest& http) {
  ASSIGN_OR_RETURN(const ModelVersion served, endpoint.Served());
  ASSIGN_OR_RETURN(Json json, ParseJsonObject(http.body));
  ASSIGN_OR_RETURN(const Json* name, OptionalMember(json, "signature_name",
                                                    Json::value_t::string));
  Request request{.signature = name ? name->get<std::string>() : ""};
  if (request.signature == kDefaultSignature &&
      served.model.signatures()[0].name.empty()) {
    request.signature.clear();
  }
  ASSIGN_OR_RETURN(const Signature* signature,
                   SignatureNamed(served.model, request.signature));

  const bool rows = json.contains("instances");
  if (rows == json.contains("inputs")) {
    return Invalid("give either 'instances' or 'inputs'");
  }
  Json& values = json[rows ? "instances" : "inputs"];
  if (rows) RETURN_IF_ERROR(RowsToColumns(values));
  const Format format = rows ? Format::kRows : Format::kColumns;
  ASSIGN_OR_RETURN(request.inputs, ReadColumns(values, *signature, format));
  return Prediction{std::move(request), format};
}

// A slice of each output, by name unless there is only one.
absl::Status AppendOutputs(absl::Span<const NamedTensor> outputs, int axis,
                           int64_t slice, std::string& json) {
  const bool named = outputs.size() != 1;
  if (named) json += "{";
  const char* separator = "";
  for (const auto& [name, tensor] : outputs) {
    if (named) absl::StrAppend(&json, separator, JsonString(name), ":");
    separator = ",";
    const StringForm strings = absl::EndsWith(name, "_bytes")
                                   ? StringForm::kBase64
                                   : StringForm::kTextOrBase64;
    RETURN_IF_ERROR(AppendTensorJson(tensor, axis, slice, strings, json));
  }
  if (named) json += "}";
  return absl::OkStatus();
}

absl::Status AppendRows(absl::Span<const NamedTensor> outputs,
                        std::string& json) {
  for (const auto& [name, tensor] : outputs) {
    if (tensor.rank() == 0 || tensor.dim(0) != outputs[0].tensor.dim(0)) {
      return Invalid("output '", name, "' is ", tensor.TypeString(),
                     ", which is not a row for each instance; send 'inputs' "
                     "instead of 'instances'");
    }
  }
  json += "[";
  for (int64_t row = 0; row < outputs[0].tensor.dim(0); ++row) {
    if (row > 0) json += ",";
    RETURN_IF_ERROR(AppendOutputs(outputs, 1, row, json));
  }
  json += "]";
  return absl::OkStatus();
}

std::string DimJson(int64_t size) {
  return absl::StrFormat(R"({"size":"%d","name":""})", size);
}

std::string SpecJson(const TensorSpec& spec) {
  return absl::StrFormat(
      R"(%1$s:{"dtype":"%2$s","name":%1$s,)"
      R"("tensor_shape":{"dim":[%3$s],"unknown_rank":%4$s}})",
      JsonString(spec.name), ProtocolTypeOf(spec.dtype).tensorflow,
      JsonList(spec.shape.value_or(Shape()), DimJson), JsonBool(!spec.shape));
}

std::string SignatureJson(const Signature& signature) {
  return absl::StrFormat(
      R"(%s:{"inputs":{%s},"outputs":{%s},)"
      R"("method_name":"tensorflow/serving/predict"})",
      JsonString(signature.name.empty() ? kDefaultSignature : signature.name),
      JsonList(signature.inputs, SpecJson),
      JsonList(signature.outputs, SpecJson));
}

}  // namespace

absl::StatusOr<HttpResponse> Status(const Endpoint& endpoint,
                                    const Repository& repository) {
  std::map<int64_t, absl::Status, std::greater<>> versions;
  for (const RepositoryEntry& entry : repository.entries()) {
    if (entry.name != endpoint.name) continue;
    versions.insert(entry.failures.begin(), entry.failures.end());
  }
  if (const std::optional<ModelVersion> current = endpoint.service.current()) {
    versions[current->number] = absl::OkStatus();
  }
  if (endpoint.version) {
    std::erase_if(versions, [&](const auto& version) {
      return version.first != *endpoint.version;
    });
  }
  if (versions.empty()) {
    return absl::NotFoundError("model '" + endpoint.name +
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
  return HttpResponse{absl::StrFormat(R"({"model_version_status":[%s]})",
                                      JsonList(versions, version_json))};
}

absl::StatusOr<HttpResponse> Metadata(const Endpoint& endpoint) {
  ASSIGN_OR_RETURN(const ModelVersion served, endpoint.Served());
  return HttpResponse{absl::StrFormat(
      R"({"model_spec":{"name":%s,"signature_name":"","version":"%d"},)"
      R"("metadata":{"signature_def":{"signature_def":{%s}}}})",
      JsonString(endpoint.name), served.number,
      JsonList(served.model.signatures(), SignatureJson))};
}

absl::StatusOr<HttpResponse> Predict(const Endpoint& endpoint,
                                     const HttpRequest& http) {
  ASSIGN_OR_RETURN(Prediction prediction, ReadPrediction(endpoint, http));
  ASSIGN_OR_RETURN(const Response response,
                   endpoint.Run(std::move(prediction.request)));
  const bool rows =
      prediction.format == Format::kRows && !response.outputs.empty();
  std::string json = rows ? R"({"predictions":)" : R"({"outputs":)";
  RETURN_IF_ERROR(rows ? AppendRows(response.outputs, json)
                       : AppendOutputs(response.outputs, 0, 0, json));
  json += "}";
  return HttpResponse{std::move(json)};
}

}  // namespace sluice::server::tensorflow_serving
