// <sluice/sluice.h> for applications; see tensor.h.

#ifndef SLUICE_OVER_C_SLUICE_H_
#define SLUICE_OVER_C_SLUICE_H_

#include <algorithm>
#include <exception>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "sluice/c_api.h"
#include "sluice/graph_builder.h"
#include "sluice/over_c/internals.h"
#include "sluice/over_c/scratch.h"
#include "sluice/sluice.h"

namespace sluice {
namespace over_c {

inline int64_t ToC(absl::Time deadline) {
  return deadline == absl::InfiniteFuture()
             ? 0
             : std::max<int64_t>(absl::ToUnixNanos(deadline), 1);
}

inline const sluice_cancellation* ToC(const Cancellation* cancellation) {
  static_assert(sizeof(Cancellation) == sizeof(sluice_cancellation));
  return static_cast<const sluice_cancellation*>(
      Internals::FlagOf(cancellation));
}

inline std::vector<TensorSpec> FromC(const sluice_tensor_spec* const* specs,
                                     size_t count) {
  std::vector<TensorSpec> converted(count);
  for (size_t i = 0; i < count; ++i) {
    const sluice_tensor_spec& spec = *specs[i];
    converted[i].name = FromC(spec.name);
    converted[i].dtype = static_cast<DType>(spec.dtype);
    converted[i].optional = spec.optional;
    converted[i].container = FromC(spec.container);
    for (size_t j = 0; j < spec.num_labels; ++j) {
      converted[i].labels.push_back(FromC(spec.labels[j]));
    }
    if (spec.rank < 0) continue;
    converted[i].shape.emplace(spec.shape, spec.shape + spec.rank);
    for (int32_t axis = 0; axis < spec.rank; ++axis) {
      converted[i].dim_names.push_back(FromC(spec.dim_names[axis]));
    }
  }
  return converted;
}

inline sluice_status* CallCustomOp(const CustomOp& op,
                                   sluice_custom_call* call) {
  std::vector<Tensor> inputs;
  for (sluice_tensor input : absl::MakeSpan(call->inputs, call->num_inputs)) {
    inputs.push_back(Adopt(input));
  }
  CustomOp::Attributes attributes;
  for (sluice_named_tensor each :
       absl::MakeSpan(call->attributes, call->num_attributes)) {
    attributes[FromC(each.name)] = Adopt(each.tensor);
  }
  const absl::StatusOr<std::vector<Tensor>> results =
      op.run(inputs, attributes);
  if (!results.ok()) {
    const absl::Status& error = results.status();
    return sluice_status_create(
        static_cast<sluice_code>(error.code()),
        {error.message().data(), error.message().size()});
  }
  Lender lender;
  for (const Tensor& result : *results) {
    const sluice_tensor output = lender.Lend(result);
    if (sluice_status* error = sluice_custom_call_add_output(call, &output))
      return error;
  }
  return nullptr;
}

inline sluice_status* RunCustomOp(void* op, sluice_custom_call* call) {
#if __cpp_exceptions
  try {
    return CallCustomOp(*static_cast<const CustomOp*>(op), call);
  } catch (const std::exception& error) {
    return sluice_status_create(
        SLUICE_UNKNOWN,
        Text("the custom op threw: " + std::string(error.what())));
  } catch (...) {
    return sluice_status_create(SLUICE_UNKNOWN,
                                Text("the custom op threw an exception"));
  }
#else
  return CallCustomOp(*static_cast<const CustomOp*>(op), call);
#endif
}

template <typename T>
void Delete(void* object) {
  delete static_cast<T*>(object);
}

// For one call of the library, which then owns copies of the custom ops.
class LoadOptionsInC {
 public:
  explicit LoadOptionsInC(const LoadOptions& options)
      : tags_(ToC(options.tags)) {
    for (const CustomOp& op : options.custom_ops) {
      std::vector<sluice_custom_output>& outputs = outputs_.emplace_back();
      for (const CustomOp::Output& output : op.outputs) {
        outputs.push_back(
            {Text(output.name), static_cast<sluice_dtype>(output.dtype)});
      }
      ops_.push_back(
          {Text(op.name), outputs.data(), outputs.size(),
           op.run ? RunCustomOp : nullptr,
           copies_.emplace_back(std::make_unique<CustomOp>(op)).get(),
           Delete<CustomOp>});
    }
    options_.size = sizeof options_;
    options_.tags = tags_.data();
    options_.num_tags = tags_.size();
    options_.custom_ops = ops_.data();
    options_.num_custom_ops = ops_.size();
    options_.no_optimize = !options.optimize;
  }

