#ifndef RUNTIME_SERVER_GRPC_GRPC_SERVER_H_
#define RUNTIME_SERVER_GRPC_GRPC_SERVER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/server/backend.h"

namespace sluice::server {

// Serves the Open Inference Protocol over gRPC, on gRPC's own threads.
class GrpcServer {
 public:
  // Port 0 picks a free one.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Listen(
      const std::string& host, int port, Backend& backend);
  virtual ~GrpcServer() = default;

  // With the port, as in "127.0.0.1:8001" or "[::1]:8001".
  virtual std::string address() const = 0;

  // Takes no more calls, and returns once those it has are over or kDrainTime
  // has passed.
  virtual void Drain() = 0;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_GRPC_GRPC_SERVER_H_
