// A request to run a model, apart from the protocol that brought it.

#ifndef RUNTIME_SERVER_INFERENCE_H_
#define RUNTIME_SERVER_INFERENCE_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "scheduler/run/memory_budget.h"
#include "sluice/serving.h"

namespace sluice::server {

struct ModelAddress {
  static absl::StatusOr<ModelAddress> Parse(
      absl::string_view name, std::optional<absl::string_view> version);
  // From a message, where an empty version stands for none.
  static absl::StatusOr<ModelAddress> ParseFields(absl::string_view name,
                                                  absl::string_view version) {
    return Parse(name, version.empty() ? std::nullopt : std::optional(version));
  }

  std::string name;
  std::optional<int64_t> version;
};

// A request's place in a stream.
struct Sequence {
  // 0 and "" stand for none, and 7 is another stream than "7".
  void set_id(uint64_t number);
  absl::Status set_id(absl::string_view text);

  std::string id;  // as errors show it; empty if it is in no stream
  bool start = false;
  bool end = false;
};

struct Inference {
  // Brings the deadline forward. 0 stands for no timeout.
  void set_timeout(uint64_t microseconds);

  ModelAddress model;
  Request request;
  Sequence sequence;
};

// Ignoring one of these would give an answer of another kind than was asked
// for. So they are refused, while other unknown parameters are passed over.
absl::Status CheckParameterName(absl::string_view name);

// Clients reach only what a signature declares. Any other name would show them
// the weights, or have the server compile without end.
absl::StatusOr<const TensorSpec*> SpecNamed(absl::Span<const TensorSpec> specs,
                                            absl::string_view name,
                                            const char* role);

// The only input, or else the only one that is required, or else null.
const TensorSpec* SoleInput(const Signature& signature);

// Bounds the inputs, or the outputs, that one request may list.
absl::Status CheckTensorCount(int64_t count);

// Also refuses a name that is there twice.
absl::Status CheckNames(const Request& request, const Signature& signature);

// A message may quote a name from the request, which can be of any length.
absl::string_view MessageForClient(const absl::Status& error);

// Who waits for an inference. It keeps alive whatever the inputs borrow.
class Caller {
 public:
  explicit Caller(MemoryBudget& budget);
  virtual ~Caller();

  // Puts the response in the protocol's form, and sends nothing yet: a stream
  // moves on only once its step is sure to have an answer.
  virtual absl::Status Encode(const Response& response) = 0;

  // Sends the encoded response or else the error. Only the first call counts.
  void Finish(const absl::Status& status) noexcept;

  Cancellation& cancellation() { return cancellation_; }
  // For the inputs.
  MemoryLease& lease() { return lease_; }

  // Returns once the process has no Caller left.
  static void AwaitAll();

 private:
  virtual void Deliver(const absl::Status& status) = 0;

  // First, so that it is the last to go.
  struct Count {
    Count();
    ~Count();
  } count_;
  Cancellation cancellation_;
  MemoryLease lease_;
  std::atomic<bool> is_finished_ = false;
};

}  // namespace sluice::server

#endif  // RUNTIME_SERVER_INFERENCE_H_
