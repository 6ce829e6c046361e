#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/server/json.h"
#include "runtime/server/json_text.h"
#include "runtime/server/protocols.h"

namespace sluice::server::open_inference {
namespace {

using Kind = Json::value_t;

// In binary data, each string follows its length.
using StringLength = uint32_t;

absl::StatusOr<const Json*> Parameter(const Json& object, const char* key,
                                      Kind type) {
  ASSIGN_OR_RETURN(const Json* parameters,
                   OptionalMember(object, "parameters", Kind::object));
  if (parameters == nullptr) return nullptr;
  // Ignoring these would give an answer of another kind than was asked for.
  for (const char* extension : {"classification", "shared_memory_region"}) {
    if (parameters->contains(extension)) {
      return Unsupported("the parameter '", extension, "' is not supported");
    }
  }
  return OptionalMember(*parameters, key, type);
}

absl::StatusOr<const TensorSpec*> SpecOf(const Json& tensor,
                                         absl::Span<const TensorSpec> specs,
                                         const char* role) {
  const absl::StatusOr<const Json*> name = Member(tensor, "name", Kind::string);
  RETURN_IF_ERROR(WithContext(name.status(), absl::StrCat("an ", role)));
  return SpecNamed(specs, (*name)->get_ref<const std::string&>(), role);
}

absl::StatusOr<DType> DTypeOf(const Json& input) {
  ASSIGN_OR_RETURN(const Json* name, Member(input, "datatype", Kind::string));
  const std::string& text = name->get_ref<const std::string&>();
  for (const ProtocolType& type : ProtocolTypes()) {
    if (text == type.open_inference) return type.dtype;
  }
  return Invalid("datatype '", text, "' is not supported");
}

absl::StatusOr<Shape> ShapeOf(const Json& input) {
  ASSIGN_OR_RETURN(const Json* list, Member(input, "shape", Kind::array));
  const absl::StatusOr<Tensor> dims = TensorFromJson(DType::kInt64, *list);
  if (!dims.ok() || dims->rank() != 1) {
    return Invalid("'shape' must be a list of integers");
  }
  return IntsOf(*dims);
}

absl::StatusOr<Tensor> StringsFromBinary(const Shape& shape,
                                         absl::string_view data) {
  const absl::Status mismatch = Invalid(
      data.size(), " bytes of binary data are not string", ShapeString(shape));
  if (NumElements(shape) > data.size() / sizeof(StringLength)) return mismatch;
  ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(DType::kString, shape));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    StringLength length;
    if (data.size() < sizeof(length)) return mismatch;
    std::memcpy(&length, data.data(), sizeof(length));
    data.remove_prefix(sizeof(length));
    if (data.size() < length) return mismatch;
    tensor.mutable_data<std::string>()[i].assign(data.data(), length);
    data.remove_prefix(length);
  }
  if (!data.empty()) return mismatch;
  return tensor;
}

// Numbers are borrowed from `data`.
absl::StatusOr<Tensor> TensorFromBinary(DType dtype, const Shape& shape,
                                        absl::string_view data) {
  if (dtype == DType::kString) return StringsFromBinary(shape, data);
  const size_t bytes = NumElements(shape) * DTypeSize(dtype);
  if (data.size() != bytes) {
    return Invalid(NameOf(dtype), ShapeString(shape), " takes ", bytes,
                   " bytes, not ", data.size());
  }
  if (dtype == DType::kBool &&
      std::ranges::any_of(data, [](uint8_t byte) { return byte > 1; })) {
    return Invalid("a BOOL must be 0 or 1");
  }
  return Tensor::View(dtype, data.data(), shape);
}

