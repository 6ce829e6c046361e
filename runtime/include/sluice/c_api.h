/* Sluice's binary interface, in C11. A program built against it runs with every
 * later version of the library. docs/c-api.md has an example.
 *
 * Errors.   A function that can fail returns a sluice_status: null for success,
 *           or else an error that the caller frees. Nothing aborts or prints.
 * Handles.  Whatever a function gives through a `T**` is the caller's, to be
 *           freed by the type's _free function, which also takes null. A handle
 *           keeps alive all that it needs, so they may be freed in any order.
 * Borrows.  All other pointers are borrowed: arguments until the call returns,
 *           unless it says otherwise, and results while their handle lives.
 * Threads.  Any number may use one handle at once, a sluice_graph apart.
 * Options.  Structs that begin with `size` may gain fields. Set it to the
 *           struct's sizeof. Zero is every field's default, and a null pointer
 *           stands for all defaults.
 * Results.  Structs that the library hands out by pointer may gain fields too.
 * Callbacks must return normally, without an exception or a longjmp.
 */

#ifndef SLUICE_C_API_H_
#define SLUICE_C_API_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SLUICE_C_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* "MAJOR.MINOR.PATCH". */
SLUICE_C_API const char* sluice_version(void);

/* Bytes of any kind. Those from the library are also followed by a zero. */
typedef struct sluice_string {
  const char* data;
  size_t size;
} sluice_string;

static inline sluice_string sluice_text(const char* text) {
  const sluice_string string = {text, strlen(text)};
  return string;
}

/* ---- Errors ---- */

/* The numbers are those of gRPC and Abseil. */
typedef int32_t sluice_code;
enum {
  SLUICE_OK,
  SLUICE_CANCELLED,
  SLUICE_UNKNOWN,
  SLUICE_INVALID_ARGUMENT,
  SLUICE_DEADLINE_EXCEEDED,
  SLUICE_NOT_FOUND,
  SLUICE_ALREADY_EXISTS,
  SLUICE_PERMISSION_DENIED,
  SLUICE_RESOURCE_EXHAUSTED,
  SLUICE_FAILED_PRECONDITION,
  SLUICE_ABORTED,
  SLUICE_OUT_OF_RANGE,
  SLUICE_UNIMPLEMENTED,
  SLUICE_INTERNAL,
  SLUICE_UNAVAILABLE,
  SLUICE_DATA_LOSS
};

typedef struct sluice_status sluice_status;

/* For a callback to return. */
SLUICE_C_API sluice_status* sluice_status_create(sluice_code code,
                                                 sluice_string message);
/* For null, these give SLUICE_OK and "". */
SLUICE_C_API sluice_code sluice_status_code(const sluice_status* status);
SLUICE_C_API sluice_string sluice_status_message(const sluice_status* status);
SLUICE_C_API void sluice_status_free(sluice_status* status);

/* ---- Tensors ---- */

typedef int32_t sluice_dtype;
enum {
  SLUICE_NO_DTYPE,
  SLUICE_BOOL,
  SLUICE_INT8,
  SLUICE_INT16,
  SLUICE_INT32,
  SLUICE_INT64,
  SLUICE_UINT8,
  SLUICE_UINT16,
  SLUICE_UINT32,
  SLUICE_UINT64,
  SLUICE_FLOAT16,
  SLUICE_FLOAT32,
  SLUICE_FLOAT64,
  SLUICE_COMPLEX64,
  SLUICE_COMPLEX128,
  SLUICE_STRING, /* each element is a sluice_string */
  SLUICE_OBJECT, /* a list, variable or table, which never leaves a model */
  SLUICE_BFLOAT16
};

/* "float32", "string" and so on. */
SLUICE_C_API const char* sluice_dtype_name(sluice_dtype dtype);
/* The bytes of one element; 0 if no tensor has that dtype. */
SLUICE_C_API size_t sluice_dtype_size(sluice_dtype dtype);

