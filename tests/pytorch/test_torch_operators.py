"""ATen's operators give PyTorch's results, with fixed sizes and with symbolic ones."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F  # noqa: N812

import stair


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x, i):
        return self.function(x, i)


def assigned(x, key, value):
    y = x.clone()
    y[key] = value
    return y


def attend(x, **options):
    return F.scaled_dot_product_attention(x, x * 2, x + 1, **options)


W = torch.linspace(-1, 1, 4 * 2 * 9).reshape(4, 2, 3, 3).sin()
CASES = {
    "promotion": lambda x, i: (
        x + i[0, 0],
        i / 2,
        i * 0.5,
        i > 1.5,
        (i > 1) + (i > 2),
        x.half() * 3,
    ),
    "division": lambda x, i: (
        i // -2,
        i % -3,
        torch.div(-i, 2, rounding_mode="trunc"),
        x // 0.3,
        x.fmod(0.7),
    ),
    "functions": lambda x, i: (
        x.rsqrt(),
        x.trunc(),
        x.sign(),
        x.round(),
        2**x,
        x.log2(),
        i.sqrt(),
        i**2,
    ),
    "activations": lambda x, i: (
        F.gelu(x),
        F.gelu(x, approximate="tanh"),
        F.silu(x),
        F.selu(x),
        F.relu6(x * 9),
        F.mish(x),
        F.hardswish(x),
        F.leaky_relu(x),
        F.softplus(x),
    ),
    "masks": lambda x, i: (
        x.masked_fill(x > 0, -math.inf).isinf(),
        ~(i > 1) & (i != 0),
        x.clamp(min=0.1),
        x.tril(1),
        torch.sub(x, 1, alpha=3),
    ),
    "movement": lambda x, i: (
        x.flatten(1),
        x[:, 1, 1::2, -3:],
        x.flip(1, 3),
        x.roll((1, -2), (1, 2)),
        x.repeat(1, 1, 2, 1, 1),
        torch.stack(x.chunk(2, 1)),
        x.diagonal(1, 2, 3),
    ),
    "padding": lambda x, i: (
        [F.pad(x, (1, 2, 0, 3), mode) for mode in ("constant", "reflect", "replicate", "circular")]
        + [F.pad(x, (-1, 2), value=3)]
    ),
    "assignment": lambda x, i: (
        assigned(x, (..., slice(1, 3)), 2),
        assigned(x, (slice(None), -1), 5),
        assigned(x, (..., slice(1, None, 3)), 1),
        assigned(x, x > 0, 0.5),
        assigned(x, (slice(None), i[0, :1]), 7),
    ),
    "subscripts": lambda x, i: (
        x[:, i],
        x[:, i, i],
        x[:, i, :, -i],
        x.index_select(2, i[0]),
        F.embedding(i, x[0, 0]),
        x[:, 0, 0].gather(1, i),
    ),
    "scatters": lambda x, i: (
        x[:, 0, 0].scatter_add(1, i, x[:, 1, 0]),
        x[:, 0, 0].scatter(1, i, 3.0),
        F.one_hot(i, 4),
    ),
    "data-dependent": lambda x, i: (x[x > 0.5], i.nonzero()),
    "reductions": lambda x, i: (
        x.sum(),
        i.sum(1),
        (i > 1).sum(),
        x.mean((1, -1), True),
        x.amax(2),
        *x.min(1),
        x.argmax(),
        (x > 2).any(1),
        (x > -2).all(),
        x.std(1),
        x.norm(dim=1),
        x.logsumexp(2),
        i.cumsum(1),
    ),
    "orders": lambda x, i: (
        *x.topk(2, 1),
        *x.sort(descending=True),
        x.softmax(1),
        x.log_softmax(-1),
    ),
    "products": lambda x, i: (
        x @ x.mT,
        F.linear(x, x[0, 0], x[0, 0, :, 0]),
        torch.einsum("bchw,bdhw->bcd", x, x),
        torch.baddbmm(x[:, 0], x[:, 1], x[:, 2, :1].expand(-1, 7, 7), alpha=2),
    ),
    "convolutions": lambda x, i: (
        F.conv2d(x, W, None, 2, 1, 1, 2),
        F.conv2d(x[:, :2], W, padding="same", dilation=2),
        F.conv_transpose2d(x, W, None, 2, 1, 1),
        F.conv1d(x[:, :2, 0], W[:, :, 0]),
    ),
    "pools": lambda x, i: (
        *F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
        F.avg_pool2d(x, 3, 2, 1, True),
        F.avg_pool2d(x, 2, 1, 1, count_include_pad=False),
        F.adaptive_avg_pool2d(x, (3, 4)),
        F.adaptive_avg_pool2d(x, 1),
        F.max_pool1d(x[:, 0], 2),
    ),
    "resizing": lambda x, i: (
        F.interpolate(x, scale_factor=2.0),
        F.interpolate(x, (9, 5)),
        F.interpolate(x, (9, 1), mode="bilinear"),
        F.interpolate(x, scale_factor=1.5, mode="bilinear"),
        F.interpolate(x, (8, 9), mode="bicubic", align_corners=True),
        F.pixel_shuffle(x, 2),
        F.grid_sample(x, x[:, :2].permute(0, 2, 3, 1), align_corners=False),
    ),
    "norms": lambda x, i: (
        F.layer_norm(x, (6, 7)),
        F.group_norm(x, 2),
        F.rms_norm(x, (7,)),
        F.normalize(x),
        F.batch_norm(x, W[:, 0, 0, 0], W[:, 0, 0, 1].abs()),
    ),
    "attention": lambda x, i: (
        attend(x),
        attend(x, is_causal=True, scale=0.3),
        attend(x, attn_mask=x[:, :1, :, :6] > 1),
        attend(x, attn_mask=x[0, 0, :, :6].relu().log()),
        F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], x[..., :6] > 0, enable_gqa=True),
    ),
    "sizes": lambda x, i: (
        torch.arange(x.shape[0]) * 2,
        torch.full((x.shape[0] + 1,), 2.5),
        x * x.shape[0],
        torch.zeros_like(i),
        x.unfold(3, 3, 2),
    ),
}


def inputs(batch):
    torch.manual_seed(batch)
    return torch.randn(batch, 4, 6, 7), torch.randint(0, 4, (batch, 3))


@pytest.mark.parametrize("is_symbolic", [False, True])
@pytest.mark.parametrize("name", CASES)
@pytest.mark.sweep(8)
def test_operators(name, is_symbolic):
    module, batch = Function(CASES[name]), {0: torch.export.Dim.DYNAMIC}
    program = torch.export.export(
        module, inputs(3), dynamic_shapes=(batch, batch) if is_symbolic else None
    )
    x, i = inputs(5 if is_symbolic else 3)
    results = stair.compile(program)(x, i)
    for number, (got, want) in enumerate(zip(results, module(x, i), strict=True)):
        assert (got.dtype, got.shape) == (want.numpy().dtype, want.shape), number
        np.testing.assert_allclose(got, want, 1e-5, 1e-5, err_msg=f"output {number}")