  const sluice_load_options* HandOver() {
    for (std::unique_ptr<CustomOp>& copy : copies_)
      static_cast<void>(copy.release());
    return &options_;
  }

 private:
  std::vector<sluice_string> tags_;
  std::vector<std::vector<sluice_custom_output>> outputs_;
  std::vector<std::unique_ptr<CustomOp>> copies_;
  std::vector<sluice_custom_op> ops_;
  sluice_load_options options_ = {};
};

inline void AddEvent(void* context, const sluice_trace_event* event) {
  Trace& trace = *static_cast<Trace*>(context);
  const auto add = [&] {
    trace.events.push_back({FromC(event->node), FromC(event->op),
                            FromC(event->loop), event->iteration,
                            static_cast<int>(event->thread), event->start_ns,
                            event->duration_ns, static_cast<int>(event->runs)});
    return absl::OkStatus();
  };
  if (trace.events.size() >= Trace::kMaxEvents || !Try(add).ok())
    ++trace.dropped;
}

inline sluice_run_options ToC(const RunOptions& options) {
  sluice_run_options converted = {};
  converted.size = sizeof converted;
  converted.deadline_ns = ToC(options.deadline);
  converted.cancellation = ToC(options.cancellation);
  converted.memory_limit = options.memory_limit;
  if (options.trace != nullptr) {
    converted.on_event = AddEvent;
    converted.event_context = options.trace;
    converted.dropped_events = &options.trace->dropped;
  }
  return converted;
}

// Frees the response.
inline std::vector<NamedTensor> TakeOutputs(sluice_response* response) {
  const Owned<sluice_response> owned(response, sluice_response_free);
  std::vector<NamedTensor> outputs;
  for (sluice_named_tensor& output :
       absl::MakeSpan(response->outputs, response->num_outputs)) {
    outputs.push_back({FromC(output.name), Adopt(output.tensor)});
  }
  return outputs;
}

}  // namespace over_c

class Stream::Impl {
 public:
  static constexpr auto kFree = sluice_stream_free;
  explicit Impl(over_c::Owned<sluice_stream> owned)
      : handle(std::move(owned)) {}

  const over_c::Owned<sluice_stream> handle;
};

class Callable::Impl {
 public:
  static constexpr auto kFree = sluice_callable_free;
  explicit Impl(over_c::Owned<sluice_callable> owned)
      : handle(std::move(owned)) {}

  const over_c::Owned<sluice_callable> handle;
  over_c::Scratch<sluice_tensor> scratch;
};

class Model::Impl {
 public:
  static constexpr auto kFree = sluice_model_free;
  explicit Impl(over_c::Owned<sluice_model> owned) : handle(std::move(owned)) {
    while (const auto* next =
               sluice_model_signature(handle.get(), signatures.size())) {
      signatures.push_back({over_c::FromC(next->name),
                            over_c::FromC(next->inputs, next->num_inputs),
                            over_c::FromC(next->outputs, next->num_outputs),
                            over_c::FromC(next->method)});
      Signature& own = signatures.back();
      own.input_tensors = TensorNames(own.inputs, next->input_tensors);
      own.output_tensors = TensorNames(own.outputs, next->output_tensors);
    }
    for (sluice_string key, value;
         sluice_model_metadata(handle.get(), metadata.size(), &key, &value);) {
      metadata.emplace(over_c::FromC(key), over_c::FromC(value));
    }
  }

