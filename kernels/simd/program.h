// A series of arithmetic ops on a few floats each, in one call. At such sizes a
// call for each op costs several times its work.

#ifndef KERNELS_SIMD_PROGRAM_H_
#define KERNELS_SIMD_PROGRAM_H_

#include <cstddef>
#include <cstdint>
#include <optional>

namespace sluice {
struct Op;
}  // namespace sluice

namespace sluice::simd {

// Beyond this, the work hides the call.
inline constexpr int64_t kMaxProgramLength = 64;

// None unless a program can do `op`. A repeated operand is one float.
std::optional<uint32_t> InstructionFor(const Op& op, bool repeats_a,
                                       bool repeats_b);

// Instruction i computes `length` floats from the first two of the addresses
// at 3 * i into the third. The results have the bits of the ops' own rows.
using Program = void (*)(const uint32_t* instructions, size_t count,
                         void* const* addresses, size_t length);

// For this CPU.
Program FindProgram(int64_t length);

}  // namespace sluice::simd

#endif  // KERNELS_SIMD_PROGRAM_H_
