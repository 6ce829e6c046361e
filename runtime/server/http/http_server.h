#ifndef RUNTIME_SERVER_HTTP_HTTP_SERVER_H_
#define RUNTIME_SERVER_HTTP_HTTP_SERVER_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/server/backend.h"

namespace sluice::server {

// Serves all HTTP connections from one thread.
class HttpServer {
 public:
  // Port 0 picks a free one.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Listen(
      const std::string& host, int port, Backend& backend);
  // No Caller may be left.
  virtual ~HttpServer() = default;

  // With the port, as in "127.0.0.1:8000" or "[::1]:8000".
  virtual std::string address() const = 0;

  // Returns after Stop, once the requests that were accepted are answered or
  // kDrainTime has passed.
  virtual void Serve() = 0;
  // May be called on any thread.
  virtual void Stop() = 0;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_HTTP_HTTP_SERVER_H_
