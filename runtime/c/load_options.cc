// Load options, and the calls of the custom ops among them.

#include "graph/tensor/tensor_util.h"
#include "runtime/c/support.h"

namespace sluice::c {
namespace {

struct CustomCall : sluice_custom_call {
  std::vector<Tensor> outputs;
};

// Tensors that the application may read while this lives.
class Lent {
 public:
  sluice_tensor Add(const Tensor& tensor) {
    sluice_tensor lent = ToC(tensor);
    std::unique_ptr<sluice_buffer> buffer(std::exchange(lent.buffer, nullptr));
    buffers_.push_back(std::move(buffer));
    lent.capacity = 0;
    return lent;
  }

 private:
  std::vector<std::unique_ptr<sluice_buffer>> buffers_;
};

CustomOp FromC(const sluice_custom_op& given, std::shared_ptr<void> context) {
  CustomOp op{.name = c::FromC(given.name)};
  for (const sluice_custom_output& output :
       absl::MakeSpan(given.outputs, given.num_outputs)) {
    const DType dtype = DTypeOf(output.dtype);
    // The op's rule refuses objects, and so what is no dtype at all.
    op.outputs.push_back(
        {c::FromC(output.name),
         output.dtype != SLUICE_NO_DTYPE && dtype == DType::kUnknown
             ? DType::kObject
             : dtype});
  }
  if (given.run == nullptr) return op;
  op.run = [run = given.run, context = std::move(context)](
               absl::Span<const Tensor> inputs,
               const CustomOp::Attributes& attributes)
      -> absl::StatusOr<std::vector<Tensor>> {
    Lent lent;
    std::vector<sluice_tensor> tensors;
    for (const Tensor& input : inputs) tensors.push_back(lent.Add(input));
    std::vector<sluice_named_tensor> named;
    for (const auto& [name, value] : attributes)
      named.push_back({ToC(name), lent.Add(value)});
    CustomCall call{
        {tensors.data(), tensors.size(), named.data(), named.size()}};
    RETURN_IF_ERROR(Take(run(context.get(), &call)));
    return std::move(call.outputs);
  };
  return op;
}

}  // namespace

std::shared_ptr<void> Hold(void* context, void (*release)(void*)) {
  return {context, [release](void* held) {
            if (release != nullptr) release(held);
          }};
}

absl::StatusOr<LoadOptions> FromC(const sluice_load_options* options) {
  sluice_load_options given;
  const absl::Status readable = Read(options, given);
  std::vector<std::shared_ptr<void>> contexts;
  for (const sluice_custom_op& op :
       absl::MakeSpan(given.custom_ops, given.num_custom_ops)) {
    contexts.push_back(Hold(op.context, op.release));
  }
  RETURN_IF_ERROR(readable);
  LoadOptions converted{.optimize = given.no_optimize == 0,
                        .tags = FromC(given.tags, given.num_tags)};
  for (size_t i = 0; i < contexts.size(); ++i) {
    converted.custom_ops.push_back(FromC(given.custom_ops[i], contexts[i]));
  }
  return converted;
}

}  // namespace sluice::c

sluice_status* sluice_custom_call_add_output(sluice_custom_call* call,
                                             const sluice_tensor* output) {
  return sluice::c::Try([&] {
    std::vector<sluice::Tensor>& outputs =
        static_cast<sluice::c::CustomCall*>(call)->outputs;
    const sluice::Tensor view = sluice::c::FromC(*output);
    // The op's kernel reports a view that cannot be copied.
    const bool readable = view.data() != nullptr &&
                          sluice::CheckedBytes(view.dtype(), view.shape()).ok();
    outputs.push_back(
        readable ? view.Clone()
                 : sluice::Tensor::View(view.dtype(), nullptr, view.shape()));
    return absl::OkStatus();
  });
}
