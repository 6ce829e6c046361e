// Graphs made in code.

#include <optional>

#include "runtime/c/support.h"
#include "sluice/graph_builder.h"

// A sluice_value is a position in `values`.
struct sluice_graph {
  using Value = sluice::GraphBuilder::Value;
  using Values = sluice::GraphBuilder::Values;

  Value At(sluice_value value) const {
    return value >= 0 && value < values.size() ? values[value] : Value();
  }

  Values At(sluice_values list) const {
    Values found;
    for (size_t i = 0; i < list.size; ++i) found.push_back(At(list.data[i]));
    return found;
  }

  sluice_value Number(Value value) {
    values.push_back(value);
    return static_cast<sluice_value>(values.size() - 1);
  }

  std::vector<sluice_value> Number(const Values& list) {
    std::vector<sluice_value> numbers;
    for (const Value value : list) numbers.push_back(Number(value));
    return numbers;
  }

  Values Call(sluice_block block, void* context, const Values& variables = {}) {
    const std::vector<sluice_value> numbers = Number(variables);
    return At(block(context, {numbers.data(), numbers.size()}));
  }

  // Running out of memory is a mistake like any other.
  template <typename Step>
  void Do(Step step) noexcept {
    status.Update(sluice::WithoutExceptions([&] {
      step();
      return absl::OkStatus();
    }));
  }

  template <typename Make>
  sluice_value Add(Make make) noexcept {
    sluice_value made = -1;
    Do([&] { made = Number(make()); });
    return made;
  }

  template <typename Make>
  sluice_values AddSeveral(Make make) noexcept {
    std::vector<sluice_value> made;
    Do([&] { made = Number(make()); });
    results = std::move(made);
    return {results.data(), results.size()};
  }

  sluice::GraphBuilder builder;
  Values values;
  std::vector<sluice_value> results;  // of the last Cond or While
  absl::Status status;
};

namespace c = sluice::c;

sluice_status* sluice_graph_create(sluice_graph** graph) {
  *graph = nullptr;
  return c::Try([&] {
    *graph = new sluice_graph;
    return absl::OkStatus();
  });
}

sluice_value sluice_graph_input(sluice_graph* graph, sluice_string name,
                                sluice_dtype dtype, const int64_t* shape,
                                int32_t rank) {
  return graph->Add([&] {
    std::optional<sluice::Shape> declared;
    if (rank >= 0) declared.emplace(shape, shape + rank);
    return graph->builder.Input(c::FromC(name), c::DTypeOf(dtype), declared);
  });
}

sluice_value sluice_graph_constant(sluice_graph* graph,
                                   const sluice_tensor* value) {
  return graph->Add([&] {
    const sluice::Tensor view = c::FromC(*value);
    const bool missing = view.data() == nullptr && view.size() > 0;
    return graph->builder.Constant(missing ? sluice::Tensor() : view);
  });
}

void sluice_graph_output(sluice_graph* graph, sluice_string name,
                         sluice_value value) {
  graph->Do([&] { graph->builder.Output(c::FromC(name), graph->At(value)); });
}

sluice_value sluice_graph_apply(sluice_graph* graph, sluice_string op,
                                sluice_values inputs, sluice_string name) {
  return graph->Add([&] {
    return graph->builder.Apply(c::FromC(op), graph->At(inputs),
                                c::FromC(name));
  });
}

sluice_value sluice_graph_cast(sluice_graph* graph, sluice_value x,
                               sluice_dtype dtype) {
  return graph->Add(
      [&] { return graph->builder.Cast(graph->At(x), c::DTypeOf(dtype)); });
}

sluice_value sluice_graph_concat(sluice_graph* graph, sluice_values parts,
                                 int32_t axis) {
  return graph->Add(
      [&] { return graph->builder.Concat(graph->At(parts), axis); });
}

sluice_values sluice_graph_cond(sluice_graph* graph, sluice_value condition,
                                sluice_block if_true, sluice_block if_false,
                                void* context) {
  return graph->AddSeveral([&] {
    return graph->builder.Cond(
        graph->At(condition), [&] { return graph->Call(if_true, context); },
        [&] { return graph->Call(if_false, context); });
  });
}

sluice_values sluice_graph_while(sluice_graph* graph, sluice_values initial,
                                 sluice_block test, sluice_block body,
                                 void* context) {
  using Values = sluice_graph::Values;
  const auto going = [&](const Values& variables) {
    const Values results = graph->Call(test, context, variables);
    return results.size() == 1 ? results[0] : sluice_graph::Value();
  };
  return graph->AddSeveral([&] {
    return graph->builder.While(graph->At(initial), going,
                                [&](const Values& variables) {
                                  return graph->Call(body, context, variables);
                                });
  });
}

sluice_status* sluice_model_load_graph(const sluice_engine* engine,
                                       const sluice_graph* graph,
                                       const sluice_load_options* options,
                                       sluice_model** model) {
  return c::Load(options, model,
                 [&](const sluice::LoadOptions& converted)
                     -> absl::StatusOr<sluice::Model> {
                   RETURN_IF_ERROR(graph->status);
                   return engine->engine.Load(graph->builder, converted);
                 });
}

void sluice_graph_free(sluice_graph* graph) { delete graph; }