  static std::map<std::string, std::string> TensorNames(
      const std::vector<TensorSpec>& specs, const sluice_string* tensors) {
    std::map<std::string, std::string> names;
    for (size_t i = 0; i < specs.size(); ++i) {
      if (tensors[i].size > 0) names[specs[i].name] = over_c::FromC(tensors[i]);
    }
    return names;
  }

  const over_c::Owned<sluice_model> handle;
  std::vector<Signature> signatures;
  std::map<std::string, std::string> metadata;
};

class Engine::Impl {
 public:
  over_c::Owned<sluice_engine> handle{nullptr, sluice_engine_free};
};

inline Callable::Callable(std::shared_ptr<Impl> impl)
    : impl_(std::move(impl)) {}

// Flattened, because the lambdas' calls show in a small run.
[[gnu::flatten]] inline absl::Status Callable::Run(
    absl::Span<const Tensor> inputs, absl::Span<Tensor> outputs,
    const RunOptions& options) const {
  const auto run = [&](sluice_tensor* tensors) {
    over_c::Lender lender;
    for (size_t i = 0; i < inputs.size(); ++i)
      lender.Lend(inputs[i], tensors[i]);
    const absl::Span<sluice_tensor> results(tensors + inputs.size(),
                                            outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      const bool reusable = TensorAccess::IsReusable(outputs[i]);
      results[i].data = reusable ? outputs[i].mutable_data() : nullptr;
      results[i].capacity = reusable ? outputs[i].bytes() : 0;
      results[i].buffer = nullptr;
    }
    const sluice_run_options converted = over_c::ToC(options);
    absl::Status status = over_c::Take(
        sluice_callable_run(impl_->handle.get(), tensors, inputs.size(),
                            results.data(), results.size(), &converted));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (results[i].buffer != nullptr) {
        status.Update(over_c::Try([&] {
          outputs[i] = over_c::Adopt(results[i]);
          return absl::OkStatus();
        }));
      } else if (status.ok()) {
        TensorAccess::SetType(outputs[i], results[i]);
      }
    }
    return status;
  };
  return over_c::Try(
      [&] { return impl_->scratch.With(inputs.size() + outputs.size(), run); });
}