SLUICE_C_API uint16_t sluice_float16_from_float(float value);
SLUICE_C_API float sluice_float16_to_float(uint16_t bits);
SLUICE_C_API uint16_t sluice_bfloat16_from_float(float value);
SLUICE_C_API float sluice_bfloat16_to_float(uint16_t bits);

/* The product of the dimensions; -1 if no tensor can have them. */
SLUICE_C_API int64_t sluice_count_elements(const int64_t* shape, size_t rank);

enum { SLUICE_MAX_RANK = 16 };

typedef struct sluice_buffer sluice_buffer;

/* A dense row-major array. To wrap your own memory, set the first four fields:
 *
 *   sluice_tensor x = {SLUICE_FLOAT32, 2, {1, 8}, floats};
 *
 * An input may be unaligned. It is never written, and not kept after the run.
 */
typedef struct sluice_tensor {
  sluice_dtype dtype;
  int32_t rank;
  int64_t shape[SLUICE_MAX_RANK];
  void* data;
  /* How many bytes at `data` an output may overwrite. */
  size_t capacity;
  /* What keeps `data` alive, if it is the library's. Nothing else shares it. */
  sluice_buffer* buffer;
} sluice_tensor;

/* Gives a tensor whose dtype, rank and shape are set zeros or empty strings,
 * aligned for any vector instruction. */
SLUICE_C_API sluice_status* sluice_tensor_allocate(sluice_tensor* tensor);
SLUICE_C_API void sluice_buffer_free(sluice_buffer* buffer);

typedef struct sluice_named_tensor {
  sluice_string name;
  sluice_tensor tensor;
} sluice_named_tensor;

/* ---- Engines: the threads that models share ---- */

typedef struct sluice_engine sluice_engine;

typedef struct sluice_engine_options {
  size_t size;
  /* That work on a run, the calling one included. By default, as many as the
   * affinity mask and a container's CPU quota allow. */
  int64_t threads;
} sluice_engine_options;

SLUICE_C_API sluice_status* sluice_engine_create(
    const sluice_engine_options* options, sluice_engine** engine);
SLUICE_C_API int32_t sluice_engine_threads(const sluice_engine* engine);
SLUICE_C_API void sluice_engine_free(sluice_engine* engine);

/* ---- Custom ops ---- */

typedef struct sluice_custom_call {
  const sluice_tensor* inputs; /* not to be written or freed */
  size_t num_inputs;
  /* The node's tensors and, as int64, float32 or string vectors, its numbers,
   * bools and strings. */
  const sluice_named_tensor* attributes;
  size_t num_attributes;
} sluice_custom_call;

/* Gives the call its next output, which is copied. */
SLUICE_C_API sluice_status* sluice_custom_call_add_output(
    sluice_custom_call* call, const sluice_tensor* output);

typedef struct sluice_custom_output {
  sluice_string name; /* in TensorFlow's definition; ONNX needs none */
  sluice_dtype dtype; /* SLUICE_NO_DTYPE for that of the first input */
} sluice_custom_output;

/* An op that the application computes. */
typedef struct sluice_custom_op {
  /* As in the model: "MyOp" or, with an ONNX domain, "com.example.MyOp". */
  sluice_string name;
  const sluice_custom_output* outputs;
  size_t num_outputs;
  /* Called from any number of threads at once. An error fails the run. */
  sluice_status* (*run)(void* context, sluice_custom_call* call);
  void* context;
  /* If set, it is called once for each call that was given the op, even one
   * that failed, when `run` will no longer be. */
  void (*release)(void* context);
} sluice_custom_op;

/* ---- Models ---- */

typedef struct sluice_model sluice_model;

typedef struct sluice_load_options {
  size_t size;
  /* Selects a SavedModel's graph. By default its only one, or else "serve". */
  const sluice_string* tags;
  size_t num_tags;
  const sluice_custom_op* custom_ops;
  size_t num_custom_ops;
  /* Unless 0, constants are not folded and ops are not fused. */
  int64_t no_optimize;
} sluice_load_options;

