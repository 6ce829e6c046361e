// Fuzz targets for what callers and clients send.

#ifndef TESTS_STRESS_FUZZ_INTERFACES_H_
#define TESTS_STRESS_FUZZ_INTERFACES_H_

#include "absl/strings/string_view.h"

namespace sluice::stress {

// The bytes of a connection.
void FuzzHttp(absl::string_view bytes);
// A message, which each method gets in turn.
void FuzzGrpc(absl::string_view message);
// Choices of calls of the C interface, and of their arguments. Pointers are
// valid for what they claim to hold, and all else is arbitrary.
void FuzzCArguments(absl::string_view choices);

}  // namespace sluice::stress

#endif  // TESTS_STRESS_FUZZ_INTERFACES_H_
