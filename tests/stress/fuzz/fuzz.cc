// libFuzzer targets for all outside bytes. The environment variable
// SLUICE_FUZZ names one. Whatever loads is also compiled and run.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "graph/tensor/tensor_util.h"
#include "runtime/cli/npy.h"
#include "sluice/sluice.h"
#include "tests/stress/fuzz/interfaces.h"
#include "tests/stress/fuzz/mutate_message.h"

namespace sluice {
namespace {

constexpr char kScissors[] = "\n--8<--\n";
constexpr int64_t kMostFedElements = 1 << 16;
constexpr size_t kMostSignatures = 2;
constexpr size_t kMostOutputs = 4;

const Engine& OneThread() {
  static const auto* const engine = new Engine({.threads = 1});
  return *engine;
}

// Numbers are 1, which makes loops go round and is a valid index or size.
absl::StatusOr<Tensor> SomeInput(const TensorSpec& spec) {
  Shape shape = spec.shape.value_or(Shape());
  std::ranges::replace(shape, -1, 2);
  if (NumElements(shape) > kMostFedElements)
    return absl::ResourceExhaustedError("too large to feed");
  absl::StatusOr<Tensor> input = Tensor::Zeros(spec.dtype, shape);
  if (input.ok() && (IsInteger(spec.dtype) || IsFloat(spec.dtype))) {
    const Tensor one = ScalarOf(spec.dtype, 1);
    for (size_t at = 0; at < input->bytes(); at += one.bytes())
      CopyElements(spec.dtype, one.data(), input->mutable_data<char>() + at, 1);
  }
  return input;
}

// Outputs are asked for one by one, so that one bad node hides no others.
void Run(const Model& model, const Signature& signature, size_t first_output) {
  std::vector<NamedTensor> inputs;
  for (const TensorSpec& spec : signature.inputs) {
    if (const auto input = SomeInput(spec); input.ok())
      inputs.push_back({spec.name, *input});
  }
  const std::vector<TensorSpec>& outputs = signature.outputs;
  for (size_t i = 0; i < std::min(outputs.size(), kMostOutputs); ++i) {
    const RunOptions options{.deadline = absl::Now() + absl::Milliseconds(200),
                             .memory_limit = 32 << 20};
    model
        .Run(inputs, {outputs[(first_output + i) % outputs.size()].name},
             options, signature.name)
        .IgnoreError();
  }
}

// The file's length picks among the ways to load and call it.
template <typename... Source>
void LoadAndRun(size_t length, const Source&... source) {
  const auto model = OneThread().Load(source..., {.optimize = length % 4 != 0});
  if (!model.ok()) return;
  for (const Signature& signature :
       model->signatures().subspan(0, kMostSignatures)) {
    Run(*model, signature, length);
  }
}

template <ModelFormat kFormat>
void FuzzModel(absl::string_view file) {
  LoadAndRun(file.size(), std::string_view(file.data(), file.size()), kFormat);
}

// The input is the folder's three files, with a line of scissors between them.
// They are unpacked in the working directory.
void FuzzSavedModel(absl::string_view packed) {
  const std::filesystem::path folder = "unpacked";
  std::filesystem::create_directories(folder / "variables");
  std::vector<absl::string_view> files = absl::StrSplit(packed, kScissors);
  files.resize(3);
  auto file = files.begin();
  for (const char* name : {"saved_model.pb", "variables/variables.index",
                           "variables/variables.data-00000-of-00001"}) {
    std::ofstream(folder / name, std::ios::binary) << *file++;
  }
  LoadAndRun(packed.size(), folder.string());
}

// What is read must also survive being written and read again.
void FuzzNpy(absl::string_view file) {
  const absl::StatusOr<Tensor> tensor = ParseNpy(file);
  if (!tensor.ok()) return;
  const absl::StatusOr<std::string> written = SerializeNpy(*tensor);
  if (written.ok() && !Identical(ParseNpy(*written).value(), *tensor))
    std::abort();
}

using Target = void (*)(absl::string_view);

Target ChosenTarget() {
  const std::map<std::string, Target> targets = {
      {"npy", FuzzNpy},
      {"pb", FuzzModel<ModelFormat::kGraphDef>},
      {"pbtxt", FuzzModel<ModelFormat::kGraphDefText>},
      {"onnx", FuzzModel<ModelFormat::kOnnx>},
      {"saved", FuzzSavedModel},
      {"http", stress::FuzzHttp},
      {"grpc", stress::FuzzGrpc},
      {"c", stress::FuzzCArguments}};
  const char* name = std::getenv("SLUICE_FUZZ");
  const auto found = targets.find(name ? name : "");
  if (found != targets.end()) return found->second;
  std::cerr
      << "set SLUICE_FUZZ to npy, pb, pbtxt, onnx, saved, http, grpc or c\n";
  std::_Exit(2);
}

}  // namespace
}  // namespace sluice

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const sluice::Target target = sluice::ChosenTarget();
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

// Three times in four, changes a field if the file starts with a message.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                          size_t room, unsigned seed) {
  const std::string file(data, data + size);
  const size_t end = std::min(size, file.find(sluice::kScissors));
  std::string changed = file.substr(0, end);
  if (seed % 4 == 0 || !sluice::stress::MutateMessage(changed, seed) ||
      changed.append(file, end).size() > room) {
    return LLVMFuzzerMutate(data, size, room);
  }
  std::ranges::copy(changed, data);
  return changed.size();
}