// Takes its share, if any, from the front of `binary`.
absl::StatusOr<Tensor> ReadInput(const Json& input, absl::string_view& binary) {
  ASSIGN_OR_RETURN(const DType dtype, DTypeOf(input));
  ASSIGN_OR_RETURN(const Shape shape, ShapeOf(input));
  // Not ResourceExhausted, which would tell the client to try again.
  if (const auto bytes = CheckedBytes(dtype, shape); !bytes.ok()) {
    return Invalid(bytes.status().message());
  }
  ASSIGN_OR_RETURN(const Json* size,
                   Parameter(input, "binary_data_size", Kind::number_unsigned));
  const auto data = input.find("data");
  if ((size != nullptr) == (data != input.end())) {
    return Invalid("give either 'data' or the parameter 'binary_data_size'");
  }
  if (size != nullptr) {
    const uint64_t bytes = size->get<uint64_t>();
    if (bytes > binary.size()) {
      return Invalid("'binary_data_size' is ", bytes, " but only ",
                     binary.size(), " bytes are left after the JSON");
    }
    const absl::string_view mine = binary.substr(0, bytes);
    binary.remove_prefix(bytes);
    return TensorFromBinary(dtype, shape, mine);
  }
  ASSIGN_OR_RETURN(const Tensor tensor, TensorFromJson(dtype, *data));
  if (tensor.size() != NumElements(shape) ||
      (tensor.rank() > 1 && tensor.shape() != shape)) {
    return Invalid("'shape' is ", ShapeString(shape), " but 'data' is ",
                   ShapeString(tensor.shape()));
  }
  return tensor.Reshaped(shape);
}

struct Inference {
  Request request;
  std::optional<std::string> id;
  std::vector<bool> binary_outputs;
};

absl::Status ReadOutputs(const Json& json, const Signature& signature,
                         Inference& inference) {
  ASSIGN_OR_RETURN(const Json* all_binary,
                   Parameter(json, "binary_data_output", Kind::boolean));
  const auto add = [&](const TensorSpec& spec, const Json* binary) {
    inference.request.outputs.push_back(spec.name);
    inference.binary_outputs.push_back(binary && binary->get<bool>());
  };
  ASSIGN_OR_RETURN(const Json* outputs,
                   OptionalMember(json, "outputs", Kind::array));
  if (outputs == nullptr || outputs->empty()) {
    for (const TensorSpec& spec : signature.outputs) add(spec, all_binary);
    return absl::OkStatus();
  }
  for (const Json& output : *outputs) {
    ASSIGN_OR_RETURN(const TensorSpec* spec,
                     SpecOf(output, signature.outputs, "output"));
    if (std::ranges::count(inference.request.outputs, spec->name) > 0) {
      return Invalid("output '", spec->name, "' is asked for twice");
    }
    ASSIGN_OR_RETURN(const Json* binary,
                     Parameter(output, "binary_data", Kind::boolean));
    add(*spec, binary ? binary : all_binary);
  }
  return absl::OkStatus();
}

absl::StatusOr<Inference> ReadInference(const Endpoint& endpoint,
                                        const HttpRequest& http) {
  ASSIGN_OR_RETURN(const ModelVersion served, endpoint.Served());
  const Signature& signature = served.model.signatures()[0];

  const absl::string_view body = http.body;
  uint64_t json_length = body.size();
  if (http.json_length && (!absl::SimpleAtoi(*http.json_length, &json_length) ||
                           json_length > body.size())) {
    return Invalid(kJsonLengthHeader, " must be a number up to ", body.size());
  }
  ASSIGN_OR_RETURN(const Json json,
                   ParseJsonObject(body.substr(0, json_length)));
  absl::string_view binary = body.substr(json_length);

  Inference inference;
  ASSIGN_OR_RETURN(const Json* id, OptionalMember(json, "id", Kind::string));
  if (id != nullptr) inference.id = id->get<std::string>();
  ASSIGN_OR_RETURN(const Json* timeout,
                   Parameter(json, "timeout", Kind::number_unsigned));
  if (timeout != nullptr && timeout->get<uint64_t>() > 0) {
    inference.request.deadline =
        absl::Now() + absl::Microseconds(timeout->get<double>());
  }

  ASSIGN_OR_RETURN(const Json* inputs, Member(json, "inputs", Kind::array));
  std::vector<NamedTensor>& tensors = inference.request.inputs;
  for (const Json& input : *inputs) {
    ASSIGN_OR_RETURN(const TensorSpec* spec,
                     SpecOf(input, signature.inputs, "input"));
    if (std::ranges::count(tensors, spec->name, &NamedTensor::name) > 0) {
      return Invalid("input '", spec->name, "' is given twice");
    }
    absl::StatusOr<Tensor> tensor = ReadInput(input, binary);
    RETURN_IF_ERROR(WithContext(tensor.status(), "input '" + spec->name + "'"));
    tensors.push_back({spec->name, *std::move(tensor)});
  }
  if (!binary.empty()) {
    return Invalid(binary.size(), " bytes of binary data belong to no input");
  }
  RETURN_IF_ERROR(ReadOutputs(json, signature, inference));
  return inference;
}

