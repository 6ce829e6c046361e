// Streams.

#include "runtime/c/support.h"

struct sluice_stream {
  sluice::Stream stream;
};

namespace sluice::c {

sluice_status* NewStream(
    const sluice_stream_options* options, sluice_stream** stream,
    absl::FunctionRef<absl::StatusOr<Stream>(const StreamOptions&)> create) {
  *stream = nullptr;
  return Try([&]() -> absl::Status {
    sluice_stream_options given;
    RETURN_IF_ERROR(Read(options, given));
    StreamOptions converted = {.signature = FromC(given.signature)};
    for (const auto& [input, output] :
         absl::MakeSpan(given.state, given.num_state)) {
      if (!converted.state.emplace(FromC(input), FromC(output)).second) {
        return Invalid("input '", FromC(input), "' is paired twice");
      }
    }
    ASSIGN_OR_RETURN(Stream made, create(converted));
    *stream = new sluice_stream{std::move(made)};
    return absl::OkStatus();
  });
}

}  // namespace sluice::c

namespace c = sluice::c;

sluice_status* sluice_model_new_stream(const sluice_model* model,
                                       const sluice_stream_options* options,
                                       sluice_stream** stream) {
  return c::NewStream(options, stream,
                      [&](const sluice::StreamOptions& converted) {
                        return c::ModelOf(model).NewStream(converted);
                      });
}

sluice_status* sluice_stream_run(
    const sluice_stream* stream, const sluice_named_tensor* inputs,
    size_t num_inputs, const sluice_string* outputs, size_t num_outputs,
    const sluice_run_options* options, sluice_response** response) {
  *response = nullptr;
  return c::Try([&]() -> absl::Status {
    sluice_run_options given;
    RETURN_IF_ERROR(c::Read(options, given));
    return c::WithRunOptions(given, [&](const sluice::RunOptions& converted) {
      ASSIGN_OR_RETURN(
          std::vector<sluice::NamedTensor> results,
          stream->stream.Run(c::FromC(inputs, num_inputs),
                             c::FromC(outputs, num_outputs), converted));
      *response = c::NewResponse(0, std::move(results));
      return absl::OkStatus();
    });
  });
}

void sluice_stream_reset(const sluice_stream* stream) {
  stream->stream.Reset();
}

sluice_status* sluice_stream_fork(const sluice_stream* stream,
                                  sluice_stream** fork) {
  return c::NewStream(nullptr, fork,
                      [&](const sluice::StreamOptions& /*its own*/) {
                        return stream->stream.Fork();
                      });
}

void sluice_stream_free(sluice_stream* stream) { delete stream; }
