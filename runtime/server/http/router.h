#ifndef RUNTIME_SERVER_HTTP_ROUTER_H_
#define RUNTIME_SERVER_HTTP_ROUTER_H_

#include <memory>

#include "runtime/server/backend.h"
#include "runtime/server/http/message.h"
#include "runtime/server/inference.h"

namespace sluice::server {

// Returns at once, and sees to it that `reply` is called. If the request runs a
// model, the result is what cancels that.
std::weak_ptr<Caller> Route(Backend& backend, HttpRequest request, Reply reply);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_HTTP_ROUTER_H_
