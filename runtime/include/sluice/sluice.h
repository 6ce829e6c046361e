// Loading and running models.
//
//   sluice::Engine engine;
//   absl::StatusOr<sluice::Model> model = engine.Load("models/ranker");
//   auto outputs = model->Run({{"x", sluice::Tensor::View(x, {1, 8})}}, {"y"});
//
// Engine, Model, Callable and Stream are cheap handles: copies share one thing,
// which lives while any of them does, and every method may be called from any
// number of threads at once. Errors are absl::Status; nothing aborts or prints.

#ifndef SLUICE_SLUICE_H_
#define SLUICE_SLUICE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "sluice/custom_op.h"
#include "sluice/tensor.h"
#include "sluice/trace.h"

namespace sluice {

class GraphBuilder;

struct EngineOptions {
  // Threads that work on a run, the calling one included. 0 stands for the
  // processors that the affinity mask and a container's CPU quota allow.
  int threads = 0;
};

struct LoadOptions {
  // Whether to fold constants, share subexpressions and fuse ops.
  bool optimize = true;
  // Selects a SavedModel's graph. By default its only one, or else "serve".
  std::vector<std::string> tags;
  // Ops that the application computes itself.
  std::vector<CustomOp> custom_ops;
};

enum class ModelFormat { kGraphDef, kGraphDefText, kOnnx };

// Stops the runs that were given it, from any thread.
class Cancellation {
 public:
  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }

 private:
  friend class Internals;

  std::atomic<bool> cancelled_ = false;
};

struct RunOptions {
  // Past it the run ends with DeadlineExceeded.
  absl::Time deadline = absl::InfiniteFuture();
  // Once cancelled, the run ends with Cancelled. Must outlive the run.
  const Cancellation* cancellation = nullptr;
  // Bytes of intermediate tensors beyond which the run ends with
  // ResourceExhausted. Weights and inputs do not count. 0 sets no limit.
  size_t memory_limit = 0;
  // Receives an event for every node that runs. Must outlive the run.
  Trace* trace = nullptr;
};

// An input or output as the model declares it.
struct TensorSpec {
  std::string name;
  DType dtype = DType::kUnknown;
  // Absent if the rank is unknown; -1 stands for any size.
  std::optional<Shape> shape;
  // Whether the input has a default.
  bool optional = false;
  // What an ONNX file calls each dimension: "batch", or "" if it has no name.
  std::vector<std::string> dim_names;
  // For scores that a classifier gives through ZipMap, the class of each
  // column. Integers are written in decimal.
  std::vector<std::string> labels;
  // Empty, or the ONNX type of the value that this tensor stands for or is a
  // part of: "seq(tensor(float))", "map(string,tensor(float))" and the like.
  std::string container;
};

// One way to call a model. Only SavedModels name theirs, or have several.
struct Signature {
  std::string name;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  // Only a SavedModel has these: a method such as "tensorflow/serving/predict",
  // and for each input and output the graph's name for it, such as "x:0".
  std::string method;
  std::map<std::string, std::string> input_tensors, output_tensors;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// A model compiled for one list of inputs and one of outputs.
class Callable {
 public:
  // Takes the inputs and fills the outputs in the order given to Prepare.
  //
  // An input may be unaligned; it is never written, and not kept after the run.
  // An output shares memory with nothing and outlives the model. One that is
  // passed in again, unshared and of the right size, is reused, so that a warm
  // call allocates nothing. After an error the outputs are unspecified.
  absl::Status Run(absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs,
                   const RunOptions& options = {}) const;

  class Impl;

 private:
  friend class Internals;
  explicit Callable(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

struct StreamOptions {
  // For an input, the output that becomes it in the next step. Caches named
  // past_key_values.X or past_X are paired with present.X or present_X anyway.
  std::map<std::string, std::string> state;
  // Empty for the default.
  std::string signature;
};

// A series of runs, in which some outputs of each become inputs of the next.
// It takes one step at a time, and refuses a second with FailedPrecondition.
class Stream {
 public:
  // Takes a step. After an error the state is as it was.
  //
  // A state input among `inputs` replaces that state. Otherwise state starts as
  // zeros, empty along an axis that grows. With no names, the outputs are those
  // that are not state.
  absl::StatusOr<std::vector<NamedTensor>> Run(
      absl::Span<const NamedTensor> inputs,
      absl::Span<const std::string> outputs = {},
      const RunOptions& options = {}) const;

  // Makes the next step a first one.
  void Reset() const;
  // Another stream with the same state, whose memory they share until they go
  // different ways. A copy of a Stream is only another handle.
  absl::StatusOr<Stream> Fork() const;

  class Impl;

 private:
  friend class Internals;
  explicit Stream(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

class Model {
 public:
  // At least one; the first is the default.
  absl::Span<const Signature> signatures() const;
  // What an ONNX file says about itself.
  const std::map<std::string, std::string>& metadata() const;

  // Compiles what these outputs need. With no names, the outputs are those of
  // the signature. An empty `signature` stands for the default.
  absl::StatusOr<Callable> Prepare(absl::Span<const std::string> inputs,
                                   absl::Span<const std::string> outputs,
                                   std::string_view signature = {}) const;

  // Prepares, or finds what it prepared before, and runs.
  absl::StatusOr<std::vector<Tensor>> Run(
      absl::Span<const NamedTensor> inputs,
      absl::Span<const std::string> outputs, const RunOptions& options = {},
      std::string_view signature = {}) const;

  absl::StatusOr<Stream> NewStream(const StreamOptions& options = {}) const;

  // Gives back the working memory that is kept between runs.
  void ReleaseMemory() const;

  class Impl;

 private:
  friend class Internals;
  explicit Model(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

// The threads that its models share.
class Engine {
 public:
  explicit Engine(const EngineOptions& options = {});

  int threads() const;

  // Loads a .pb or .pbtxt GraphDef, a SavedModel folder or an .onnx file.
  absl::StatusOr<Model> Load(const std::string& path,
                             const LoadOptions& options = {}) const;
  // Loads a file's contents, which need not outlive the call.
  absl::StatusOr<Model> Load(std::string_view bytes, ModelFormat format,
                             const LoadOptions& options = {}) const;
  // Loads a graph made in code; see <sluice/graph_builder.h>.
  absl::StatusOr<Model> Load(const GraphBuilder& graph,
                             const LoadOptions& options = {}) const;

  class Impl;

 private:
  friend class Internals;

  std::shared_ptr<Impl> impl_;
};

}  // namespace sluice

#ifndef SLUICE_INSIDE_LIBRARY
#include "sluice/over_c/sluice.h"
#endif

#endif  // SLUICE_SLUICE_H_
