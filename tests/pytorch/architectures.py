"""Whole networks with random weights, through both ways in. `make test-torch` runs this file."""

import warnings

import pytest
import timm
import torch
import transformers
from torch.utils._pytree import tree_leaves

import stair

_SMALL = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
_TEXT = {**_SMALL, "intermediate_size": 96, "vocab_size": 200, "pad_token_id": 0}
_DECODER = {**_TEXT, "num_key_value_heads": 2, "head_dim": 16, "use_cache": False}
_SEQUENCES = {
    **{
        f"{part}_{k}": n
        for part in ("encoder", "decoder")
        for k, n in {"layers": 2, "attention_heads": 4, "ffn_dim": 96}.items()
    },
    "d_model": 64,
    "use_cache": False,
}


def _tokens(*names):
    return {name: torch.randint(3, 200, (2, 12)) for name in names or ["input_ids"]}


def _padded():
    return {**_tokens(), "attention_mask": (torch.arange(12) < torch.tensor([[12], [7]])).long()}


def _image():
    return {"pixel_values": torch.randn(2, 3, 64, 64)}


TRANSFORMERS = {
    "bert": (_TEXT, _padded),
    "roberta": (_TEXT, _padded),
    "gpt2": ({**_SMALL, "vocab_size": 200, "use_cache": False}, _tokens),
    "llama": (_DECODER, _padded),
    "qwen3": (_DECODER, _tokens),
    "t5": (
        {**_SMALL, "d_ff": 96, "vocab_size": 200, "use_cache": False},
        lambda: _tokens("input_ids", "decoder_input_ids"),
    ),
    "whisper": (
        {**_SEQUENCES, "max_source_positions": 20},
        lambda: {"input_features": torch.randn(2, 80, 40), **_tokens("decoder_input_ids")},
    ),
    "deberta-v2": (
        {
            **_TEXT,
            "relative_attention": True,
            "position_buckets": 8,
            "pos_att_type": ["p2c", "c2p"],
        },
        _padded,
    ),
    "gemma3_text": ({**_DECODER, "sliding_window": 5}, _padded),
    "wav2vec2": (
        {**_SMALL, "intermediate_size": 96, "conv_dim": [32] * 7},
        lambda: {"input_values": torch.randn(2, 4000)},
    ),
    "vit": ({**_SMALL, "intermediate_size": 96, "image_size": 64}, _image),
}
TIMM = {
    "resnet18": 64,
    "mobilenetv3_small_100": 64,
    "efficientnet_b0": 64,
    "convnext_atto": 64,
    "swin_tiny_patch4_window7_224": 224,
    "densenet121": 64,
    "regnety_002": 64,
    "xcit_nano_12_p16_224": 64,
    "mobilevit_xxs": 64,
}


def _network(name):
    torch.manual_seed(0)
    if name in TIMM:
        network, inputs = timm.create_model(name), {"x": torch.randn(2, 3, *[TIMM[name]] * 2)}
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):  # a scale of 0 would hide a whole block
                layer.momentum = None
                layer.weight.uniform_(0.5, 1.5)
        network(torch.randn(8, *inputs["x"].shape[1:]))  # real statistics keep the signal alive
        return network.eval(), inputs
    options, inputs = TRANSFORMERS[name]
    config = transformers.AutoConfig.for_model(name, **options)
    return transformers.AutoModel.from_config(config).eval(), inputs()


def _exported(network, inputs):
    model = stair.compile(torch.export.export(network, (), inputs))
    return [*map(torch.from_numpy, model.run(inputs).values())]


def _compiled(network, inputs):
    torch.compiler.reset()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Stair leaves")
        return torch.compile(network, backend="stair", fullgraph=True)(**inputs)


@pytest.mark.parametrize("route", [_exported, _compiled])
@pytest.mark.parametrize("name", [*TRANSFORMERS, *TIMM])
@torch.no_grad()
def test_architecture(name, route):
    network, inputs = _network(name)
    wanted, got = tree_leaves(network(**inputs)), tree_leaves(route(network, inputs))
    for mine, theirs in zip(got, wanted, strict=True):
        assert theirs.std() > 1e-4
        torch.testing.assert_close(mine, theirs, rtol=0, atol=2e-4 * theirs.abs().max().item())
