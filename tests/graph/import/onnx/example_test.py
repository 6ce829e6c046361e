"""docs/examples/sentence_embeddings.cc, on a model with BERT's inputs and output."""

import subprocess

import numpy as np
import onnx
from harness import SLUICE, OnnxTest, parse


class SentenceEmbeddingsTest(OnnxTest):
    def test_pads_the_batch_and_pools_only_real_tokens(self):
        table = self.floats(10, 4)
        model = parse("""
        g (int64[b, t] input_ids, int64[b, t] attention_mask, int64[b, t] token_type_ids)
            => (float[b, t, 4] last_hidden_state) {
          kept = Mul (input_ids, attention_mask)
          ids = Add (kept, token_type_ids)
          last_hidden_state = Gather (table, ids)
        }""")
        model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
        onnx.save(model, self.path)

        program = SLUICE.parent / "sentence_embeddings"
        printed = subprocess.check_output([program, self.path, "3 1 4 1", "5 9"], text=True)

        means = np.array([table[[3, 1, 4, 1]].mean(0), table[[5, 9]].mean(0)])
        wanted = means / np.linalg.norm(means, axis=1, keepdims=True)
        np.testing.assert_allclose(np.loadtxt(printed.splitlines()), wanted, atol=1e-5)
