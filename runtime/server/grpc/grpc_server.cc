#include "runtime/server/grpc/grpc_server.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "absl/time/clock.h"
#include "graph/base/status.h"
#include "runtime/server/address.h"
#include "runtime/server/grpc/rpc.h"

namespace sluice::server {
namespace {

class CallbackServer final : public GrpcServer,
                             private grpc::CallbackGenericService {
 public:
  explicit CallbackServer(Backend& backend) : backend_(backend) {}

  absl::Status Start(const std::string& host, int port) {
    grpc::ServerBuilder builder;
    int bound_port = 0;
    builder.AddListeningPort(HostAndPort(host, port),
                             grpc::InsecureServerCredentials(), &bound_port);
    // Two servers on one port would share its clients, and split their streams.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    const size_t largest =
        std::min<size_t>(backend_.max_request_bytes(), INT_MAX);
    builder.SetMaxReceiveMessageSize(static_cast<int>(largest));
    // For messages that have not arrived in full, which only gRPC sees.
    builder.SetResourceQuota(grpc::ResourceQuota().Resize(
        std::max(backend_.budget().limit() / 4, 2 * largest)));
    builder.RegisterCallbackGenericService(this);
    server_ = builder.BuildAndStart();
    if (server_ == nullptr || bound_port == 0) {
      return CannotListen(host, port, "gRPC could not bind it");
    }
    address_ = HostAndPort(host, bound_port);
    return absl::OkStatus();
  }

  std::string address() const override { return address_; }

  void Drain() override {
    server_->Shutdown(absl::ToChronoTime(absl::Now() + kDrainTime));
  }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    return StartRpc(backend_, *context);
  }

  Backend& backend_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Listen(
    const std::string& host, int port, Backend& backend) {
  auto server = std::make_unique<CallbackServer>(backend);
  RETURN_IF_ERROR(server->Start(host, port));
  return server;
}

}  // namespace sluice::server
