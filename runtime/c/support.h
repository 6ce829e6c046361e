// What the functions of <sluice/c_api.h> share: the C++ objects behind the
// handles, and the conversions of statuses, text, tensors and options.

#ifndef RUNTIME_C_SUPPORT_H_
#define RUNTIME_C_SUPPORT_H_

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/base/status.h"
#include "runtime/boundary.h"
#include "sluice/c_api.h"
#include "sluice/sluice.h"

struct sluice_status {
  sluice_code code;
  std::string message;
};

struct sluice_buffer {
  sluice::Tensor tensor;
  std::vector<sluice_string> strings;  // of its elements, if they are strings
};

struct sluice_engine {
  sluice::Engine engine;
};

namespace sluice::c {

// Null for OK.
sluice_status* ToC(const absl::Status& status) noexcept;
// Frees `status`.
absl::Status Take(sluice_status* status);

// The body of every function that returns a status.
template <typename Call>
sluice_status* Try(Call call) noexcept {
  const absl::Status status = WithoutExceptions(call);
  return status.ok() ? nullptr : ToC(status);
}

inline sluice_string ToC(const std::string& text) {
  return {text.c_str(), text.size()};
}
inline std::string FromC(sluice_string text) { return {text.data, text.size}; }
std::vector<std::string> FromC(const sluice_string* texts, size_t count);

// kUnknown for a number that is no dtype of an array.
inline DType DTypeOf(sluice_dtype dtype) {
  return dtype > 0 && dtype <= SLUICE_BFLOAT16 && dtype != SLUICE_OBJECT
             ? static_cast<DType>(dtype)
             : DType::kUnknown;
}

// A view of the elements, or a copy if they are strings. What is wrong with
// `tensor` is wrong with the result too, for its reader to report by name.
Tensor FromC(const sluice_tensor& tensor);
std::vector<NamedTensor> FromC(const sluice_named_tensor* tensors,
                               size_t count);
// Sets the dtype, rank and shape.
void Describe(const Tensor& tensor, sluice_tensor& described);
// With a new buffer, which keeps `tensor`.
sluice_tensor ToC(Tensor tensor);

// Tensors on their way to the application, whose buffers are freed unless it
// takes them.
class NamedTensors {
 public:
  explicit NamedTensors(std::vector<NamedTensor> tensors);

  sluice_named_tensor* data() { return converted_.data(); }
  size_t size() const { return converted_.size(); }

 private:
  struct Converted : std::vector<sluice_named_tensor> {
    ~Converted() {
      for (const sluice_named_tensor& each : *this) delete each.tensor.buffer;
    }
  };

  std::vector<NamedTensor> names_;
  Converted converted_;
};

// The fields that the caller knows of, and defaults for any later ones. A later
// caller's own fields must be left at their defaults.
template <typename Options>
absl::Status Read(const Options* given, Options& options) {
  options = {};
  if (given == nullptr) return absl::OkStatus();
  if (given->size == sizeof options) [[likely]] {
    options = *given;
    return absl::OkStatus();
  }
  if (given->size < sizeof given->size) {
    return Invalid("the options' `size` is not set");
  }
  const size_t known = std::min(given->size, sizeof options);
  std::memcpy(&options, given, known);
  const auto* bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + known, bytes + given->size,
                  [](char byte) { return byte != 0; })) {
    return Unsupported("an option is set that is newer than Sluice ",
                       sluice_version());
  }
  return absl::OkStatus();
}

inline int Count(int64_t number) {
  return static_cast<int>(std::clamp<int64_t>(number, 0, INT32_MAX));
}

inline absl::Time DeadlineOf(int64_t ns) {
  return ns == 0 ? absl::InfiniteFuture() : absl::FromUnixNanos(ns);
}

inline const Cancellation* FromC(const sluice_cancellation* cancellation) {
  static_assert(sizeof(Cancellation) == sizeof(sluice_cancellation));
  return reinterpret_cast<const Cancellation*>(cancellation);
}

// Passes the events on to `options.on_event`.
void Report(const Trace& trace, const sluice_run_options& options);

// Returns run(the options in C++).
template <typename Run>
absl::Status WithRunOptions(const sluice_run_options& given, Run run) {
  RunOptions options{.deadline = DeadlineOf(given.deadline_ns),
                     .cancellation = FromC(given.cancellation),
                     .memory_limit = given.memory_limit};
  if (given.on_event == nullptr) return run(options);
  Trace trace;
  options.trace = &trace;
  absl::Status status = run(options);
  Report(trace, given);
  return status;
}

sluice_response* NewResponse(int64_t version, std::vector<NamedTensor> outputs);

// The body of the functions that make a stream.
sluice_status* NewStream(
    const sluice_stream_options* options, sluice_stream** stream,
    absl::FunctionRef<absl::StatusOr<Stream>(const StreamOptions&)> create);

// Calls release(context), if there is one, when the last copy goes.
std::shared_ptr<void> Hold(void* context, void (*release)(void*));

// Whatever it returns, the custom ops' contexts are released in time.
absl::StatusOr<LoadOptions> FromC(const sluice_load_options* options);

sluice_model* NewHandle(Model model);
const Model& ModelOf(const sluice_model* handle);

// The body of the functions that load a model.
sluice_status* Load(
    const sluice_load_options* options, sluice_model** model,
    absl::FunctionRef<absl::StatusOr<Model>(const LoadOptions&)> load);

}  // namespace sluice::c

#endif  // RUNTIME_C_SUPPORT_H_
