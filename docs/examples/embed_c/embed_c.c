// Loads a model, prints its inputs and outputs, and runs it on zeros.

#include <inttypes.h>
#include <sluice/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static void PrintType(sluice_dtype dtype, const int64_t* shape, int rank) {
  printf("%s", sluice_dtype_name(dtype));
  if (rank < 0) return;
  printf("[");
  for (int i = 0; i < rank; ++i) {
    if (i > 0) printf(",");
    if (shape[i] < 0) {
      printf("?");
    } else {
      printf("%" PRId64, shape[i]);
    }
  }
  printf("]");
}

static void PrintSpecs(const char* role, const sluice_tensor_spec* const* specs,
                       size_t count) {
  for (size_t i = 0; i < count; ++i) {
    printf("%s %s: ", role, specs[i]->name.data);
    PrintType(specs[i]->dtype, specs[i]->shape, specs[i]->rank);
    printf("\n");
  }
}

static void PrintSignatures(const sluice_model* model) {
  const sluice_signature* signature;
  for (size_t i = 0; (signature = sluice_model_signature(model, i)); ++i) {
    if (signature->name.size) printf("signature %s\n", signature->name.data);
    PrintSpecs("input", signature->inputs, signature->num_inputs);
    PrintSpecs("output", signature->outputs, signature->num_outputs);
  }
}

// Floats and strings show their first element.
static void PrintResult(sluice_string name, const sluice_tensor* result) {
  printf("result %s: ", name.data);
  PrintType(result->dtype, result->shape, result->rank);
  if (sluice_count_elements(result->shape, result->rank) > 0) {
    const float* floats = result->data;
    const sluice_string* strings = result->data;
    if (result->dtype == SLUICE_FLOAT32) printf(" %g", floats[0]);
    if (result->dtype == SLUICE_STRING) printf(" %s", strings[0].data);
  }
  printf("\n");
}

// Dimensions that the model leaves open are 1.
static sluice_status* MakeZeros(const sluice_tensor_spec* spec,
                                sluice_tensor* zeros) {
  zeros->dtype = spec->dtype;
  zeros->rank = spec->rank < 0 ? 0 : spec->rank;
  for (int i = 0; i < zeros->rank; ++i) {
    zeros->shape[i] = spec->shape[i] < 0 ? 1 : spec->shape[i];
  }
  return sluice_tensor_allocate(zeros);
}

static sluice_status* RunOnZeros(const sluice_model* model) {
  const sluice_signature* signature = sluice_model_signature(model, 0);
  const size_t num_outputs = signature->num_outputs;
  size_t num_inputs = 0;
  sluice_string* names = calloc(signature->num_inputs, sizeof *names);
  sluice_tensor* inputs = calloc(signature->num_inputs, sizeof *inputs);
  sluice_tensor* outputs = calloc(num_outputs, sizeof *outputs);
  sluice_callable* callable = NULL;
  sluice_status* error = NULL;

  for (size_t i = 0; !error && i < signature->num_inputs; ++i) {
    const sluice_tensor_spec* spec = signature->inputs[i];
    if (spec->optional) continue;
    names[num_inputs] = spec->name;
    error = MakeZeros(spec, &inputs[num_inputs++]);
  }
  // Prepare once, and run as often as you like. With no names for the outputs,
  // they are the signature's.
  if (!error) {
    error = sluice_model_prepare(model, names, num_inputs, NULL, 0,
                                 signature->name, &callable);
  }
  if (!error) {
    error = sluice_callable_run(callable, inputs, num_inputs, outputs,
                                num_outputs, NULL);
  }
  for (size_t i = 0; !error && i < num_outputs; ++i) {
    PrintResult(signature->outputs[i]->name, &outputs[i]);
  }

  for (size_t i = 0; i < num_inputs; ++i) sluice_buffer_free(inputs[i].buffer);
  for (size_t i = 0; i < num_outputs; ++i) {
    sluice_buffer_free(outputs[i].buffer);
  }
  sluice_callable_free(callable);
  free(outputs);
  free(inputs);
  free(names);
  return error;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: embed_c MODEL\n");
    return 2;
  }
  sluice_engine* engine = NULL;
  sluice_model* model = NULL;
  sluice_status* error = sluice_engine_create(NULL, &engine);
  if (!error) {
    error = sluice_model_load(engine, sluice_text(argv[1]), NULL, &model);
  }
  if (!error) {
    PrintSignatures(model);
    error = RunOnZeros(model);
  }
  sluice_model_free(model);
  sluice_engine_free(engine);

  if (!error) return 0;
  fprintf(stderr, "%s\n", sluice_status_message(error).data);
  sluice_status_free(error);
  return 1;
}
