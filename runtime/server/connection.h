#ifndef RUNTIME_SERVER_CONNECTION_H_
#define RUNTIME_SERVER_CONNECTION_H_

#include <atomic>
#include <cstddef>

#include "runtime/server/http.h"

namespace sluice::server {

// Answers requests on `socket` until the client leaves or stays idle, and
// closes it. Once `draining` is set, the next answer is the last.
void ServeConnection(int socket, const HttpHandler& handler,
                     size_t max_body_bytes, const std::atomic<bool>& draining);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_CONNECTION_H_
