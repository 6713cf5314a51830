import numpy as np
import onnx
import pytest
from checks import assert_same, feeds_for, onnx_model, onnxruntime_outputs

import stair
from stair.passes.set_target import SetTarget
from stair.pipelines.registry import UNIVERSE
from stair.tools import cli, opt
from stair.tools.bench import compare

MODEL = onnx_model(
    """(float[n,3,6,6] x, int64[n] i) => (float[n,20] y) {
        c = Conv<pads=[1,1,1,1]>(x, w, b)  r = Relu(c)  d = Conv<pads=[1,1,1,1]>(r, v)
        p = GlobalAveragePool(d)  f = Flatten(p)  g = Gemm<transB=1>(f, u)
        e = Gather(table, i)  s = Add(g, e)  y = Softmax(s) }""",
    w=(9, 3, 3, 3), b=(9,), v=np.full((8, 9, 3, 3), 0.01, "f4"), u=(20, 8), table=(5, 20),
)  # fmt: skip
FEEDS = feeds_for(stair.read(MODEL), n=2)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(MODEL, "m.onnx")
    return tmp_path


def failure(command, *arguments):
    with pytest.raises(SystemExit) as exit:
        command.main(arguments)
    return exit.value.code


@pytest.mark.parametrize("k", range(len(stair.pipeline()) + 1))
@pytest.mark.sweep(24)
def test_the_text_after_any_pass_holds_all_state(k, folder, capsys):
    small_tiles = SetTarget("cpu", 16, 8)  # and so little text
    pipeline = stair.Pipeline([small_tiles, *stair.pipeline()[1:]])
    opt.main(["m.onnx", "-p", str(pipeline[:k]), "-o", "a.mlir"])
    opt.main(["a.mlir"])
    assert capsys.readouterr().out == (folder / "a.mlir").read_text()
    model = stair.compile("a.mlir", pipeline=pipeline[k:])
    assert_same(model.run(FEEDS), onnxruntime_outputs(MODEL, FEEDS))


def test_weights_follow_the_text_to_another_folder_and_onto_itself(folder):
    (folder / "a b").mkdir()
    opt.main(["m.onnx", "-p", "set-target,to-kernels", "-o", "a.mlir"])
    opt.main(["a.mlir", "-p", "bufferize", "-o", "a.mlir"])
    opt.main(["a.mlir", "--print-op-generic", "-o", "a b/b.mlir"])
    assert_same(stair.compile("a b/b.mlir").run(FEEDS), onnxruntime_outputs(MODEL, FEEDS))


def test_without_an_output_no_file_is_written(folder, capsys):
    opt.main(["m.onnx", "-p", "cpu"])
    assert [each.name for each in folder.iterdir()] == ["m.onnx"]
    (folder / "a.mlir").write_text(capsys.readouterr().out)
    with pytest.raises(stair.Error, match="stair-opt -o"):
        stair.compile("a.mlir")


def test_a_failure_leaves_the_output_as_it_was(folder):
    (folder / "a.ll").write_text("precious")
    assert "plan-memory" in failure(opt, "m.onnx", "-p", "set-target", "-t", "llvm", "-o", "a.ll")
    assert (folder / "a.ll").read_text() == "precious"


def test_emitting_printing_between_passes_and_timing(capsys):
    flags = ["--print-between-passes", "--time-passes", "--shape", "x=1x3x6x6"]
    opt.main(["m.onnx", "-p", "cpu", "-t", "llvm", *flags])
    out = capsys.readouterr().out
    assert all(
        part in out for part in ("IR after fuse", "Pass tile took", "define i32 @stair_main")
    )
    assert "?n" not in out


def test_help_has_a_line_for_each_pass_and_pipeline(capsys):
    assert failure(opt, "--help") == 0
    lines = [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()]
    assert {*UNIVERSE.all_passes, "cpu", "to-kernels"} <= {
        line[0] for line in lines if len(line) == 2
    }


def test_errors_are_messages_and_wrong_usage_is_2(folder):
    (folder / "a.mlir").write_text("\n  graph.nonsense")
    assert "a.mlir:2:" in failure(opt, "a.mlir")
    assert "missing.mlir" in failure(opt, "missing.mlir")
    assert "'fuze'" in failure(opt, "m.onnx", "-p", "fuze")
    assert "missing.onnx" in failure(cli, "run", "missing.onnx")
    assert "a.mlir is not an .npy" in failure(cli, "run", "m.onnx", "a.mlir")
    assert failure(opt, "m.onnx", "--shape", "x=1,2") == 2
    assert failure(cli, "run", "m.onnx", "--threads", "0") == 2
    assert failure(cli) == 2


def test_run_reads_and_writes_arrays():
    expected = onnxruntime_outputs(MODEL, FEEDS)
    np.savez("in.npz", **FEEDS)
    cli.main(["run", "m.onnx", "in.npz", "-o", "out.npz"])
    assert_same(dict(np.load("out.npz")), expected)
    np.save("x.npy", FEEDS["x"])
    np.save("i.npy", FEEDS["i"])
    cli.main(["run", "m.onnx", "i.npy", "x=x.npy", "-o", "out.npy"])
    assert_same({"y": np.load("out.npy")}, expected)


def test_random_inputs_follow_the_seed(capsys):
    def output(seed):
        cli.main(["run", "m.onnx", "--shape", "i=3", "--seed", seed])
        return capsys.readouterr().out.splitlines()[-1]

    assert output("1") == output("1") != output("2")


def test_bench_and_the_comparison_print_their_figures(capsys):
    cli.main(["bench", "m.onnx", "--seconds", "0", "--threads", "1"])
    assert "over 5 runs on 1 thread" in capsys.readouterr().out
    compare.main(["m.onnx", "--peers", "onnxruntime", "--rounds", "1"])
    assert "Geometric mean" in capsys.readouterr().out
