// What the command line and the servers do with a model's signatures.

#ifndef RUNTIME_SIGNATURES_H_
#define RUNTIME_SIGNATURES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sluice/sluice.h"

namespace sluice {

// An empty name stands for the default. The result lives as long as the model.
absl::StatusOr<const Signature*> SignatureNamed(const Model& model,
                                                const std::string& name);

std::vector<std::string> NamesOf(absl::Span<const TensorSpec> specs);

// A tensor that fits `spec`, for warming up and timing. Open dimensions are 1,
// floats are scattered over [-1, 1), and integers are 1, which suits a length,
// a mask and most indices.
absl::StatusOr<Tensor> MakeUpInput(const TensorSpec& spec);

}  // namespace sluice

#endif  // RUNTIME_SIGNATURES_H_