std::string Describe(const std::string& name, DType dtype, const Shape& shape) {
  return absl::StrFormat(R"("name":%s,"datatype":"%s","shape":[%s])",
                         JsonString(name), ProtocolTypeOf(dtype).open_inference,
                         absl::StrJoin(shape, ","));
}

absl::Status AppendBinary(const Tensor& tensor, std::string& binary) {
  if (tensor.dtype() != DType::kString) {
    absl::StrAppend(&binary,
                    absl::string_view(tensor.data<char>(), tensor.bytes()));
  }
  for (const std::string& text : tensor.values<std::string>()) {
    if (!std::in_range<StringLength>(text.size())) {
      return Invalid("a string is too long for the protocol");
    }
    const StringLength length = text.size();
    binary.append(reinterpret_cast<const char*>(&length), sizeof(length));
    binary += text;
  }
  return absl::OkStatus();
}

// The elements go to `binary` unless that is null.
absl::Status AppendOutput(const NamedTensor& output, std::string& json,
                          std::string* binary) {
  const auto& [name, tensor] = output;
  if (ProtocolTypeOf(tensor.dtype()).dtype == DType::kUnknown) {
    return Unsupported("the protocol has no ", NameOf(tensor.dtype()));
  }
  absl::StrAppend(&json, "{", Describe(name, tensor.dtype(), tensor.shape()));
  if (binary != nullptr) {
    const size_t before = binary->size();
    RETURN_IF_ERROR(AppendBinary(tensor, *binary));
    absl::StrAppend(&json, R"(,"parameters":{"binary_data_size":)",
                    binary->size() - before, "}");
  } else {
    json += R"(,"data":)";
    ASSIGN_OR_RETURN(const Tensor flat, tensor.Reshaped({tensor.size()}));
    RETURN_IF_ERROR(AppendTensorJson(flat, 0, 0, StringForm::kText, json));
  }
  json += "}";
  return absl::OkStatus();
}

// The protocol has no way to say that a rank is unknown.
std::string SpecJson(const TensorSpec& spec) {
  return "{" + Describe(spec.name, spec.dtype, spec.shape.value_or(Shape{-1})) +
         "}";
}

}  // namespace

absl::StatusOr<HttpResponse> Ready(const Endpoint& endpoint) {
  RETURN_IF_ERROR(endpoint.Served().status());
  return HttpResponse{absl::StrFormat(R"({"name":%s,"ready":true})",
                                      JsonString(endpoint.name))};
}

absl::StatusOr<HttpResponse> Metadata(const Endpoint& endpoint) {
  ASSIGN_OR_RETURN(const ModelVersion served, endpoint.Served());
  const Signature& signature = served.model.signatures()[0];
  return HttpResponse{
      absl::StrFormat(R"({"name":%s,"versions":["%d"],"platform":"sluice",)"
                      R"("inputs":[%s],"outputs":[%s]})",
                      JsonString(endpoint.name), served.number,
                      JsonList(signature.inputs, SpecJson),
                      JsonList(signature.outputs, SpecJson))};
}

absl::StatusOr<HttpResponse> Infer(const Endpoint& endpoint,
                                   const HttpRequest& http) {
  ASSIGN_OR_RETURN(Inference inference, ReadInference(endpoint, http));
  ASSIGN_OR_RETURN(const Response response,
                   endpoint.Run(std::move(inference.request)));

  std::string json = absl::StrFormat(
      R"({"model_name":%s,"model_version":"%d",%s"outputs":[)",
      JsonString(endpoint.name), response.version,
      inference.id ? R"("id":)" + JsonString(*inference.id) + "," : "");
  std::string binary;
  for (size_t i = 0; i < response.outputs.size(); ++i) {
    if (i > 0) json += ",";
    const NamedTensor& output = response.outputs[i];
    RETURN_IF_ERROR(WithContext(
        AppendOutput(output, json,
                     inference.binary_outputs[i] ? &binary : nullptr),
        "output '" + output.name + "'"));
  }
  json += "]}";
  if (std::ranges::count(inference.binary_outputs, true) == 0) {
    return HttpResponse{std::move(json)};
  }
  return HttpResponse{.body = json + binary,
                      .content_type = "application/octet-stream",
                      .json_length = json.size()};
}

}  // namespace sluice::server::open_inference