typedef int32_t sluice_format;
enum { SLUICE_GRAPH_DEF, SLUICE_GRAPH_DEF_TEXT, SLUICE_ONNX };

/* Loads a .pb or .pbtxt GraphDef, a SavedModel folder or an .onnx file. */
SLUICE_C_API sluice_status* sluice_model_load(
    const sluice_engine* engine, sluice_string path,
    const sluice_load_options* options, sluice_model** model);
/* Loads a file of that format, whatever its name. */
SLUICE_C_API sluice_status* sluice_model_load_file(
    const sluice_engine* engine, sluice_string path, sluice_format format,
    const sluice_load_options* options, sluice_model** model);
/* Loads a file's contents. */
SLUICE_C_API sluice_status* sluice_model_load_bytes(
    const sluice_engine* engine, sluice_string bytes, sluice_format format,
    const sluice_load_options* options, sluice_model** model);
/* Gives back the working memory that is kept between runs. */
SLUICE_C_API void sluice_model_release_memory(const sluice_model* model);
SLUICE_C_API void sluice_model_free(sluice_model* model);

/* An input or output as the model declares it. */
typedef struct sluice_tensor_spec {
  sluice_string name;
  sluice_dtype dtype;
  int32_t rank;         /* -1 if unknown */
  const int64_t* shape; /* -1 stands for any size */
  /* One for each dimension; empty where the model gives it no name. */
  const sluice_string* dim_names;
  bool optional; /* an input with a default */
  /* For scores that a classifier gives through ZipMap, the class of each
   * column. Integers are written in decimal. */
  const sluice_string* labels;
  size_t num_labels;
  /* Empty, or the ONNX type of the value that this tensor stands for or is a
   * part of: "seq(tensor(float))", "map(string,tensor(float))" and the like. */
  sluice_string container;
} sluice_tensor_spec;

/* One way to call a model. Only SavedModels name theirs, or have several. */
typedef struct sluice_signature {
  sluice_string name;
  const sluice_tensor_spec* const* inputs;
  size_t num_inputs;
  const sluice_tensor_spec* const* outputs;
  size_t num_outputs;
  /* Only a SavedModel has these: its method, and for each input and output the
   * graph's name for it, such as "x:0". Otherwise the strings are empty. */
  sluice_string method;
  const sluice_string* input_tensors;
  const sluice_string* output_tensors;
} sluice_signature;

/* Null past the last. There is at least one, and the first is the default. */
SLUICE_C_API const sluice_signature* sluice_model_signature(
    const sluice_model* model, size_t index);
/* What an ONNX file says about itself, by key. False past the last entry. */
SLUICE_C_API bool sluice_model_metadata(const sluice_model* model, size_t index,
                                        sluice_string* key,
                                        sluice_string* value);

/* ---- Running ---- */

/* Stops the runs that were given it, from any thread or a signal handler. It
 * starts as zero, and is then touched only by these two functions. */
typedef struct sluice_cancellation {
  bool flag;
} sluice_cancellation;

SLUICE_C_API void sluice_cancel(sluice_cancellation* cancellation);
SLUICE_C_API bool sluice_cancelled(const sluice_cancellation* cancellation);

/* The clock of deadlines: nanoseconds since 1970. */
SLUICE_C_API int64_t sluice_now_ns(void);

/* One execution of one node. */
typedef struct sluice_trace_event {
  sluice_string node; /* the user's name */
  sluice_string op;   /* Sluice's op, after lowering and fusion */
  sluice_string loop; /* the innermost loop; empty outside loops */
  int64_t iteration;
  int64_t thread;
  int64_t start_ns; /* on the steady clock */
  int64_t duration_ns;
  int64_t runs; /* the requests to a service that shared this execution */
} sluice_trace_event;

