// sluice._native: the C interface's handles as Python objects. _native.pyi has
// their types, and the package around it has all that can be said in Python.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "runtime/python/arrays.h"
#include "runtime/python/errors.h"
#include "runtime/python/gil.h"
#include "runtime/python/interrupts.h"
#include "sluice/c_api.h"

namespace sluice::python {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// Calls a function of the C interface that gives a handle.
template <typename T, typename Create>
Owned<T> Make(void (*free)(T*), Create create) {
  T* handle = nullptr;
  Check(WithoutGil([&] { return create(&handle); }));
  return {handle, free};
}

int64_t DeadlineAfter(std::optional<double> seconds) {
  if (!seconds) return 0;
  if (std::isnan(*seconds)) Raise(SLUICE_INVALID_ARGUMENT, "timeout is NaN");
  constexpr double kCentury = 3.2e9;
  return sluice_now_ns() +
         static_cast<int64_t>(std::clamp(*seconds, -1.0, kCentury) * 1e9);
}

struct Engine {
  explicit Engine(int64_t threads)
      : handle(Make(sluice_engine_free, [&](sluice_engine** engine) {
          const sluice_engine_options options = {sizeof(options), threads};
          return sluice_engine_create(&options, engine);
        })) {}

  Owned<sluice_engine> handle;
};

nb::list Describe(std::span<const sluice_tensor_spec* const> specs) {
  nb::list described;
  for (const sluice_tensor_spec* spec : specs) {
    nb::list dims;
    for (int i = 0; i < spec->rank; ++i) {
      dims.append(nb::make_tuple(spec->shape[i], ToStr(spec->dim_names[i])));
    }
    nb::list labels;
    for (size_t i = 0; i < spec->num_labels; ++i) {
      labels.append(ToStr(spec->labels[i]));
    }
    described.append(
        nb::make_tuple(ToStr(spec->name), sluice_dtype_name(spec->dtype),
                       spec->rank < 0 ? nb::object(nb::none()) : dims,
                       spec->optional, ToStr(spec->container), labels));
  }
  return described;
}

struct Model {
  // `source` is a path or a file's contents, which need a format.
  Model(const Engine& engine, const nb::bytes& source, bool is_path,
        std::optional<sluice_format> format, const nb::list& tags,
        bool optimize)
      : handle(nullptr, sluice_model_free) {
    Borrower borrower;
    const sluice_string text = borrower.String(source);
    const std::vector<sluice_string> tag_names = borrower.Strings(tags);
    const sluice_load_options options = {.size = sizeof(options),
                                         .tags = tag_names.data(),
                                         .num_tags = tag_names.size(),
                                         .no_optimize = optimize ? 0 : 1};
    handle = Make(sluice_model_free, [&](sluice_model** model) {
      const sluice_engine* threads = engine.handle.get();
      if (!format) return sluice_model_load(threads, text, &options, model);
      const auto load =
          is_path ? sluice_model_load_file : sluice_model_load_bytes;
      return load(threads, text, *format, &options, model);
    });
  }

  nb::list Signatures() const {
    nb::list signatures;
    while (const sluice_signature* signature =
               sluice_model_signature(handle.get(), signatures.size())) {
      signatures.append(nb::make_tuple(
          ToStr(signature->name),
          Describe({signature->inputs, signature->num_inputs}),
          Describe({signature->outputs, signature->num_outputs})));
    }
    return signatures;
  }

  nb::dict Metadata() const {
    nb::dict metadata;
    sluice_string key;
    sluice_string value;
    for (size_t i = 0; sluice_model_metadata(handle.get(), i, &key, &value);
         ++i) {
      metadata[ToStr(key)] = ToStr(value);
    }
    return metadata;
  }

  void ReleaseMemory() const {
    WithoutGil([&] {
      sluice_model_release_memory(handle.get());
      return nullptr;
    });
  }

  Owned<sluice_model> handle;
};

// Frees the buffers that no array has taken.
struct Outputs {
  ~Outputs() {
    for (const sluice_tensor& tensor : tensors) {
      sluice_buffer_free(tensor.buffer);
    }
  }

