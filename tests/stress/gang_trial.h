#ifndef TESTS_STRESS_GANG_TRIAL_H_
#define TESTS_STRESS_GANG_TRIAL_H_

#include <cstdint>
#include <memory>
#include <string>

#include "scheduler/plan/plan.h"
#include "scheduler/run/workers.h"
#include "tests/stress/generator.h"

namespace sluice::stress {

// Runs the case's requests in lockstep. Members come late, and fail, expire or
// are cancelled at random. The rest must get the bits that they get alone.
std::string TryGang(const Case& c, const std::shared_ptr<const Plan>& plan,
                    Workers& workers, uint64_t seed);

}  // namespace sluice::stress

#endif  // TESTS_STRESS_GANG_TRIAL_H_