typedef struct sluice_run_options {
  size_t size;
  /* Past it the run ends with SLUICE_DEADLINE_EXCEEDED. */
  int64_t deadline_ns;
  const sluice_cancellation* cancellation;
  /* Bytes of intermediate tensors beyond which the run ends with
   * SLUICE_RESOURCE_EXHAUSTED. Weights and inputs do not count. */
  size_t memory_limit;
  /* Hears of each node that ran, on the calling thread, once the run has ended.
   * Events beyond a million are only added to `*dropped_events`, if set. */
  void (*on_event)(void* context, const sluice_trace_event* event);
  void* event_context;
  int64_t* dropped_events;
} sluice_run_options;

/* A model compiled for one list of inputs and one of outputs. */
typedef struct sluice_callable sluice_callable;

/* Compiles what these outputs need, or finds that it has. With no names, the
 * outputs are the signature's. An empty `signature` stands for the default. */
SLUICE_C_API sluice_status* sluice_model_prepare(
    const sluice_model* model, const sluice_string* inputs, size_t num_inputs,
    const sluice_string* outputs, size_t num_outputs, sluice_string signature,
    sluice_callable** callable);
SLUICE_C_API size_t
sluice_callable_num_outputs(const sluice_callable* callable);

/* Takes the inputs and fills the outputs in the order that was prepared.
 *
 * Each output starts as zeros, as an earlier result, or with `data` and
 * `capacity` set to memory of your own. A result that fits that capacity, and
 * holds no strings, is written there, so a warm call allocates nothing. Any
 * other gets a new `buffer`, in place of the old one, which is freed. The last
 * buffers are yours to free, also after an error, which leaves the outputs'
 * elements unspecified. */
SLUICE_C_API sluice_status* sluice_callable_run(
    const sluice_callable* callable, const sluice_tensor* inputs,
    size_t num_inputs, sluice_tensor* outputs, size_t num_outputs,
    const sluice_run_options* options);
SLUICE_C_API void sluice_callable_free(sluice_callable* callable);

/* ---- Services: a model's current version behind a bounded queue ---- */

typedef struct sluice_service sluice_service;

typedef struct sluice_service_options {
  size_t size;
  /* Threads that take requests. By default the number of processors or, in a
   * repository, the engine's threads. */
  int64_t workers;
  /* Requests that no worker has taken yet: 1,024 by default. A negative number
   * refuses all. */
  int64_t max_queue;
  size_t memory_limit; /* for each run */
  /* Requests that one worker may run in lockstep, sharing each pass over the
   * weights: 32 by default. Each gets the very results that it would alone. */
  int64_t max_batch_size;
  /* How far into such a pass they still wait for a newcomer to catch up: 2 ms
   * by default, and not at all if negative. */
  int64_t max_batch_delay_ns;
} sluice_service_options;

/* It answers SLUICE_UNAVAILABLE until a model is published. */
SLUICE_C_API sluice_status* sluice_service_create(
    const sluice_service_options* options, sluice_service** service);
/* Compiles and warms `model` while the current version serves, then gives it
 * all later requests. After an error nothing has changed. */
SLUICE_C_API sluice_status* sluice_service_publish(
    const sluice_service* service, const sluice_model* model, int64_t version);
/* The model is null if none has been published. */
SLUICE_C_API sluice_status* sluice_service_current(
    const sluice_service* service, int64_t* version, sluice_model** model);
/* Freeing a service's last handle waits for the requests that it accepted. */
SLUICE_C_API void sluice_service_free(sluice_service* service);

/* The inputs' elements and the cancellation must stay valid until the request
 * is answered. */
typedef struct sluice_request {
  size_t size;
  const sluice_named_tensor* inputs;
  size_t num_inputs;
  const sluice_string* outputs; /* by default, those of the signature */
  size_t num_outputs;
  sluice_string signature;
  /* If set, any other version answers SLUICE_NOT_FOUND. */
  const int64_t* version;
  int64_t deadline_ns; /* waiting counts towards it */
  const sluice_cancellation* cancellation;
  /* As in sluice_run_options, just before the request is answered. */
  void (*on_event)(void* context, const sluice_trace_event* event);
  void* event_context;
  int64_t* dropped_events;
} sluice_request;

