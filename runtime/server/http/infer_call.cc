#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/server/http/protocols.h"
#include "runtime/server/json/outline.h"
#include "runtime/server/json/read_tensor.h"
#include "runtime/server/json/write_tensor.h"
#include "runtime/server/json_text.h"
#include "runtime/server/protocol_types.h"
#include "runtime/server/raw_tensors.h"

namespace sluice::server {
namespace {

// An empty object if there are none.
absl::StatusOr<const Json*> ParametersOf(const Json& owner) {
  ASSIGN_OR_RETURN(const Json* parameters,
                   owner.Optional("parameters", JsonKind::kObject));
  static const Json* const kNone = new Json{JsonKind::kObject};
  if (parameters == nullptr) return kNone;
  for (const auto& [name, value] : parameters->members) {
    RETURN_IF_ERROR(CheckParameterName(name));
  }
  return parameters;
}

absl::Status ReadSequence(const Json& parameters, Sequence& sequence) {
  constexpr char kId[] = "sequence_id";
  if (const Json* id = parameters.Find(kId);
      id != nullptr && id->kind == JsonKind::kString) {
    ASSIGN_OR_RETURN(const std::string text, parameters.RequiredString(kId));
    RETURN_IF_ERROR(sequence.set_id(text));
  } else {
    ASSIGN_OR_RETURN(const auto number, parameters.OptionalUnsigned(kId));
    sequence.set_id(number.value_or(0));
  }
  ASSIGN_OR_RETURN(const auto start, parameters.OptionalBool("sequence_start"));
  ASSIGN_OR_RETURN(const auto end, parameters.OptionalBool("sequence_end"));
  sequence.start = start.value_or(false);
  sequence.end = end.value_or(false);
  return absl::OkStatus();
}

// Visits the objects in the list of inputs or outputs, with their names.
absl::Status ForEachNamed(
    const Json& list, absl::string_view role,
    absl::FunctionRef<absl::Status(const std::string&, const Json&)> visit) {
  RETURN_IF_ERROR(CheckTensorCount(list.items));
  return list.ForEachItem([&](const Json& item) {
    const absl::StatusOr<std::string> name = item.RequiredString("name");
    if (!name.ok())
      return WithContext(name.status(), absl::StrCat("an ", role));
    const absl::Status status = visit(*name, item);
    if (status.ok()) return status;
    return WithContext(status, absl::StrCat(role, " '", *name, "'"));
  });
}

absl::StatusOr<Shape> ClaimedShape(const Json& input) {
  ASSIGN_OR_RETURN(const Json* list, input.Required("shape", JsonKind::kArray));
  RETURN_IF_ERROR(CheckClaimedRank(list->items));
  MemoryLease lease(list->budget);
  const absl::StatusOr<Tensor> dims = TakeTensor(DType::kInt64, *list, lease);
  if (absl::IsResourceExhausted(dims.status())) return dims.status();
  if (!dims.ok() || dims->rank() != 1) {
    return Invalid("'shape' must be a list of integers");
  }
  return IntsOf(*dims);
}

// Takes its share, if any, from the front of `binary`.
absl::StatusOr<Tensor> ReadInput(const Json& input, absl::string_view& binary,
                                 MemoryLease& lease) {
  ASSIGN_OR_RETURN(const std::string datatype,
                   input.RequiredString("datatype"));
  ASSIGN_OR_RETURN(const DType dtype, ParseDatatype(datatype));
  ASSIGN_OR_RETURN(const Shape shape, ClaimedShape(input));
  RETURN_IF_ERROR(CheckClaimedShape(dtype, shape));
  ASSIGN_OR_RETURN(const Json* parameters, ParametersOf(input));
  ASSIGN_OR_RETURN(const std::optional<uint64_t> bytes,
                   parameters->OptionalUnsigned("binary_data_size"));
  const Json* data = input.Find("data");
  if (bytes.has_value() == (data != nullptr)) {
    return Invalid("give either 'data' or the parameter 'binary_data_size'");
  }
  if (bytes) {
    if (*bytes > binary.size()) {
      return Invalid("'binary_data_size' is ", *bytes, " but only ",
                     binary.size(), " bytes are left after the JSON");
    }
    const absl::string_view raw = binary.substr(0, *bytes);
    binary.remove_prefix(*bytes);
    return TensorFromRaw(dtype, shape, raw, lease);
  }
  ASSIGN_OR_RETURN(const Shape nesting, ShapeOf(*data));
  if (NumElements(nesting) != NumElements(shape) ||
      (nesting.size() > 1 && nesting != shape)) {
    return Invalid("'shape' is ", ShapeString(shape), " but 'data' is ",
                   ShapeString(nesting));
  }
  ASSIGN_OR_RETURN(const Tensor tensor, TakeTensor(dtype, *data, lease));
  return tensor.Reshaped(shape);
}

// Triton's raw binary request: the body is the elements of the only input, or
// its one string. Their number settles a dimension that is open.
absl::StatusOr<Tensor> ReadRawInput(const TensorSpec& spec,
                                    absl::string_view body,
                                    MemoryLease& lease) {
  RETURN_IF_ERROR(DatatypeOf(spec.dtype).status());
  const bool is_string = spec.dtype == DType::kString;
  const int64_t elements = is_string ? 1 : body.size() / DTypeSize(spec.dtype);
  Shape shape = spec.shape.value_or(Shape{-1});
  // With more open than one, a first is taken for the batch, as Triton does.
  if (std::ranges::count(shape, -1) > 1 && shape[0] == -1) shape[0] = 1;
  if (std::ranges::count(shape, -1) > 1) {
    return Invalid("a raw request cannot settle ", ShapeString(*spec.shape));
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = elements / std::max<int64_t>(NumElements(shape), 1);
  }
  if (!is_string) return TensorFromRaw(spec.dtype, shape, body, lease);
  if (NumElements(shape) != 1) {
    return Invalid("a raw request is one string, not ", ShapeString(shape));
  }
  RETURN_IF_ERROR(lease.Add(body.size()));
  ASSIGN_OR_RETURN(Tensor tensor, AllocateLeased(spec.dtype, shape, lease));
  *tensor.mutable_data<std::string>() = std::string{body};
  return tensor;
}

class InferCall final : public HttpCall {
 public:
  using HttpCall::HttpCall;

