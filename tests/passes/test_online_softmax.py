"""Attention that takes its keys block by block."""

import numpy as np
import pytest
from checks import (
    assert_compiles_right,
    assert_memory_is_linear,
    assert_same,
    count,
    feeds_for,
    lowered,
    onnx_model,
    onnxruntime_outputs,
    up_to,
)
from onnx import helper

import stair
from stair.dialects.program import kernels_of
from stair.passes.set_target import SetTarget
from stair.targets.descriptions.costs import override_costs

QKV = "float[1,2,m,8] q, float[1,2,n,8] k, float[1,2,n,5] v"
GROUPED = "float[1,4,m,8] q, float[1,2,n,8] k, float[1,2,n,5] v"
PRODUCT = "t = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, t)"
CONSTANTS = {"c": np.float32(0.3), "zero": np.float32(0), "low": np.float32(-np.inf)}

SPELLINGS = {
    "scale after": (QKV, f"{PRODUCT}  z = Mul(s, c)  p = Softmax(z)  y = MatMul(p, v)"),
    "scales before": (
        QKV,
        """a = Mul(q, c)  t = Transpose<perm=[0,1,3,2]>(k)  b = Div(t, c)  s = MatMul(a, b)
        p = Softmax(s)  y = MatMul(p, v)""",
    ),
    "additive mask": (
        f"{QKV}, float[m,n] mask",
        f"{PRODUCT}  z = Add(s, mask)  p = Softmax(z)  y = MatMul(p, v)",
    ),
    "boolean mask and guard": (
        f"{QKV}, bool[m,n] mask",
        f"""{PRODUCT}  z = Where(mask, s, low)  p = Softmax(z)  bad = IsNaN(p)
        w = Where(bad, zero, p)  y = MatMul(w, v)""",
    ),
    "einsum": (
        QKV,
        """s = Einsum<equation="bhmd,bhnd->bhmn">(q, k)  p = Softmax(s)
        y = Einsum<equation="bhmn,bhnd->bmhd">(p, v)""",
    ),
    "operator": (QKV, "y = Attention<softcap=2.0>(q, k, v)"),
    "grouped and causal": (GROUPED, "y = Attention<is_causal=1>(q, k, v)"),
    "multi-head": (
        "float[1,m,16] q, float[1,n,16] k, float[1,n,10] v",
        "y = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, v)",
    ),
}


def model_of(name):
    inputs, body = SPELLINGS[name]
    model = onnx_model(f"({inputs}) => (float[] y) {{ {body} }}", 23, **CONSTANTS)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model


def in_small_blocks(name):
    module = stair.read(model_of(name))
    override_costs(module, {"key_block": 16, "band_rows": 12, "max_unfused_rows": 1})
    return module


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.sweep(2)
def test_each_spelling_is_taken_in_blocks_and_needs_memory_linear_in_its_lengths(name):
    module = stair.read(model_of(name))
    assert count(lowered(module, up_to("online-softmax")), "loop.reduce_tuple") == 1
    assert_memory_is_linear(module)


@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.sweep(4)
def test_each_spelling_agrees_with_onnxruntime(name):
    module = in_small_blocks(name)
    model = assert_compiles_right(module, {"m": 40, "n": 1}, {"m": 1, "n": 9})
    feeds = feeds_for(module, m=53, n=70)
    assert_same(model.run(feeds), onnxruntime_outputs(model_of(name), feeds))


@pytest.mark.parametrize("last", ["online-softmax", "tile"])
def test_the_interpreter_agrees_after_each_step(last):
    module = in_small_blocks("grouped and causal")
    feeds = feeds_for(module, m=37, n=35)
    assert_same(
        stair.interpret(lowered(module, up_to(last)), feeds), stair.interpret(module, feeds)
    )


def test_a_sum_over_no_keys_is_zero():
    module = in_small_blocks("scale after")
    assert not stair.compile(module)(**feeds_for(module, m=40, n=0)).any()


def test_hard_rows_give_what_they_give_unfused():
    module = in_small_blocks("additive mask")
    feeds = feeds_for(module, m=60, n=100)
    mask = feeds["mask"]
    mask[0], mask[7], mask[9, 1:], mask[11, :99] = -np.inf, -3e38, -np.inf, -np.inf
    mask[13, 70], mask[14, 40], mask[15], mask[16, ::2] = np.inf, np.nan, np.arange(100) * 50, -1e4
    fused = stair.compile(module).run(feeds)
    assert np.isnan(fused["y"]).any(-1)[0, 0].nonzero()[0].tolist() == [0, 13, 14]
    unfused = stair.compile(module, pipeline=stair.pipeline().without("fuse-tiles"))
    assert_same(fused, unfused.run(feeds))


def test_a_block_does_not_prefetch_the_panels_of_all_keys():
    module = stair.read(model_of("scale after"), {"m": 4000, "n": 100_000})
    kernel = kernels_of(lowered(module, up_to("select-schedules")))["chain0"]
    assert "compute_at(b_block" in str(kernel) and "prefetch(" not in str(kernel)


def test_blocks_that_a_causal_mask_hides_are_not_read():
    module = in_small_blocks("grouped and causal")
    feeds, model = feeds_for(module, m=40, n=200), stair.compile(module)
    expected = stair.interpret(module, feeds)
    feeds["v"][:, :, 128:] = np.nan
    assert_same(model.run(feeds), expected)


@pytest.mark.parametrize("target", ["opencl-gpu", "cuda:sm_80"])
def test_attention_is_one_kernel_on_a_gpu(target):
    passes = up_to("outline-kernels", stair.pipeline(target))
    assert len(kernels_of(lowered(stair.read(model_of("scale after")), passes))) == 1


@pytest.mark.parametrize("name", ["scale after", "boolean mask and guard", "grouped and causal"])
@pytest.mark.sweep(2)
def test_a_gpus_kernel_under_oclgrind(oclgrind, name):
    passes = stair.Pipeline([SetTarget("opencl-gpu:oclgrind"), *stair.pipeline("opencl")[1:]])
    sizes = {"m": 35, "n": 70}, {"m": 1, "n": 3}
    assert_compiles_right(stair.read(model_of(name)), *sizes, pipeline=passes)
    assert oclgrind() == ""
