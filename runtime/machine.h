// What Sluice asks of the operating system.

#ifndef RUNTIME_MACHINE_H_
#define RUNTIME_MACHINE_H_

#include <cstddef>
#include <optional>
#include <string>

namespace sluice {

// The processors in the affinity mask, but no more than the CPU quota.
int UsableProcessors();

// The tightest CPU quota of this process's control groups (version 1 or 2) and
// their ancestors, rounded up. `root` stands for "/".
std::optional<int> CpuQuota(const std::string& root);

// The bytes that this process can still take: the least of what the machine has
// available, and what its control groups and its address space limit leave.
size_t FreeMemory(const std::string& root = "/");

// Has the allocator give the pages that it holds free back to the system.
void ReturnFreedMemory();

}  // namespace sluice

#endif  // RUNTIME_MACHINE_H_
