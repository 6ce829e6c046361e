#include "runtime/server/raw_tensors.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>

#include "graph/base/limits.h"
#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"

namespace sluice::server {
namespace {

using StringLength = uint32_t;

absl::StatusOr<Tensor> StringsFromRaw(const Shape& shape, absl::string_view raw,
                                      MemoryLease& lease) {
  const auto mismatch = [&shape, size = raw.size()] {
    return Invalid(size, " bytes of binary data are not string",
                   ShapeString(shape));
  };
  if (NumElements(shape) > raw.size() / sizeof(StringLength)) return mismatch();
  RETURN_IF_ERROR(lease.Add(raw.size()));
  ASSIGN_OR_RETURN(Tensor tensor, AllocateLeased(DType::kString, shape, lease));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    StringLength length;
    if (raw.size() < sizeof(length)) return mismatch();
    std::memcpy(&length, raw.data(), sizeof(length));
    raw.remove_prefix(sizeof(length));
    if (raw.size() < length) return mismatch();
    tensor.mutable_data<std::string>()[i].assign(raw.data(), length);
    raw.remove_prefix(length);
  }
  if (!raw.empty()) return mismatch();
  return tensor;
}

}  // namespace

absl::Status CheckClaimedRank(int64_t rank) {
  if (rank <= kMaxRank) return absl::OkStatus();
  return Invalid("a tensor may have ", kMaxRank, " dimensions, not ", rank);
}

absl::Status CheckClaimedShape(DType dtype, const Shape& shape) {
  const auto bytes = CheckedBytes(dtype, shape);
  // Not ResourceExhausted, which would tell the client to try again.
  return bytes.ok() ? absl::OkStatus() : Invalid(bytes.status().message());
}

absl::StatusOr<Tensor> AllocateLeased(DType dtype, const Shape& shape,
                                      MemoryLease& lease) {
  ASSIGN_OR_RETURN(const size_t bytes, CheckedBytes(dtype, shape));
  RETURN_IF_ERROR(lease.Add(bytes));
  return AllocateTensor(dtype, shape);
}

absl::StatusOr<Tensor> TensorFromRaw(DType dtype, const Shape& shape,
                                     absl::string_view raw,
                                     MemoryLease& lease) {
  if (dtype == DType::kString) return StringsFromRaw(shape, raw, lease);
  const size_t bytes = NumElements(shape) * DTypeSize(dtype);
  if (raw.size() != bytes) {
    return Invalid(NameOf(dtype), ShapeString(shape), " takes ", bytes,
                   " bytes, not ", raw.size());
  }
  if (dtype == DType::kBool &&
      std::ranges::any_of(raw, [](uint8_t byte) { return byte > 1; })) {
    return Invalid("a BOOL must be 0 or 1");
  }
  return Tensor::View(dtype, raw.data(), shape);
}

absl::StatusOr<size_t> RawSize(const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) return tensor.bytes();
  size_t size = 0;
  for (const std::string& text : tensor.values<std::string>()) {
    if (!std::in_range<StringLength>(text.size())) {
      return Invalid("a string is too long for the protocol");
    }
    size += sizeof(StringLength) + text.size();
  }
  return size;
}

void AppendRaw(const Tensor& tensor, Buffer& raw) {
  if (tensor.dtype() != DType::kString) {
    raw.Append(absl::string_view(tensor.data<char>(), tensor.bytes()));
  }
  for (const std::string& text : tensor.values<std::string>()) {
    const StringLength length = text.size();
    raw.Append(absl::string_view(reinterpret_cast<const char*>(&length),
                                 sizeof(length)),
               text);
  }
}

}  // namespace sluice::server
