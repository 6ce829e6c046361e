#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "graph/core_ops.h"
#include "runtime/cli/drawings.h"
#include "runtime/cli/text.h"

namespace sluice::cli {
namespace {

// Graphviz expands \N and its like even in an HTML-like label.
std::string LabelText(absl::string_view text) {
  return absl::StrReplaceAll(XmlText(text.substr(0, 200)), {{"\\", "\\\\"}});
}

const char* FillOf(const Op* op) {
  if (op == &ops::kPlaceholder) return "#d7ecd9";
  if (op == &ops::kSwitch || op == &ops::kMerge) return "#fde7c4";
  if (op == &ops::kEnter || op == &ops::kExit || op == &ops::kNextIteration) {
    return "#d9e6f7";
  }
  return "white";
}

class DotWriter {
 public:
  explicit DotWriter(const Inspection& inspection)
      : inspection_(inspection),
        graph_(inspection.graph),
        nodes_in_(inspection.frames.size()),
        frames_in_(inspection.frames.size()) {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!IsLiteral(id)) nodes_in_[inspection.frame_of_node[id]].push_back(id);
    }
    for (int frame = 1; frame < inspection.frames.size(); ++frame) {
      frames_in_[inspection.frames[frame].parent].push_back(frame);
    }
  }

  std::string Write() && {
    dot_ =
        "digraph sluice {\n"
        "graph [fontname=Helvetica, fontsize=11, labeljust=l, ranksep=0.25]\n"
        "node [fontname=Helvetica, fontsize=10, shape=box, "
        "style=\"filled,rounded\"]\n"
        "edge [fontname=Helvetica, fontsize=8, arrowsize=0.6]\n";
    if (!nodes_in_.empty()) WriteFrame(0);
    for (NodeId id = 0; id < graph_.size(); ++id) WriteEdgesTo(id);
    for (size_t i = 0; i < graph_.fetches.size(); ++i) {
      const NamedOutput& fetch = graph_.fetches[i];
      const std::string id = absl::StrCat("fetch", i);
      absl::StrAppendFormat(&dot_, "%s [label=<%s >, fillcolor=\"#d7ecd9\"]\n",
                            id, LabelText(fetch.name));
      WriteEdge(fetch.output, id, "");
    }
    return dot_ + "}\n";
  }

 private:
  bool IsLiteral(NodeId id) const { return graph_[id].op == &ops::kLiteral; }

  // Recurses no deeper than kMaxNesting.
  void WriteFrame(int frame) {
    for (NodeId id : nodes_in_[frame]) WriteNode(id);
    for (int inner : frames_in_[frame]) {
      absl::StrAppendFormat(
          &dot_, "subgraph cluster_%d {\nlabel=<loop %s>\ncolor=\"#3b6fb6\"\n",
          inner, LabelText(inspection_.frames[inner].name));
      WriteFrame(inner);
      dot_ += "}\n";
    }
  }

  // Literals belong to no frame and would tie the drawing in knots, so they are
  // listed in the nodes that read them.
  void WriteNode(NodeId id) {
    const Node& node = graph_[id];
    std::string details = node.origin ? LabelText(node.origin->name) : "";
    for (Output input : node.inputs) {
      if (!IsLiteral(input.node)) continue;
      absl::StrAppend(&details, "<br/>const ", graph_.info(input).ToString());
    }
    absl::StrAppendFormat(&dot_,
                          "n%d [label=<<b>%s</b><br/><font point-size=\"8\">%s "
                          "</font>>, fillcolor=\"%s\"]\n",
                          id, LabelText(node.op->name), details,
                          FillOf(node.op));
  }

  void WriteEdgesTo(NodeId id) {
    const std::string to = absl::StrCat("n", id);
    for (Output input : graph_[id].inputs) WriteEdge(input, to, "");
    for (Output control : graph_[id].controls) {
      WriteEdge(control, to, ", style=dashed");
    }
  }

  void WriteEdge(Output from, const std::string& to, const char* style) {
    if (IsLiteral(from.node)) return;
    const Op* op = graph_[from.node].op;
    std::string label;
    if (from.port != Output::kWholeNode) {
      label = op != &ops::kSwitch ? graph_.info(from).ToString()
              : from.port == 1    ? "true"
                                  : "false";
    }
    absl::StrAppendFormat(
        &dot_, "n%d -> %s [label=\" %s\"%s%s]\n", from.node, to, label, style,
        op == &ops::kNextIteration ? ", constraint=false, color=\"#3b6fb6\""
                                   : "");
  }

  const Inspection& inspection_;
  const Graph& graph_;
  std::vector<std::vector<NodeId>> nodes_in_;
  std::vector<std::vector<int>> frames_in_;
  std::string dot_;
};

}  // namespace

std::string GraphDot(const Inspection& inspection) {
  return DotWriter(inspection).Write();
}

}  // namespace sluice::cli
