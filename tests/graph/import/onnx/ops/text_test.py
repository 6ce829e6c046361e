"""Ops on strings, against ONNX Runtime."""

from harness import OnnxTest, parse
from numpy import array, int64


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

    def test_a_pipeline_from_texts_to_counts(self):
        model = parse("""g (string[N] x) => (float[N, 4] y) {
            lower = StringNormalizer <case_change_action = "LOWER", locale = "C.UTF-8"> (x)
            tokens = com.microsoft.Tokenizer <mark = 0, mincharnum = 1, pad_value = "#",
                tokenexp = "[a-zé]+"> (lower)
            rows = Flatten (tokens)
            y = TfIdfVectorizer <mode = "TF", min_gram_length = 1, max_gram_length = 2,
                max_skip_count = 0, ngram_counts = [0, 3], ngram_indexes = [0, 2, 3, 1],
                pool_strings = ["a", "cat", "été", "a", "cat"]> (rows) }""")
        for texts in (["A cat, a dog", "", "ÉTÉ"], ["cat"], ["", "?"]):
            self.assert_matches(model, x=texts)

    def test_bad_tokenizers_and_texts_are_refused(self):
        for attributes, text, words in (
            ("mincharnum = 1", b"a", "'separators' or 'tokenexp'"),
            ('mincharnum = 1, tokenexp = "("', b"a", "bad pattern"),
            ('mincharnum = 2, separators = [""]', b"a", "'mincharnum'"),
            ('mincharnum = 0, tokenexp = "a"', b"a", "'mincharnum'"),
            ('mincharnum = 1, tokenexp = "a"', b"a\xff", "not UTF-8"),
        ):
            model = parse(f"""g (string[1] x) => (string[] y) {{
                y = com.microsoft.Tokenizer <mark = 0, pad_value = "#", {attributes}> (x) }}""")
            self.assert_refused(model, {"x": array([text])}, "Tokenizer", words)
