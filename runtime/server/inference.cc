#include "runtime/server/inference.h"

#include <algorithm>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "graph/base/status.h"
#include "runtime/boundary.h"
#include "runtime/serving/layout.h"
#include "runtime/signatures.h"

namespace sluice::server {
namespace {

constexpr size_t kMaxSequenceIdBytes = 256;

constinit std::atomic<int64_t> live_callers = 0;

}  // namespace

absl::StatusOr<ModelAddress> ModelAddress::Parse(
    absl::string_view name, std::optional<absl::string_view> version) {
  ModelAddress address{std::string{name}};
  if (version) {
    address.version = serving::ParseVersion(*version);
    if (!address.version) return Invalid("a version must be a number");
  }
  return address;
}

void Sequence::set_id(uint64_t number) {
  id = number == 0 ? "" : absl::StrCat(number);
}

absl::Status Sequence::set_id(absl::string_view text) {
  if (text.size() > kMaxSequenceIdBytes) {
    return Invalid("'sequence_id' is longer than ", kMaxSequenceIdBytes,
                   " bytes");
  }
  id = text.empty() ? "" : absl::StrCat("'", absl::CEscape(text), "'");
  return absl::OkStatus();
}

void Inference::set_timeout(uint64_t microseconds) {
  if (microseconds == 0) return;
  request.deadline = std::min(
      request.deadline,
      absl::Now() + absl::Microseconds(static_cast<double>(microseconds)));
}

absl::Status CheckParameterName(absl::string_view name) {
  if (name == "classification" || name == "shared_memory_region") {
    return Unsupported("the parameter '", name, "' is not supported");
  }
  return absl::OkStatus();
}

absl::StatusOr<const TensorSpec*> SpecNamed(absl::Span<const TensorSpec> specs,
                                            absl::string_view name,
                                            const char* role) {
  for (const TensorSpec& spec : specs) {
    if (spec.name == name) return &spec;
  }
  return Invalid("there is no ", role, " '", name.substr(0, 200),
                 "'; the model has ", absl::StrJoin(NamesOf(specs), ", "));
}

const TensorSpec* SoleInput(const Signature& signature) {
  const std::vector<TensorSpec>& specs = signature.inputs;
  if (specs.size() != 1 &&
      std::ranges::count(specs, false, &TensorSpec::optional) != 1) {
    return nullptr;
  }
  return &*std::ranges::min_element(specs, {}, &TensorSpec::optional);
}

absl::Status CheckTensorCount(int64_t count) {
  constexpr int kMost = 10'000;
  if (count <= kMost) return absl::OkStatus();
  return Invalid("a request may list ", kMost, " tensors, not ", count);
}

absl::Status CheckNames(const Request& request, const Signature& signature) {
  std::vector<const TensorSpec*> seen;
  const auto check = [&](absl::Span<const TensorSpec> specs,
                         const std::string& name, const char* role,
                         const char* verb) -> absl::Status {
    ASSIGN_OR_RETURN(const TensorSpec* spec, SpecNamed(specs, name, role));
    if (std::ranges::count(seen, spec) > 0) {
      return Invalid(role, " '", name, "' is ", verb, " twice");
    }
    seen.push_back(spec);
    return absl::OkStatus();
  };
  for (const NamedTensor& input : request.inputs) {
    RETURN_IF_ERROR(check(signature.inputs, input.name, "input", "given"));
  }
  for (const std::string& output : request.outputs) {
    RETURN_IF_ERROR(check(signature.outputs, output, "output", "asked for"));
  }
  return absl::OkStatus();
}

absl::string_view MessageForClient(const absl::Status& error) {
  // gRPC escapes it into a header, where clients take 8 KiB in all.
  constexpr size_t kLongest = 2048;
  return error.message().substr(0, kLongest);
}

Caller::Count::Count() { ++live_callers; }
Caller::Count::~Count() { --live_callers; }

Caller::Caller(MemoryBudget& budget) : lease_(&budget) {}
Caller::~Caller() = default;

void Caller::Finish(const absl::Status& status) noexcept {
  if (is_finished_.exchange(true)) return;
  // If not even this can be had, the transport's own timeout ends the wait.
  WithoutExceptions([&] {
    Deliver(status);
    return absl::OkStatus();
  }).IgnoreError();
}

void Caller::AwaitAll() {
  while (live_callers > 0) absl::SleepFor(absl::Milliseconds(1));
}

}  // namespace sluice::server
