#ifndef RUNTIME_SERVER_ROUTER_H_
#define RUNTIME_SERVER_ROUTER_H_

#include <atomic>
#include <utility>

#include "runtime/server/http.h"
#include "sluice/serving.h"

namespace sluice::server {

// Answers every route of `sluice serve`, for any number of threads. A model's
// name is only ever looked up among those that are loaded.
class Router {
 public:
  Router(Repository repository, absl::Duration timeout)
      : repository_(std::move(repository)), timeout_(timeout) {}

  HttpResponse Handle(const HttpRequest& request);

 private:
  absl::StatusOr<HttpResponse> Route(const HttpRequest& request);
  absl::Status Readiness();

  const Repository repository_;
  const absl::Duration timeout_;
  std::atomic<bool> was_ready_ = false;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_ROUTER_H_
