#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <initializer_list>
#include <vector>

#include "sluice/c_api.h"
#include "tests/stress/fuzz/interfaces.h"

namespace sluice::stress {
namespace {

// Frees the status.
bool Succeeded(sluice_status* status) {
  const bool is_ok = status == nullptr;
  sluice_status_free(status);
  return is_ok;
}

class Session {
 public:
  explicit Session(absl::string_view choices) : choices_(choices) {}

  // Makes a graph, and calls what loads of it.
  void Run(const sluice_engine* engine) {
    if (!Succeeded(sluice_graph_create(&graph_))) return;
    for (int count = Below(12); count > 0; --count) AddValue();
    for (int count = Below(3); count >= 0; --count)
      sluice_graph_output(graph_, Name(), Value());
    const sluice_load_options options = {.size = SizeOf<sluice_load_options>(),
                                         .no_optimize = Below(2)};
    sluice_model* model = nullptr;
    if (Succeeded(sluice_model_load_graph(engine, graph_, &options, &model))) {
      RunCallable(model);
      RunStream(model);
    }
    sluice_model_free(model);
    sluice_graph_free(graph_);
  }

 private:
  int Below(size_t limit) {
    if (choices_.empty()) return 0;
    const uint8_t byte = choices_.front();
    choices_.remove_prefix(1);
    return static_cast<int>(byte % limit);
  }
  template <typename T>
  T OneOf(std::initializer_list<T> all) {
    return all.begin()[Below(all.size())];
  }
  // Mostly below `usual`.
  int64_t Number(int usual) {
    if (Below(16) < 15) return Below(usual);
    return OneOf<int64_t>({-1, -2, 17, 255, INT32_MIN, INT32_MAX,
                           int64_t{1} << 40, INT64_MIN, INT64_MAX});
  }
  int32_t Small(int usual) { return static_cast<int32_t>(Number(usual)); }
  sluice_dtype DType() { return Below(2) == 0 ? SLUICE_FLOAT32 : Small(20); }
  template <typename Options>
  size_t SizeOf() {
    return Below(8) < 7 ? sizeof(Options) : Below(sizeof(Options));
  }
  sluice_string Name() {
    return OneOf<sluice_string>(
        {{"x", 1}, {"y", 1}, {"z", 1}, {nullptr, 0}, {"\xff\0", 2}});
  }

  // Of just this size, so that AddressSanitizer sees any access beyond it.
  char* Memory(size_t bytes) { return memory_.emplace_back(bytes).data(); }

  sluice_tensor SomeTensor() {
    sluice_tensor tensor = {DType(), Small(4)};
    const int rank = std::clamp<int>(tensor.rank, 0, SLUICE_MAX_RANK);
    std::generate_n(tensor.shape, rank, [&] { return Number(4); });
    int64_t count = sluice_count_elements(tensor.shape, rank);
    // It would be a lie about memory, which nobody can check.
    if (count > 4096) count = tensor.shape[0] = 0;
    const size_t bytes =
        std::max<int64_t>(count, 0) * sluice_dtype_size(tensor.dtype);
    if (Below(16) == 15) return tensor;
    const int misalignment = Below(4) / 3;
    char* const data = Memory(bytes + misalignment) + misalignment;
    tensor.data = data;
    if (tensor.dtype != SLUICE_STRING) {
      std::generate_n(data, bytes, [&] {
        return Below(tensor.dtype == SLUICE_BOOL ? 2 : 256);
      });
      return tensor;
    }
    for (size_t at = 0; at < bytes; at += sizeof(sluice_string)) {
      const sluice_string text = Name();
      std::memcpy(data + at, &text, sizeof text);
    }
    return tensor;
  }

  sluice_value Value() {
    if (values_.empty() || Below(32) == 31) return Small(100);
    return values_[values_.size() - 1 - Below(values_.size())];
  }
  sluice_values Values() {
    std::vector<sluice_value>& list =
        lists_.emplace_back(OneOf({1, 2, 2, 3, 0}));
    std::ranges::generate(list, [&] { return Value(); });
    return {list.data(), list.size()};
  }
  void Keep(sluice_values values) {
    values_.insert(values_.end(), values.data, values.data + values.size);
  }

  static sluice_values Block(void* context, sluice_values variables) {
    auto& self = *static_cast<Session*>(context);
    self.Keep(variables);
    for (int count = self.Below(3); count > 0; --count) self.AddValue();
    return self.Values();
  }

