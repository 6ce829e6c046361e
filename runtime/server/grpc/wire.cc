#include "runtime/server/grpc/wire.h"

#include <google/protobuf/io/coded_stream.h>

#include <cstdint>
#include <string>
#include <utility>

namespace sluice::server {

grpc::ByteBuffer Serialize(const google::protobuf::MessageLite& message) {
  const grpc::Slice slice(message.SerializeAsString());
  return {&slice, 1};
}

grpc::ByteBuffer Adopt(Buffer buffer) {
  auto* const owner = new Buffer(std::move(buffer));
  const grpc::Slice slice(
      const_cast<char*>(owner->view().data()), owner->size(),
      [](void* owned) { delete static_cast<Buffer*>(owned); }, owner);
  return {&slice, 1};
}

std::string FieldHead(int number, size_t size) {
  using Output = google::protobuf::io::CodedOutputStream;
  constexpr int kLengthDelimited = 2;
  uint8_t head[16];
  uint8_t* end = Output::WriteTagToArray(number << 3 | kLengthDelimited, head);
  end = Output::WriteVarint64ToArray(size, end);
  return {head, end};
}

}  // namespace sluice::server
