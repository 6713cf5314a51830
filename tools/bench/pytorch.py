"""Race `torch.compile(backend="stair")` against PyTorch's eager mode and Inductor.

The networks are the reference ones, with random weights. This needs `transformers`, and Inductor
needs a C++ compiler. Both compilers start with an empty cache.
"""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..arguments import positive
from .compare import take_turns
from .engines import import_peer, without_cache
from .models import with_batch_statistics

_NETWORKS: dict[str, tuple[str, dict[str, object]]] = {
    "resnet18": (
        "resnet",
        {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]},
    ),
    "resnet50": ("resnet", {}),
    "mobilenetv2": ("mobilenet_v2", {"tf_padding": False}),
    "vit": ("vit", {}),
    "minilm": ("bert", {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}),
    "distilgpt2": ("gpt2", {"n_layer": 6, "use_cache": False}),
}


def _network(name: str, torch: Any) -> tuple[Any, Any]:
    hub, (kind, options) = import_peer("transformers", "test-architectures"), _NETWORKS[name]
    config = hub.AutoConfig.for_model(kind, num_labels=1000, **options)
    if kind == "bert":
        return hub.AutoModel.from_config(config).eval(), torch.randint(30000, (1, 128))
    if kind == "gpt2":
        return hub.AutoModelForCausalLM.from_config(config).eval(), torch.randint(50000, (1, 64))
    network = hub.AutoModelForImageClassification.from_config(config)
    return with_batch_statistics(network).eval(), torch.randn(1, 3, 224, 224)


def _race(name: str, torch: Any, rounds: int) -> float:
    network, x = _network(name, torch)
    torch.compiler.reset()
    engines = [torch.compile(network, backend="stair"), network, torch.compile(network)]
    first: list[float] = []
    for engine in engines:
        start = time.perf_counter()
        engine(x)
        first.append(time.perf_counter() - start)
    got, wanted = (engine(x)[0] for engine in engines[:2])
    error = float((got - wanted).abs().max() / wanted.abs().max())

    def runner(engine: Any) -> Callable[[object], object]:
        return lambda _: engine(x)

    seconds = take_turns([*map(runner, engines)], {}, rounds)
    speed = float(np.median(seconds[:, 1:] / seconds[:, :1], axis=0).min())
    times = " | ".join(f"{1000 * each:.1f}" for each in np.median(seconds, axis=0))
    print(f"| {name} | {times} | {speed:.2f} | {error:.0e} | {first[0]:.1f} | {first[2]:.1f} |")
    return speed


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=_NETWORKS, default=list(_NETWORKS))
    parser.add_argument("--rounds", type=positive, default=6)
    args = parser.parse_args(arguments)
    without_cache()
    columns = ["Network", "Stair, ms", "Eager, ms", "Inductor, ms", "Speed", "Error"]
    columns += ["Stair's first result, s", "Inductor's, s"]
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    with tempfile.TemporaryDirectory() as folder:
        # Freezing lets Inductor treat parameters as constants, as Stair does.
        os.environ.update(TORCHINDUCTOR_CACHE_DIR=folder, TORCHINDUCTOR_FREEZING="1")
        torch = import_peer("torch", "torch")
        torch.manual_seed(0)
        with torch.no_grad():
            speeds = [_race(name, torch, args.rounds) for name in args.networks]
    print(f"\nGeometric mean: {statistics.geometric_mean(speeds):.2f}; lowest: {min(speeds):.2f}")


if __name__ == "__main__":
    main()
