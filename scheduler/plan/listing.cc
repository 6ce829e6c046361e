#include "scheduler/plan/listing.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace sluice {
namespace {

using Words = std::vector<std::string>;

template <typename Range, typename Describe>
Words Each(const Range& range, Describe describe) {
  Words words;
  for (const auto& element : range) words.push_back(describe(element));
  return words;
}

std::string Commas(const Words& words) { return absl::StrJoin(words, ", "); }

// A titled table, with its columns aligned but for very long cells.
std::string Table(absl::string_view title, const std::vector<Words>& rows) {
  constexpr size_t kWidestColumn = 40;
  std::vector<size_t> widths;
  for (const Words& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(row[i].size(), kWidestColumn));
    }
  }
  std::string text = absl::StrCat(title, "\n");
  for (const Words& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppendFormat(&text, "  %-*s", widths[i], row[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

// Nodes, tensors, loops and predicates, in the model's own words.
class Names {
 public:
  explicit Names(const PreparedGraph& prepared) : prepared_(prepared) {
    absl::flat_hash_map<std::string, int> bearers;
    for (const Node& node : prepared.graph.nodes) {
      const bool named = node.origin && !node.origin->name.empty();
      const std::string name =
          named ? absl::Utf8SafeCHexEscape(node.origin->name) : node.op->name;
      const int number = ++bearers[name];
      nodes_.push_back(number == 1 ? name : absl::StrCat(name, "#", number));
    }
    const Deadness& deadness = prepared.deadness;
    for (const auto& [tensor, atom] : deadness.conditions) {
      atoms_[atom] = OfTensor(tensor);
    }
    for (FrameId id = 0; id < prepared.frames.size(); ++id) {
      if (!deadness.loops[id].well_formed) continue;
      // A loop's own atom is made after those around it.
      const auto terms =
          deadness.predicates.Terms(deadness.loops[id].iterating);
      if (!terms.empty()) atoms_[terms.back().first] = OfFrame(id);
    }
  }

  std::string OfNode(NodeId id) const { return nodes_[id]; }

  std::string OfTensor(Output output) const {
    return output.port > 0 ? absl::StrCat(nodes_[output.node], ":", output.port)
                           : nodes_[output.node];
  }

  std::string OfFrame(FrameId id) const {
    return absl::Utf8SafeCHexEscape(prepared_.frames[id].name);
  }

  std::string OfPredicate(Predicate predicate) const {
    if (predicate == kAlways) return "always";
    if (predicate == kNever) return "never";
    const auto describe = [&](std::pair<Predicates::Atom, bool> term) {
      const auto known = atoms_.find(term.first);
      return absl::StrCat(term.second ? "" : "!",
                          known == atoms_.end() ? absl::StrCat("?", term.first)
                                                : known->second);
    };
    return absl::StrJoin(
        Each(prepared_.deadness.predicates.Terms(predicate), describe), " & ");
  }

 private:
  const PreparedGraph& prepared_;
  Words nodes_;
  absl::flat_hash_map<Predicates::Atom, std::string> atoms_;
};

std::string ListNodes(const PreparedGraph& prepared, const Names& names) {
  std::vector<Words> rows;
  for (const NodeId id : prepared.frames.order) {
    const Node& node = prepared.graph[id];
    Words inputs =
        Each(node.inputs, [&](Output x) { return names.OfTensor(x); });
    for (const Output control : node.controls) {
      inputs.push_back("^" + names.OfTensor(control));
    }
    const Deadness::NodeFacts& facts = prepared.deadness.nodes[id];
    rows.push_back({names.OfNode(id),
                    absl::StrCat(node.op->name, "(", Commas(inputs), ")"),
                    names.OfPredicate(facts.runs) +
                        (facts.may_be_silent ? ", unless silent" : "")});
  }
  return Table("Nodes, and when each is live", rows);
}

class FrameLister {
 public:
  FrameLister(const Plan& plan, const FramePlan& frame_plan, const Names& names)
      : plan_(plan),
        schedule_(frame_plan.schedule),
        memory_(frame_plan.memory),
        view_(frame_plan.view),
        names_(names) {}

  std::string List() const {
    const std::string where =
        schedule_.frame == kRootFrame
            ? ""
            : absl::StrCat(" in an iteration of ",
                           names_.OfFrame(schedule_.frame));
    return Table("Strands" + where, Strands()) +
           Table("Live-until sets" + where, LiveUntilSets()) +
           Table("NodeItems" + where, Items());
  }

 private:
  std::string OfStep(StepId id) const {
    const Step& step = schedule_.steps[id];
    switch (step.kind) {
      case Step::kEntry:
        return "entry";
      case Step::kSend:
        return "send " + names_.OfNode(step.node);
      case Step::kReceive:
        return "receive " + names_.OfNode(step.node);
      case Step::kLoopBegin:
        return "begin " + names_.OfFrame(step.loop);
      case Step::kLoopBack:
        return "repeat " + names_.OfFrame(step.loop);
      case Step::kLoopEnd:
        return "end " + names_.OfFrame(step.loop);
      default:
        return names_.OfNode(step.node);
    }
  }

  std::string OfSteps(absl::Span<const StepId> steps) const {
    return Commas(Each(steps, [&](StepId id) { return OfStep(id); }));
  }

  std::string OfSlot(SlotId id) const {
    return names_.OfTensor(memory_.slots[id].output);
  }

  static std::string OfFlag(FlagId flag) {
    if (flag == kAlwaysFlag) return "true";
    return flag == kNeverFlag ? "false" : absl::StrCat("f", flag);
  }

  std::vector<Words> Strands() const {
    std::vector<Words> rows;
    for (const Strand& strand : schedule_.strands) {
      std::string text;
      if (!strand.waits.empty()) text = "after " + OfSteps(strand.waits) + ": ";
      if (!strand.waits_for_any.empty()) {
        text += "after one of " + OfSteps(strand.waits_for_any) + ": ";
      }
      rows.push_back({absl::StrCat(rows.size()), text + OfSteps(strand.steps)});
    }
    return rows;
  }

  std::vector<Words> LiveUntilSets() const {
    std::vector<Words> rows;
    for (SlotId id = 0; id < memory_.slots.size(); ++id) {
      const Slot& slot = memory_.slots[id];
      if (slot.storage == Slot::kConstant || slot.storage == Slot::kFeed)
        continue;
      std::string place = slot.pooled ? "pool" : "reference";
      if (slot.storage == Slot::kArena) {
        const Buffer& buffer = memory_.buffers[slot.buffer];
        place =
            buffer.varies
                ? absl::StrCat("block ", buffer.block)
                : absl::StrCat("arena+", buffer.offset + slot.offset_in_buffer);
      }
      const Lifetime& life = slot.lifetime;
      rows.push_back({OfSlot(id), slot.info->ToString(), place,
                      slot.root != id ? "part of " + OfSlot(slot.root)
                      : life.outlasts_steps
                          ? "kept"
                          : "{" + OfSteps(life.live_until) + "}"});
    }
    return rows;
  }

  std::vector<Words> Items() const {
    std::vector<const NodeItem*> items;  // in order of their addresses
    std::vector<Words> rows;
    for (uint32_t strand = 0; strand < view_.strands.size(); ++strand) {
      const NodeItem* item = view_.FirstItem(strand);
      for (bool first = true;; first = false, item = item->Offset(item->size)) {
        rows.push_back({first ? absl::StrCat("strand ", strand) : "",
                        absl::StrCat(items.size())});
        items.push_back(item);
        if (item->opcode == NodeItem::kEndOfStrand) break;
      }
    }
    for (size_t i = 0; i < items.size(); ++i) {
      Words clauses = Each(items[i]->actions(), [&](const Action& action) {
        return OfAction(action);
      });
      if (items[i]->bits & NodeItem::kHandsOff) clauses.push_back("hand off");
      clauses.insert(clauses.begin(), OfItem(*items[i], items));
      rows[i].push_back(absl::StrJoin(clauses, "; "));
    }
    return rows;
  }

  std::string OfItem(const NodeItem& item,
                     absl::Span<const NodeItem* const> items) const {
    const absl::Span<const uint32_t> operands = item.operands();
    const auto target = [&] {
      return std::ranges::lower_bound(items, item.Offset(item.jump)) -
             items.begin();
    };
    switch (item.opcode) {
      case NodeItem::kNothing:
        return "nothing";
      case NodeItem::kDirect:
      case NodeItem::kKernel:
      case NodeItem::kSizedKernel:
      case NodeItem::kUnboundKernel:
      case NodeItem::kLateKernel:
        return OfKernel(item);
      case NodeItem::kProgram:
        return absl::StrCat("the next ", operands.size(), " as one program");
      case NodeItem::kConjoin:
        return absl::StrCat(OfFlag(item.flag), " = ",
                            absl::StrJoin(Each(operands, OfFlag), " & "));
      case NodeItem::kBranch:
        return absl::StrCat(OfFlag(operands[1]), ", ", OfFlag(operands[2]),
                            " = branch on ", OfSlot(operands[0]));
      case NodeItem::kGuard:
        return absl::StrCat("unless ", OfFlag(item.flag), " go to ", target());
      case NodeItem::kMerge:
      case NodeItem::kEagerMerge:
        return OfMerge(item);
      case NodeItem::kLoopBegin:
        return "begin with " + OfAssignments(operands);
      case NodeItem::kLoopBack:
        return absl::StrCat("go to ", target(), " with ",
                            OfAssignments(operands));
      case NodeItem::kSend:
        return absl::StrCat("send ", OfSlot(operands[0]), " to ",
                            names_.OfNode(item.node), ", live if ",
                            OfFlag(item.flag));
      case NodeItem::kEndOfStrand:
        break;
    }
    return "end";
  }

  std::string OfKernel(const NodeItem& item) const {
    const Graph& graph = plan_.graph();
    Words inputs;
    for (int i = 0; i < graph[item.node].inputs.size(); ++i) {
      inputs.push_back(
          OfSlot(memory_.OperandSlot(plan_.prepared, item.node, i)));
    }
    return absl::StrCat(
        names_.OfNode(item.node), " = ", graph[item.node].op->name, "(",
        Commas(inputs), ")",
        item.opcode == NodeItem::kLateKernel ? ", prepared when run" : "");
  }

  std::string OfMerge(const NodeItem& item) const {
    Words choices;
    for (size_t i = 0; i < item.num_operands; i += 2) {
      choices.push_back(absl::StrCat(OfSlot(item.operands()[i]), " if ",
                                     OfFlag(item.operands()[i + 1])));
    }
    return absl::StrCat(OfFlag(item.flag), ", ", OfSlot(item.output), " = ",
                        item.opcode == NodeItem::kEagerMerge ? "eager " : "",
                        "merge ", Commas(choices));
  }

  std::string OfAssignments(absl::Span<const uint32_t> moves) const {
    Words assignments;
    for (size_t i = 0; i < moves.size(); i += 3) {
      assignments.push_back(OfSlot(moves[i + 1]) + " = " + OfSlot(moves[i]));
    }
    return Commas(assignments);
  }

  std::string OfAction(const Action& action) const {
    switch (action.kind) {
      case Action::kKill:
        return OfFlag(action.target) + " = false";
      case Action::kFetch:
        return "fetch " +
               names_.OfTensor(plan_.graph().fetches[action.target].output);
      case Action::kRelease:
        return absl::StrCat(
            "release ", OfSlot(action.target),
            action.counter == Action::kNoCounter ? "" : " if last");
      case Action::kSignal:
        return absl::StrCat("signal strand ", action.target);
      default:
        return absl::StrCat("offer ", OfFlag(action.flag), " to strand ",
                            action.target);
    }
  }

  const Plan& plan_;
  const Schedule& schedule_;
  const MemoryPlan& memory_;
  const GraphView& view_;
  const Names& names_;
};

}  // namespace

std::string ListPlan(const Plan& plan) {
  const Names names(plan.prepared);
  std::string text = ListNodes(plan.prepared, names);
  for (const std::unique_ptr<FramePlan>& frame_plan : plan.frame_plans) {
    if (frame_plan) text += FrameLister(plan, *frame_plan, names).List();
  }
  return text;
}

}  // namespace sluice
