#include "runtime/server/http/connection.h"

#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/status.hpp>
#include <functional>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/boundary.h"
#include "runtime/server/http/router.h"

namespace sluice::server {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using std::chrono::seconds;

// Longer than proxies keep a connection idle, so that it is they who close it.
constexpr seconds kIdleTime{100};
// For a whole request to arrive, or a whole answer to leave.
constexpr seconds kTransferTime{60};
// Closing with unread bytes resets the connection, and the answer may be lost.
constexpr seconds kLingerTime{10};
// In a server that stops, for a request that may be on its way.
constexpr seconds kLastChance{1};
// Past its deadline, for a run that is inside one long kernel.
constexpr seconds kOverrunTime{30};

// Requests that are sent ahead wait in the socket beyond this.
constexpr size_t kMaxReadAhead = 64 << 10;

std::string HeadOf(const HttpResponse& response, bool keeps_alive) {
  namespace http = boost::beast::http;
  const auto reason =
      http::obsolete_reason(static_cast<http::status>(response.status));
  std::string head = absl::StrCat(
      "HTTP/1.1 ", response.status, " ",
      absl::string_view(reason.data(), reason.size()),
      "\r\nContent-Type: ", response.content_type,
      "\r\nContent-Length: ", response.body.size(),
      "\r\nConnection: ", keeps_alive ? "keep-alive" : "close", "\r\n");
  if (response.status == 405) head += "Allow: POST\r\n";
  if (response.json_length) {
    absl::StrAppend(&head, kJsonLengthHeader, ": ", *response.json_length,
                    "\r\n");
  }
  return head += "\r\n";
}

}  // namespace

template <typename Method>
auto Connection::Then(Method method) {
  return [self = shared_from_this(), method](auto... results) {
    if (self->phase_ == Phase::kClosed) return;
    try {
      std::invoke(method, *self, std::move(results)...);
    } catch (const std::bad_alloc&) {
      self->Close();
    }
  };
}

std::shared_ptr<Connection> Connection::Open(Socket socket, Commons& commons) {
  auto connection = std::make_shared<Connection>(std::move(socket), commons);
  connection->place_ = commons.open.insert(commons.open.end(), connection);
  connection->Enter(Phase::kIdle);
  connection->Read();
  return connection;
}

Connection::Connection(Socket socket, Commons& commons)
    : socket_(std::move(socket)),
      commons_(commons),
      unparsed_(&commons.backend.budget()) {
  error_code ignored;
  socket_.non_blocking(true, ignored);
  socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
}

void Connection::Enter(Phase phase) {
  phase_ = phase;
  since_ = Clock::now();
  commons_.open.splice(commons_.open.end(), commons_.open, place_);
}

Connection::Clock::duration Connection::TimeAllowed() const {
  switch (phase_) {
    case Phase::kIdle:
      return commons_.is_draining ? kLastChance : kIdleTime;
    case Phase::kLingering:
      return commons_.is_draining ? kLastChance : kLingerTime;
    case Phase::kRunning:
      return absl::ToChronoSeconds(commons_.backend.request_timeout()) +
             kOverrunTime;
    default:
      return kTransferTime;
  }
}

void Connection::CheckTime(Clock::time_point now) {
  if (now - since_ < TimeAllowed()) return;
  if (phase_ == Phase::kReading) {
    Refuse(ErrorResponse(408, "the request took too long to arrive"));
  } else if (phase_ == Phase::kRunning) {
    Refuse(ErrorResponse(504, "the deadline has passed"));
  } else {
    Close();
  }
}

void Connection::Refuse(HttpResponse error) {
  if (phase_ > Phase::kRunning) return;
  CancelRun();
  reader_.reset();
  unparsed_.Free();
  manners_.keeps_alive = false;
  Write(std::move(error));
}

void Connection::Close() {
  if (phase_ == Phase::kClosed) return;
  phase_ = Phase::kClosed;
  CancelRun();
  error_code ignored;
  socket_.close(ignored);
  commons_.open.erase(place_);
}

void Connection::CancelRun() {
  if (const auto caller = caller_.lock()) caller->cancellation().Cancel();
}

void Connection::Read() {
  if (is_read_pending_ || has_input_ended_ || phase_ == Phase::kClosed ||
      unparsed_.size() > kMaxReadAhead) {
    return;
  }
  socket_.async_read_some(asio::buffer(inbox_), Then(&Connection::OnRead));
  is_read_pending_ = true;
}

void Connection::OnRead(error_code error, size_t size) {
  is_read_pending_ = false;
  if (error == asio::error::eof) return OnEndOfInput();
  if (error) return Close();
  Take({inbox_.data(), size});
  if (size == inbox_.size() &&
      (phase_ == Phase::kReading || phase_ == Phase::kLingering)) {
    // The next read meets any error again.
    size = socket_.read_some(asio::buffer(commons_.scratch), error);
    Take({commons_.scratch.data(), size});
  }
  Read();
}

