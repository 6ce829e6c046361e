#ifndef GRAPH_BASE_STATUS_H_
#define GRAPH_BASE_STATUS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define RETURN_IF_ERROR(expression)                                 \
  do {                                                              \
    if (absl::Status maybe_error = (expression); !maybe_error.ok()) \
        [[unlikely]]                                                \
      return maybe_error;                                           \
  } while (false)

#define SLUICE_JOIN_(a, b) a##b
#define SLUICE_JOIN(a, b) SLUICE_JOIN_(a, b)
#define SLUICE_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                               \
  if (!result.ok()) return std::move(result).status();      \
  target = *std::move(result)

#define ASSIGN_OR_RETURN(target, expression) \
  SLUICE_ASSIGN_OR_RETURN(SLUICE_JOIN(result_, __LINE__), target, expression)

namespace sluice {

// An InvalidArgument whose message is the parts joined.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// An Unimplemented: the model is valid, but beyond Sluice.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

// The same status with "context: " before its message. OK stays OK.
inline absl::Status WithContext(const absl::Status& status,
                                const absl::AlphaNum& context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace sluice

#endif  // GRAPH_BASE_STATUS_H_
