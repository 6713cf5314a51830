"""`stair.onnxruntime`. Most tests put one question to it and to the real one, and compare."""

import ast
import functools
import json
import os
import queue
import subprocess
import sys

import fake_gpu
import numpy as np
import onnx
import pytest
from checks import onnx_model

import stair
import stair.onnxruntime as ort
from stair.onnxruntime.capi import onnxruntime_pybind11_state as state
from stair.targets.runtime.model import program_of
from stair.tools.bench.engines import import_peer

real = import_peer("onnxruntime")
CPU, CUDA, OPENCL = (f"{name}ExecutionProvider" for name in ("CPU", "CUDA", "OpenCL"))
X = np.arange(6, dtype="f4").reshape(2, 3)
W = np.array([1, 2, 3], "f4")
SUM = "(float[n,3] x, float[3] w) => (float[n,3] y, float[n,3] z) { y = Add(x, w) z = Neg(y) }"
PLAIN_SUM = "(float[n,3] x) => (float[n,3] y) { y = Add(x, w) }"


def as_bytes(graph):
    model = onnx_model(graph, **({"w": W} if "w)" in graph else {}))
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 3))
    return model.SerializeToString()


@functools.cache
def session(engine, graph=SUM):
    return engine.InferenceSession(as_bytes(graph))


def options(engine, **values):
    made = engine.SessionOptions()
    for name, value in values.items():
        setattr(made, name, value)
    return made


def plain(value):
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, value.tolist()
    return [plain(each) for each in value] if isinstance(value, list | tuple) else value


def assert_alike(question):
    """Both give the same answer, or else a handler of the real one's error catches Stair's."""
    try:
        expected = plain(question(real))
    except Exception as error:
        kind = type(error)
        with pytest.raises(getattr(state, kind.__name__, kind)) as caught:
            question(ort)
        assert isinstance(caught.value, stair.Error | AttributeError)
    else:
        assert plain(question(ort)) == expected


def described(made):
    groups = made.get_inputs(), made.get_outputs(), made.get_overridable_initializers()
    return [[(x.name, x.type, x.shape, str(x)) for x in group] for group in groups]


def python(code, **more):
    return subprocess.check_output([sys.executable, "-c", code], text=True, **more).strip()


@pytest.mark.parametrize(
    "graph",
    [
        SUM,
        "(float[n,?,3] x) => (float[] y) { y = Relu(x) }",
        "(double[n,2,3] x) => (double[a,b,c] y) { y = Neg(x) }",
        "(float[-1,3] x) => (float[-1,3] y) { y = Relu(x) }",
        "(float[n,3] x) => (float[n,4] y) { y = Relu(x) }",
        "(float[n,3] x) => (float[n] y) { y = Relu(x) }",
        "(float[] x) => (float[] y) { y = Relu(x) }",
        "(bool[n,3] x) => (int64[] y) { y = NonZero(x) }",
        "(seq(float[n,2]) x) => (seq(float[n,2]) y) { y = Identity(x) }",
        "(optional(float[2]) x) => (optional(float[2]) y) { y = Identity(x) }",
        "(float[n,2] x) => (seq(map(int64,float)) y)"
        "{ y = ai.onnx.ml.ZipMap<classlabels_int64s=[1,2]>(x) }",
        "(float[] x) => (seq(map(int64,float)) y)"
        "{ y = ai.onnx.ml.ZipMap<classlabels_int64s=[1,2]>(x) }",
    ],
)
def test_types_and_shapes(graph):
    assert_alike(lambda engine: described(session(engine, graph)))


@pytest.mark.parametrize("version", [None, 7])
def test_metadata(version, tmp_path):
    model = onnx_model(SUM, w=W)
    model.MergeFrom(
        onnx.ModelProto(producer_name="p", domain="d", doc_string="m", model_version=version)
    )
    model.graph.doc_string = "of the graph"
    onnx.helper.set_model_props(model, {"character": "a\né"})
    onnx.save(model, path := tmp_path / "model.bin", "protobuf")
    names = [name for name in dir(real.ModelMetadata) if not name.startswith("_")]
    found = {engine: engine.InferenceSession(path).get_modelmeta() for engine in (real, ort)}
    assert_alike(lambda engine: [getattr(found[engine], name) for name in names])


