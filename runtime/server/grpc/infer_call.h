#ifndef RUNTIME_SERVER_GRPC_INFER_CALL_H_
#define RUNTIME_SERVER_GRPC_INFER_CALL_H_

#include <memory>

#include "absl/time/time.h"
#include "runtime/server/backend.h"
#include "runtime/server/grpc/wire.h"
#include "runtime/server/inference.h"

namespace sluice::server {

// Runs a ModelInferRequest, and returns what cancels that. With `is_streamed`
// the answer is a ModelStreamInferResponse, which also carries any error.
std::weak_ptr<Caller> StartInfer(Backend& backend, grpc::ByteBuffer& request,
                                 absl::Time deadline, bool is_streamed,
                                 Answer answer);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_GRPC_INFER_CALL_H_
