#include <sluice/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static void Check(sluice_status* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", sluice_status_message(error).data);
  exit(1);
}

int main(void) {
  const sluice_string path = sluice_text("docs/examples/speller/speller.pb");
  const sluice_string name = sluice_text("digits");
  sluice_engine* engine;
  sluice_model* model;
  sluice_callable* spell;
  Check(sluice_engine_create(NULL, &engine));
  Check(sluice_model_load(engine, path, NULL, &model));
  Check(
      sluice_model_prepare(model, &name, 1, NULL, 0, sluice_text(""), &spell));

  int32_t digits[] = {1, 9, 8, 4};
  const sluice_tensor input = {SLUICE_INT32, 1, {4}, digits};
  sluice_tensor output = {0};
  Check(sluice_callable_run(spell, &input, 1, &output, 1, NULL));
  puts(((const sluice_string*)output.data)[0].data);

  sluice_buffer_free(output.buffer);
  sluice_callable_free(spell);
  sluice_model_free(model);
  sluice_engine_free(engine);
}
