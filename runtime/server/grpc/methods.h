#ifndef RUNTIME_SERVER_GRPC_METHODS_H_
#define RUNTIME_SERVER_GRPC_METHODS_H_

#include <memory>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "runtime/server/backend.h"
#include "runtime/server/grpc/wire.h"
#include "runtime/server/inference.h"

namespace sluice::server {

// Whether the method takes any number of requests, and not just one.
bool IsStreaming(absl::string_view method);

// Returns at once, and sees to it that `answer` is called. If the request runs
// a model, the result is what cancels that.
std::weak_ptr<Caller> Invoke(Backend& backend, absl::string_view method,
                             grpc::ByteBuffer& request, absl::Time deadline,
                             Answer answer);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_GRPC_METHODS_H_
