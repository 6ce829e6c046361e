"""Ops on strings, against ONNX Runtime."""

from harness import OnnxTest, parse
from numpy import int64


class TextTest(OnnxTest):
    def test_strings(self):
        lines = [[" a  b c ", ""], ["x,,y", "z"]]
        self.feature_op("StringSplit", lines, 2)
        self.feature_op("StringSplit", lines, 2, maxsplit=1)
        self.feature_op("StringSplit", lines, 2, delimiter=",")
        self.feature_op("RegexFullMatch", lines, pattern="[x-z,]+")
        grams = {"pool_strings": list("ababbaaba"), "ngram_counts": [0, 2, 6], "mode": "TFIDF"}
        grams |= {"ngram_indexes": [0, 1, 2, 3, 4], "weights": [1.0, 2.0, 3.0, 4.0, 5.0]}
        for least in (1, 2):
            lengths = {"min_gram_length": least, "max_gram_length": 3, "max_skip_count": 2}
            self.feature_op(
                "TfIdfVectorizer", [list("abcaaba"), list("bbaccab")], **grams, **lengths
            )

    def test_different_weights_in_one_column_are_refused(self):
        model = parse("""g (int64[2, 2] x) => (int64[] y) {
            y = TfIdfVectorizer <mode = "IDF", min_gram_length = 1, max_gram_length = 1,
                max_skip_count = 0, ngram_counts = [0], ngram_indexes = [0, 0],
                pool_int64s = [1, 2], weights = [1.0, 2.0]> (x) }""")
        self.assert_refused(
            model, {"x": int64([[1, 2], [3, 4]])}, "different weights in one column"
        )
