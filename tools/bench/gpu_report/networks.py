"""The reference networks at batch 1, with random weights, so that nothing has to be downloaded.

Each is written once, in layers that Stair and PyTorch both have. Batch norm is taken as folded
into the convolutions, which PyTorch would not do by itself.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ....dialects.core.dtypes import Array
from ....frontends.builder import GraphBuilder


class Layers(ABC):
    """The weights follow from the order in which the layers are called."""

    def __init__(self) -> None:
        self._random, self._weights, self._used = np.random.default_rng(0), list[Any](), 0

    def run(self, network: Network, x: Any) -> Any:
        self._used = 0
        return network.forward(self, x)

    def weight(self, *shape: int, scale: float = 0.1, mean: float = 0) -> Any:
        if self._used == len(self._weights):
            values = self._random.standard_normal(shape, np.float32)
            self._weights.append(self._tensor(values * np.float32(scale) + np.float32(mean)))
        self._used += 1
        return self._weights[self._used - 1]

    def conv(self, x: Any, width: int, size: int, stride: int = 1, groups: int = 1) -> Any:
        shape = width, int(x.shape[1]) // groups, size, size
        filters = self.weight(*shape, scale=math.sqrt(2 / math.prod(shape[1:])))
        padding = size // 2 if size % 2 else 0
        return self._conv(x, filters, self.weight(width), stride, padding, groups)

    def linear(self, x: Any, width: int) -> Any:
        depth = int(x.shape[-1])
        return self._linear(x, self.weight(width, depth, scale=depth**-0.5), self.weight(width))

    def norm(self, x: Any) -> Any:
        width = int(x.shape[-1])
        return self._norm(x, self.weight(width, mean=1), self.weight(width))

    def attention(self, x: Any, heads: int, is_causal: bool = False) -> Any:
        _, length, width = map(int, x.shape)
        split = (self.linear(x, width).reshape([1, length, heads, width // heads]) for _ in "qkv")
        q, k, v = (self.permute(each, [0, 2, 1, 3]) for each in split)
        mixed = self.permute(self._attend(q, k, v, is_causal), [0, 2, 1, 3])
        return self.linear(mixed.reshape([1, length, width]), width)

    @abstractmethod
    def _tensor(self, array: Array) -> Any: ...

    @abstractmethod
    def _conv(self, x: Any, w: Any, bias: Any, stride: int, padding: int, groups: int) -> Any: ...

    @abstractmethod
    def _linear(self, x: Any, w: Any, bias: Any) -> Any: ...

    @abstractmethod
    def _norm(self, x: Any, scale: Any, bias: Any) -> Any: ...

    @abstractmethod
    def _attend(self, q: Any, k: Any, v: Any, is_causal: bool) -> Any: ...

    @abstractmethod
    def gelu(self, x: Any) -> Any: ...

    @abstractmethod
    def max_pool(self, x: Any) -> Any: ...

    @abstractmethod
    def permute(self, x: Any, order: Sequence[int]) -> Any: ...

    @abstractmethod
    def concat(self, parts: Sequence[Any], axis: int) -> Any: ...

    @abstractmethod
    def rows(self, table: Any, ids: Any) -> Any: ...


class StairLayers(Layers):
    def __init__(self) -> None:
        super().__init__()
        self.builder = GraphBuilder()

    def _node(self, kind: str) -> Any:
        return self.builder.node(f"{kind}_{self._used}")

    def _tensor(self, array: Array) -> Any:
        return self.builder.constant(array)

    def _conv(self, x: Any, w: Any, bias: Any, stride: int, padding: int, groups: int) -> Any:
        with self._node("conv_{}x{}x{}x{}".format(*w.shape)):
            return x.conv(w, bias, strides=stride, padding=padding, groups=groups)

    def _linear(self, x: Any, w: Any, bias: Any) -> Any:
        with self._node("linear_{}x{}".format(*w.shape)):
            return x @ w.transpose() + bias

    def _norm(self, x: Any, scale: Any, bias: Any) -> Any:
        with self._node("norm"):
            return x.layer_norm() * scale + bias

    def _attend(self, q: Any, k: Any, v: Any, is_causal: bool) -> Any:
        with self._node("attention"):
            scores = q @ k.transpose([0, 1, 3, 2]) * int(q.shape[3]) ** -0.5
            if is_causal:
                scores = self.builder.where(np.tri(int(q.shape[2]), dtype=bool), scores, -math.inf)
            return scores.softmax() @ v

    def gelu(self, x: Any) -> Any:
        return x.apply("gelu")

    def max_pool(self, x: Any) -> Any:
        with self._node("pool"):
            return x.pool("max", 3, strides=2, padding=1)

    def permute(self, x: Any, order: Sequence[int]) -> Any:
        return x.transpose(order)

    def concat(self, parts: Sequence[Any], axis: int) -> Any:
        return self.builder.concat(parts, axis)

    def rows(self, table: Any, ids: Any) -> Any:
        with self._node("embedding"):
            return table.gather(ids)


class TorchLayers(Layers):
    """They are the calls that reach cuDNN, cuBLAS and PyTorch's fused attention."""

    def __init__(self, torch: Any, device: str) -> None:
        super().__init__()
        self._torch, self._functions, self._device = torch, torch.nn.functional, device

    def _tensor(self, array: Array) -> Any:
        return self._torch.from_numpy(array).to(self._device)

    def _conv(self, x: Any, w: Any, bias: Any, stride: int, padding: int, groups: int) -> Any:
        return self._functions.conv2d(x, w, bias, stride, padding, groups=groups)

    def _linear(self, x: Any, w: Any, bias: Any) -> Any:
        return self._functions.linear(x, w, bias)

    def _norm(self, x: Any, scale: Any, bias: Any) -> Any:
        return self._functions.layer_norm(x, scale.shape, scale, bias)

    def _attend(self, q: Any, k: Any, v: Any, is_causal: bool) -> Any:
        return self._functions.scaled_dot_product_attention(q, k, v, is_causal=is_causal)

    def gelu(self, x: Any) -> Any:
        return self._functions.gelu(x)

    def max_pool(self, x: Any) -> Any:
        return self._functions.max_pool2d(x, 3, 2, 1)

    def permute(self, x: Any, order: Sequence[int]) -> Any:
        return x.permute(order)

    def concat(self, parts: Sequence[Any], axis: int) -> Any:
        return self._torch.cat(parts, axis)

    def rows(self, table: Any, ids: Any) -> Any:
        return self._functions.embedding(ids, table)


