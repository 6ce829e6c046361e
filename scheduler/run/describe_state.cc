#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "scheduler/run/executor.h"

namespace sluice {

std::string Executor::DescribeState() const {
  std::string text = absl::StrCat(failed() ? "has failed" : "has not failed",
                                  in_gang() ? ", in a gang" : "", "\n");
  const auto describe = [&](const Iteration& iteration) {
    const auto count = [](std::string* out, const auto& counter) {
      absl::StrAppend(out, counter.load());
    };
    absl::StrAppend(&text, "  iteration ", iteration.number, " of ",
                    iteration.frame ? "a loop" : "the root", ": ",
                    iteration.outstanding.load(), " outstanding, counters [",
                    absl::StrJoin(iteration.counters, " ", count), "], trips [",
                    absl::StrJoin(iteration.trips, " "), "]\n");
  };
  if (root_) describe(*root_);
  frames_.ForEachOpenIteration(describe);
  return text;
}

}  // namespace sluice
