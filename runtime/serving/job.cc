#include "runtime/serving/job.h"

#include <algorithm>
#include <utility>

#include "graph/base/status.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/signatures.h"
#include "scheduler/run/clock.h"

namespace sluice::serving {
namespace {

int64_t CommonRows(absl::Span<const NamedTensor> inputs) {
  int64_t rows = 0;
  for (const auto& [name, tensor] : inputs) {
    if (tensor.rank() == 0 || tensor.size() <= 0 || tensor.data() == nullptr ||
        (rows != 0 && tensor.dim(0) != rows)) {
      return 0;
    }
    rows = tensor.dim(0);
  }
  return rows;
}

// A run of several requests must be one that the model declares it can do.
bool LeavesRowsOpen(const Signature& signature, const NamedTensor& input) {
  const auto spec =
      std::ranges::find(signature.inputs, input.name, &TensorSpec::name);
  if (spec == signature.inputs.end() || !spec->shape) return true;
  const auto fits = [](int64_t declared, int64_t size) {
    return declared == -1 || declared == size;
  };
  return !spec->shape->empty() && spec->shape->front() == -1 &&
         std::ranges::equal(*spec->shape, input.tensor.shape(), fits);
}

bool SameButForRows(const NamedTensor& a, const NamedTensor& b) {
  return a.name == b.name && a.tensor.dtype() == b.tensor.dtype() &&
         absl::MakeSpan(a.tensor.shape()).subspan(1) ==
             absl::MakeSpan(b.tensor.shape()).subspan(1);
}

absl::StatusOr<Tensor> AllocateRows(const Tensor& like, int64_t rows) {
  Shape shape = like.shape();
  shape[0] = rows;
  return AllocateTensor(like.dtype(), std::move(shape));
}

absl::StatusOr<std::vector<NamedTensor>> JoinInputs(absl::Span<const Job> jobs,
                                                    int64_t rows) {
  std::vector<NamedTensor> inputs = jobs[0].request.inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Tensor& joined = inputs[i].tensor;
    ASSIGN_OR_RETURN(joined, AllocateRows(joined, rows));
    char* to = joined.mutable_data<char>();
    for (const Job& job : jobs) {
      const Tensor& part = job.request.inputs[i].tensor;
      CopyElements(part.dtype(), part.data(), to, part.size());
      to += part.bytes();
    }
  }
  return inputs;
}

// The parts are copies, so that no caller keeps the others' answers alive.
absl::Status SplitOutput(const NamedTensor& output, absl::Span<const Job> jobs,
                         int64_t rows, std::vector<Response>& responses) {
  const auto& [name, joined] = output;
  if (joined.rank() == 0 || joined.dim(0) != rows) {
    return Invalid("output '", name, "' does not have a row for each row in");
  }
  const char* from = joined.data<char>();
  for (size_t i = 0; i < jobs.size(); ++i) {
    ASSIGN_OR_RETURN(Tensor part, AllocateRows(joined, jobs[i].rows));
    CopyElements(part.dtype(), from, part.mutable_data(), part.size());
    from += part.bytes();
    responses[i].outputs.push_back({name, std::move(part)});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Job> Job::Bind(Request request,
                              std::shared_ptr<const ModelVersion> version) {
  if (version == nullptr) {
    return absl::UnavailableError("no version of the model has been loaded");
  }
  if (request.version.value_or(version->number) != version->number) {
    return absl::NotFoundError(absl::StrCat("version ", *request.version,
                                            " is not served; version ",
                                            version->number, " is"));
  }
  ASSIGN_OR_RETURN(const Signature* signature,
                   SignatureNamed(version->model, request.signature));
  request.signature = signature->name;
  if (request.outputs.empty()) request.outputs = NamesOf(signature->outputs);
  std::ranges::sort(request.inputs, {}, &NamedTensor::name);
  const bool may_join =
      std::ranges::all_of(request.inputs, [&](const NamedTensor& input) {
        return LeavesRowsOpen(*signature, input);
      });
  const int64_t rows = may_join ? CommonRows(request.inputs) : 0;
  return Job{std::move(request), std::move(version), rows, WallTime()};
}

absl::Status Job::StillWanted(absl::Time now) const {
  if (request.cancellation != nullptr && request.cancellation->cancelled()) {
    return absl::CancelledError("the request was cancelled");
  }
  if (now >= request.deadline) {
    return absl::DeadlineExceededError("the request's deadline has passed");
  }
  return absl::OkStatus();
}

bool Job::Joins(const Job& other) const {
  return rows > 0 && other.rows > 0 && version == other.version &&
         request.signature == other.request.signature &&
         request.outputs == other.request.outputs &&
         std::ranges::equal(request.inputs, other.request.inputs,
                            SameButForRows);
}

absl::StatusOr<std::vector<Response>> RunTogether(absl::Span<const Job> jobs,
                                                  const RunOptions& options) {
  const Request& first = jobs[0].request;
  const ModelVersion& version = *jobs[0].version;
  const bool alone = jobs.size() == 1;
  int64_t rows = 0;
  for (const Job& job : jobs) rows += job.rows;

  std::vector<NamedTensor> joined;
  if (!alone) {
    ASSIGN_OR_RETURN(joined, JoinInputs(jobs, rows));
  }
  ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                   version.model.Run(alone ? first.inputs : joined,
                                     first.outputs, options, first.signature));
  std::vector<Response> responses(jobs.size(), Response{version.number});
  for (size_t i = 0; i < outputs.size(); ++i) {
    NamedTensor output{first.outputs[i], std::move(outputs[i])};
    if (alone) {
      responses[0].outputs.push_back(std::move(output));
    } else {
      RETURN_IF_ERROR(SplitOutput(output, jobs, rows, responses));
    }
  }
  return responses;
}

}  // namespace sluice::serving
