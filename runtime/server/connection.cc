// cpp-httplib parses and writes HTTP here, but does not own the socket. Its own
// loop drops accepted connections when it is stopped, and puts no bound on the
// bytes or the time that a request's headers may take.

#include "runtime/server/connection.h"

#include <httplib.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace sluice::server {
namespace {

constexpr size_t kMaxHeadBytes = 32 << 10;
// cpp-httplib matches paths with std::regex, which recurses on each character.
constexpr size_t kMaxPathBytes = 1024;

// To read a request, or to write an answer.
constexpr absl::Duration kTransferLimit = absl::Seconds(60);
// Longer than proxies keep a connection, so that they are the ones to close it.
constexpr absl::Duration kIdleLimit = absl::Seconds(100);
// For a request that is on its way when draining starts.
constexpr absl::Duration kDrainingIdleLimit = absl::Seconds(1);
constexpr absl::Duration kLingerLimit = absl::Seconds(2);

// A socket from which only so much may be read, and only for so long.
class BoundedStream : public httplib::Stream {
 public:
  explicit BoundedStream(int socket) : socket_(socket) {}
  ~BoundedStream() override { close(socket_); }

  void AllowBytes(size_t bytes) { allowance_ = bytes; }
  void AllowTime(absl::Duration time) { deadline_ = absl::Now() + time; }
  bool out_of_bytes() const { return allowance_ == 0; }

  // Closing with bytes unread resets the connection, and the client might lose
  // the answer that says why.
  void Linger() {
    shutdown(socket_, SHUT_WR);
    AllowTime(kLingerLimit);
    while (Receive(buffer_, sizeof(buffer_)) > 0) {
    }
  }

  bool is_readable() const override {
    return !buffered_.empty() || Await(POLLIN);
  }
  bool is_writable() const override { return Await(POLLOUT); }

  ssize_t read(char* to, size_t size) override {
    if (allowance_ == 0) return -1;
    if (buffered_.empty()) {
      const ssize_t received = Receive(buffer_, sizeof(buffer_));
      if (received <= 0) return received;
      buffered_ = {buffer_, static_cast<size_t>(received)};
    }
    size = buffered_.copy(to, std::min(size, allowance_));
    buffered_.remove_prefix(size);
    allowance_ -= size;
    return static_cast<ssize_t>(size);
  }

  ssize_t write(const char* from, size_t size) override {
    for (size_t sent = 0; sent < size;) {
      const ssize_t part =
          send(socket_, from + sent, size - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
      if (part < 0 && (errno != EAGAIN || !Await(POLLOUT))) return -1;
      sent += std::max<ssize_t>(part, 0);
    }
    return static_cast<ssize_t>(size);
  }

  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  socket_t socket() const override { return socket_; }

 private:
  bool Await(int16_t event) const {
    pollfd wanted = {socket_, event};
    const int left_ms = absl::ToInt64Milliseconds(deadline_ - absl::Now());
    return left_ms > 0 && poll(&wanted, 1, left_ms) > 0;
  }

  ssize_t Receive(char* to, size_t size) const {
    return Await(POLLIN) ? recv(socket_, to, size, MSG_DONTWAIT) : -1;
  }

  const int socket_;
  size_t allowance_ = 0;
  absl::Time deadline_;
  char buffer_[32 << 10];
  absl::string_view buffered_;
};

class Connection : private httplib::Server {
 public:
  Connection(int socket, const HttpHandler& handler, size_t max_body_bytes,
             const std::atomic<bool>& draining)
      : stream_(socket),
        handler_(handler),
        max_body_bytes_(max_body_bytes),
        draining_(draining) {
    set_pre_routing_handler(std::bind_front(&Connection::OnHead, this));
    Post("[^]*",
         HandlerWithContentReader(std::bind_front(&Connection::OnPost, this)));
    set_post_routing_handler(std::bind_front(&Connection::OnAnswer, this));
    set_error_handler(Handler([this](const auto&, httplib::Response& response) {
      if (!response.body.empty()) return;
      Send(stream_.out_of_bytes()
               ? ErrorResponse(431, "the request's headers are too long")
               : ErrorResponse(response.status, "the request is malformed"),
           response);
    }));
    set_exception_handler([this](const auto&, auto& response, const auto&) {
      Send(ErrorResponse(503, "the server has run out of memory"), response);
    });
  }