  absl::Status Encode(const Response& response) override {
    Buffer& body = answer().body;
    body.Append(R"({"model_name":)", JsonString(model().name),
                R"(,"model_version":")", response.version, "\",");
    if (id_) body.Append(R"("id":)", JsonString(*id_), ",");
    body.Append(R"("outputs":[)");
    for (const NamedTensor& output : response.outputs) {
      if (&output != response.outputs.data()) body.Push(',');
      if (const absl::Status status = AppendOutput(output); !status.ok()) {
        return WithContext(status, "output '" + output.name + "'");
      }
    }
    body.Append("]}");

    const size_t json_length = body.size();
    for (const auto& [name, tensor] : response.outputs) {
      if (!IsBinary(name)) continue;
      AppendRaw(tensor, body);
      answer().content_type = "application/octet-stream";
      answer().json_length = json_length;
    }
    return body.status();
  }

 private:
  absl::Status Decode(const HttpRequest& http, Inference& inference) override {
    const absl::string_view body = http.body.view();
    uint64_t json_length = body.size();
    if (http.json_length) {
      if (!absl::SimpleAtoi(*http.json_length, &json_length) ||
          json_length > body.size()) {
        return Invalid(kJsonLengthHeader, " must be a number up to ",
                       body.size());
      }
      if (json_length == 0) return DecodeRaw(body, inference.request);
    }
    ASSIGN_OR_RETURN(
        const Json json,
        Json::ParseObject(body.substr(0, json_length), http.body.budget()));
    ASSIGN_OR_RETURN(id_, json.OptionalString("id"));
    RETURN_IF_ERROR(DecodeParameters(json, inference));
    RETURN_IF_ERROR(
        DecodeInputs(json, body.substr(json_length), inference.request));
    return DecodeOutputs(json, inference.request);
  }