/* To keep an output beyond the response, take its buffer and leave null. */
typedef struct sluice_response {
  int64_t version;
  sluice_named_tensor* outputs;
  size_t num_outputs;
} sluice_response;

SLUICE_C_API sluice_status* sluice_service_run(const sluice_service* service,
                                               const sluice_request* request,
                                               sluice_response** response);
/* Calls `done` exactly once, with an error or a response for it to free: on
 * this thread if the request is refused, else on one of the service's. It must
 * not wait for another request. */
SLUICE_C_API void sluice_service_run_async(
    const sluice_service* service, const sluice_request* request,
    void (*done)(void* context, sluice_status* error,
                 sluice_response* response),
    void* context);
SLUICE_C_API void sluice_response_free(sluice_response* response);

/* counts[i] values were at most bounds[i] and above the bound before it. One
 * more count, which has no bound, holds the rest. */
typedef struct sluice_histogram {
  const double* bounds;
  size_t num_bounds;
  const int64_t* counts;
  double sum;
} sluice_histogram;

/* Over all versions. A request is counted before it is answered. */
typedef struct sluice_metrics {
  int64_t succeeded;
  int64_t rejected; /* by a full queue */
  int64_t expired;
  int64_t cancelled;
  int64_t failed;                   /* in any other way */
  int64_t queued;                   /* at this moment */
  sluice_histogram latency_seconds; /* of successes, waiting included */
  sluice_histogram queue_seconds;
  sluice_histogram requests_per_run;
} sluice_metrics;

SLUICE_C_API sluice_status* sluice_service_metrics(
    const sluice_service* service, sluice_metrics** metrics);
SLUICE_C_API void sluice_metrics_free(sluice_metrics* metrics);

/* ---- Streams: runs whose outputs become inputs of the next ---- */

typedef struct sluice_stream sluice_stream;

typedef struct sluice_state_pair {
  sluice_string input;
  sluice_string output; /* which becomes that input in the next step */
} sluice_state_pair;

typedef struct sluice_stream_options {
  size_t size;
  /* Caches named past_key_values.X or past_X are paired with present.X or
   * present_X anyway. */
  const sluice_state_pair* state;
  size_t num_state;
  sluice_string signature;
} sluice_stream_options;

SLUICE_C_API sluice_status* sluice_model_new_stream(
    const sluice_model* model, const sluice_stream_options* options,
    sluice_stream** stream);
/* Its steps are requests. It stays with the version that is current now. */
SLUICE_C_API sluice_status* sluice_service_new_stream(
    const sluice_service* service, const sluice_stream_options* options,
    sluice_stream** stream);
/* Takes a step, one at a time. After an error the state is as it was.
 *
 * A state input among `inputs` replaces that state. Otherwise state starts as
 * zeros, empty along an axis that grows. With no names, the outputs are those
 * that are not state. The response's version is 0. */
SLUICE_C_API sluice_status* sluice_stream_run(
    const sluice_stream* stream, const sluice_named_tensor* inputs,
    size_t num_inputs, const sluice_string* outputs, size_t num_outputs,
    const sluice_run_options* options, sluice_response** response);
/* Makes the next step a first one. */
SLUICE_C_API void sluice_stream_reset(const sluice_stream* stream);
/* Another stream with the same state, whose memory they share until they go
 * different ways. */
SLUICE_C_API sluice_status* sluice_stream_fork(const sluice_stream* stream,
                                               sluice_stream** fork);
SLUICE_C_API void sluice_stream_free(sluice_stream* stream);

/* ---- Repositories: a service for each NAME/VERSION/ in a folder ---- */

typedef struct sluice_repository sluice_repository;

typedef struct sluice_named_service_options {
  sluice_string name;
  const sluice_service_options* options;
} sluice_named_service_options;