@pytest.mark.parametrize("kind", ["float", "float16", "int64", "uint8", "bool", "string"])
def test_the_conversion_of_inputs(kind):
    graph = f"({kind}[n] x) => ({kind}[n] y) {{ y = Identity(x) }}"
    lists = [[1, 2], [1.5, 2.0], [True], [], ["1"], [b"a"], [300, -1], [[1]], [np.float64(1)]]
    arrays = [np.array(["a"]), np.array([1], object), np.ones(1), np.ones(4, "f4")[::2]]
    for value in (*lists, *arrays, (1, 2), 3, range(2)):
        assert_alike(lambda engine, x=value: session(engine, graph).run(None, {"x": x}))


@pytest.mark.parametrize(
    ("outputs", "feeds"),
    [
        (None, {"x": X}),
        ([], {"x": list(X)}),
        (["z", "y", "z"], {"x": X}),
        (("z",), {"x": X, "w": -W}),
        (None, {"x": X, "w": None, "other": None}),
        (None, {"x": X[:0]}),
        (None, {}),
        (None, {"x": X, "other": X}),
        (None, {"x": X, "w": X}),
        (["other"], {"x": X}),
        ("y", {"x": X}),
        (None, {"x": X[0]}),
        (None, {"x": X.T}),
        (None, {"x": [[1, 2, 3], [1]]}),
    ],
)
def test_runs(outputs, feeds):
    assert_alike(lambda engine: session(engine).run(outputs, feeds))


@pytest.mark.parametrize(
    ("graph", "runs"),
    [
        (
            "(float x) => (float y) { y = Neg(x) }",
            [{"x": each} for each in (np.array(1, "f4"), W, [1], 1.0, np.float32(1))],
        ),
        (
            "(float[a] x, int64[b] i) => (float[b] y) { y = Gather(x, i) }",
            [{"x": W, "i": [2]}, {"x": W, "i": [3]}],
        ),
        ("(float[a] x, float[b] v) => (float[c] y) { y = Add(x, v) }", [{"x": W, "v": W[:2]}]),
        ("(seq(float[n]) x) => (seq(float[n]) y) { y = Identity(x) }", [{"x": [W, W[:1]]}]),
        (
            "(optional(float[3]) x) => (bool y) { y = OptionalHasElement(x) }",
            [{"x": W}, {"x": None}, {}],
        ),
        (
            "(float[n,3] x) => (seq(map(int64,float)) y)"
            "{ y = ai.onnx.ml.ZipMap<classlabels_int64s=[4,5,6]>(x) }",
            [{"x": X}],
        ),
    ],
)
def test_other_kinds_of_value_and_failing_nodes(graph, runs):
    for feeds in runs:
        assert_alike(lambda engine, feeds=feeds: session(engine, graph).run(None, feeds))


@pytest.mark.parametrize(
    "source",
    [
        "no such file.onnx",
        __file__,
        b"no model at all",
        b"",
        onnx.ModelProto(),
        as_bytes("(float[2] x) => (float[2] y) { y = Unknown(x) }"),
        as_bytes("(float[2] x, float[3] v) => (float[2] y) { y = Add(x, v) }"),
    ],
    ids=range(7),
)
def test_models_that_do_not_load(source):
    assert_alike(lambda engine: engine.InferenceSession(source))


def test_options_and_enums_have_the_same_members_and_defaults():
    for kind in ("SessionOptions", "RunOptions"):
        theirs, ours = getattr(real, kind)(), getattr(ort, kind)()
        for name in (x for x in dir(theirs) if x[0] != "_" and not callable(getattr(theirs, x))):
            value = getattr(theirs, name)
            assert getattr(ours, name) == getattr(value, "value", value)
            setattr(ours, name, getattr(ours, name))
    for kind in (x for x in ort.__all__ if hasattr(getattr(ort, x), "__members__")):
        members = (getattr(engine, kind).__members__.items() for engine in (real, ort))
        theirs, ours = ({name: int(each) for name, each in items} for items in members)
        assert ours == theirs
    assert [name for name in ort.__all__ if not hasattr(real, name)] == []


