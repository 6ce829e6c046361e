#ifndef RUNTIME_SERVER_HTTP_CONNECTION_H_
#define RUNTIME_SERVER_HTTP_CONNECTION_H_

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <chrono>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "runtime/server/backend.h"
#include "runtime/server/buffer.h"
#include "runtime/server/http/message.h"
#include "runtime/server/http/request_reader.h"

namespace sluice::server {

// One client's socket. Its requests are answered one at a time, and it is read
// meanwhile, which is how a run learns that nobody waits for it. All methods
// belong to the thread of the io_context.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Clock = std::chrono::steady_clock;
  using Executor = boost::asio::io_context::executor_type;
  using Socket = boost::asio::ip::tcp::socket::rebind_executor<Executor>::other;
  using List = std::list<std::shared_ptr<Connection>>;

  // What the connections of a server share.
  struct Commons {
    Backend& backend;
    // From the one that was heard of longest ago. Closing takes one out.
    List open;
    bool is_draining = false;
    // Holds the bulk of a large body on its way from the socket.
    std::vector<char> scratch = std::vector<char>(256 << 10);
  };

  static std::shared_ptr<Connection> Open(Socket socket, Commons& commons);
  Connection(Socket socket, Commons& commons);

  // Whether its request was accepted and is not yet answered in full.
  bool is_owed_an_answer() const {
    return phase_ == Phase::kRunning || phase_ == Phase::kWriting;
  }

  // Gives up on what has taken too long.
  void CheckTime(Clock::time_point now);
  // Answers with `error` in place of whatever else was due, and then closes.
  void Refuse(HttpResponse error);
  void Close();

 private:
  enum class Phase { kIdle, kReading, kRunning, kWriting, kLingering, kClosed };

  // A completion handler that calls `method` unless the socket has been closed.
  template <typename Method>
  auto Then(Method method);

  void Enter(Phase phase);
  Clock::duration TimeAllowed() const;

  void Read();
  void OnRead(boost::system::error_code error, size_t size);
  void Take(absl::string_view bytes);
  void Parse(absl::string_view bytes);
  void Run();
  void OnEndOfInput();
  void ProbeClient();
  void OnClientGone(boost::system::error_code error);
  void SendNow(absl::string_view bytes);

  void OnReply(HttpResponse response);
  void Write(HttpResponse response);
  void OnWritten(boost::system::error_code error, size_t size);
  void CancelRun();

  Socket socket_;
  Commons& commons_;
  List::iterator place_;
  Phase phase_ = Phase::kIdle;
  Clock::time_point since_;

  std::array<char, 2048> inbox_;
  bool is_read_pending_ = false;
  bool has_input_ended_ = false;
  Buffer unparsed_;
  std::optional<RequestReader> reader_;

  Manners manners_;
  std::weak_ptr<Caller> caller_;
  bool is_probed_ = false;  // so the answer's first byte has been sent
  std::string head_;
  Buffer body_;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_HTTP_CONNECTION_H_
