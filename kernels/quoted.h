#ifndef KERNELS_QUOTED_H_
#define KERNELS_QUOTED_H_

#include <string>

#include "absl/strings/string_view.h"

namespace sluice {

// The start of a user's string, escaped and in quotes, for a message.
std::string Quoted(absl::string_view text);

}  // namespace sluice

#endif  // KERNELS_QUOTED_H_
