#include "runtime/server/listener.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <functional>
#include <future>
#include <system_error>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "graph/base/status.h"
#include "runtime/server/connection.h"

namespace sluice::server {
namespace {

void TurnOn(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof(on));
}

void TurnAway(int socket) {
  const std::string body = ErrorResponse(503, "too many connections").body;
  const std::string answer = absl::StrCat(
      "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n"
      "Content-Type: application/json\r\nContent-Length: ",
      body.size(), "\r\n\r\n", body);
  send(socket, answer.data(), answer.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  close(socket);
}

bool HasEnded(const std::future<void>& connection) {
  return connection.wait_for(std::chrono::seconds(0)) ==
         std::future_status::ready;
}

}  // namespace

absl::StatusOr<Listener> Listener::Bind(const std::string& host, int port) {
  const std::string failure =
      absl::StrCat("cannot listen on ", host, " port ", port);
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV,
                          .ai_socktype = SOCK_STREAM};
  addrinfo* address;
  if (const int error = getaddrinfo(host.c_str(), absl::StrCat(port).c_str(),
                                    &hints, &address)) {
    return Invalid(failure, ": ", gai_strerror(error));
  }
  const absl::Cleanup free_address = [&] { freeaddrinfo(address); };

  Listener listener(socket(address->ai_family,
                           SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (listener.socket_ < 0) return absl::ErrnoToStatus(errno, failure);
  TurnOn(listener.socket_, SOL_SOCKET, SO_REUSEADDR);
  TurnOn(listener.socket_, IPPROTO_TCP, TCP_NODELAY);  // inherited on accept
  if (bind(listener.socket_, address->ai_addr, address->ai_addrlen) != 0 ||
      listen(listener.socket_, SOMAXCONN) != 0) {
    return absl::ErrnoToStatus(errno, failure);
  }
  return listener;
}

Listener::~Listener() {
  if (socket_ >= 0) close(socket_);
}

std::string Listener::url() const {
  sockaddr_storage storage = {};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
  getsockname(socket_, address, &size);
  getnameinfo(address, size, host, sizeof(host), port, sizeof(port),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return storage.ss_family == AF_INET6
             ? absl::StrFormat("http://[%s]:%s", host, port)
             : absl::StrFormat("http://%s:%s", host, port);
}

void Listener::Serve(const HttpHandler& handler, size_t max_body_bytes,
                     int stop) && {
  std::atomic<bool> draining = false;
  std::vector<std::future<void>> connections;  // each joins its thread
  const auto start = [&](int socket) {
    std::erase_if(connections, HasEnded);
    if (connections.size() >= kMaxConnections) return TurnAway(socket);
    try {
      connections.push_back(std::async(std::launch::async, ServeConnection,
                                       socket, std::cref(handler),
                                       max_body_bytes, std::cref(draining)));
    } catch (const std::system_error&) {
      TurnAway(socket);
    }
  };

  while (!draining) {
    pollfd events[] = {{socket_, POLLIN}, {stop, POLLIN}};
    poll(events, std::size(events), -1);
    draining = events[1].revents != 0;

    // Closing resets whoever is still in the backlog, so it comes right after
    // the backlog was found empty.
    std::vector<int> accepted;
    while (accepted.size() < kMaxConnections) {
      const int socket = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC);
      if (socket < 0) break;
      accepted.push_back(socket);
    }
    if (draining) close(std::exchange(socket_, -1));
    for (const int socket : accepted) start(socket);
    // With no descriptor to spare, poll would return again at once.
    if (accepted.empty()) absl::SleepFor(absl::Milliseconds(10));
  }
}

}  // namespace sluice::server