inline Model::Model(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

inline absl::Span<const Signature> Model::signatures() const {
  return impl_->signatures;
}

inline const std::map<std::string, std::string>& Model::metadata() const {
  return impl_->metadata;
}

inline absl::StatusOr<Callable> Model::Prepare(
    absl::Span<const std::string> inputs, absl::Span<const std::string> outputs,
    std::string_view signature) const {
  return over_c::Try([&]() -> absl::StatusOr<Callable> {
    sluice_callable* callable = nullptr;
    sluice_status* error = sluice_model_prepare(
        impl_->handle.get(), over_c::ToC(inputs).data(), inputs.size(),
        over_c::ToC(outputs).data(), outputs.size(), over_c::Text(signature),
        &callable);
    if (error != nullptr) return over_c::Take(error);
    return Internals::Adopt<Callable>(callable);
  });
}

inline absl::StatusOr<std::vector<Tensor>> Model::Run(
    absl::Span<const NamedTensor> inputs, absl::Span<const std::string> outputs,
    const RunOptions& options, std::string_view signature) const {
  return over_c::Try([&]() -> absl::StatusOr<std::vector<Tensor>> {
    std::vector<std::string> names;
    std::vector<Tensor> feeds;
    for (const NamedTensor& input : inputs) {
      names.push_back(input.name);
      feeds.push_back(input.tensor);
    }
    const absl::StatusOr<Callable> callable =
        Prepare(names, outputs, signature);
    if (!callable.ok()) return callable.status();
    std::vector<Tensor> results(
        sluice_callable_num_outputs(Internals::HandleOf(*callable)));
    const absl::Status status =
        callable->Run(feeds, absl::MakeSpan(results), options);
    if (!status.ok()) return status;
    return results;
  });
}

inline void Model::ReleaseMemory() const {
  sluice_model_release_memory(impl_->handle.get());
}

namespace over_c {

// `create` takes the options and a place for the stream.
template <typename Create>
absl::StatusOr<Stream> NewStream(const StreamOptions& options, Create create) {
  return Try([&]() -> absl::StatusOr<Stream> {
    std::vector<sluice_state_pair> pairs;
    for (const auto& [input, output] : options.state)
      pairs.push_back({Text(input), Text(output)});
    const sluice_stream_options converted = {
        sizeof converted, pairs.data(), pairs.size(), Text(options.signature)};
    sluice_stream* stream = nullptr;
    sluice_status* error = create(&converted, &stream);
    if (error != nullptr) return Take(error);
    return Internals::Adopt<Stream>(stream);
  });
}

// `load` takes the options and a place for the model.
template <typename Loader>
absl::StatusOr<Model> Load(const LoadOptions& options, Loader load) {
  return Try([&]() -> absl::StatusOr<Model> {
    sluice_model* model = nullptr;
    sluice_status* error = load(LoadOptionsInC(options).HandOver(), &model);
    if (error != nullptr) return Take(error);
    return Internals::Adopt<Model>(model);
  });
}

}  // namespace over_c

inline absl::StatusOr<Stream> Model::NewStream(
    const StreamOptions& options) const {
  return over_c::NewStream(options, [&](auto... rest) {
    return sluice_model_new_stream(impl_->handle.get(), rest...);
  });
}

inline Stream::Stream(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

inline absl::StatusOr<std::vector<NamedTensor>> Stream::Run(
    absl::Span<const NamedTensor> inputs, absl::Span<const std::string> outputs,
    const RunOptions& options) const {
  return over_c::Try([&]() -> absl::StatusOr<std::vector<NamedTensor>> {
    over_c::Lender lender;
    std::vector<sluice_named_tensor> lent;
    for (const NamedTensor& input : inputs) {
      lent.push_back({over_c::Text(input.name), lender.Lend(input.tensor)});
    }
    const sluice_run_options converted = over_c::ToC(options);
    sluice_response* response = nullptr;
    sluice_status* error = sluice_stream_run(
        impl_->handle.get(), lent.data(), lent.size(),
        over_c::ToC(outputs).data(), outputs.size(), &converted, &response);
    if (error != nullptr) return over_c::Take(error);
    return over_c::TakeOutputs(response);
  });
}

inline void Stream::Reset() const { sluice_stream_reset(impl_->handle.get()); }

inline absl::StatusOr<Stream> Stream::Fork() const {
  return over_c::NewStream({}, [&](auto* /*options*/, sluice_stream** fork) {
    return sluice_stream_fork(impl_->handle.get(), fork);
  });
}

inline Engine::Engine(const EngineOptions& options)
    : impl_(std::make_shared<Impl>()) {
  sluice_engine_options converted = {};
  converted.size = sizeof converted;
  converted.threads = options.threads;
  sluice_engine* engine = nullptr;
  over_c::Require(sluice_engine_create(&converted, &engine));
  impl_->handle.reset(engine);
}

inline int Engine::threads() const {
  return sluice_engine_threads(impl_->handle.get());
}

inline absl::StatusOr<Model> Engine::Load(const std::string& path,
                                          const LoadOptions& options) const {
  return over_c::Load(options, [&](auto... rest) {
    return sluice_model_load(impl_->handle.get(), over_c::Text(path), rest...);
  });
}

inline absl::StatusOr<Model> Engine::Load(std::string_view bytes,
                                          ModelFormat format,
                                          const LoadOptions& options) const {
  return over_c::Load(options, [&](auto... rest) {
    return sluice_model_load_bytes(impl_->handle.get(), over_c::Text(bytes),
                                   static_cast<sluice_format>(format), rest...);
  });
}

inline absl::StatusOr<Model> Engine::Load(const GraphBuilder& graph,
                                          const LoadOptions& options) const {
  return over_c::Load(options, [&](auto... rest) {
    return sluice_model_load_graph(impl_->handle.get(),
                                   Internals::HandleOf(graph), rest...);
  });
}

}  // namespace sluice

#endif  // SLUICE_OVER_C_SLUICE_H_
