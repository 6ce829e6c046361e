// The stated limits. Past one, the answer is a quick ResourceExhausted or
// InvalidArgument. docs/robustness.md lists them for users.

#ifndef GRAPH_BASE_LIMITS_H_
#define GRAPH_BASE_LIMITS_H_

#include <cstdint>

namespace sluice {

// Nodes in one graph, after functions are inlined and ops lowered.
inline constexpr int kMaxNodes = 2'000'000;
// Outputs of one node.
inline constexpr int kMaxOutputs = 65'536;
inline constexpr int kMaxRank = 16;
// Loops, branches and function calls inside one another.
inline constexpr int kMaxNesting = 100;
// Also bounds every dimension, and the product of those that are not zero, so
// that strides of empty tensors do not overflow.
inline constexpr int64_t kMaxTensorBytes = int64_t{1} << 36;

}  // namespace sluice

#endif  // GRAPH_BASE_LIMITS_H_
