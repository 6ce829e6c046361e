#ifndef RUNTIME_SERVER_JSON_PROTO_JSON_H_
#define RUNTIME_SERVER_JSON_PROTO_JSON_H_

#include <google/protobuf/message.h>

#include <string>

namespace sluice::server {

// The JSON that the Open Inference Protocol gives a message. Protobuf's own
// would put 64-bit integers, and so every shape, in quotes.
std::string ProtoJson(const google::protobuf::Message& message);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_JSON_PROTO_JSON_H_