def _resnet(layers: Layers, x: Any, depths: Sequence[int], has_bottlenecks: bool) -> Any:
    x = layers.max_pool(layers.conv(x, 64, 7, 2).relu())
    for stage, depth in enumerate(depths):
        for block in range(depth):
            width, stride = 64 << stage, 2 if stage and not block else 1
            if has_bottlenecks:
                y = layers.conv(layers.conv(x, width, 1).relu(), width, 3, stride).relu()
                y = layers.conv(y, 4 * width, 1)
            else:
                y = layers.conv(layers.conv(x, width, 3, stride).relu(), width, 3)
            shortcut = x if x.shape == y.shape else layers.conv(x, int(y.shape[1]), 1, stride)
            x = (y + shortcut).relu()
    return layers.linear(x.mean((2, 3)), 1000)


_INVERTED_BLOCKS = (
    *((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2)),
    *((6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)),
)
"""Each stage's expansion, width, number of blocks and first stride."""


def _mobilenet(layers: Layers, x: Any) -> Any:
    x = layers.conv(x, 32, 3, 2).clip(0, 6)
    for expansion, width, count, stride in _INVERTED_BLOCKS:
        for block in range(count):
            wide = expansion * int(x.shape[1])
            y = layers.conv(x, wide, 1).clip(0, 6) if expansion > 1 else x
            y = layers.conv(y, wide, 3, 1 if block else stride, groups=wide).clip(0, 6)
            y = layers.conv(y, width, 1)
            x = x + y if block else y
    return layers.linear(layers.conv(x, 1280, 1).clip(0, 6).mean((2, 3)), 1000)


def _feed_forward(layers: Layers, x: Any) -> Any:
    width = int(x.shape[-1])
    return layers.linear(layers.gelu(layers.linear(x, 4 * width)), width)


def _blocks_with_norm_first(layers: Layers, x: Any, count: int, is_causal: bool) -> Any:
    for _ in range(count):
        x = x + layers.attention(layers.norm(x), 12, is_causal)
        x = x + _feed_forward(layers, layers.norm(x))
    return layers.norm(x)


def _embedded(layers: Layers, ids: Any, words: int, width: int) -> Any:
    return layers.rows(layers.weight(words, width), ids) + layers.weight(int(ids.shape[1]), width)


def _minilm(layers: Layers, ids: Any) -> Any:
    x = layers.norm(_embedded(layers, ids, 30522, 384))
    for _ in range(6):
        x = layers.norm(x + layers.attention(x, 12))
        x = layers.norm(x + _feed_forward(layers, x))
    return x


def _distilgpt2(layers: Layers, ids: Any) -> Any:
    x = _blocks_with_norm_first(layers, _embedded(layers, ids, 50257, 768), 6, is_causal=True)
    return layers.linear(x, 50257)


def _vit(layers: Layers, x: Any) -> Any:
    patches = layers.permute(layers.conv(x, 768, 16, 16).reshape([1, 768, 196]), [0, 2, 1])
    x = layers.concat([layers.weight(1, 1, 768), patches], 1) + layers.weight(197, 768)
    return layers.linear(_blocks_with_norm_first(layers, x, 12, is_causal=False)[:, 0], 1000)


class Network(NamedTuple):
    forward: Callable[[Layers, Any], Any]
    tokens: int = 0
    """Without any, it takes an image."""

    def example(self) -> Array:
        random = np.random.default_rng(1)
        if self.tokens:
            return random.integers(0, 30000, (1, self.tokens))
        return random.standard_normal((1, 3, 224, 224), np.float32)

    def module(self) -> ModuleOp:
        layers, example = StairLayers(), self.example()
        x = layers.builder.input("x", example.shape, example.dtype)
        return layers.builder.build({"y": layers.run(self, x)})


NETWORKS = {
    "resnet18": Network(partial(_resnet, depths=[2, 2, 2, 2], has_bottlenecks=False)),
    "minilm": Network(_minilm, tokens=128),
    "mobilenetv2": Network(_mobilenet),
    "resnet50": Network(partial(_resnet, depths=[3, 4, 6, 3], has_bottlenecks=True)),
    "distilgpt2": Network(_distilgpt2, tokens=64),
    "vit": Network(_vit),
}
