"""Rank sentences by how near in meaning they are to a query, with all-MiniLM-L6-v2.

pip install huggingface_hub "tokenizers>=1"
python examples/sentence_similarity.py "a query" "a sentence" "another"
"""

import argparse

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import stair

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "The stock market fell sharply on Monday.",
    "A kitten is sleeping on the sofa.",
    "Compilers turn programs into machine code.",
    "Dogs love to play in the park.",
]


class Embedder:
    def __init__(self, target="cpu"):
        self.tokenizer = Tokenizer.from_file(
            hf_hub_download(REPOSITORY, "tokenizer.json")
        ).compile()
        # One compilation serves any number of sentences, of any length.
        self.model = stair.compile(hf_hub_download(REPOSITORY, "onnx/model.onnx"), target)

    def __call__(self, sentences):
        """A unit vector for each sentence: the mean of its tokens' vectors."""
        encoded = self.tokenizer.encode_batch(sentences)  # each cut or padded to 128 tokens
        mask = np.array([each.attention_mask for each in encoded], np.int64)
        used = mask.any(axis=0)
        ids, mask = np.array([each.ids for each in encoded], np.int64)[:, used], mask[:, used]
        tokens = self.model(input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids))
        sums = (tokens * mask[..., None]).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("query", nargs="?", default="A cat naps on the couch.")
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--target", default="cpu")
    args = parser.parse_args(arguments)
    vectors = Embedder(args.target)([args.query, *args.sentences])
    for score, sentence in sorted(
        zip(vectors[1:] @ vectors[0], args.sentences, strict=True), reverse=True
    ):
        print(f"{score:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