typedef struct sluice_repository_options {
  size_t size;
  /* How often to look for changes: each second by default, and only on
   * sluice_repository_refresh if negative. */
  int64_t poll_interval_ns;
  const sluice_load_options* load;
  /* For the models that `services` does not name. */
  const sluice_service_options* service;
  const sluice_named_service_options* services;
  size_t num_services;
  /* Hears of each attempt to load a version. It must not refresh or free the
   * repository. `release` is as for a custom op. */
  void (*on_load)(void* context, sluice_string name, int64_t version,
                  const sluice_status* result);
  void* context;
  void (*release)(void* context);
} sluice_repository_options;

/* Returns once what is there has been loaded, or has failed to. */
SLUICE_C_API sluice_status* sluice_repository_open(
    const sluice_engine* engine, sluice_string folder,
    const sluice_repository_options* options, sluice_repository** repository);
/* Looks for changes now. It fails only if the folder cannot be listed. */
SLUICE_C_API sluice_status* sluice_repository_refresh(
    const sluice_repository* repository);
/* The service follows the model from version to version. */
SLUICE_C_API sluice_status* sluice_repository_find(
    const sluice_repository* repository, sluice_string name,
    sluice_service** service);
SLUICE_C_API void sluice_repository_free(sluice_repository* repository);

/* Why a version that should have replaced the current one did not. */
typedef struct sluice_failure {
  int64_t version;
  const sluice_status* error;
} sluice_failure;

/* Calls `visit` for each model in order of name, with a service for it to
 * free. */
SLUICE_C_API sluice_status* sluice_repository_list(
    const sluice_repository* repository,
    void (*visit)(void* context, sluice_string name, sluice_service* service,
                  const sluice_failure* failures, size_t num_failures),
    void* context);

/* ---- Graphs made in code ----
 *
 * These calls do not fail: the first mistake is reported by
 * sluice_model_load_graph. docs/graph-builder.md lists the ops. */

typedef struct sluice_graph sluice_graph;
/* A tensor in one graph; any other number is a mistake. */
typedef int32_t sluice_value;

typedef struct sluice_values {
  const sluice_value* data;
  size_t size;
} sluice_values;

/* Adds the nodes of a branch, or of a loop's test or body. What it returns
 * must stay valid until the next callback begins or the outer call ends. */
typedef sluice_values (*sluice_block)(void* context, sluice_values variables);

SLUICE_C_API sluice_status* sluice_graph_create(sluice_graph** graph);
/* A rank of -1 stands for any, and a dimension of -1 for any size. */
SLUICE_C_API sluice_value sluice_graph_input(sluice_graph* graph,
                                             sluice_string name,
                                             sluice_dtype dtype,
                                             const int64_t* shape,
                                             int32_t rank);
SLUICE_C_API sluice_value sluice_graph_constant(sluice_graph* graph,
                                                const sluice_tensor* value);
SLUICE_C_API void sluice_graph_output(sluice_graph* graph, sluice_string name,
                                      sluice_value value);
SLUICE_C_API sluice_value sluice_graph_apply(sluice_graph* graph,
                                             sluice_string op,
                                             sluice_values inputs,
                                             sluice_string name);
SLUICE_C_API sluice_value sluice_graph_cast(sluice_graph* graph, sluice_value x,
                                            sluice_dtype dtype);
SLUICE_C_API sluice_value sluice_graph_concat(sluice_graph* graph,
                                              sluice_values parts,
                                              int32_t axis);
/* The results of these two are valid until the next of them returns. A loop's
 * test returns one value. */
SLUICE_C_API sluice_values sluice_graph_cond(sluice_graph* graph,
                                             sluice_value condition,
                                             sluice_block if_true,
                                             sluice_block if_false,
                                             void* context);
SLUICE_C_API sluice_values sluice_graph_while(sluice_graph* graph,
                                              sluice_values initial,
                                              sluice_block test,
                                              sluice_block body, void* context);
SLUICE_C_API sluice_status* sluice_model_load_graph(
    const sluice_engine* engine, const sluice_graph* graph,
    const sluice_load_options* options, sluice_model** model);
SLUICE_C_API void sluice_graph_free(sluice_graph* graph);

#ifdef __cplusplus
} /* extern "C" */
#endif

#endif /* SLUICE_C_API_H_ */