  void AddValue() {
    const int kind = Below(10);
    if (kind < 2) {
      const sluice_tensor like = SomeTensor();
      values_.push_back(
          sluice_graph_input(graph_, Name(), like.dtype, like.shape,
                             std::min<int>(like.rank, SLUICE_MAX_RANK)));
    } else if (kind == 2) {
      const sluice_tensor value = SomeTensor();
      values_.push_back(sluice_graph_constant(graph_, &value));
    } else if (kind == 3) {
      values_.push_back(sluice_graph_cast(graph_, Value(), DType()));
    } else if (kind == 4) {
      values_.push_back(sluice_graph_concat(graph_, Values(), Small(2)));
    } else if (kind == 5) {
      Keep(sluice_graph_cond(graph_, Value(), Block, Block, this));
    } else if (kind == 6) {
      Keep(sluice_graph_while(graph_, Values(), Block, Block, this));
    } else {
      const char* op = OneOf({"Add", "Less", "Neg", "MatMul", "Reshape",
                              "Gather", "Select", "Shape", "Merge", ""});
      values_.push_back(
          sluice_graph_apply(graph_, sluice_text(op), Values(), Name()));
    }
  }

  std::vector<sluice_string> Names() {
    std::vector<sluice_string> names(Below(3));
    std::ranges::generate(names, [&] { return Name(); });
    return names;
  }

  // Always whole, since a loop may be endless.
  static sluice_run_options Limits() {
    return {.size = sizeof(sluice_run_options),
            .deadline_ns = sluice_now_ns() + 20'000'000,
            .memory_limit = 1 << 24};
  }

  void RunCallable(const sluice_model* model) {
    const std::vector<sluice_string> feeds = Names();
    const std::vector<sluice_string> fetches = Names();
    sluice_callable* callable = nullptr;
    if (!Succeeded(sluice_model_prepare(model, feeds.data(), feeds.size(),
                                        fetches.data(), fetches.size(), {},
                                        &callable)))
      return;
    std::vector<sluice_tensor> outputs(sluice_callable_num_outputs(callable) +
                                       Below(16) / 15);
    for (sluice_tensor& output : outputs) {
      output.capacity = Below(64);
      output.data = Memory(output.capacity);
    }
    for (int run = 0; run < 2; ++run) {
      std::vector<sluice_tensor> inputs(feeds.size() + Below(16) / 15);
      std::ranges::generate(inputs, [&] { return SomeTensor(); });
      const sluice_run_options limits = Limits();
      Succeeded(sluice_callable_run(callable, inputs.data(), inputs.size(),
                                    outputs.data(), outputs.size(), &limits));
    }
    for (const sluice_tensor& output : outputs)
      sluice_buffer_free(output.buffer);
    sluice_callable_free(callable);
  }

  void RunStream(const sluice_model* model) {
    const sluice_state_pair pair = {Name(), Name()};
    const sluice_stream_options options = {SizeOf<sluice_stream_options>(),
                                           &pair, 1};
    sluice_stream* stream = nullptr;
    if (!Succeeded(sluice_model_new_stream(model, &options, &stream))) return;
    for (int step = 0; step < 3; ++step) {
      std::vector<sluice_named_tensor> inputs(Below(3));
      for (sluice_named_tensor& input : inputs) input = {Name(), SomeTensor()};
      const std::vector<sluice_string> outputs = Names();
      const sluice_run_options limits = Limits();
      sluice_response* response = nullptr;
      Succeeded(sluice_stream_run(stream, inputs.data(), inputs.size(),
                                  outputs.data(), outputs.size(), &limits,
                                  &response));
      sluice_response_free(response);
    }
    sluice_stream_free(stream);
  }

  absl::string_view choices_;
  sluice_graph* graph_ = nullptr;
  std::vector<sluice_value> values_;
  std::deque<std::vector<sluice_value>> lists_;
  std::deque<std::vector<char>> memory_;
};

}  // namespace

void FuzzCArguments(absl::string_view choices) {
  static const sluice_engine* const engine = [] {
    const sluice_engine_options options = {sizeof(options), 1};
    sluice_engine* made = nullptr;
    Succeeded(sluice_engine_create(&options, &made));
    return made;
  }();
  Session(choices.substr(0, 1000)).Run(engine);
}

}  // namespace sluice::stress
