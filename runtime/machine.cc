#include "runtime/machine.h"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <thread>
#include <vector>

#include "absl/strings/str_split.h"

namespace sluice {
namespace {

// The folders of this process's control groups and of their ancestors.
std::vector<std::string> GroupFolders(const std::string& root) {
  std::vector<std::string> folders;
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
      folders.push_back(mount + path);
    }
  }
  return folders;
}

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

// The number after the word `key` in a file, or else at its start.
std::optional<size_t> NumberIn(const std::string& path,
                               const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  size_t number;
  return file >> number ? std::optional(number) : std::nullopt;
}

size_t Remainder(size_t limit, size_t used) {
  return limit - std::min(limit, used);
}

size_t FreeInGroup(const std::string& folder) {
  static constexpr struct {
    const char *limit, *usage, *active_files, *inactive_files;
  } kVersions[] = {
      {"/memory.max", "/memory.current", "active_file", "inactive_file"},
      {"/memory.limit_in_bytes", "/memory.usage_in_bytes", "total_active_file",
       "total_inactive_file"}};
  for (const auto& names : kVersions) {
    const std::optional<size_t> limit = NumberIn(folder + names.limit);
    if (!limit) continue;
    // The usage includes cached files, which the kernel drops when it must.
    const std::string stat = folder + "/memory.stat";
    const size_t files = NumberIn(stat, names.active_files).value_or(0) +
                         NumberIn(stat, names.inactive_files).value_or(0);
    const size_t usage = NumberIn(folder + names.usage).value_or(0);
    return Remainder(*limit, Remainder(usage, files));
  }
  return SIZE_MAX;
}

}  // namespace

std::optional<int> CpuQuota(const std::string& root) {
  std::optional<int> tightest;
  for (const std::string& folder : GroupFolders(root)) {
    const std::optional<int> quota = QuotaOfGroup(folder);
    if (quota && (!tightest || quota < tightest)) tightest = quota;
  }
  return tightest;
}

size_t FreeMemory(const std::string& root) {
  rlimit address_space = {RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &address_space);
  size_t least = Remainder(
      address_space.rlim_cur,
      NumberIn(root + "proc/self/status", "VmSize:").value_or(0) << 10);
  if (const auto kib = NumberIn(root + "proc/meminfo", "MemAvailable:"))
    least = std::min(least, *kib << 10);
  for (const std::string& folder : GroupFolders(root))
    least = std::min(least, FreeInGroup(folder));
  return least;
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
