#ifndef RUNTIME_SERVER_ADDRESS_H_
#define RUNTIME_SERVER_ADDRESS_H_

#include <string>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace sluice::server {

// As in "127.0.0.1:8000" or "[::1]:8000".
inline std::string HostAndPort(absl::string_view host, int port) {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

inline absl::Status CannotListen(absl::string_view host, int port,
                                 absl::string_view reason) {
  return absl::UnavailableError(
      absl::StrCat("cannot listen on ", host, " port ", port, ": ", reason));
}

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_ADDRESS_H_
