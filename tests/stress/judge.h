#ifndef TESTS_STRESS_JUDGE_H_
#define TESTS_STRESS_JUDGE_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "tests/stress/generator.h"

namespace sluice::stress {

// Returns nothing if a run ended as one of the request's outcomes allows, and
// `also` has nothing against that outcome. Otherwise "kind: details".
std::string Judge(
    const Graph& graph, const Request& request, const absl::Status& status,
    const std::vector<Tensor>& results,
    absl::FunctionRef<std::string(const Outcome&)> also = [](const Outcome&) {
      return "";
    });

}  // namespace sluice::stress

#endif  // TESTS_STRESS_JUDGE_H_
