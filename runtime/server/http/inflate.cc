#include "runtime/server/http/inflate.h"

#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <utility>

#include "graph/base/status.h"

namespace sluice::server {

absl::StatusOr<Buffer> Inflate(const Buffer& compressed, size_t limit) {
  if (!std::in_range<int>(compressed.size())) {
    return Invalid("a compressed body must be below 2 GB");
  }
  google::protobuf::io::ArrayInputStream input(
      compressed.view().data(), static_cast<int>(compressed.size()));
  google::protobuf::io::GzipInputStream stream(&input);
  Buffer plain(compressed.budget());
  const void* piece;
  int size;
  bool is_whole = false;
  while (plain.size() <= limit && stream.Next(&piece, &size)) {
    plain.Append(absl::string_view(static_cast<const char*>(piece), size));
    RETURN_IF_ERROR(plain.status());
    is_whole = stream.ZlibErrorCode() == Z_STREAM_END;
  }
  if (plain.size() <= limit && (!is_whole || stream.ZlibErrorCode() < 0)) {
    return Invalid("the compressed body is cut short or malformed");
  }
  return plain;
}

}  // namespace sluice::server
