"""Answers a question token by token: generate.py FOLDER QUESTION. See ../README.md."""

import sys

import tenfold


def main() -> None:
    folder, question = sys.argv[1:]
    for token in tenfold.Generator(folder).generate(question, max_tokens=100):
        print(token.text, end="", flush=True)
    print()


if __name__ == "__main__":
    main()
