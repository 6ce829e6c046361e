#ifndef RUNTIME_SERVER_HTTP_INFLATE_H_
#define RUNTIME_SERVER_HTTP_INFLATE_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "runtime/server/buffer.h"

namespace sluice::server {

// Undoes gzip or deflate. It stops soon after the result has passed `limit`.
absl::StatusOr<Buffer> Inflate(const Buffer& compressed, size_t limit);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_HTTP_INFLATE_H_
