// Messages as gRPC carries them.

#ifndef RUNTIME_SERVER_GRPC_WIRE_H_
#define RUNTIME_SERVER_GRPC_WIRE_H_

#include <google/protobuf/message_lite.h>
#include <grpcpp/support/byte_buffer.h>

#include <cstddef>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/server/buffer.h"

namespace sluice::server {

// Gets a method's response, on any thread.
using Answer = std::function<void(absl::StatusOr<grpc::ByteBuffer>)>;

grpc::ByteBuffer Serialize(const google::protobuf::MessageLite& message);

// Without a copy. The memory stays leased until gRPC has sent it.
grpc::ByteBuffer Adopt(Buffer buffer);

// What comes before the `size` bytes of a field of bytes or of a message.
std::string FieldHead(int number, size_t size);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_GRPC_WIRE_H_
