#include "runtime/machine.h"

#include <malloc.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"

namespace sluice {
namespace {

// A version 2 group has "max 100000" where there is no quota, and version 1 has
// -1.
std::optional<int> QuotaOfGroup(const std::string& folder) {
  double quota = 0;
  double period = 0;
  std::ifstream(folder + "/cpu.max") >> quota >> period;
  std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
  std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::ceil(quota / period));
}

}  // namespace

std::optional<int> CpuQuota(const std::string& root) {
  std::optional<int> tightest;
  std::ifstream groups(root + "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // id:controllers:path
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::string mount = root + "sys/fs/cgroup/" + fields[1];
    // In a container the path may name folders that only the host can see.
    for (std::string path = fields[2] + "/"; path.starts_with('/');) {
      path.resize(path.rfind('/'));
      const std::optional<int> quota = QuotaOfGroup(mount + path);
      if (quota && (!tightest || quota < tightest)) tightest = quota;
    }
  }
  return tightest;
}

int UsableProcessors() {
  cpu_set_t mask;
  const int allowed =
      sched_getaffinity(0, sizeof mask, &mask) == 0
          ? CPU_COUNT(&mask)
          : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(allowed, CpuQuota("/").value_or(allowed)));
}

void ReturnFreedMemory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace sluice
