// TensorFlow Serving's classify and regress, whose input is a tf.train.Example
// for each row.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "graph/base/status.h"
#include "graph/ops/text/example.pb.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/server/http/protocols.h"
#include "runtime/server/json/outline.h"
#include "runtime/server/json/read_tensor.h"
#include "runtime/server/json/write_tensor.h"
#include "runtime/server/raw_tensors.h"

namespace sluice::server {
namespace {

// How the values are written decides: one point or exponent makes all floats.
absl::StatusOr<DType> FeatureType(const Json& value) {
  DType dtype = DType::kUnknown;
  const auto visit = [&](const JsonToken& token) {
    if (token.kind == JsonKind::kString) {
      dtype = DType::kString;
    } else if (token.kind == JsonKind::kBoolean) {
      dtype = DType::kBool;
    } else if (token.kind == JsonKind::kNumber && dtype != DType::kFloat32) {
      const bool is_whole =
          token.source.find_first_not_of("-0123456789") == token.source.npos;
      dtype = is_whole ? DType::kInt64 : DType::kFloat32;
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ScanJson(value.text, value.budget, visit).status());
  return dtype;
}

absl::StatusOr<std::string> SerializeFeature(const Json& value) {
  example::Feature feature;
  if (value.kind == JsonKind::kArray && value.items == 0) return "";
  ASSIGN_OR_RETURN(const DType dtype, FeatureType(value));
  if (dtype == DType::kUnknown || !value.shape || value.shape->size() > 1) {
    return Invalid("it must be a number, a string or a list of either");
  }
  MemoryLease lease(value.budget);
  ASSIGN_OR_RETURN(const Tensor tensor, TakeTensor(dtype, value, lease));
  RETURN_IF_ERROR(lease.Add(2 * lease.bytes()));  // the message and its bytes
  for (const std::string& text : tensor.values<std::string>()) {
    feature.mutable_strings()->add_value(text);
  }
  for (const float real : tensor.values<float>()) {
    feature.mutable_floats()->add_value(real);
  }
  for (const int64_t integer : tensor.values<int64_t>()) {
    feature.mutable_integers()->add_value(integer);
  }
  for (const bool flag : tensor.values<bool>()) {
    feature.mutable_integers()->add_value(flag);
  }
  return feature.SerializeAsString();
}

absl::StatusOr<std::string> SerializeExample(const Json& features) {
  if (features.kind != JsonKind::kObject) {
    return Invalid("an example must be an object");
  }
  example::Example example;
  for (const auto& [name, value] : features.members) {
    absl::StatusOr<std::string> feature = SerializeFeature(value);
    RETURN_IF_ERROR(WithContext(feature.status(), "feature '" + name + "'"));
    example::Example::Entry& entry = *example.mutable_features()->add_entry();
    entry.set_key(name);
    entry.set_feature(*std::move(feature));
  }
  return example.SerializeAsString();
}

absl::StatusOr<Tensor> ReadExamples(const Json& body, MemoryLease& lease) {
  ASSIGN_OR_RETURN(const Json* examples,
                   body.Required("examples", JsonKind::kArray));
  if (examples->items == 0) return Invalid("'examples' is empty");
  ASSIGN_OR_RETURN(const Json* context,
                   body.Optional("context", JsonKind::kObject));
  std::string shared;
  absl::flat_hash_set<absl::string_view> shared_names;
  if (context != nullptr) {
    ASSIGN_OR_RETURN(shared, SerializeExample(*context));
    for (const auto& [name, value] : context->members)
      shared_names.insert(name);
  }
  ASSIGN_OR_RETURN(Tensor tensor,
                   AllocateLeased(DType::kString, {examples->items}, lease));
  std::string* next = tensor.mutable_data<std::string>();
  RETURN_IF_ERROR(examples->ForEachItem([&](const Json& item) -> absl::Status {
    for (const auto& [name, value] : item.members) {
      if (shared_names.contains(name)) {
        return Invalid("feature '", name, "' is in the context too");
      }
    }
    ASSIGN_OR_RETURN(const std::string own, SerializeExample(item));
    RETURN_IF_ERROR(lease.Add(shared.size() + own.size()));
    *next++ = shared + own;  // which is how messages merge
    return absl::OkStatus();
  }));
  return tensor;
}

class ExampleCall : public HttpCall {
 public:
  using HttpCall::HttpCall;

  absl::Status Encode(const Response& response) final {
    Buffer& json = answer().body;
    json.Append(R"({"results":)");
    RETURN_IF_ERROR(AppendResults(response.outputs, rows_, json));
    json.Push('}');
    return json.status();
  }

 private:
  // The signature must have at least one of these outputs.
  virtual std::vector<std::string> OutputNames() const = 0;
  virtual absl::Status AppendResults(absl::Span<const NamedTensor> outputs,
                                     int64_t rows, Buffer& json) const = 0;

  absl::Status Decode(const HttpRequest& http, Inference& inference) final {
    ASSIGN_OR_RETURN(const ModelVersion served, Served());
    ASSIGN_OR_RETURN(const Json json,
                     Json::ParseObject(http.body.view(), http.body.budget()));
    ASSIGN_OR_RETURN(const Signature* signature,
                     RequestedSignature(served.model, json));
    Request& request = inference.request;
    request.signature = signature->name;
    for (const std::string& name : OutputNames()) {
      if (SpecNamed(signature->outputs, name, "output").ok()) {
        request.outputs.push_back(name);
      }
    }
    const auto input = SpecNamed(signature->inputs, "inputs", "input");
    if (request.outputs.empty() || !input.ok() ||
        (*input)->dtype != DType::kString) {
      return Invalid(
          "this route needs a signature with the string input 'inputs' and "
          "the output '",
          absl::StrJoin(OutputNames(), "' or '"), "'");
    }
    ASSIGN_OR_RETURN(Tensor examples, ReadExamples(json, lease()));
    rows_ = examples.size();
    request.inputs.push_back({"inputs", std::move(examples)});
    return absl::OkStatus();
  }

  int64_t rows_ = 0;
};

class RegressCall final : public ExampleCall {
 public:
  using ExampleCall::ExampleCall;

 private:
  std::vector<std::string> OutputNames() const override { return {"outputs"}; }

  absl::Status AppendResults(absl::Span<const NamedTensor> outputs,
                             int64_t rows, Buffer& json) const override {
    const Tensor& values = outputs[0].tensor;
    if (values.shape() != Shape{rows} && values.shape() != Shape{rows, 1}) {
      return Invalid("output 'outputs' is ", values.TypeString(),
                     ", which is not a value for each example");
    }
    ASSIGN_OR_RETURN(const Tensor flat, values.Reshaped({rows}));
    return AppendTensorJson(flat, 0, 0, StringForm::kTextOrBase64, json);
  }
};

class ClassifyCall final : public ExampleCall {
 public:
  using ExampleCall::ExampleCall;

 private:
  std::vector<std::string> OutputNames() const override {
    return {"classes", "scores"};
  }

  // [label, score] for each class of each example.
  absl::Status AppendResults(absl::Span<const NamedTensor> outputs,
                             int64_t rows, Buffer& json) const override {
    const Shape& shape = outputs[0].tensor.shape();
    for (const auto& [name, tensor] : outputs) {
      if (shape.size() != 2 || shape[0] != rows || tensor.shape() != shape) {
        return Invalid("output '", name, "' is ", tensor.TypeString(),
                       ", which is not a row of classes for each example");
      }
    }
    const auto append = [&](const char* name, int64_t index,
                            const char* otherwise) {
      const auto output = std::ranges::find(outputs, name, &NamedTensor::name);
      if (output == outputs.end()) {
        json.Append(otherwise);
        return absl::OkStatus();
      }
      return AppendTensorJson(output->tensor, 2, index,
                              StringForm::kTextOrBase64, json);
    };
    json.Push('[');
    for (int64_t row = 0; row < rows; ++row) {
      json.Append(row > 0 ? ",[" : "[");
      for (int64_t i = 0; i < shape[1]; ++i) {
        json.Append(i > 0 ? ",[" : "[");
        RETURN_IF_ERROR(append("classes", row * shape[1] + i, R"("")"));
        json.Push(',');
        RETURN_IF_ERROR(append("scores", row * shape[1] + i, "0.0"));
        json.Push(']');
      }
      json.Push(']');
    }
    json.Push(']');
    return absl::OkStatus();
  }
};

}  // namespace

std::shared_ptr<HttpCall> NewClassifyCall(HttpCall::Parts parts) {
  return std::make_shared<ClassifyCall>(std::move(parts));
}

std::shared_ptr<HttpCall> NewRegressCall(HttpCall::Parts parts) {
  return std::make_shared<RegressCall>(std::move(parts));
}

}  // namespace sluice::server