void Connection::Take(absl::string_view bytes) {
  if (phase_ <= Phase::kReading) return Parse(bytes);
  if (!manners_.keeps_alive) return;
  unparsed_.Append(bytes);
}

void Connection::Parse(absl::string_view bytes) {
  Backend& backend = commons_.backend;
  // A stray line break begins no request, and so starts no timer for one.
  if (phase_ == Phase::kIdle && unparsed_.empty()) {
    bytes.remove_prefix(
        std::min(bytes.find_first_not_of("\r\n"), bytes.size()));
    if (bytes.empty() && unparsed_.status().ok()) return;
  }
  if (!reader_) {
    reader_.emplace(backend.max_request_bytes(), &backend.budget());
    manners_ = {};
    Enter(Phase::kReading);
  }
  if (unparsed_.empty()) {
    unparsed_.Append(bytes.substr(reader_->Take(bytes)));
  } else {
    unparsed_.Append(bytes);
    unparsed_.DropFront(reader_->Take(unparsed_.view()));
  }

  if (reader_->refusal()) return Refuse(*std::move(reader_->refusal()));
  if (reader_->is_complete()) return Run();
  if (!unparsed_.status().ok()) {
    return Refuse(ErrorResponse(unparsed_.status()));
  }
  if (reader_->TakeExpectation()) SendNow("HTTP/1.1 100 Continue\r\n\r\n");
}

void Connection::Run() {
  manners_ = reader_->manners();
  HttpRequest request = std::move(reader_->request());
  reader_.reset();
  if (unparsed_.empty() && unparsed_.status().ok()) unparsed_.Free();
  Enter(Phase::kRunning);

  // Weak, so that only this thread ever destroys a connection.
  Reply reply = [weak = weak_from_this(),
                 executor = socket_.get_executor()](HttpResponse response) {
    asio::post(executor, [weak, response = std::move(response)]() mutable {
      if (const auto self = weak.lock()) {
        self->Then (&Connection::OnReply)(std::move(response));
      }
    });
  };
  const absl::Status routed = WithoutExceptions([&] {
    caller_ = Route(commons_.backend, std::move(request), std::move(reply));
    return absl::OkStatus();
  });
  if (!routed.ok()) Refuse(ErrorResponse(routed));
}

void Connection::OnEndOfInput() {
  has_input_ended_ = true;
  if (phase_ == Phase::kReading) {
    reader_->CutShort();
    Refuse(*std::move(reader_->refusal()));
  } else if (phase_ == Phase::kRunning) {
    ProbeClient();
  } else if (phase_ != Phase::kWriting) {
    Close();
  }
}

// A client that has gone looks like one that has only finished sending, until
// it is sent something: then it resets the connection. Every answer starts
// with the same byte, so that can go ahead.
void Connection::ProbeClient() {
  socket_.async_wait(Socket::wait_error, Then(&Connection::OnClientGone));
  is_probed_ = true;
  SendNow("H");
}

void Connection::OnClientGone(error_code) { Close(); }

// With no room for a few bytes, the client is not reading its answers.
void Connection::SendNow(absl::string_view bytes) {
  error_code error;
  asio::write(socket_, asio::buffer(bytes.data(), bytes.size()), error);
  if (error) Close();
}

void Connection::OnReply(HttpResponse response) {
  if (phase_ == Phase::kRunning) Write(std::move(response));
}

void Connection::Write(HttpResponse response) {
  Enter(Phase::kWriting);
  caller_.reset();
  manners_.keeps_alive &= !commons_.is_draining;
  head_ = HeadOf(response, manners_.keeps_alive);
  if (!manners_.wants_no_body) body_ = std::move(response.body);
  const std::array pieces{
      asio::const_buffer(head_.data(), head_.size()) +
          std::exchange(is_probed_, false),
      asio::const_buffer(body_.view().data(), body_.size())};
  // Asio's own condition would stop at 64 KB for each call of the system.
  const auto all = [](error_code error, size_t) {
    return error ? 0 : SIZE_MAX;
  };
  asio::async_write(socket_, pieces, all, Then(&Connection::OnWritten));
}

void Connection::OnWritten(error_code error, size_t) {
  body_.Free();
  if (error) return Close();
  if (manners_.keeps_alive) {
    Enter(Phase::kIdle);
    Parse({});
  } else {
    Enter(Phase::kLingering);
    unparsed_.Free();
    socket_.shutdown(Socket::shutdown_send, error);
  }
  if (has_input_ended_) OnEndOfInput();
  Read();
}

}  // namespace sluice::server
