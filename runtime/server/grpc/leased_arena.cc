#include "runtime/server/grpc/leased_arena.h"

#include <grpcpp/support/proto_buffer_reader.h>

#include <functional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "graph/base/status.h"

namespace sluice::server {
namespace {

// Hands out small pieces, and ends early when `may_go_on` says so.
class MeteredReader final : public grpc::ProtoBufferReader {
 public:
  MeteredReader(grpc::ByteBuffer& bytes, std::function<bool()> may_go_on)
      : ProtoBufferReader(&bytes), may_go_on_(std::move(may_go_on)) {}

  bool Next(const void** data, int* size) override {
    constexpr int kPiece = 32 << 10;
    if (!may_go_on_() || !ProtoBufferReader::Next(data, size)) return false;
    if (*size > kPiece) BackUp(std::exchange(*size, kPiece) - kPiece);
    return true;
  }

 private:
  std::function<bool()> may_go_on_;
};

}  // namespace

absl::Status LeasedArena::Parse(grpc::ByteBuffer& bytes,
                                google::protobuf::MessageLite& message) {
  const absl::Cleanup clear = [&] { bytes.Clear(); };
  // The text of strings is outside the arena.
  const size_t text = bytes.Length();
  absl::Status room;
  const auto lease = [&] {
    if (room.ok()) room = lease_.GrowTo(text + arena_.SpaceAllocated());
    return room.ok();
  };
  MeteredReader reader(bytes, lease);
  const bool is_parsed =
      reader.status().ok() && message.ParseFromZeroCopyStream(&reader);
  if (!lease()) return room;
  if (!is_parsed) return Invalid("the request is no ", message.GetTypeName());
  return absl::OkStatus();
}

}  // namespace sluice::server