  absl::Status DecodeRaw(absl::string_view body, Request& request) {
    ASSIGN_OR_RETURN(const ModelVersion served, Served());
    const TensorSpec* spec = SoleInput(served.model.signatures()[0]);
    if (spec == nullptr) {
      return Invalid("a raw request needs a model with one input");
    }
    const absl::StatusOr<Tensor> tensor = ReadRawInput(*spec, body, lease());
    RETURN_IF_ERROR(WithContext(tensor.status(), "input '" + spec->name + "'"));
    request.inputs.push_back({spec->name, *tensor});
    is_binary_by_default_ = true;
    return absl::OkStatus();
  }

  absl::Status DecodeParameters(const Json& json, Inference& inference) {
    ASSIGN_OR_RETURN(const Json* parameters, ParametersOf(json));
    ASSIGN_OR_RETURN(const auto timeout,
                     parameters->OptionalUnsigned("timeout"));
    inference.set_timeout(timeout.value_or(0));
    ASSIGN_OR_RETURN(const auto is_binary,
                     parameters->OptionalBool("binary_data_output"));
    is_binary_by_default_ = is_binary.value_or(false);
    return ReadSequence(*parameters, inference.sequence);
  }

  absl::Status DecodeInputs(const Json& json, absl::string_view binary,
                            Request& request) {
    ASSIGN_OR_RETURN(const Json* inputs,
                     json.Required("inputs", JsonKind::kArray));
    RETURN_IF_ERROR(ForEachNamed(
        *inputs, "input",
        [&](const std::string& name, const Json& input) -> absl::Status {
          ASSIGN_OR_RETURN(Tensor tensor, ReadInput(input, binary, lease()));
          request.inputs.push_back({name, std::move(tensor)});
          return absl::OkStatus();
        }));
    if (binary.empty()) return absl::OkStatus();
    return Invalid(binary.size(), " bytes of binary data belong to no input");
  }

  absl::Status DecodeOutputs(const Json& json, Request& request) {
    ASSIGN_OR_RETURN(const Json* outputs,
                     json.Optional("outputs", JsonKind::kArray));
    if (outputs == nullptr) return absl::OkStatus();
    return ForEachNamed(
        *outputs, "output",
        [&](const std::string& name, const Json& output) -> absl::Status {
          ASSIGN_OR_RETURN(const Json* parameters, ParametersOf(output));
          ASSIGN_OR_RETURN(const auto is_binary,
                           parameters->OptionalBool("binary_data"));
          if (is_binary) is_binary_[name] = *is_binary;
          request.outputs.push_back(name);
          return absl::OkStatus();
        });
  }

  bool IsBinary(const std::string& output) const {
    const auto asked = is_binary_.find(output);
    return asked == is_binary_.end() ? is_binary_by_default_ : asked->second;
  }

  absl::Status AppendOutput(const NamedTensor& output) {
    const auto& [name, tensor] = output;
    Buffer& body = answer().body;
    ASSIGN_OR_RETURN(const char* datatype, DatatypeOf(tensor.dtype()));
    body.Append(R"({"name":)", JsonString(name), R"(,"datatype":")", datatype,
                R"(","shape":[)", absl::StrJoin(tensor.shape(), ","), "],");
    if (IsBinary(name)) {
      ASSIGN_OR_RETURN(const size_t bytes, RawSize(tensor));
      body.Append(R"("parameters":{"binary_data_size":)", bytes, "}");
    } else {
      body.Append(R"("data":)");
      ASSIGN_OR_RETURN(const Tensor flat, tensor.Reshaped({tensor.size()}));
      RETURN_IF_ERROR(AppendTensorJson(flat, 0, 0, StringForm::kText, body));
    }
    body.Push('}');
    return absl::OkStatus();
  }

  std::optional<std::string> id_;
  bool is_binary_by_default_ = false;
  std::map<std::string, bool> is_binary_;  // for outputs that say
};

}  // namespace

std::shared_ptr<HttpCall> NewInferCall(HttpCall::Parts parts) {
  return std::make_shared<InferCall>(std::move(parts));
}

}  // namespace sluice::server
