// TensorFlow's files as the plain data of graph_def.h.

#ifndef GRAPH_IMPORT_TENSORFLOW_PARSER_H_
#define GRAPH_IMPORT_TENSORFLOW_PARSER_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graph/import/tensorflow/graph_def.h"

namespace sluice::tensorflow {

enum class Encoding : uint8_t { kBinary, kText };

absl::StatusOr<GraphDef> ParseGraphDef(absl::string_view contents,
                                       Encoding encoding);
// A binary one, whose bytes are never all in memory beside its tensors.
absl::StatusOr<GraphDef> ParseGraphDefFile(const std::string& path);

// The graph with these tags. With none: the only one, or else "serve".
absl::StatusOr<MetaGraphDef> ParseSavedModel(
    absl::string_view contents, Encoding encoding,
    absl::Span<const std::string> tags);

}  // namespace sluice::tensorflow

#endif  // GRAPH_IMPORT_TENSORFLOW_PARSER_H_
