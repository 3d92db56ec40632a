"""Says how alike some sentences are to the first: embed.py FOLDER SENTENCE…. See ../README.md."""

import sys
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import tenfold


def main() -> None:
    folder = Path(sys.argv[1])
    sentences = sys.argv[2:]
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    session = tenfold.InferenceSession(folder / "onnx/model.onnx")

    embeddings = []
    for sentence in sentences:
        encoding = tokenizer.encode(sentence)
        mask = np.array([encoding.attention_mask], np.int64)
        feed = {"input_ids": np.array([encoding.ids], np.int64), "attention_mask": mask, "token_type_ids": 0 * mask}
        (tokens,) = session.run(None, feed)
        total = tokens[mask == 1].sum(axis=0)
        embeddings.append(total / np.linalg.norm(total))

    for sentence, embedding in zip(sentences, embeddings, strict=True):
        print(f"{embedding @ embeddings[0]:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
