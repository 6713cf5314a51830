"""Race a language model against ONNX Runtime GenAI and llama.cpp, on a prompt and token by token.

The folder is one that GenAI's builder wrote. The peers come with the extra `bench-language`, and
llama.cpp needs the same model as a GGUF file.
"""

from __future__ import annotations

import argparse
import json
import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...targets.runtime.model import program_of
from ...targets.runtime.pool import default_threads
from ...targets.runtime.programs import CpuProgram
from ..arguments import positive
from ..generate.decoder import compile_decoder, feeds_for
from ..profile.roofs import measure_roofs
from .compare import PAUSE_SECONDS
from .engines import import_peer

Read = Callable[[Sequence[int], int], object]
"""Takes new tokens and the number of earlier ones, and gives logits. At 0, a text begins."""


class _Stair:
    def __init__(self, folder: Path, threads: int) -> None:
        model = compile_decoder(folder / "model.onnx", "cpu", threads)
        program, self._session = program_of(model), model.session()
        assert isinstance(program, CpuProgram)
        self._weights = program.weights

    def __call__(self, tokens: Sequence[int], seen: int) -> object:
        if not seen:
            self._session.reset()
        return self._session.run(feeds_for(self._session, tokens, seen))

    def bytes_for_a_token(self) -> int:
        """All weights and the cache. It overstates a model whose embeddings are not tied."""
        return sum(x.nbytes for x in (*self._weights, *self._session.state.values()))


class _GenAi:
    def __init__(self, folder: Path, threads: int, length: int) -> None:
        self._genai = genai = import_peer("onnxruntime_genai", "bench-language")
        options = {"session_options": {"intra_op_num_threads": threads}}
        (config := genai.Config(str(folder))).overlay(json.dumps({"model": {"decoder": options}}))
        self._model, self._length = genai.Model(config), length
        self._text: Any = None

    def __call__(self, tokens: Sequence[int], seen: int) -> object:
        if not seen:
            settings = self._genai.GeneratorParams(self._model)
            settings.set_search_options(max_length=self._length + 1)
            self._text = self._genai.Generator(self._model, settings)
        self._text.append_tokens(np.array(tokens, np.int32))
        return self._text.get_logits()


class _LlamaCpp:
    def __init__(self, path: Path, threads: int, length: int) -> None:
        self._api = api = import_peer("llama_cpp", "bench-language")
        api.llama_backend_init()
        settings = api.llama_context_default_params()
        settings.n_threads, settings.n_threads_batch = threads, threads
        settings.n_ctx, settings.n_batch = length, length
        model = api.llama_model_load_from_file(bytes(path), api.llama_model_default_params())
        self._context = api.llama_init_from_model(model, settings)

    def __call__(self, tokens: Sequence[int], seen: int) -> object:
        api, context = self._api, self._context
        if not seen:
            api.llama_memory_clear(api.llama_get_memory(context), True)
        array = (api.llama_token * len(tokens))(*tokens)
        if api.llama_decode(context, api.llama_batch_get_one(array, len(tokens))):
            raise SystemExit("llama.cpp has failed")
        return api.llama_get_logits_ith(context, -1)


def _rates(read: Read, tokens: Sequence[int], prompt: int) -> tuple[float, float]:
    """Tokens a second, for the prompt and as the median for those after it."""
    time.sleep(PAUSE_SECONDS)
    clock = [time.perf_counter()]
    for seen in (0, *range(prompt, len(tokens))):
        read(tokens[seen : seen + 1] if seen else tokens[:prompt], seen)
        clock.append(time.perf_counter())
    seconds = np.diff(clock)
    return prompt / float(seconds[0]), 1 / float(np.median(seconds[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gguf", type=Path, help="without it, llama.cpp is left out")
    parser.add_argument("--prompt", type=positive, default=256)
    parser.add_argument("--tokens", type=positive, default=48)
    parser.add_argument("--threads", type=positive, default=default_threads())
    parser.add_argument("--rounds", type=positive, default=5)
    args = parser.parse_args()
    length, ours = args.prompt + args.tokens, _Stair(args.folder, args.threads)
    engines: dict[str, Read] = {"Stair": ours, "GenAI": _GenAi(args.folder, args.threads, length)}
    if args.gguf:
        engines["llama.cpp"] = _LlamaCpp(args.gguf, args.threads, length)
    tokens = random.Random(0).choices(range(100, 1000), k=length)

    rates = np.array(
        [[_rates(x, tokens, args.prompt) for x in engines.values()] for _ in range(args.rounds)]
    )
    medians = np.median(rates, 0)
    for name, (prompt, decoding) in zip(engines, medians, strict=True):
        print(f"{name:10} prompt {prompt:6.0f}, decoding {decoding:6.1f} tokens a second")
    prompt, decoding = np.median(rates[:, 0] / rates[:, 1:].max(1), 0)
    print(f"Speed beside the faster peer: prompt {prompt:.2f}, decoding {decoding:.2f}")
    read, roof = ours.bytes_for_a_token() * medians[0, 1], measure_roofs("cpu", args.threads).bytes
    print(f"Decoding reads {read / 1e9:.1f} GB/s, {read / roof:.0%} of {roof / 1e9:.1f} GB/s")


if __name__ == "__main__":
    main()
