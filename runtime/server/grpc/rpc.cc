#include "runtime/server/grpc/rpc.h"

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "graph/base/status.h"
#include "runtime/boundary.h"
#include "runtime/server/grpc/methods.h"

namespace sluice::server {
namespace {

// Requests of one call that may run or wait. Later ones stay with the client.
constexpr size_t kMaxInFlight = 64;

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string{MessageForClient(status)}};
}

// The requests of a call start in the order they came, and are answered in it.
// gRPC runs no reaction inside a Start or a Finish, so those go under the lock.
class Rpc final : public grpc::ServerGenericBidiReactor,
                  public std::enable_shared_from_this<Rpc> {
 public:
  Rpc(Backend& backend, const grpc::GenericCallbackServerContext& context)
      : backend_(backend),
        method_(context.method()),
        deadline_(absl::FromChrono(context.deadline())),
        is_streaming_(IsStreaming(method_)) {}

  void Begin() {
    const std::lock_guard lock(mutex_);
    self_ = shared_from_this();
    Proceed();
  }

 private:
  struct Slot {
    std::weak_ptr<Caller> caller;
    std::optional<absl::StatusOr<grpc::ByteBuffer>> response;
  };

  void OnReadDone(bool ok) override {
    const absl::Status started =
        ok ? WithoutExceptions([&] { return StartRequest(); })
           : absl::OkStatus();
    const std::lock_guard lock(mutex_);
    is_reading_ = false;
    has_last_request_ = !ok || !is_streaming_;
    if (!started.ok()) End(started);
    Proceed();
  }

  absl::Status StartRequest() {
    const auto slot = std::make_shared<Slot>();
    std::unique_lock lock(mutex_);
    if (is_ended_) return absl::OkStatus();
    slots_.push_back(slot);
    lock.unlock();

    const std::weak_ptr<Caller> caller =
        Invoke(backend_, method_, request_, deadline_,
               [self = shared_from_this(),
                slot](absl::StatusOr<grpc::ByteBuffer> response) {
                 const std::lock_guard lock(self->mutex_);
                 slot->response = std::move(response);
                 self->Proceed();
               });
    lock.lock();
    slot->caller = caller;
    if (is_ended_) Cancel(*slot);
    return absl::OkStatus();
  }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    is_writing_ = false;
    slots_.pop_front();
    if (!ok) End(absl::CancelledError());
    Proceed();
  }

  void OnCancel() override {
    const std::lock_guard lock(mutex_);
    End(absl::CancelledError());
  }

  void OnDone() override {
    std::shared_ptr<Rpc> self;  // dropped after the lock
    const std::lock_guard lock(mutex_);
    self = std::move(self_);
  }

  // Starts whatever can be started.
  void Proceed() {
    if (is_ended_) return;
    if (!is_writing_ && !slots_.empty() && slots_.front()->response) {
      const absl::StatusOr<grpc::ByteBuffer>& next = *slots_.front()->response;
      if (!next.ok()) return End(next.status());
      if (!is_streaming_) {
        is_ended_ = true;
        return StartWriteAndFinish(&*next, {}, grpc::Status::OK);
      }
      is_writing_ = true;
      StartWrite(&*next);
    }
    if (has_last_request_) {
      if (!slots_.empty()) return;
      End(is_streaming_ ? absl::OkStatus() : Invalid("there is no request"));
    } else if (!is_reading_ && slots_.size() < kMaxInFlight) {
      is_reading_ = true;
      StartRead(&request_);
    }
  }

  void End(const absl::Status& status) {
    if (std::exchange(is_ended_, true)) return;
    for (const std::shared_ptr<Slot>& slot : slots_) Cancel(*slot);
    Finish(ToGrpc(status));
  }

  static void Cancel(const Slot& slot) {
    if (const auto caller = slot.caller.lock()) caller->cancellation().Cancel();
  }

  Backend& backend_;
  const std::string method_;
  const absl::Time deadline_;
  const bool is_streaming_;
  grpc::ByteBuffer request_;  // belongs to the read

  std::mutex mutex_;
  std::shared_ptr<Rpc> self_;
  std::deque<std::shared_ptr<Slot>> slots_;
  bool is_reading_ = false;
  bool is_writing_ = false;
  bool has_last_request_ = false;
  bool is_ended_ = false;
};

}  // namespace

grpc::ServerGenericBidiReactor* StartRpc(
    Backend& backend, grpc::GenericCallbackServerContext& context) {
  const auto rpc = WithoutExceptions([&] {
    return absl::StatusOr<std::shared_ptr<Rpc>>(
        std::make_shared<Rpc>(backend, context));
  });
  // gRPC then fails the call by itself.
  if (!rpc.ok()) return nullptr;
  (*rpc)->Begin();
  return rpc->get();
}

}  // namespace sluice::server