  void Serve() {
    while (AwaitRequest()) {
      stream_.AllowBytes(kMaxHeadBytes);
      stream_.AllowTime(kTransferLimit);
      fully_read_ = false;
      bool client_closes = false;
      const bool answered =
          process_request(stream_, false, client_closes,
                          std::bind_front(&Connection::Simplify, this));
      if (answered && !fully_read_) stream_.Linger();
      if (!answered || client_closes || last_answer_) return;
    }
  }

 private:
  bool AwaitRequest() {
    absl::Time limit = absl::Now() + kIdleLimit;
    while (absl::Now() < limit) {
      stream_.AllowTime(kDrainingIdleLimit / 4);
      if (stream_.is_readable()) return true;
      if (draining_) limit = std::min(limit, absl::Now() + kDrainingIdleLimit);
    }
    return false;
  }

  // Turns off what the library would otherwise do on its own: ranges, forms,
  // compressing an answer (slower than sending it), and reading a body of no
  // stated length until the client hangs up.
  void Simplify(httplib::Request& request) {
    request.ranges.clear();
    request.headers.erase("Content-Type");
    request.headers.erase("Accept-Encoding");
    if (!request.has_header("Transfer-Encoding") &&
        !request.has_header("Content-Length")) {
      request.set_header("Content-Length", "0");
    }
  }

  HandlerResponse OnHead(const httplib::Request& request,
                         httplib::Response& response) {
    const auto length = request.get_header_value<uint64_t>("Content-Length");
    if (request.path.size() > kMaxPathBytes) {
      Send(ErrorResponse(414, "the path is too long"), response);
    } else if (length > max_body_bytes_) {
      Send(BodyTooLarge(), response);
    } else if (request.method == "POST") {
      return HandlerResponse::Unhandled;
    } else {
      fully_read_ = length == 0 && !request.has_header("Transfer-Encoding");
      Send(handler_({request.method, request.path}), response);
    }
    return HandlerResponse::Handled;
  }

  void OnPost(const httplib::Request& request, httplib::Response& response,
              const httplib::ContentReader& read_body) {
    HttpRequest post{request.method, request.path};
    if (request.has_header(kJsonLengthHeader)) {
      post.json_length = request.get_header_value(kJsonLengthHeader);
    }
    // The allowance bounds what is sent, with room for the chunks' own headers.
    // The receiver bounds what that inflates to.
    stream_.AllowBytes(max_body_bytes_ + max_body_bytes_ / 8 + kMaxHeadBytes);
    bool fits = true;
    fully_read_ = read_body([&](const char* data, size_t size) {
      fits = size <= max_body_bytes_ - post.body.size();
      if (fits) post.body.append(data, size);
      return fits;
    });
    Send(fully_read_ ? handler_(post)
         : fits      ? ErrorResponse(400, "the body is cut short or malformed")
                     : BodyTooLarge(),
         response);
  }

  void OnAnswer(const httplib::Request&, httplib::Response& response) {
    stream_.AllowTime(kTransferLimit);
    response.headers.erase("Keep-Alive");
    last_answer_ = !fully_read_ || draining_;
    if (last_answer_ && !response.has_header("Connection")) {
      response.set_header("Connection", "close");
    }
  }

  HttpResponse BodyTooLarge() const {
    return ErrorResponse(413, absl::StrCat("the body is above the limit of ",
                                           max_body_bytes_, " bytes"));
  }

  static void Send(HttpResponse answer, httplib::Response& response) {
    response.status = answer.status;
    response.body = std::move(answer.body);
    response.set_header("Content-Type", answer.content_type);
    if (answer.json_length) {
      response.set_header(kJsonLengthHeader, absl::StrCat(*answer.json_length));
    }
  }

  BoundedStream stream_;
  const HttpHandler& handler_;
  const size_t max_body_bytes_;
  const std::atomic<bool>& draining_;
  // Unless it was, nothing tells where the next request starts.
  bool fully_read_ = false;
  bool last_answer_ = false;
};

}  // namespace

void ServeConnection(int socket, const HttpHandler& handler,
                     size_t max_body_bytes, const std::atomic<bool>& draining) {
  Connection(socket, handler, max_body_bytes, draining).Serve();
}

}  // namespace sluice::server
