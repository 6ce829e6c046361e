#include "runtime/server/grpc/infer_call.h"

#include <google/protobuf/arena.h>

#include <algorithm>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "graph/base/status.h"
#include "graph/tensor/dtype_dispatch.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/boundary.h"
#include "runtime/server/grpc/leased_arena.h"
#include "runtime/server/json_text.h"
#include "runtime/server/open_inference.pb.h"
#include "runtime/server/protocol_types.h"
#include "runtime/server/raw_tensors.h"

namespace sluice::server {
namespace {

using inference::InferParameter;
using inference::InferTensor;
using inference::ModelInferRequest;
using inference::ModelInferResponse;
using inference::ModelStreamInferResponse;
using Parameters = google::protobuf::Map<std::string, InferParameter>;

absl::Status CheckParameterNames(const Parameters& parameters) {
  for (const auto& [name, value] : parameters) {
    RETURN_IF_ERROR(CheckParameterName(name));
  }
  return absl::OkStatus();
}

absl::StatusOr<uint64_t> UnsignedOf(const std::string& name,
                                    const InferParameter& value) {
  if (value.has_uint64_param()) return value.uint64_param();
  if (value.has_int64_param() && value.int64_param() >= 0) {
    return value.int64_param();
  }
  return Invalid("'", name, "' must be of type unsigned integer");
}

absl::Status ReadParameters(const Parameters& parameters,
                            Inference& inference) {
  RETURN_IF_ERROR(CheckParameterNames(parameters));
  Sequence& sequence = inference.sequence;
  for (const auto& [name, value] : parameters) {
    if (name == "sequence_id" && value.has_string_param()) {
      RETURN_IF_ERROR(sequence.set_id(value.string_param()));
    } else if (name == "sequence_id") {
      ASSIGN_OR_RETURN(const uint64_t id, UnsignedOf(name, value));
      sequence.set_id(id);
    } else if (name == "timeout") {
      ASSIGN_OR_RETURN(const uint64_t timeout, UnsignedOf(name, value));
      inference.set_timeout(timeout);
    } else if (name == "sequence_start" || name == "sequence_end") {
      if (!value.has_bool_param()) {
        return Invalid("'", name, "' must be of type boolean");
      }
      (name == "sequence_end" ? sequence.end : sequence.start) =
          value.bool_param();
    }
  }
  return absl::OkStatus();
}

// The list that the protocol keeps a T in.
template <typename T>
const auto& ListOf(const inference::InferTensorContents& contents) {
  if constexpr (std::is_same_v<T, std::string>) {
    return contents.bytes_contents();
  } else if constexpr (std::is_same_v<T, bool>) {
    return contents.bool_contents();
  } else if constexpr (std::is_same_v<T, float>) {
    return contents.fp32_contents();
  } else if constexpr (std::is_same_v<T, double>) {
    return contents.fp64_contents();
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return contents.int64_contents();
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return contents.uint64_contents();
  } else if constexpr (std::is_signed_v<T>) {
    return contents.int_contents();
  } else {
    return contents.uint_contents();
  }
}

template <typename T>
absl::StatusOr<Tensor> TensorFromList(const InferTensor& input,
                                      const Shape& shape, MemoryLease& lease) {
  const auto& list = ListOf<T>(input.contents());
  if (list.size() != NumElements(shape)) {
    return Invalid("'shape' is ", ShapeString(shape), " but 'contents' has ",
                   list.size(), " of ", input.datatype());
  }
  ASSIGN_OR_RETURN(Tensor tensor, AllocateLeased(kDTypeOf<T>, shape, lease));
  T* next = tensor.mutable_data<T>();
  for (const auto& element : list) {
    if constexpr (std::is_same_v<T, std::string>) {
      RETURN_IF_ERROR(lease.Add(element.size()));
    } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      if (!std::in_range<T>(element)) {
        return Invalid(element, " is not a valid ", NameOf(kDTypeOf<T>));
      }
    }
    *next++ = static_cast<T>(element);
  }
  return tensor;
}

// `raw` is null if the request has no raw contents.
absl::StatusOr<Tensor> ReadInput(const InferTensor& input,
                                 const std::string* raw, MemoryLease& lease) {
  RETURN_IF_ERROR(CheckParameterNames(input.parameters()));
  ASSIGN_OR_RETURN(const DType dtype, ParseDatatype(input.datatype()));
  RETURN_IF_ERROR(CheckClaimedRank(input.shape_size()));
  const Shape shape(input.shape().begin(), input.shape().end());
  RETURN_IF_ERROR(CheckClaimedShape(dtype, shape));
  if (raw != nullptr) {
    if (input.contents().ByteSizeLong() > 0) {
      return Invalid("give either 'contents' or 'raw_input_contents'");
    }
    return TensorFromRaw(dtype, shape, *raw, lease);
  }
  absl::StatusOr<Tensor> tensor;
  const bool has_list = Dispatch(
      kRealTypes + TypeList<bool, std::string>(), dtype,
      [&]<typename T>() { tensor = TensorFromList<T>(input, shape, lease); });
  if (has_list) return tensor;
  return Invalid(input.datatype(), " must come in 'raw_input_contents'");
}

absl::Status ReadTensors(const ModelInferRequest& message, MemoryLease& lease,
                         Request& request) {
  RETURN_IF_ERROR(CheckTensorCount(message.inputs_size()));
  RETURN_IF_ERROR(CheckTensorCount(message.outputs_size()));
  const auto& raws = message.raw_input_contents();
  if (!raws.empty() && raws.size() != message.inputs_size()) {
    return Invalid("there are ", message.inputs_size(), " inputs but ",
                   raws.size(), " 'raw_input_contents'");
  }
  for (int i = 0; i < message.inputs_size(); ++i) {
    const InferTensor& input = message.inputs(i);
    absl::StatusOr<Tensor> tensor =
        ReadInput(input, raws.empty() ? nullptr : &raws[i], lease);
    if (!tensor.ok()) {
      return WithContext(tensor.status(), "input '" + input.name() + "'");
    }
    request.inputs.push_back({input.name(), *std::move(tensor)});
  }
  for (const ModelInferRequest::RequestedOutput& output : message.outputs()) {
    RETURN_IF_ERROR(CheckParameterNames(output.parameters()));
    request.outputs.push_back(output.name());
  }
  return absl::OkStatus();
}

class InferCall final : public Caller {
 public:
  InferCall(MemoryBudget& budget, bool is_streamed, Answer answer)
      : Caller(budget),
        is_streamed_(is_streamed),
        answer_(std::move(answer)),
        arena_(budget),
        encoded_(&budget) {}

