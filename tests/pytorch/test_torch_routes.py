"""The two ways in from PyTorch: exported programs, and the back end of `torch.compile`."""

import warnings

import numpy as np
import pytest
import torch
from torch import nn

import stair
from stair.frontends.torch.node import custom_operator
from stair.pipelines.torch import backend
from stair.tools.cli import main


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense, self.norm = nn.Linear(8, 4), nn.BatchNorm1d(4)

    def forward(self, X, factor=2):  # noqa: N803
        y = self.norm(self.dense(X)) * factor
        return {"scores": y, "best": y.argmax(1)}


class Bessel(nn.Module):
    def forward(self, x):
        return torch.special.bessel_j0(x)


@torch.library.custom_op("stair_tests::shifted", mutates_args=())
def shifted(x: torch.Tensor, amount: float) -> torch.Tensor:
    return x + amount


shifted.register_fake(lambda x, amount: torch.empty_like(x))


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    torch.compiler.reset()
    backend._warned.clear()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("error", "Stair leaves")
        yield


def assert_close(got, want):
    torch.testing.assert_close(got, want, atol=1e-5, rtol=1e-5)


def test_names_symbols_and_files(tmp_path, capsys):
    net, rows = Net().eval(), torch.export.Dim("rows", max=100)
    program = torch.export.export(net, (torch.ones(3, 8), 2), dynamic_shapes=({0: rows}, None))
    torch.export.save(program, path := tmp_path / "моя net.pt2")
    for model in (stair.compile(program), stair.compile(path)):
        assert [x.name for x in (*model.inputs, *model.outputs)] == ["X", "scores", "best"]
        for x in (torch.randn(1, 8), torch.randn(50, 8)):
            assert_close({k: torch.from_numpy(v) for k, v in model.run({"X": x}).items()}, net(x))
        with pytest.raises(stair.InputError, match="at most 100"):
            model(torch.ones(101, 8))
    np.savez(feeds := tmp_path / "x.npz", X=np.ones((2, 8), "f4"))
    main(["run", str(path), str(feeds)])
    assert "scores" in capsys.readouterr().out
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(stair.Error, match="cut short"):
        stair.compile(path)


def test_refusals_name_their_cause():
    program = torch.export.export(nn.Sequential(nn.ReLU(), Bessel()), (torch.ones(3),))
    with pytest.raises(stair.UnsupportedError, match=r"bessel_j0.* module '1' at .*routes.py:\d+"):
        stair.compile(program)
    with pytest.raises(stair.UnsupportedError, match=r"changes 'norm\."):
        stair.compile(torch.export.export(Net().train(), (torch.ones(3, 8),)))
    with pytest.raises(stair.InputError, match=r"torch\.export\.export"):
        stair.compile(Net())


def test_a_custom_op():
    custom_operator("stair_tests::shifted")(lambda x, amount: x + amount)
    function = torch.compile(lambda x: shifted(x, 2.0).relu(), backend="stair")
    assert function(torch.tensor([-5.0, 1.0])).tolist() == [0, 3]


def test_a_kernel_as_a_custom_op():
    def define(x, amount):
        k = stair.KernelBuilder()
        a = k.input("a", ["n"], x.element)
        return x.builder.call_kernel(k.build(k.compute("b", a.shape, lambda i: a[i] + amount)), x)

    custom_operator("stair_tests::shifted")(define)
    function = torch.compile(lambda x: shifted(x, 2.0).relu(), backend="stair")
    for dtype in (torch.float32, torch.float16):
        assert function(torch.tensor([-5.0, 1.0], dtype=dtype)).tolist() == [0, 3]


def test_an_exported_model_has_its_own_weights():
    net, x = nn.Linear(512, 512), torch.randn(2, 512)
    model, wanted = stair.compile(torch.export.export(net, (x,))), net(x)
    for parameter in net.parameters():
        parameter.zero_()
    assert_close(torch.from_numpy(model(x)), wanted)


def test_each_way_to_change_a_parameter_is_noticed():
    net, x = Net().eval(), torch.randn(3, 8)
    fast = torch.compile(net, backend="stair")
    changes = [
        lambda: None,
        lambda: net.dense.weight.mul_(2),
        lambda: net.dense.weight.data[1, 1].add_(1),
        lambda: setattr(net.dense.bias, "data", torch.ones(4)),
        lambda: net.norm.running_mean.data.fill_(3),
        lambda: net.load_state_dict(Net().state_dict()),
    ]
    for change in changes:
        change()
        assert_close(fast(x), net(x))
        assert_close(fast(x), net(x))


def test_a_change_is_noticed_by_each_graph_that_shares_the_parameter():
    dense, x = nn.Linear(8, 4), torch.randn(3, 8)
    functions = [lambda x: dense(x).relu(), lambda x: dense(x) + 1]
    compiled = [torch.compile(each, backend="stair") for each in functions]
    for _ in range(2):
        for fast, plain in [*zip(compiled, functions, strict=True)] * 2:
            assert_close(fast(x), plain(x))
        dense.weight.data.add_(1)


def test_parameters_are_packed_once(monkeypatch):
    calls, compile = [], backend.compile
    monkeypatch.setattr(backend, "compile", lambda *a, **k: calls.append(1) or compile(*a, **k))
    net = Net().eval()
    fast = torch.compile(net, backend="stair", dynamic=True)
    for rows in (3, 9, 40):
        x = torch.randn(rows, 8)
        assert_close(fast(x), net(x))
    assert len(calls) == 1


def test_graph_breaks_sizes_and_writes_to_inputs():
    def function(x, count):
        x.mul_(2)
        y = x[:count] + 1 if x.sum() > 0 else x.bfloat16().t()
        return y, y.shape[0] * 2

    fast = torch.compile(function, backend="stair")
    for rows, count, sign in [(4, 2, 1), (6, 3, 1), (7, 5, 1), (5, 2, -1)]:
        ours, theirs = (torch.arange(rows * 3.0).reshape(rows, 3) * sign for _ in range(2))
        assert_close((fast(ours, count), ours), (function(theirs, count), theirs))


def test_what_is_left_to_pytorch_warns_once():
    net, x = Net().eval(), torch.randn(3, 8)
    with pytest.warns(UserWarning, match="Stair leaves") as caught:
        for _ in range(2):
            assert_close(torch.compile(Bessel(), backend="stair")(x), Bessel()(x))
            with torch.enable_grad():
                torch.compile(net, backend="stair")(x)["scores"].sum().backward()
    causes = [str(each.message) for each in caught if "Stair" in str(each.message)]
    assert len(causes) == 2 and "bessel_j0" in causes[0] and "gradients" in causes[1]
    assert net.dense.weight.grad.any()


def test_a_wrong_index_raises_pytorchs_error():
    with pytest.raises(IndexError):
        torch.compile(nn.Embedding(4, 2), backend="stair")(torch.tensor([1, -1]))
