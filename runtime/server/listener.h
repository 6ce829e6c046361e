#ifndef RUNTIME_SERVER_LISTENER_H_
#define RUNTIME_SERVER_LISTENER_H_

#include <cstddef>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "runtime/server/http.h"

namespace sluice::server {

// A listening socket. Each connection gets a thread.
class Listener {
 public:
  // One more is answered with 503.
  static constexpr size_t kMaxConnections = 960;

  // Port 0 stands for any free one.
  static absl::StatusOr<Listener> Bind(const std::string& host, int port);

  Listener(Listener&& other) noexcept
      : socket_(std::exchange(other.socket_, -1)) {}
  ~Listener();

  // "http://127.0.0.1:8000".
  std::string url() const;

  // Serves until the descriptor `stop` is readable. Then it stops listening,
  // and returns when those who have connected have their answers.
  void Serve(const HttpHandler& handler, size_t max_body_bytes, int stop) &&;

 private:
  explicit Listener(int socket) : socket_(socket) {}

  int socket_;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_LISTENER_H_
