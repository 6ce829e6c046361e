#ifndef RUNTIME_SERVER_GRPC_RPC_H_
#define RUNTIME_SERVER_GRPC_RPC_H_

#include <grpcpp/generic/async_generic_service.h>

#include "runtime/server/backend.h"

namespace sluice::server {

// Carries one call of any method. The result frees itself when gRPC is done.
grpc::ServerGenericBidiReactor* StartRpc(
    Backend& backend, grpc::GenericCallbackServerContext& context);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_GRPC_RPC_H_