@pytest.mark.parametrize(
    "values",
    [
        {"threads": 1},
        {"intra_op_num_threads": "1"},
        {"intra_op_num_threads": np.int64(2)},
        {"graph_optimization_level": 1},
        {"enable_mem_pattern": 0},
    ],
)
def test_setting_options(values):
    assert_alike(lambda engine: [getattr(options(engine, **values), name) for name in values])


def test_configuration_entries():
    def entry(engine, key):
        (made := engine.SessionOptions()).add_session_config_entry("a", "1")
        return made.get_session_config_entry(key)

    assert_alike(lambda engine: entry(engine, "a"))
    assert_alike(lambda engine: entry(engine, "b"))


def test_thread_counts(monkeypatch):
    def threads(**values):
        return ort.InferenceSession(as_bytes(SUM), options(ort, **values))._model._threads

    monkeypatch.setattr("stair.tools.ort.environment._shared_threads", 0)
    ort.set_global_thread_pool_sizes(5, 1)
    assert threads(intra_op_num_threads=3, inter_op_num_threads=7) == 3
    assert threads(use_per_session_threads=False) == 5
    assert threads() == stair.targets.runtime.pool.default_threads()


def test_overrides_of_dimensions():
    model = onnx_model("(float[n,m] x) => (float[n,m] y) { y = Neg(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"

    @functools.cache
    def pinned(engine):
        made = engine.SessionOptions()
        made.add_free_dimension_override_by_name("n", 2)
        made.add_free_dimension_override_by_name("x", 9)
        made.add_free_dimension_override_by_denotation("DATA_CHANNEL", 3)
        return engine.InferenceSession(model.SerializeToString(), made)

    assert_alike(lambda engine: described(pinned(engine)))
    assert_alike(lambda engine: pinned(engine).run(None, {"x": X}))
    assert_alike(lambda engine: pinned(engine).run(None, {"x": X[:1]}))


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "model.onnx"
    model = onnx_model(PLAIN_SUM, w=W)
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
    return path


@pytest.mark.parametrize("way", ["path", "folder", "initializer", "external", "memory"])
def test_weights_from_elsewhere(external, way):
    def answer(engine):
        made, value = engine.SessionOptions(), engine.OrtValue.ortvalue_from_numpy(other := -W)
        if way == "folder":
            key = "session.model_external_initializers_file_folder_path"
            made.add_session_config_entry(key, str(external.parent))
        elif way == "initializer":
            made.add_initializer("w", value)
        elif way == "external":
            made.add_external_initializers(["w"], [value])
        elif way == "memory":
            made.add_external_initializers_from_files_in_memory(["data"], [other], [other.nbytes])
        source = external if way in ("path", "initializer") else external.read_bytes()
        return engine.InferenceSession(source, made).run(None, {"x": X})

    expected = plain([X + W if way in ("path", "folder") else X - W])
    assert plain(answer(real)) == plain(answer(ort)) == expected


@pytest.mark.parametrize("name", ["w", "other"])
def test_only_an_external_initializer_must_be_in_the_model(external, name):
    def answer(engine, is_external):
        made, value = engine.SessionOptions(), engine.OrtValue.ortvalue_from_numpy(-W)
        if is_external:
            made.add_external_initializers([name], [value])
        else:
            made.add_initializer(name, value)
        return engine.InferenceSession(external, made).run(None, {"x": X})

    assert_alike(lambda engine: answer(engine, is_external=True))
    assert_alike(lambda engine: answer(engine, is_external=False))


def test_an_initializer_of_a_branch_is_replaced():
    graph = """(bool c, float[n,3] x) => (float[n,3] y) { y = If<
        then_branch = a () => (float[n,3] p) <float[3] v = {0, 0, 0}> { p = Add(x, v) },
        else_branch = b () => (float[n,3] q) { q = Neg(x) }>(c) }"""
    (made := ort.SessionOptions()).add_initializer("v", ort.OrtValue.ortvalue_from_numpy(W))
    results = ort.InferenceSession(as_bytes(graph), made).run(None, {"c": np.array(True), "x": X})
    assert plain(results) == plain([X + W])


def test_the_optimized_model_stands_alone(external, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("elsewhere") / "optimized.onnx")
    ort.InferenceSession(external, options(ort, optimized_model_filepath=path))
    assert plain(real.InferenceSession(path).run(None, {"x": X})) == plain([X + W])


def test_what_stair_can_not_do_is_refused(tmp_path):
    path = tmp_path / "model.ort"
    real.InferenceSession(as_bytes(SUM), options(real, optimized_model_filepath=str(path)))
    for source in (path, path.read_bytes()):
        with pytest.raises(stair.UnsupportedError, match="ORT format"):
            ort.InferenceSession(source)
    with pytest.raises(stair.UnsupportedError, match="C interface"):
        ort.SessionOptions().register_custom_ops_library("ops.so")
    with pytest.raises(TypeError, match="Stair's SessionOptions"):
        ort.InferenceSession(as_bytes(SUM), real.SessionOptions())
    (made := ort.SessionOptions()).add_initializer("w", ort.OrtValue.ortvalue_from_numpy(X))
    with pytest.raises(state.Fail, match="'w' differs"):
        ort.InferenceSession(as_bytes(SUM), made)
    with pytest.warns(UserWarning, match="no effect"):
        ort.set_seed(1)


def test_terminate():
    def stopped(engine):
        (made := engine.RunOptions()).terminate = True
        return session(engine).run(None, {"x": X}, made)

    assert_alike(stopped)


def test_run_async():
    answers = queue.Queue()
    session(ort).run_async(["y"], {"x": X}, lambda *given: answers.put(given), "mine")
    assert plain(answers.get(timeout=60)) == plain([[X + W], "mine", ""])
    session(ort).run_async(["y"], {"x": X.T}, lambda *given: answers.put(given), None)
    assert "INVALID_ARGUMENT" in answers.get(timeout=60)[2]


def test_profiling(tmp_path):
    values = {"enable_profiling": True, "profile_file_prefix": str(tmp_path / "trace")}
    made = ort.InferenceSession(as_bytes(SUM), options(ort, **values))
    made.run(None, {"x": X})
    with open(made.end_profiling()) as file:
        assert [x["name"] for x in json.load(file)] == ["session_initialization", "model_run"]
    assert_alike(lambda engine: session(engine).end_profiling())


VALUES = {
    "shared": lambda cls: cls.ortvalue_from_numpy(X),
    "strided": lambda cls: cls.ortvalue_from_numpy(X.T),
    "scalar": lambda cls: cls.ortvalue_from_numpy(np.array(True)),
    "strings": lambda cls: cls.ortvalue_from_numpy(np.array(["a"])),
    "device": lambda cls: cls.ortvalue_from_numpy(X, "cuda", 0),
    "typed": lambda cls: cls.ortvalue_from_shape_and_type([2, 0], np.int32),
    "numbered": lambda cls: cls.ortvalue_from_shape_and_type([3], onnx.TensorProto.FLOAT16),
    "bits": lambda cls: cls.ortvalue_from_numpy_with_onnx_type(
        np.ones(2, "u2"), onnx.TensorProto.BFLOAT16
    ),
}


@pytest.mark.parametrize("name", VALUES)
def test_values(name):
    methods = "shape data_type element_type device_name tensor_size_in_bytes has_value is_tensor"
    methods += " is_sparse_tensor is_tensor_sequence"

    def answers(engine):
        value = VALUES[name](engine.OrtValue)
        return [value.data_ptr() == X.ctypes.data, *(getattr(value, x)() for x in methods.split())]

    assert_alike(answers)


@pytest.mark.parametrize("new", [-X, W])
def test_a_value_is_updated_in_place(new):
    def updated(engine):
        (value := engine.OrtValue.ortvalue_from_numpy(array := X.copy())).update_inplace(new)
        (result,) = session(engine).run_with_ort_values(["y"], {"x": value})
        return array, np.from_dlpack(value), np.asarray(result), result.numpy()

    assert_alike(updated)


def test_binding():
    def answers(engine):
        x, y, binding = X.copy(), np.zeros_like(X), session(engine).io_binding()
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_output("z")
        binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
        session(engine).run_with_iobinding(binding)
        first = binding.copy_outputs_to_cpu()
        x += 1
        session(engine).run_with_iobinding(binding)
        second = [each.numpy().copy() for each in binding.get_outputs()]
        binding.clear_binding_outputs()
        return first, second, y, binding.get_outputs()

    assert_alike(answers)


@pytest.mark.parametrize(
    ("graph", "source", "result", "buffer"),
    [
        (PLAIN_SUM, "x", "y", "input"),
        (PLAIN_SUM, "x", "y", np.zeros((1, 3), "f4")),
        (PLAIN_SUM, "x", "y", np.zeros((2, 3), "f8")),
        (PLAIN_SUM, "other", "y", X),
        (PLAIN_SUM, "x", "other", X),
        (PLAIN_SUM, None, "y", X),
        (PLAIN_SUM, "x", None, X),
        ("(float[n,3] x) => (int64[2,m] y) { y = NonZero(x) }", "x", "y", np.zeros((2, 5), "i8")),
    ],
)
def test_bound_buffers(graph, source, result, buffer):
    def answer(engine):
        x, binding = X.copy(), session(engine, graph).io_binding()
        out = x if isinstance(buffer, str) else buffer.copy()
        if source:
            binding.bind_cpu_input(source, x)
        if result:
            binding.bind_ortvalue_output(result, engine.OrtValue.ortvalue_from_numpy(out))
        session(engine, graph).run_with_iobinding(binding)
        return out

    assert_alike(answer)


def test_a_provider_that_is_not_used_is_not_reported():
    wanted = ["CoreMLExecutionProvider", (CUDA, {"device_id": 99}), (CPU, {"a": 1})]
    with pytest.warns(UserWarning, match="is not used") as warned:
        made = ort.InferenceSession(as_bytes(SUM), providers=wanted)
    assert [each.filename for each in warned] == [__file__] * 2
    assert (made.get_providers(), made.get_provider_options()) == ([CPU], {CPU: {"a": "1"}})
    made.disable_fallback()
    with pytest.raises(state.EPFail, match=r"no CUDA device|CUDA needs its bindings"):
        made.set_providers([CUDA], [{"device_id": 99}])
    for wrong in ([[CPU], [{}, {}]], [[1]], [CPU]):
        with pytest.raises(ValueError, match="provider"):
            made.set_providers(*wrong)


def test_a_gpu_that_is_absent_is_not_claimed():
    if CUDA in ort.get_available_providers():
        pytest.skip("there is a CUDA device")
    with pytest.warns(UserWarning, match="CUDAExecutionProvider is not used: .*CUDA"):
        assert ort.InferenceSession(as_bytes(SUM), providers=[CUDA]).get_providers() == [CPU]


@pytest.mark.parametrize("provider", [OPENCL, "WebGpuExecutionProvider"])
def test_a_provider_chooses_the_target(provider, request):
    request.getfixturevalue("opencl" if provider == OPENCL else "vulkan")
    made = ort.InferenceSession(as_bytes(SUM), providers=[provider])
    assert made.get_providers() == [provider, CPU]
    assert provider.lower().startswith(program_of(made._model).family)
    assert plain(made.run(["y"], {"x": X})) == plain([X + W])
    made.set_providers([CPU, provider])
    assert (made.get_providers(), program_of(made._model).family) == ([CPU], "cpu")


@pytest.mark.slow
def test_a_gpu_that_the_driver_shows_is_used(program, tmp_path):
    program("cc", "gcc")
    code = f"""import stair.onnxruntime as ort
made = ort.InferenceSession({as_bytes(SUM)!r}, providers=ort.get_available_providers())
print([ort.get_device(), made.get_providers(), ".entry" in made._model.source("ptx")])"""
    environment = {**os.environ, "LD_LIBRARY_PATH": str(fake_gpu.build_driver(tmp_path))}
    assert ast.literal_eval(python(code, env=environment)) == ["GPU", [CUDA, CPU], True]


def test_it_stands_in_for_the_real_package():
    code = """import sys, stair
sys.modules["onnxruntime"] = stair.onnxruntime
import onnxruntime
from onnxruntime.capi._pybind_state import NoSuchFile
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
try:
    InferenceSession("no such file")
except (onnxruntime.capi.onnxruntime_pybind11_state.Fail, NoSuchFile) as error:
    print(isinstance(error, stair.Error))"""
    assert python(code) == "True"
