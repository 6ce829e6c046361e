#ifndef RUNTIME_SERVER_PROTOCOL_TYPES_H_
#define RUNTIME_SERVER_PROTOCOL_TYPES_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sluice/tensor.h"

namespace sluice::server {

// What each protocol calls a dtype.
struct ProtocolType {
  DType dtype;
  const char* open_inference;
  const char* tensorflow;
};

// Its dtype is kUnknown if the protocols have none such.
const ProtocolType& ProtocolTypeOf(DType dtype);

// From and to the Open Inference Protocol's names.
absl::StatusOr<DType> ParseDatatype(absl::string_view name);
absl::StatusOr<const char*> DatatypeOf(DType dtype);

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_PROTOCOL_TYPES_H_
