#ifndef TESTS_STRESS_SHRINK_H_
#define TESTS_STRESS_SHRINK_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "tests/stress/generator.h"

namespace sluice::stress {

// Removes fetches, edges and nodes for as long as the case is a fair test and
// still fails, or until the deadline.
Case Shrink(Case c, absl::FunctionRef<bool(const Case&)> still_fails,
            absl::Time deadline);

// One line for each node, and then the requests.
std::string Describe(const Case& c);

}  // namespace sluice::stress

#endif  // TESTS_STRESS_SHRINK_H_