  std::vector<sluice_tensor> tensors;
};

class Callable {
 public:
  Callable(const Model& model, const nb::list& inputs, const nb::list& outputs,
           const nb::str& signature)
      : handle_(nullptr, sluice_callable_free) {
    for (const nb::handle name : inputs) inputs_.push_back(nb::borrow(name));
    Borrower borrower;
    const std::vector<sluice_string> feeds = borrower.Strings(inputs);
    const std::vector<sluice_string> fetches = borrower.Strings(outputs);
    const sluice_string signature_name = borrower.String(signature);
    handle_ = Make(sluice_callable_free, [&](sluice_callable** callable) {
      return sluice_model_prepare(model.handle.get(), feeds.data(),
                                  feeds.size(), fetches.data(), fetches.size(),
                                  signature_name, callable);
    });
  }

  nb::list Run(nb::handle feeds, nb::handle convert,
               std::optional<double> timeout, const StopSwitch* stop) const {
    sluice_run_options options = {.size = sizeof(options),
                                  .deadline_ns = DeadlineAfter(timeout)};
    Borrower borrower;
    std::vector<sluice_tensor> inputs;
    inputs.reserve(inputs_.size());
    for (const nb::object& name : inputs_) {
      inputs.push_back(borrower.Tensor(feeds, name, convert));
    }
    Outputs outputs{
        std::vector<sluice_tensor>(sluice_callable_num_outputs(handle_.get()))};

    const Interruptible run(stop);
    options.cancellation = run.cancellation();
    Check(WithoutGil([&] {
      return sluice_callable_run(handle_.get(), inputs.data(), inputs.size(),
                                 outputs.tensors.data(), outputs.tensors.size(),
                                 &options);
    }));

    nb::list arrays;
    for (sluice_tensor& tensor : outputs.tensors) {
      arrays.append(ToArray(tensor));
    }
    return arrays;
  }

 private:
  Owned<sluice_callable> handle_;
  std::vector<nb::object> inputs_;
};

std::vector<sluice_named_tensor> Named(Borrower& borrower, nb::handle feeds,
                                       nb::handle convert) {
  std::vector<sluice_named_tensor> inputs;
  for (const nb::handle name : feeds) {
    inputs.push_back(
        {borrower.String(name), borrower.Tensor(feeds, name, convert)});
  }
  return inputs;
}

nb::dict ToArrays(sluice_response& response) {
  nb::dict arrays;
  for (sluice_named_tensor& output :
       std::span(response.outputs, response.num_outputs)) {
    arrays[ToStr(output.name)] = ToArray(output.tensor);
  }
  return arrays;
}

class Stream {
 public:
  // `state` lists each input and then its output.
  template <typename Source>
  Stream(const Source* source,
         sluice_status* (*create)(const Source*, const sluice_stream_options*,
                                  sluice_stream**),
         const nb::list& state, const nb::str& signature)
      : handle_(nullptr, sluice_stream_free) {
    Borrower borrower;
    const std::vector<sluice_string> names = borrower.Strings(state);
    std::vector<sluice_state_pair> pairs;
    for (size_t i = 0; i + 1 < names.size(); i += 2)
      pairs.push_back({names[i], names[i + 1]});
    const sluice_stream_options options = {sizeof(options), pairs.data(),
                                           pairs.size(),
                                           borrower.String(signature)};
    handle_ = Make(sluice_stream_free, [&](sluice_stream** stream) {
      return create(source, &options, stream);
    });
  }

  nb::dict Run(nb::handle feeds, nb::handle convert, nb::handle outputs,
               std::optional<double> timeout) const {
    sluice_run_options options = {.size = sizeof(options),
                                  .deadline_ns = DeadlineAfter(timeout)};
    Borrower borrower;
    const std::vector<sluice_named_tensor> inputs =
        Named(borrower, feeds, convert);
    const std::vector<sluice_string> fetches = borrower.Strings(outputs);
    const Interruptible run;
    options.cancellation = run.cancellation();
    return ToArrays(*Make(sluice_response_free, [&](auto** response) {
      return sluice_stream_run(handle_.get(), inputs.data(), inputs.size(),
                               fetches.data(), fetches.size(), &options,
                               response);
    }));
  }

  void Reset() const { sluice_stream_reset(handle_.get()); }

  Stream Fork() const {
    return Stream(Make(sluice_stream_free, [&](sluice_stream** fork) {
      return sluice_stream_fork(handle_.get(), fork);
    }));
  }

 private:
  explicit Stream(Owned<sluice_stream> handle) : handle_(std::move(handle)) {}

