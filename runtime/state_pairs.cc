#include "runtime/state_pairs.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/strip.h"
#include "graph/base/status.h"
#include "graph/import/model_source.h"
#include "runtime/signatures.h"

namespace sluice {
namespace {

const TensorSpec* Named(const std::vector<TensorSpec>& specs,
                        const std::string& name) {
  const auto found = std::ranges::find(specs, name, &TensorSpec::name);
  return found == specs.end() ? nullptr : &*found;
}

// The output that a cache's name points to, if the signature has it.
const TensorSpec* PresentOf(const Signature& signature,
                            const std::string& input) {
  for (const char* past : {"past_key_values", "past"}) {
    absl::string_view rest = input;
    if (!absl::ConsumePrefix(&rest, past)) continue;
    const TensorSpec* output =
        Named(signature.outputs, absl::StrCat("present", rest));
    if (output != nullptr) return output;
  }
  return nullptr;
}

std::optional<int64_t> SizeNamed(const std::string& name,
                                 const Signature& signature,
                                 absl::Span<const NamedTensor> inputs) {
  for (const auto& [input, tensor] : inputs) {
    const TensorSpec* spec = Named(signature.inputs, input);
    if (name.empty() || spec == nullptr ||
        spec->dim_names.size() != tensor.rank())
      continue;
    const auto found = std::ranges::find(spec->dim_names, name);
    if (found != spec->dim_names.end()) {
      return tensor.shape()[found - spec->dim_names.begin()];
    }
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<StatePairs> StatePairs::Of(const Model& model,
                                          const StreamOptions& options) {
  StatePairs state;
  ASSIGN_OR_RETURN(state.signature, SignatureNamed(model, options.signature));
  const Signature& signature = *state.signature;
  for (const auto& [input, output] : options.state) {
    const Pair pair = {Named(signature.inputs, input),
                       Named(signature.outputs, output)};
    if (!pair.input)
      return UnknownName("input", input, NamesOf(signature.inputs));
    if (!pair.output)
      return UnknownName("output", output, NamesOf(signature.outputs));
    state.pairs.push_back(pair);
  }
  for (const TensorSpec& input : signature.inputs) {
    const TensorSpec* present = PresentOf(signature, input.name);
    if (present != nullptr && !options.state.contains(input.name)) {
      state.pairs.push_back({&input, present, /*is_cache=*/true});
    }
  }
  if (state.pairs.empty()) {
    return Invalid(
        "the model's names show no state: say which output becomes which "
        "input");
  }
  state.other_outputs = NamesOf(signature.outputs);
  for (const Pair& pair : state.pairs) {
    state.by_input.emplace(pair.input->name, state.by_input.size());
    std::erase(state.other_outputs, pair.output->name);
  }
  state.is_merged = Named(signature.inputs, kHasPast) != nullptr;
  return state;
}

absl::StatusOr<Tensor> StatePairs::Initial(
    const Pair& pair, int growing_axis,
    absl::Span<const NamedTensor> inputs) const {
  const TensorSpec& spec = *pair.input;
  Shape shape = spec.shape.value_or(Shape());
  const int rank = static_cast<int>(shape.size());
  if (growing_axis < 0 && pair.is_cache) growing_axis = rank - 2;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] >= 0) continue;
    shape[axis] =
        axis == growing_axis
            ? 0
            : SizeNamed(spec.dim_names[axis], *signature, inputs).value_or(-1);
  }
  if (!spec.shape || spec.dtype == DType::kUnknown ||
      std::ranges::count(shape, -1) > 0) {
    return Invalid("feed the input '", spec.name,
                   "' in a stream's first step: the model does not say what "
                   "size its state has");
  }
  return Tensor::Zeros(spec.dtype, shape);
}

}  // namespace sluice
