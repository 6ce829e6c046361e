#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/server/http/protocols.h"
#include "runtime/server/json/outline.h"
#include "runtime/server/json/read_tensor.h"
#include "runtime/server/json/write_tensor.h"
#include "runtime/server/json_text.h"
#include "runtime/server/raw_tensors.h"
#include "runtime/signatures.h"

namespace sluice::server {
namespace {

using Inputs = std::vector<NamedTensor>;

absl::Status InInput(const absl::Status& status, const std::string& name) {
  return status.ok() ? status : WithContext(status, "input '" + name + "'");
}

// With "inputs", or "instances" that name no input.
absl::StatusOr<Inputs> ReadColumns(const Json& columns,
                                   const Signature& signature,
                                   MemoryLease& lease) {
  const std::vector<TensorSpec>& specs = signature.inputs;
  Inputs inputs;
  const auto add = [&](const TensorSpec& spec, const Json& value) {
    const absl::StatusOr<Tensor> tensor = TakeTensor(spec.dtype, value, lease);
    if (tensor.ok()) inputs.push_back({spec.name, *tensor});
    return InInput(tensor.status(), spec.name);
  };
  if (!columns.has_names()) {
    const TensorSpec* spec = SoleInput(signature);
    if (spec == nullptr) {
      return Invalid("the inputs must be named; the model has ",
                     absl::StrJoin(NamesOf(specs), ", "));
    }
    RETURN_IF_ERROR(add(*spec, columns));
    return inputs;
  }
  // TensorFlow Serving passes over other keys. With every input named, none of
  // them is a misspelling.
  const auto is_named = [&](const TensorSpec& spec) {
    return columns.Find(spec.name) != nullptr;
  };
  if (signature.name.empty() || !std::ranges::all_of(specs, is_named)) {
    for (const auto& [name, value] : columns.members) {
      RETURN_IF_ERROR(SpecNamed(specs, name, "input").status());
    }
  }
  for (const TensorSpec& spec : specs) {
    if (is_named(spec)) RETURN_IF_ERROR(add(spec, *columns.Find(spec.name)));
  }
  return inputs;
}

// Tensors with a row for each instance, shaped by the first.
absl::StatusOr<Inputs> AllocateRows(const Json& instances, const Json& first,
                                    const Signature& signature,
                                    MemoryLease& lease) {
  Inputs inputs;
  for (const auto& [name, value] : first.members) {
    ASSIGN_OR_RETURN(const TensorSpec* spec,
                     SpecNamed(signature.inputs, name, "input"));
    if (&value != first.Find(name)) continue;
    absl::StatusOr<Shape> shape = ShapeOf(value);
    RETURN_IF_ERROR(InInput(shape.status(), name));
    // Every element takes a byte of text, so the later rows cannot all match.
    if (NumElements(*shape) > instances.text.size() / instances.items) {
      return InInput(Invalid("the arrays differ in length"), name);
    }
    shape->insert(shape->begin(), instances.items);
    ASSIGN_OR_RETURN(Tensor tensor, AllocateLeased(spec->dtype, *shape, lease));
    inputs.push_back({name, std::move(tensor)});
  }
  return inputs;
}

// [{"a": 1, "b": 2}, {"a": 3, "b": 4}] gives a = [1, 3] and b = [2, 4].
absl::StatusOr<Inputs> ReadNamedRows(const Json& instances,
                                     const Signature& signature,
                                     MemoryLease& lease) {
  Inputs inputs;
  int64_t row = 0;
  RETURN_IF_ERROR(instances.ForEachItem([&](const Json& item) -> absl::Status {
    if (row == 0) {
      ASSIGN_OR_RETURN(inputs, AllocateRows(instances, item, signature, lease));
    }
    const auto is_input = [&](const auto& member) {
      return std::ranges::count(inputs, member.key, &NamedTensor::name) > 0;
    };
    const auto is_member = [&](const NamedTensor& input) {
      return item.Find(input.name) != nullptr;
    };
    if (item.kind != JsonKind::kObject ||
        !std::ranges::all_of(item.members, is_input) ||
        !std::ranges::all_of(inputs, is_member)) {
      return Invalid("instance ", row, " names other inputs than instance 0");
    }
    for (auto& [name, tensor] : inputs) {
      RETURN_IF_ERROR(
          InInput(TakeRow(*item.Find(name), row, tensor, lease), name));
    }
    ++row;
    return absl::OkStatus();
  }));
  return inputs;
}

absl::StatusOr<Inputs> ReadRows(const Json& instances,
                                const Signature& signature,
                                MemoryLease& lease) {
  if (instances.items == 0) {
    return Invalid("'instances' must be a list that is not empty");
  }
  ASSIGN_OR_RETURN(const Json first, instances.FirstItem());
  return first.has_names() ? ReadNamedRows(instances, signature, lease)
                           : ReadColumns(instances, signature, lease);
}

// A slice of each output, by name unless there is only one.
absl::Status AppendOutputs(absl::Span<const NamedTensor> outputs, int axis,
                           int64_t slice, Buffer& json) {
  const bool named = outputs.size() != 1;
  if (named) json.Push('{');
  const char* separator = "";
  for (const auto& [name, tensor] : outputs) {
    if (named) json.Append(separator, JsonString(name), ":");
    separator = ",";
    const StringForm strings = absl::EndsWith(name, "_bytes")
                                   ? StringForm::kBase64
                                   : StringForm::kTextOrBase64;
    RETURN_IF_ERROR(AppendTensorJson(tensor, axis, slice, strings, json));
  }
  if (named) json.Push('}');
  return json.status();
}

absl::Status AppendRows(absl::Span<const NamedTensor> outputs, Buffer& json) {
  for (const auto& [name, tensor] : outputs) {
    if (tensor.rank() == 0 || tensor.dim(0) != outputs[0].tensor.dim(0)) {
      return Invalid("output '", name, "' is ", tensor.TypeString(),
                     ", which is not a row for each instance; send 'inputs' "
                     "instead of 'instances'");
    }
  }
  json.Push('[');
  for (int64_t row = 0; row < outputs[0].tensor.dim(0); ++row) {
    if (row > 0) json.Push(',');
    RETURN_IF_ERROR(AppendOutputs(outputs, 1, row, json));
  }
  json.Push(']');
  return absl::OkStatus();
}

class PredictCall final : public HttpCall {
 public:
  using HttpCall::HttpCall;