  Owned<sluice_stream> handle_;
};

Stream StreamOfModel(const Model& model, const nb::list& state,
                     const nb::str& signature) {
  return {model.handle.get(), sluice_model_new_stream, state, signature};
}

nb::tuple Describe(const sluice_histogram& histogram) {
  nb::list bounds;
  nb::list counts;
  for (size_t i = 0; i <= histogram.num_bounds; ++i) {
    if (i < histogram.num_bounds) bounds.append(histogram.bounds[i]);
    counts.append(histogram.counts[i]);
  }
  return nb::make_tuple(nb::tuple(bounds), nb::tuple(counts), histogram.sum);
}

class Service {
 public:
  Service(int64_t workers, int64_t max_queue, size_t memory_limit,
          int64_t max_batch_size, int64_t max_batch_delay_ns)
      : handle_(Make(sluice_service_free, [&](sluice_service** service) {
          const sluice_service_options options = {
              sizeof(options), workers,        max_queue,
              memory_limit,    max_batch_size, max_batch_delay_ns};
          return sluice_service_create(&options, service);
        })) {}

  void Publish(const Model& model, int64_t version) const {
    Check(WithoutGil([&] {
      return sluice_service_publish(handle_.get(), model.handle.get(), version);
    }));
  }

  nb::dict Run(nb::handle feeds, nb::handle convert, nb::handle outputs,
               const nb::str& signature, std::optional<double> timeout) const {
    const int64_t deadline = DeadlineAfter(timeout);
    Borrower borrower;
    const std::vector<sluice_named_tensor> inputs =
        Named(borrower, feeds, convert);
    const std::vector<sluice_string> fetches = borrower.Strings(outputs);

    const Interruptible run;
    const sluice_request request = {.size = sizeof(request),
                                    .inputs = inputs.data(),
                                    .num_inputs = inputs.size(),
                                    .outputs = fetches.data(),
                                    .num_outputs = fetches.size(),
                                    .signature = borrower.String(signature),
                                    .deadline_ns = deadline,
                                    .cancellation = run.cancellation()};
    return ToArrays(*Make(sluice_response_free, [&](auto** answer) {
      return sluice_service_run(handle_.get(), &request, answer);
    }));
  }

  Stream NewStream(const nb::list& state, const nb::str& signature) const {
    return {handle_.get(), sluice_service_new_stream, state, signature};
  }

  nb::tuple Metrics() const {
    const auto metrics = Make(sluice_metrics_free, [&](auto** result) {
      return sluice_service_metrics(handle_.get(), result);
    });
    return nb::make_tuple(
        nb::make_tuple(metrics->succeeded, metrics->rejected, metrics->expired,
                       metrics->cancelled, metrics->failed, metrics->queued),
        Describe(metrics->latency_seconds), Describe(metrics->queue_seconds),
        Describe(metrics->requests_per_run));
  }

 private:
  Owned<sluice_service> handle_;
};

void Define(nb::module_& module) {
  ImportNumPy();
  // A daemon thread may rightly hold a model to the very end.
  nb::set_leak_warnings(false);

  module.attr("version") = sluice_version();
  nb::class_<Engine>(module, "Engine").def(nb::init<int64_t>());
  nb::class_<StopSwitch>(module, "StopSwitch")
      .def(nb::init<>())
      .def_prop_rw("on", &StopSwitch::on, &StopSwitch::Set);
  nb::class_<Stream>(module, "Stream")
      .def("run", &Stream::Run, nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("reset", &Stream::Reset)
      .def("fork", &Stream::Fork);
  nb::class_<Model>(module, "Model")
      .def(nb::init<const Engine&, const nb::bytes&, bool,
                    std::optional<sluice_format>, const nb::list&, bool>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg())
      .def("signatures", &Model::Signatures)
      .def("stream", StreamOfModel)
      .def("metadata", &Model::Metadata)
      .def("release_memory", &Model::ReleaseMemory);
  nb::class_<Callable>(module, "Callable")
      .def(nb::init<const Model&, const nb::list&, const nb::list&,
                    const nb::str&>())
      .def("run", &Callable::Run, nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg().none());
  nb::class_<Service>(module, "Service")
      .def(nb::init<int64_t, int64_t, size_t, int64_t, int64_t>())
      .def("publish", &Service::Publish)
      .def("run", &Service::Run, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("stream", &Service::NewStream)
      .def("metrics", &Service::Metrics);
}

}  // namespace
}  // namespace sluice::python

NB_MODULE(_native, module) { sluice::python::Define(module); }
