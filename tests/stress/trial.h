// Runs a case through the product in several ways, and judges the results.

#ifndef TESTS_STRESS_TRIAL_H_
#define TESTS_STRESS_TRIAL_H_

#include <cstdint>
#include <string>

#include "tests/stress/generator.h"

namespace sluice::stress {

// Compiles the case optimised and not, with grains, threads and faults that
// the seed chooses. Returns the first mismatch as "kind: details", or nothing.
std::string Try(const Case& c, uint64_t seed);

}  // namespace sluice::stress

#endif  // TESTS_STRESS_TRIAL_H_
