"""The command: it streams text to standard output, and its speed to standard error."""

from __future__ import annotations

import argparse
import itertools
import sys
import time

from ...dialects.core.errors import Error
from .decoder import compile_decoder, generate
from .folders import Folder
from .sampling import Sampler


def generate_text(args: argparse.Namespace) -> None:
    is_sampled = args.top_k is not None or args.top_p is not None
    temperature = float(is_sampled) if args.temperature is None else args.temperature
    top_p = 1 if args.top_p is None else args.top_p
    sampler, folder = Sampler(temperature, args.top_k or 0, top_p, args.seed), Folder(args.folder)
    prompt, stops = folder.encode(args.prompt, as_chat=not args.raw), folder.stop_tokens
    if not prompt:
        raise Error("the prompt has no tokens")
    room = args.max_tokens if folder.context is None else folder.context - len(prompt)
    if room < 1:
        limit = f"the model's context of {folder.context:,}"
        raise Error(f"the prompt has {len(prompt):,} tokens, which fill {limit}")

    model = compile_decoder(folder.model, args.target, args.threads)
    stream = folder.tokenizer.decode_stream(prompt, skip_special_tokens=True)
    times = [time.perf_counter()]
    for token in itertools.islice(generate(model, prompt, sampler), min(args.max_tokens, room)):
        times.append(time.perf_counter())
        if token in stops:
            break
        print(stream.step(token) or "", end="", flush=True)
    print(flush=True)
    report = f"prompt: {len(prompt)} tokens, {len(prompt) / (times[1] - times[0]):.1f} a second"
    if decoded := len(times) - 2:
        report += f"; decoding: {decoded} tokens, {decoded / (times[-1] - times[1]):.1f} a second"
    print(report, file=sys.stderr)