  absl::Status Encode(const Response& response) override {
    Buffer& json = answer().body;
    const bool rows = is_in_rows_ && !response.outputs.empty();
    json.Append(rows ? R"({"predictions":)" : R"({"outputs":)");
    RETURN_IF_ERROR(rows ? AppendRows(response.outputs, json)
                         : AppendOutputs(response.outputs, 0, 0, json));
    json.Push('}');
    return json.status();
  }

 private:
  absl::Status Decode(const HttpRequest& http, Inference& inference) override {
    ASSIGN_OR_RETURN(const ModelVersion served, Served());
    ASSIGN_OR_RETURN(const Json json,
                     Json::ParseObject(http.body.view(), http.body.budget()));
    ASSIGN_OR_RETURN(const Signature* signature,
                     RequestedSignature(served.model, json));
    const Json* rows = json.Find("instances");
    const Json* columns = json.Find("inputs");
    is_in_rows_ = rows != nullptr;
    if (is_in_rows_ == (columns != nullptr)) {
      return Invalid("give either 'instances' or 'inputs'");
    }
    inference.request.signature = signature->name;
    ASSIGN_OR_RETURN(inference.request.inputs,
                     is_in_rows_ ? ReadRows(*rows, *signature, lease())
                                 : ReadColumns(*columns, *signature, lease()));
    return absl::OkStatus();
  }

  // With "instances" each input and output is cut into rows.
  bool is_in_rows_ = false;
};

}  // namespace

std::shared_ptr<HttpCall> NewPredictCall(HttpCall::Parts parts) {
  return std::make_shared<PredictCall>(std::move(parts));
}

}  // namespace sluice::server
