#ifndef RUNTIME_SERVER_GRPC_LEASED_ARENA_H_
#define RUNTIME_SERVER_GRPC_LEASED_ARENA_H_

#include <google/protobuf/arena.h>
#include <google/protobuf/message_lite.h>
#include <grpcpp/support/byte_buffer.h>

#include "absl/status/status.h"
#include "scheduler/run/memory_budget.h"

namespace sluice::server {

// Holds a client's message within a budget. Two bytes on the wire can become a
// hundred in memory, so the lease grows while the message is parsed.
class LeasedArena {
 public:
  explicit LeasedArena(MemoryBudget& budget) : lease_(&budget) {}

  template <typename Message>
  Message& New() {
    return *google::protobuf::Arena::CreateMessage<Message>(&arena_);
  }

  // `message` is from New. Empties `bytes`.
  absl::Status Parse(grpc::ByteBuffer& bytes,
                     google::protobuf::MessageLite& message);

 private:
  MemoryLease lease_;
  google::protobuf::Arena arena_;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_GRPC_LEASED_ARENA_H_
