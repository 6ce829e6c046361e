#include "runtime/server/http/http_server.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <chrono>
#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "runtime/server/address.h"
#include "runtime/server/http/connection.h"

namespace sluice::server {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using Clock = Connection::Clock;
using namespace std::chrono_literals;

// Takes all the descriptors that the process may have, and leaves some of them
// for models' files and for gRPC.
size_t RaiseConnectionLimit() {
  constexpr rlim_t kMost = 100'000;  // at 3 KB each
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  getrlimit(RLIMIT_NOFILE, &files);
  return std::min(kMost, files.rlim_cur - files.rlim_cur / 4);
}

class AsioServer final : public HttpServer {
 public:
  explicit AsioServer(Backend& backend) : commons_{backend} {}
  // Sockets must go before their io_context.
  ~AsioServer() override { commons_.open.clear(); }

  // Throws boost::system::system_error.
  void Bind(const std::string& host, int port) {
    const tcp::endpoint endpoint =
        *tcp::resolver(io_)
             .resolve(host, absl::StrCat(port), tcp::resolver::passive)
             .begin();
    acceptor_.open(endpoint.protocol());
    acceptor_.set_option(tcp::acceptor::reuse_address(true));
    acceptor_.bind(endpoint);
    acceptor_.listen();
    acceptor_.non_blocking(true);
    address_ = HostAndPort(host, acceptor_.local_endpoint().port());
  }

  std::string address() const override { return address_; }

  void Serve() override {
    const auto work = asio::make_work_guard(io_);
    while (!is_stopping_) Turn(1s);

    commons_.is_draining = true;
    // These clients have been told by the system that they are connected.
    WhileMemoryLasts([&] { AcceptWaiting(); });
    error_code ignored;
    acceptor_.close(ignored);
    // A request that waits in its socket must not be taken for silence.
    io_.restart();
    WhileMemoryLasts([&] { io_.poll(); });
    DrainFor(absl::ToChronoSeconds(kDrainTime));
    ForEachConnection([](Connection& connection) {
      connection.Refuse(ErrorResponse(503, "the server is stopping"));
    });
    DrainFor(1s);
    ForEachConnection([](Connection& connection) { connection.Close(); });
  }

  void Stop() override {
    is_stopping_ = true;
    io_.stop();
  }

 private:
  // What is left undone is done in a later turn, or times out.
  template <typename Work>
  static void WhileMemoryLasts(Work work) {
    try {
      work();
    } catch (const std::bad_alloc&) {
      return;
    }
  }

  template <typename Visit>
  void ForEachConnection(Visit visit) {
    // A visit may move its connection to the back, or take it out.
    auto next = commons_.open.begin();
    for (size_t left = commons_.open.size(); left > 0; --left) {
      const std::shared_ptr<Connection> connection = *next++;
      WhileMemoryLasts([&] { visit(*connection); });
    }
  }

  void Turn(Clock::duration length) {
    WhileMemoryLasts([&] {
      if (!is_awaiting_clients_ && acceptor_.is_open()) AwaitClients();
      io_.run_for(length);
    });
    const Clock::time_point now = Clock::now();
    ForEachConnection(
        [now](Connection& connection) { connection.CheckTime(now); });
  }

  void DrainFor(Clock::duration time) {
    const Clock::time_point end = Clock::now() + time;
    while (!commons_.open.empty() && Clock::now() < end) {
      io_.restart();
      Turn(20ms);
    }
  }

  void AwaitClients() {
    acceptor_.async_wait(tcp::acceptor::wait_read, [this](error_code error) {
      is_awaiting_clients_ = false;
      if (!error && AcceptWaiting()) AwaitClients();
    });
    is_awaiting_clients_ = true;
  }

  // Returns false if there is no use in trying again at once.
  bool AcceptWaiting() {
    for (int i = 0; i < tcp::acceptor::max_listen_connections; ++i) {
      error_code error;
      Connection::Socket socket = acceptor_.accept(io_.get_executor(), error);
      if (error == asio::error::would_block) break;
      if (error) return error == asio::error::no_descriptors && MakeRoom();
      const bool fits = commons_.open.size() < max_connections_ || MakeRoom();
      const auto connection = Connection::Open(std::move(socket), commons_);
      if (!fits) connection->Refuse(ErrorResponse(503, "too many connections"));
    }
    return true;
  }

  // Closes the connection that has been silent longest, so that no number of
  // silent ones keeps a probe out.
  bool MakeRoom() {
    const auto oldest =
        std::ranges::find_if_not(commons_.open, &Connection::is_owed_an_answer);
    if (oldest == commons_.open.end()) return false;
    std::shared_ptr(*oldest)->Close();
    return true;
  }

  Connection::Commons commons_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_{io_};
  std::string address_;
  const size_t max_connections_ = RaiseConnectionLimit();
  bool is_awaiting_clients_ = false;
  std::atomic<bool> is_stopping_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Listen(
    const std::string& host, int port, Backend& backend) {
  try {
    auto server = std::make_unique<AsioServer>(backend);
    server->Bind(host, port);
    return server;
  } catch (const boost::system::system_error& error) {
    return CannotListen(host, port, error.code().message());
  }
}

}  // namespace sluice::server
