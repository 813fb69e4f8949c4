"""Ranks sentences by how close their meaning is to the first one's. Needs `tokenizers`.

python examples/python/embed.py model.onnx tokenizer.json "A query" "A sentence" "Another"
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

import pumice


def embed(model: pumice.Model, tokenizer: Tokenizer, sentences: list[str]) -> NDArray[np.float32]:
    """A vector of length 1 for each sentence: the mean over its tokens."""
    encoded = tokenizer.encode_batch(sentences)
    offered = {
        "input_ids": np.array([each.ids for each in encoded]),
        "attention_mask": np.array([each.attention_mask for each in encoded]),
        "token_type_ids": np.array([each.type_ids for each in encoded]),
    }
    tokens = model.run({each.name: offered[each.name] for each in model.inputs})[0]
    sums = tokens.sum(axis=1, where=offered["attention_mask"][..., None] > 0)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", type=Path)
    parser.add_argument("tokenizer", type=Path)
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()

    tokenizer = Tokenizer.from_buffer(args.tokenizer.read_bytes())
    tokenizer.enable_padding()
    tokenizer.enable_truncation(256)
    model = pumice.load(args.model, args.device)
    vectors = embed(model, tokenizer, [args.query, *args.sentences])
    scores = vectors[1:] @ vectors[0]
    for index in scores.argsort()[::-1]:
        print(f"{scores[index]:6.3f}  {args.sentences[index]}")


if __name__ == "__main__":
    main()
