// Files for other programs to draw.

#ifndef RUNTIME_CLI_DRAWINGS_H_
#define RUNTIME_CLI_DRAWINGS_H_

#include <string>

#include "runtime/inspection.h"
#include "sluice/trace.h"

namespace sluice::cli {

// The compiled graph for Graphviz, with a cluster for each loop.
std::string GraphDot(const Inspection& inspection);

// Each arena as SVG: steps run to the right and offsets upwards.
std::string MemoryMapSvg(const Inspection& inspection);

// The Trace Event Format, for Perfetto and chrome://tracing. Each thread has a
// track, on which the nodes of one iteration sit under a span that names it.
std::string ChromeTrace(const Trace& trace);

}  // namespace sluice::cli

#endif  // RUNTIME_CLI_DRAWINGS_H_
