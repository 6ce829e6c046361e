#ifndef TESTS_STRESS_FUZZ_MUTATE_MESSAGE_H_
#define TESTS_STRESS_FUZZ_MUTATE_MESSAGE_H_

#include <cstdint>
#include <string>

namespace sluice::stress {

// Changes one field, at any depth, of a serialised protocol buffer, and keeps
// the lengths around it right. Most changes to raw bytes would not get past the
// parser. Returns false if `message` is not one.
bool MutateMessage(std::string& message, uint64_t seed);

}  // namespace sluice::stress

#endif  // TESTS_STRESS_FUZZ_MUTATE_MESSAGE_H_
