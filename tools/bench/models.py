"""Write the benchmark's models, each as NAME.onnx with its inputs in NAME.npz.

This script needs torch, transformers and onnxscript, and not Stair. It downloads published weights
from huggingface.co, except for the networks whose weights are seeded and random.
"""

import argparse
import math
import shutil
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np


def _export(path: Path, network: Any, name: str, value: Any, **options: object) -> None:
    torch: Any = import_module("torch")

    def forward(module: Any, tensor: Any) -> Any:
        return module.network(**{name: tensor}, **options)[0]

    wrapper = type("Logits", (torch.nn.Module,), {"forward": forward})()
    wrapper.network = network
    names = {"input_names": [name], "output_names": ["output"]}
    example = (torch.from_numpy(value),)
    torch.onnx.export(wrapper.eval(), example, path, external_data=False, verbose=False, **names)
    np.savez(path.with_suffix(".npz"), **{name: value})


def _export_with_cache(path: Path, decoder: Any) -> None:
    """One step of generation, for any number of new and of earlier tokens."""
    torch: Any = import_module("torch")
    hub: Any = import_module("transformers")

    def forward(module: Any, tokens: Any, past: list[Any]) -> Any:
        cache = hub.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = module.network(input_ids=tokens, past_key_values=cache, use_cache=True).logits
        return logits, *(each for layer in cache.layers for each in (layer.keys, layer.values))

    wrapper = type("Step", (torch.nn.Module,), {"forward": forward})()
    wrapper.network, config = decoder, decoder.config
    parts = [f"{layer}_{kind}" for layer in range(config.n_layer) for kind in ("key", "value")]
    past = [torch.randn(1, config.n_head, 32, config.n_embd // config.n_head) for _ in parts]
    torch.onnx.export(
        wrapper.eval(),
        (torch.tensor([[464, 3290, 318]]), past),
        path,
        input_names=["input_ids", *(f"past_{part}" for part in parts)],
        output_names=["logits", *(f"present_{part}" for part in parts)],
        dynamic_shapes=({1: "tokens"}, [{2: "past"}] * len(parts)),
        external_data=False,
        verbose=False,
    )
    feeds = {f"past_{part}": each.numpy() for part, each in zip(parts, past, strict=True)}
    np.savez(path.with_suffix(".npz"), input_ids=np.array([[464]]), **feeds)


def _write_voice(path: Path) -> None:
    """With its noise scales at 0, so that runs can be compared."""
    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(
        import_module("huggingface_hub").hf_hub_download("rhasspy/piper-voices", file), path
    )
    phonemes = np.zeros((1, 81), np.int64)
    phonemes[0, ::2] = [1, *np.random.default_rng(0).integers(14, 60, 39), 2]
    scales = np.array([0, 1, 0], np.float32)
    np.savez(path.with_suffix(".npz"), input=phonemes, input_lengths=np.array([81]), scales=scales)


def with_random_weights(model: Any) -> Any:
    """One of the light networks of ONNX's tests, whose weights are all one number, made real."""
    onnx: Any = import_module("onnx")
    graph = model.graph
    random: Any = np.random.default_rng(0)
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    for node in [each for each in graph.node if each.op_type == "ConstantOfShape"]:
        shape: list[int] = stored[node.input[0]].tolist()
        name = node.output[0]
        uses = {
            (n.op_type, i) for n in graph.node for i, used in enumerate(n.input) if used == name
        }
        values = random.standard_normal(shape, np.float32)
        if len(shape) > 1:
            values *= math.prod(shape[1:]) ** -0.5
        else:  # a bias is near 0, and a scale or a variance near 1
            is_bias = uses & {
                ("Conv", 2),
                ("Gemm", 2),
                ("BatchNormalization", 2),
                ("BatchNormalization", 3),
            }
            values = values.clip(-3, 3) / 10 + (not is_bias)
        graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))
        graph.node.remove(node)
    model.ir_version = max(model.ir_version, 4)  # from which an initializer need not be an input
    return model


def light_networks() -> dict[str, Path]:
    folder = Path(import_module("onnx").__path__[0], "backend/test/data/light")
    return {path.stem: path for path in sorted(folder.glob("*.onnx"))}


def _untrained(config: Any) -> Any:
    hub = import_module("transformers")
    return with_batch_statistics(hub.AutoModelForImageClassification.from_config(config))


def with_batch_statistics(network: Any) -> Any:
    """Batch norm takes its statistics from one random batch, so that activations stay in range."""
    torch: Any = import_module("torch")
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network.train()(torch.randn(8, 3, 224, 224))
    return network


def write_models(folder: Path) -> None:
    hub: Any = import_module("transformers")
    import_module("torch").manual_seed(0)
    random = np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)

    image = random.standard_normal((1, 3, 224, 224), dtype=np.float32)
    widths, published = [64, 128, 256, 512], hub.AutoModelForImageClassification.from_pretrained
    small = hub.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=widths, num_labels=1000
    )
    classifiers = {
        "resnet18": _untrained(small),
        "mobilenetv2": _untrained(hub.MobileNetV2Config(num_labels=1000, tf_padding=False)),
        "resnet50": published("microsoft/resnet-50"),
        "vit": published("google/vit-base-patch16-224"),
    }
    for name, network in classifiers.items():
        _export(folder / f"{name}.onnx", network, "pixel_values", image)
    images = np.random.default_rng(1).standard_normal((8, 3, 224, 224), dtype=np.float32)
    for name, network in classifiers.items():
        _export(folder / f"batch8_{name}.onnx", network, "pixel_values", images)

    ids = random.integers(0, 30000, (1, 128))
    mask = (np.arange(128) < 120).astype(np.int64)[None]
    for name, file in {"minilm": "model", "minilm_int8": "model_quantized"}.items():
        download = import_module("huggingface_hub").hf_hub_download
        shutil.copyfile(
            download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}.onnx"), folder / f"{name}.onnx"
        )
        np.savez(folder / f"{name}.npz", input_ids=ids, attention_mask=mask, token_type_ids=0 * ids)
    shutil.copyfile(folder / "minilm.onnx", folder / "batch8_minilm.onnx")
    batch = {name: x.repeat(8, 0) for name, x in np.load(folder / "minilm.npz").items()}
    np.savez(folder / "batch8_minilm.npz", **batch)

    decoder = hub.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    tokens = random.integers(0, 50000, (1, 64))
    _export(folder / "distilgpt2.onnx", decoder, "input_ids", tokens, use_cache=False)
    _export_with_cache(folder / "distilgpt2_cached.onnx", decoder)
    _write_voice(folder / "piper.onnx")
    onnx: Any = import_module("onnx")
    for name, path in light_networks().items():
        onnx.save(with_random_weights(onnx.load(path)), folder / f"{name}.onnx")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    write_models(parser.parse_args().folder)
