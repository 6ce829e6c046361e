// Tensors and users' names as text.

#ifndef RUNTIME_CLI_TEXT_H_
#define RUNTIME_CLI_TEXT_H_

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"
#include "sluice/sluice.h"
#include "sluice/tensor.h"

namespace sluice::cli {

// The elements in nested brackets, as NumPy prints them: past 1,000, only the
// first and last three along each axis.
std::string FormatElements(const Tensor& tensor);

// "float32[batch,3,?]", or "float32[...]" if the rank is unknown.
std::string DeclaredType(const TensorSpec& spec);

// "512 B", "1.5 KiB".
std::string FormatBytes(size_t bytes);

// UTF-8 on one line: control characters appear as JSON escapes.
std::string Printable(absl::string_view text);

// Printable, and escaped for XML and for Graphviz's HTML-like labels.
std::string XmlText(absl::string_view text);

}  // namespace sluice::cli

#endif  // RUNTIME_CLI_TEXT_H_
