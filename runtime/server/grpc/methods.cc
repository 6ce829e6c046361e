#include "runtime/server/grpc/methods.h"

#include <utility>

#include "absl/strings/strip.h"
#include "graph/base/status.h"
#include "runtime/server/descriptions.h"
#include "runtime/server/grpc/infer_call.h"
#include "runtime/server/grpc/leased_arena.h"
#include "runtime/server/open_inference.pb.h"

namespace sluice::server {
namespace {

constexpr absl::string_view kService = "inference.GRPCInferenceService";

// Empty if the method is of another service.
absl::string_view InferenceMethod(absl::string_view method) {
  const bool is_ours = absl::ConsumePrefix(&method, "/") &&
                       absl::ConsumePrefix(&method, kService) &&
                       absl::ConsumePrefix(&method, "/");
  return is_ours ? method : "";
}

// Leases nothing, so that a full server still answers its probes.
template <typename Message>
absl::StatusOr<Message> ParseQuestion(grpc::ByteBuffer& bytes) {
  MemoryBudget budget("a question", 1 << 20);
  LeasedArena arena(budget);
  Message& message = arena.New<Message>();
  RETURN_IF_ERROR(arena.Parse(bytes, message));
  return message;
}

template <typename Message>
absl::StatusOr<grpc::ByteBuffer> Send(const absl::StatusOr<Message>& message) {
  RETURN_IF_ERROR(message.status());
  return Serialize(*message);
}

grpc::ByteBuffer SendReadiness(const absl::Status& status) {
  inference::ReadyResponse response;
  response.set_ready(status.ok());
  return Serialize(response);
}

absl::StatusOr<grpc::ByteBuffer> CheckHealth(Backend& backend,
                                             grpc::ByteBuffer& bytes) {
  ASSIGN_OR_RETURN(const auto request,
                   ParseQuestion<inference::HealthCheckRequest>(bytes));
  if (!request.service().empty() && request.service() != kService) {
    return absl::NotFoundError("there is no such service");
  }
  inference::HealthCheckResponse response;
  response.set_status(backend.Readiness().ok() ? response.SERVING
                                               : response.NOT_SERVING);
  return Serialize(response);
}

absl::StatusOr<grpc::ByteBuffer> AskAboutModel(Backend& backend,
                                               absl::string_view name,
                                               grpc::ByteBuffer& bytes) {
  ASSIGN_OR_RETURN(const auto request,
                   ParseQuestion<inference::ModelRequest>(bytes));
  ASSIGN_OR_RETURN(
      const ModelAddress address,
      ModelAddress::ParseFields(request.name(), request.version()));
  if (name == "ModelReady") {
    return SendReadiness(backend.Served(address).status());
  }
  if (name == "ModelMetadata") return Send(DescribeModel(backend, address));
  if (name == "ModelStatistics") {
    return Send(DescribeStatistics(backend, address));
  }
  inference::ModelConfigResponse response;
  ASSIGN_OR_RETURN(*response.mutable_config(),
                   DescribeConfig(backend, address));
  return Serialize(response);
}

// The methods that run no model.
absl::StatusOr<grpc::ByteBuffer> Ask(Backend& backend, absl::string_view method,
                                     grpc::ByteBuffer& bytes) {
  if (method == "/grpc.health.v1.Health/Check") {
    return CheckHealth(backend, bytes);
  }
  const absl::string_view name = InferenceMethod(method);
  if (name == "ServerLive") {
    inference::ServerLiveResponse response;
    response.set_live(true);
    return Serialize(response);
  }
  if (name == "ServerReady") return SendReadiness(backend.Readiness());
  if (name == "ServerMetadata") return Serialize(DescribeServer());
  if (name == "RepositoryIndex") {
    ASSIGN_OR_RETURN(const auto request,
                     ParseQuestion<inference::RepositoryIndexRequest>(bytes));
    return Serialize(DescribeRepository(backend, request.ready()));
  }
  if (name == "ModelReady" || name == "ModelMetadata" ||
      name == "ModelConfig" || name == "ModelStatistics") {
    return AskAboutModel(backend, name, bytes);
  }
  return Unsupported("there is no method ", method);
}

}  // namespace

bool IsStreaming(absl::string_view method) {
  return InferenceMethod(method) == "ModelStreamInfer";
}

std::weak_ptr<Caller> Invoke(Backend& backend, absl::string_view method,
                             grpc::ByteBuffer& request, absl::Time deadline,
                             Answer answer) {
  if (IsStreaming(method) || InferenceMethod(method) == "ModelInfer") {
    return StartInfer(backend, request, deadline, IsStreaming(method),
                      std::move(answer));
  }
  answer(Ask(backend, method, request));
  return {};
}

}  // namespace sluice::server
