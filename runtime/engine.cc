#include "runtime/engine.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "graph/base/files.h"
#include "graph/import/code/graph_source.h"
#include "graph/import/onnx/import.h"
#include "graph/import/tensorflow/import.h"
#include "runtime/boundary.h"
#include "runtime/machine.h"
#include "runtime/model.h"
#include "sluice/graph_builder.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;

using Source = absl::StatusOr<std::unique_ptr<ModelSource>>;

constexpr int kMostThreads = 1024;

tensorflow::ImportOptions ForTensorFlow(const LoadOptions& options) {
  return {.tags = options.tags, .custom_ops = options.custom_ops};
}

Source Import(absl::string_view bytes, ModelFormat format,
              const LoadOptions& options) {
  switch (format) {
    case ModelFormat::kGraphDef:
      return tensorflow::ImportGraphDef(bytes, ForTensorFlow(options));
    case ModelFormat::kGraphDefText:
      return tensorflow::ImportGraphDefText(bytes, ForTensorFlow(options));
    case ModelFormat::kOnnx:
      return onnx::ImportModel(bytes, {.custom_ops = options.custom_ops});
  }
  return Invalid("there is no such model format");
}

absl::StatusOr<ModelFormat> FormatOf(const std::string& path) {
  if (absl::EndsWithIgnoreCase(path, ".pb")) return ModelFormat::kGraphDef;
  if (absl::EndsWithIgnoreCase(path, ".pbtxt"))
    return ModelFormat::kGraphDefText;
  if (absl::EndsWithIgnoreCase(path, ".onnx")) return ModelFormat::kOnnx;
  return Invalid(path,
                 " is not a .pb, .pbtxt or .onnx file, or a SavedModel folder");
}

std::string FolderOf(const std::string& path) {
  return (fs::path(".") / path).parent_path();
}

Source ImportFile(const std::string& path, ModelFormat format,
                  const LoadOptions& options) {
  RETURN_IF_ERROR(FileSize(path).status());
  Source source;
  if (format == ModelFormat::kOnnx) {
    source = onnx::ImportModelFile(
        path, {.folder = FolderOf(path), .custom_ops = options.custom_ops});
  } else if (format == ModelFormat::kGraphDef) {
    source = tensorflow::ImportGraphDefFile(path, ForTensorFlow(options));
  } else {
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
    source = Import(bytes, format, options);
  }
  if (!source.ok()) return WithContext(source.status(), path);
  return source;
}

Source ImportPath(const std::string& path, const LoadOptions& options) {
  std::error_code unreadable;  // FileSize gives the cause
  if (fs::is_directory(path, unreadable)) {
    return tensorflow::ImportSavedModel(path, ForTensorFlow(options));
  }
  RETURN_IF_ERROR(FileSize(path).status());
  const fs::path name = fs::path(path).filename();
  if (name == "saved_model.pb" || name == "saved_model.pbtxt") {
    return tensorflow::ImportSavedModel(FolderOf(path), ForTensorFlow(options));
  }
  ASSIGN_OR_RETURN(const ModelFormat format, FormatOf(path));
  return ImportFile(path, format, options);
}

template <typename Importer>
absl::StatusOr<Model> LoadFrom(std::shared_ptr<Engine::Impl> engine,
                               const LoadOptions& options, Importer import) {
  return Contained([&]() -> absl::StatusOr<Model> {
    ASSIGN_OR_RETURN(std::unique_ptr<ModelSource> source, Compiling(import));
    return Model::Impl::Create(std::move(engine), std::move(source), options);
  });
}

}  // namespace

absl::StatusOr<Model> LoadFile(const Engine& engine, const std::string& path,
                               ModelFormat format, const LoadOptions& options) {
  return LoadFrom(Internals::ImplOf(engine).shared_from_this(), options,
                  [&] { return ImportFile(path, format, options); });
}

Engine::Engine(const EngineOptions& options) {
  const DefaultFloatModes modes;
  impl_ = std::make_shared<Impl>(options.threads > 0
                                     ? std::min(options.threads, kMostThreads)
                                     : UsableProcessors());
}

int Engine::threads() const { return impl_->workers.threads(); }

absl::StatusOr<Model> Engine::Load(const std::string& path,
                                   const LoadOptions& options) const {
  return LoadFrom(impl_, options, [&] { return ImportPath(path, options); });
}

absl::StatusOr<Model> Engine::Load(std::string_view bytes, ModelFormat format,
                                   const LoadOptions& options) const {
  return LoadFrom(impl_, options, [&] {
    return Import({bytes.data(), bytes.size()}, format, options);
  });
}

absl::StatusOr<Model> Engine::Load(const GraphBuilder& graph,
                                   const LoadOptions& options) const {
  return LoadFrom(impl_, options,
                  [&] { return Internals::ImplOf(graph).Source(); });
}

}  // namespace sluice
