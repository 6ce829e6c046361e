#ifndef TESTS_STRESS_STREAM_TRIAL_H_
#define TESTS_STRESS_STREAM_TRIAL_H_

#include <cstdint>
#include <string>

#include "runtime/compiler.h"
#include "tests/stress/generator.h"

namespace sluice::stress {

// If the case has state, loads `graph` as a model and takes steps of streams
// that fork, are fed new state, and fail between their good steps.
std::string TryStreams(const Case& c, Graph graph, const Compiler& compiler,
                       uint64_t seed);

}  // namespace sluice::stress

#endif  // TESTS_STRESS_STREAM_TRIAL_H_
