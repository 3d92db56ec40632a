"""Answers a question token by token: generate.py FOLDER QUESTION. See ../README.md."""

import sys
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import tenfold

MAX_TOKENS = 100


def main() -> None:
    folder = Path(sys.argv[1])
    question = sys.argv[2]
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    session = tenfold.InferenceSession(folder / "model.onnx")
    (end,) = tokenizer.encode("<|im_end|>").ids
    new = list(tokenizer.encode(f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n").ids)

    # The cache is [batch, heads, tokens, size], and starts without tokens.
    pasts = [port for port in session.get_inputs() if port.name.startswith("past")]
    cache = [np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in pasts]
    seen = 0
    answer: list[int] = []
    shown = ""
    while len(answer) < MAX_TOKENS:
        total = seen + len(new)
        feed = {"input_ids": [new], "attention_mask": [[1] * total], "position_ids": [list(range(seen, total))]}
        logits, *cache = session.run(None, feed | {port.name: past for port, past in zip(pasts, cache, strict=True)})
        seen = total
        new = [int(logits[0, -1].argmax())]
        if new == [end]:
            break
        answer += new
        # A character may take several tokens.
        text = tokenizer.decode(answer).rstrip("\ufffd")
        print(text[len(shown) :], end="", flush=True)
        shown = text
    print()


if __name__ == "__main__":
    main()
