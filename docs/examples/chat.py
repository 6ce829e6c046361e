#!/usr/bin/env python3
"""A chat with SmolLM2 that prints as it goes. It needs the package `tokenizers`.

    chat.py FOLDER

FOLDER holds model.onnx and tokenizer.json, as Optimum or onnxruntime-genai writes them.
"""

import sys
from pathlib import Path

import numpy as np
import sluice
from tokenizers import Tokenizer, decoders

MOST_TOKENS = 256
KEY_HEADS, HEAD_SIZE = 3, 64  # which onnxruntime-genai's file does not declare in full


def main() -> None:
    folder = Path(sys.argv[1])
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    model = sluice.load(folder / "model.onnx")
    names = [spec.name for spec in model.inputs]
    stream, length, ending = model.stream(), 0, ""
    empty = np.zeros((1, KEY_HEADS, 0, HEAD_SIZE), np.float32)

    def next_token(tokens: list[int]) -> int:
        nonlocal length
        start, length = length, length + len(tokens)
        feeds: dict[str, object] = {"input_ids": [tokens], "attention_mask": [[1] * length]}
        if "position_ids" in names:
            feeds["position_ids"] = [list(range(start, length))]
        if start == 0:
            feeds |= {name: empty for name in names if name.startswith("past")}
        return int(stream.run(feeds)["logits"][0, -1].argmax())

    for line in sys.stdin:
        prompt = f"{ending}<|im_start|>user\n{line.strip()}<|im_end|>\n<|im_start|>assistant\n"
        tokens, ending = tokenizer.encode(prompt).ids, "<|im_end|>\n"
        text = decoders.DecodeStream(skip_special_tokens=True)
        for _ in range(MOST_TOKENS):
            tokens = [next_token(tokens)]
            if tokens[0] == tokenizer.token_to_id("<|im_end|>"):
                break
            print(text.step(tokenizer, tokens[0]) or "", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