  absl::StatusOr<Inference> Decode(grpc::ByteBuffer& bytes,
                                   absl::Time deadline) {
    RETURN_IF_ERROR(arena_.Parse(bytes, request_));
    Inference inference{.request = {.deadline = deadline}};
    ASSIGN_OR_RETURN(inference.model,
                     ModelAddress::ParseFields(request_.model_name(),
                                               request_.model_version()));
    RETURN_IF_ERROR(ReadParameters(request_.parameters(), inference));
    RETURN_IF_ERROR(ReadTensors(request_, lease(), inference.request));
    return inference;
  }

  // The elements follow the rest of the message, so they are copied only once.
  absl::Status Encode(const Response& response) override {
    ModelInferResponse message = Heading();
    message.set_model_version(absl::StrCat(response.version));
    std::vector<std::string> heads;
    size_t size = 0;
    for (const auto& [name, tensor] : response.outputs) {
      const absl::StatusOr<const char*> datatype = DatatypeOf(tensor.dtype());
      RETURN_IF_ERROR(WithContext(datatype.status(), "output '" + name + "'"));
      InferTensor& output = *message.add_outputs();
      output.set_name(AsUtf8(name));
      output.set_datatype(*datatype);
      output.mutable_shape()->Add(tensor.shape().begin(), tensor.shape().end());
      ASSIGN_OR_RETURN(const size_t bytes, RawSize(tensor));
      heads.push_back(
          FieldHead(ModelInferResponse::kRawOutputContentsFieldNumber, bytes));
      size += heads.back().size() + bytes;
    }
    size += message.ByteSizeLong();
    if (!std::in_range<int32_t>(size + 16)) {
      return Invalid("the outputs take ", size, " bytes; gRPC carries 2 GB");
    }
    if (is_streamed_) {
      encoded_.Append(
          FieldHead(ModelStreamInferResponse::kInferResponseFieldNumber, size));
    }
    encoded_.Append(message.SerializeAsString());
    for (size_t i = 0; i < heads.size(); ++i) {
      encoded_.Append(heads[i]);
      AppendRaw(response.outputs[i].tensor, encoded_);
    }
    return encoded_.status();
  }

 private:
  ModelInferResponse Heading() const {
    ModelInferResponse message;
    message.set_model_name(AsUtf8(request_.model_name()));
    message.set_id(AsUtf8(request_.id()));
    return message;
  }

  void Deliver(const absl::Status& status) override {
    if (status.ok()) return answer_(Adopt(std::move(encoded_)));
    if (!is_streamed_) return answer_(status);
    ModelStreamInferResponse error;
    // An empty message would read as success.
    error.set_error_message(status.message().empty()
                                ? absl::StatusCodeToString(status.code())
                                : AsUtf8(MessageForClient(status)));
    *error.mutable_infer_response() = Heading();
    answer_(Serialize(error));
  }

  const bool is_streamed_;
  const Answer answer_;
  LeasedArena arena_;
  ModelInferRequest& request_ = arena_.New<ModelInferRequest>();
  Buffer encoded_;
};

}  // namespace

std::weak_ptr<Caller> StartInfer(Backend& backend, grpc::ByteBuffer& request,
                                 absl::Time deadline, bool is_streamed,
                                 Answer answer) {
  const auto call = std::make_shared<InferCall>(backend.budget(), is_streamed,
                                                std::move(answer));
  deadline = std::min(deadline, absl::Now() + backend.request_timeout());
  absl::StatusOr<Inference> inference =
      WithoutExceptions([&] { return call->Decode(request, deadline); });
  if (inference.ok()) {
    backend.Infer(*std::move(inference), call);
  } else {
    call->Finish(inference.status());
  }
  return call;
}

}  // namespace sluice::server
