// Engines, loading, and what a model declares.

#include <deque>

#include "runtime/c/support.h"
#include "runtime/engine.h"

// The model, with its signatures as C sees them.
struct sluice_model {
  using Specs = std::vector<const sluice_tensor_spec*>;

  explicit sluice_model(sluice::Model loaded) : model(std::move(loaded)) {
    for (const sluice::Signature& signature : model.signatures()) {
      const Specs& inputs = Convert(signature.inputs);
      const Specs& outputs = Convert(signature.outputs);
      signatures.push_back(
          {sluice::c::ToC(signature.name), inputs.data(), inputs.size(),
           outputs.data(), outputs.size(), sluice::c::ToC(signature.method),
           TensorNames(signature.inputs, signature.input_tensors),
           TensorNames(signature.outputs, signature.output_tensors)});
    }
    for (const auto& [key, value] : model.metadata()) {
      metadata.emplace_back(sluice::c::ToC(key), sluice::c::ToC(value));
    }
  }

  const sluice_string* TensorNames(
      const std::vector<sluice::TensorSpec>& declared,
      const std::map<std::string, std::string>& tensors) {
    auto& names = tensor_names.emplace_back();
    for (const sluice::TensorSpec& spec : declared) {
      const auto found = tensors.find(spec.name);
      names.push_back(found == tensors.end() ? sluice_text("")
                                             : sluice::c::ToC(found->second));
    }
    return names.data();
  }

  const Specs& Convert(const std::vector<sluice::TensorSpec>& declared) {
    Specs& list = lists.emplace_back();
    for (const sluice::TensorSpec& spec : declared) {
      const size_t rank = spec.shape ? spec.shape->size() : 0;
      auto& names = texts.emplace_back(rank, sluice_text(""));
      for (size_t i = 0; i < std::min(rank, spec.dim_names.size()); ++i) {
        names[i] = sluice::c::ToC(spec.dim_names[i]);
      }
      auto& labels = texts.emplace_back();
      for (const std::string& label : spec.labels) {
        labels.push_back(sluice::c::ToC(label));
      }
      specs.push_back({.name = sluice::c::ToC(spec.name),
                       .dtype = static_cast<sluice_dtype>(spec.dtype),
                       .rank = spec.shape ? static_cast<int32_t>(rank) : -1,
                       .shape = spec.shape ? spec.shape->data() : nullptr,
                       .dim_names = names.data(),
                       .optional = spec.optional,
                       .labels = labels.data(),
                       .num_labels = labels.size(),
                       .container = sluice::c::ToC(spec.container)});
      list.push_back(&specs.back());
    }
    return list;
  }

  const sluice::Model model;
  std::vector<sluice_signature> signatures;
  std::vector<std::pair<sluice_string, sluice_string>> metadata;
  std::deque<std::vector<sluice_string>> tensor_names;
  std::deque<Specs> lists;
  std::deque<sluice_tensor_spec> specs;
  std::deque<std::vector<sluice_string>> texts;
};

namespace sluice::c {

sluice_model* NewHandle(Model model) {
  return new sluice_model(std::move(model));
}

const Model& ModelOf(const sluice_model* handle) { return handle->model; }

sluice_status* Load(
    const sluice_load_options* options, sluice_model** model,
    absl::FunctionRef<absl::StatusOr<Model>(const LoadOptions&)> load) {
  *model = nullptr;
  return Try([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const LoadOptions converted, FromC(options));
    ASSIGN_OR_RETURN(Model loaded, load(converted));
    *model = NewHandle(std::move(loaded));
    return absl::OkStatus();
  });
}

}  // namespace sluice::c

namespace c = sluice::c;

sluice_status* sluice_engine_create(const sluice_engine_options* options,
                                    sluice_engine** engine) {
  *engine = nullptr;
  return c::Try([&] {
    sluice_engine_options given;
    RETURN_IF_ERROR(c::Read(options, given));
    *engine =
        new sluice_engine{sluice::Engine({.threads = c::Count(given.threads)})};
    return absl::OkStatus();
  });
}

int32_t sluice_engine_threads(const sluice_engine* engine) {
  return engine->engine.threads();
}

void sluice_engine_free(sluice_engine* engine) { delete engine; }

sluice_status* sluice_model_load(const sluice_engine* engine,
                                 sluice_string path,
                                 const sluice_load_options* options,
                                 sluice_model** model) {
  return c::Load(options, model, [&](const sluice::LoadOptions& converted) {
    return engine->engine.Load(c::FromC(path), converted);
  });
}

sluice_status* sluice_model_load_file(const sluice_engine* engine,
                                      sluice_string path, sluice_format format,
                                      const sluice_load_options* options,
                                      sluice_model** model) {
  return c::Load(options, model, [&](const sluice::LoadOptions& converted) {
    return sluice::LoadFile(engine->engine, c::FromC(path),
                            static_cast<sluice::ModelFormat>(format),
                            converted);
  });
}

sluice_status* sluice_model_load_bytes(const sluice_engine* engine,
                                       sluice_string bytes,
                                       sluice_format format,
                                       const sluice_load_options* options,
                                       sluice_model** model) {
  static_assert(SLUICE_ONNX == static_cast<int>(sluice::ModelFormat::kOnnx));
  return c::Load(options, model, [&](const sluice::LoadOptions& converted) {
    return engine->engine.Load({bytes.data, bytes.size},
                               static_cast<sluice::ModelFormat>(format),
                               converted);
  });
}

void sluice_model_release_memory(const sluice_model* model) {
  model->model.ReleaseMemory();
}

void sluice_model_free(sluice_model* model) { delete model; }

const sluice_signature* sluice_model_signature(const sluice_model* model,
                                               size_t index) {
  return index < model->signatures.size() ? &model->signatures[index] : nullptr;
}

bool sluice_model_metadata(const sluice_model* model, size_t index,
                           sluice_string* key, sluice_string* value) {
  if (index >= model->metadata.size()) return false;
  *key = model->metadata[index].first;
  *value = model->metadata[index].second;
  return true;
}
