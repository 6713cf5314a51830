"""The operators of `ai.onnx.ml`, against ONNX Runtime.

The many variants are interpreted. One of each kind is compiled too.
"""

import itertools

import numpy as np
import onnx
import pytest
from checks import assert_same, count, lowered, matching, onnxruntime_outputs, parse
from onnx.numpy_helper import from_array

import stair

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
MODES = [f"BRANCH_{name}" for name in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")]
EDGES = np.array([-np.inf, -2, -0.0, 0, 1e-45, 0.5, 1, 3, np.inf, np.nan], "f4")
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((19, 4), "f4")
HARD_X = RANDOM.choice(EDGES, (300, 4))


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, "f4").ravel().tolist()


def one_node(kind, *inputs, opset=3, **attributes):
    """A model whose rows are symbolic, and its inputs."""
    feeds = {f"x{number}": np.asarray(x) for number, x in enumerate(inputs)}
    declared = [
        onnx.helper.make_tensor_value_info(
            name,
            onnx.helper.np_dtype_to_tensor_dtype(x.dtype),
            ["n", *x.shape[1:]] if x.ndim > 1 else x.shape,
        )
        for name, x in feeds.items()
    ]
    outputs = ["y", "z"][: 1 + kind.endswith("Classifier")]
    given = {name: value for name, value in attributes.items() if value is not None}
    node = onnx.helper.make_node(kind, list(feeds), outputs, "n", domain="ai.onnx.ml", **given)
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    opsets = [onnx.helper.make_opsetid("", 19), onnx.helper.make_opsetid("ai.onnx.ml", opset)]
    graph = onnx.helper.make_graph([node], "g", declared, results)
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9), feeds


def assert_as_onnxruntime(case, target=None):
    model, feeds = case
    module = stair.read(model)
    got = (
        stair.compile(module, target, threads=2).run(feeds)
        if target
        else stair.interpret(module, feeds)
    )
    assert_same(got, onnxruntime_outputs(model, feeds))


def trees(prefix, targets_of, depths=(3, 0, 2), weights=(-1, 1), modes=MODES):
    """Random trees as attributes. `targets_of` gives the targets of a leaf of the nth tree."""
    random, nodes, votes = np.random.default_rng(1), [], []

    def grow(tree, depth, ids):
        own, place = next(ids), len(nodes)
        nodes.append((tree, own, "LEAF", 0, 0.0, 0, 0, 0))
        if depth:
            test = random.choice(modes), random.integers(4), float(random.choice(EDGES))
            depths = random.permutation([depth - 1, random.integers(min(depth, 3))])
            children = [grow(tree, each, ids) for each in depths]
            nodes[place] = (tree, own, *test, random.integers(2), *children)
        else:
            votes.extend((tree, own, t, random.uniform(*weights)) for t in targets_of(tree, random))
        return own

    for tree, depth in enumerate(depths):
        grow(tree, depth, itertools.count())
    names = [f"nodes_{x}" for x in ("treeids", "nodeids", "modes", "featureids", "values")]
    names += [f"nodes_{x}" for x in ("missing_value_tracks_true", "truenodeids", "falsenodeids")]
    names += [f"{prefix}_{x}" for x in ("treeids", "nodeids", "ids", "weights")]
    columns = [*zip(*nodes, strict=True), *zip(*votes, strict=True)]
    return dict(zip(names, map(list, columns), strict=True))


VOTES = {
    "every": lambda tree, random: range(3),
    "own": lambda tree, random: [tree % 3],
    "some": lambda tree, random: random.permutation(3)[: random.integers(1, 3)],
}


def regressor(votes="every", x=HARD_X, depths=(3, 0, 2, 4), **attributes):
    forest = trees("target", VOTES[votes], depths)
    return one_node("TreeEnsembleRegressor", x, **forest | {"n_targets": 3} | attributes)


@pytest.mark.parametrize("votes", VOTES)
@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_tree_regressors(votes, aggregate):
    base = None if votes == "some" else [1.0, 2.0, 3.0]
    assert_as_onnxruntime(regressor(votes, aggregate_function=aggregate, base_values=base))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_each_test_on_missing_and_extreme_values(mode, dtype):
    forest = trees("target", lambda *_: [0], [2] * 30, modes=[mode])
    assert_as_onnxruntime(
        one_node("TreeEnsembleRegressor", HARD_X.astype(dtype), n_targets=1, **forest)
    )


def test_a_leaf_that_votes_twice_for_a_target():
    for targets in (1, 2):
        forest = trees("target", lambda *_: [0, 0])
        assert_as_onnxruntime(
            one_node("TreeEnsembleRegressor", HARD_X, n_targets=targets, **forest)
        )


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_transforms_of_tree_regressors(transform):
    assert_as_onnxruntime(regressor("some", depths=[3], post_transform=transform))
    forest = trees("target", lambda *_: [0]) | {"post_transform": transform}
    assert_as_onnxruntime(one_node("TreeEnsembleRegressor", HARD_X, n_targets=1, **forest))


@pytest.mark.parametrize("votes", VOTES)
@pytest.mark.parametrize("base", [None, [0.5, -0.5, 0.0]])
def test_tree_classifiers(votes, base):
    forest = trees("class", VOTES[votes], (3, 2), (-1, 0.3)) | {"post_transform": "SOFTMAX"}
    labels = {"classlabels_strings": ["a", "b", "c"], "base_values": base}
    assert_as_onnxruntime(one_node("TreeEnsembleClassifier", HARD_X, **forest, **labels))


@pytest.mark.parametrize("transform", TRANSFORMS[:3])
@pytest.mark.parametrize("weights", [(0, 0.3), (-1, 1)], ids=str)
@pytest.mark.parametrize(
    ("voted", "base"), [(0, None), (0, [0.25]), (0, [0.25, -0.5]), (1, None), (1, [0.25])], ids=str
)
def test_binary_tree_classifiers(transform, weights, voted, base):
    forest = trees("class", lambda *_: [voted], weights=weights)
    more = {"classlabels_int64s": [5, 9], "base_values": base, "post_transform": transform}
    assert_as_onnxruntime(one_node("TreeEnsembleClassifier", HARD_X, **forest, **more))


def test_two_classes_with_votes_of_their_own_follow_the_specification():
    """ONNX Runtime would give the label 1, which this model does not have."""
    forest = trees("class", lambda *_: [0, 1], weights=(0, 1))
    model, feeds = one_node("TreeEnsembleClassifier", HARD_X, classlabels_int64s=[5, 9], **forest)
    scores = onnxruntime_outputs(model, feeds)["z"]
    expected = {"y": np.array([5, 9])[scores.argmax(1)], "z": scores}
    assert_same(stair.interpret(stair.read(model), feeds), expected)


def ensemble(dtype="f4", **attributes):
    """The second tree is a part of the first. The sets have 5, 1 and 2 members."""
    members = [-2, 0, 0.5, 3, np.inf, np.nan, 1, np.nan, 0.5, -2, np.nan]
    forest = {
        "tree_roots": [0, 2],
        "nodes_modes": from_array(np.array([6, 6, 6, 1], "u1")),
        "nodes_featureids": [0, 1, 2, 3],
        "nodes_splits": from_array(np.array([0, 0, 0, 0.5], dtype)),
        "nodes_missing_value_tracks_true": [0, 1, 0, 1],
        "nodes_truenodeids": [1, 0, 3, 3],
        "nodes_trueleafs": [0, 1, 0, 1],
        "nodes_falsenodeids": [2, 1, 2, 4],
        "nodes_falseleafs": [0, 1, 1, 1],
        "membership_values": from_array(np.array(members, dtype)),
        "leaf_targetids": [0, 1, 0, 1, 1],
        "leaf_weights": from_array(np.array([1, 2, 4, 8, 16], dtype)),
        "n_targets": 2,
    }
    return one_node("TreeEnsemble", HARD_X.astype(dtype), opset=5, **forest | attributes)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sets_of_members(dtype):
    model, feeds = ensemble(dtype)
    a, b, c, d = feeds["x0"].T
    second = np.where(np.isin(c, [0.5, -2]), np.where((d < 0.5) | np.isnan(d), 3, 4), 2)
    first = np.where(np.isin(a, [-2, 0, 0.5, 3, np.inf]), ~((b == 1) | np.isnan(b)), second)
    leaves = np.array([[1, 0], [0, 2], [4, 0], [0, 8], [0, 16]], dtype)
    assert_same(stair.interpret(stair.read(model), feeds), {"y": leaves[first] + leaves[second]})


DEEP = [14, 3, 0, 9, 12, 1, 5, 7, 2, 11, 4]


@pytest.mark.parametrize(
    ("target", "votes", "depths"),
    [
        ("cpu", "every", DEEP),
        ("cpu", "own", [3, 2, 4, 1, 3, 3, 2]),
        ("cpu", "some", [9]),
        ("opencl-gpu", "own", DEEP),
        ("wasm", "every", DEEP[:3]),
    ],
    indirect=["target"],
    ids=str,
)
def test_compiled_forests(target, votes, depths):
    module = stair.read(regressor(votes, depths=depths)[0])
    model = stair.compile(module, target, threads=2)
    for rows in (0, 1, 7, 300):
        feeds = {"x0": HARD_X[:rows]}
        np.testing.assert_array_equal(model(**feeds), stair.interpret(module, feeds)["y"])


def test_the_code_does_not_grow_with_the_trees():
    sizes = [
        sum(1 for _ in lowered(regressor(depths=DEEP[:8] * n)[0], stair.pipeline()).walk())
        for n in (2, 40)
    ]
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"nodes_truenodeids": [2, 0, 3, 0], "nodes_trueleafs": [0, 1, 0, 0]}, "cycle"),
        ({"nodes_falsenodeids": [2, 1, 2, 5]}, "out of range"),
        ({"nodes_featureids": [0, 1, 2, 4]}, "feature 4"),
        ({"nodes_featureids": [0, 1, 2, -1]}, "negative"),
        ({"nodes_featureids": [0, 1]}, "2 elements, not 4"),
        ({"leaf_targetids": [0, 1, 0, 1, 2]}, "no known target"),
        ({"tree_roots": [99]}, "root"),
        ({"post_transform": 7}, "post_transform is 7"),
    ],
)
def test_broken_trees_are_refused(attributes, words):
    with pytest.raises(stair.Error, match=matching("node 'n'", words)):
        stair.read(ensemble(**attributes)[0])


@pytest.mark.parametrize(
    ("node", "words"),
    [("2, 0, 1, 1", "outside"), ("0, 0, 1, 2", "outside"), ("0, 0, 1, 0", "deeper than 1")],
)
def test_a_table_that_would_lead_astray_is_refused(node, words):
    module = parse(f"""stair.main(%x: i32[?n, 2]) inputs ["x"] outputs ["y"] {{
        %nodes = stair.constant [{node}, 0, 0, 0, 1, 0, 1, 0, 2] : i32[3, 4]
        %leaves = stair.constant [1.0, 2.0] : f32[2, 1]
        %y = graph.forest add %x, %nodes, %leaves groups 1 trees 1 depth 1 : f32[?n, 1]
        stair.return %y }}""")
    assert count(module, "graph.forest") == 1
    with pytest.raises(stair.Error, match=words):
        stair.compile(module)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("scores", "labels"), [(3, [4, 2, 7]), (2, [0, 1]), (1, [3, 8])])
def test_linear_models(transform, scores, labels):
    linear = {
        "coefficients": normal(scores, 4),
        "intercepts": normal(scores),
        "post_transform": transform,
    }
    assert_as_onnxruntime(one_node("LinearClassifier", X, classlabels_ints=labels, **linear))
    assert_as_onnxruntime(one_node("LinearRegressor", X[0], targets=scores, **linear))


def test_probit():
    x = np.linspace(0.01, 0.99, 16, dtype="f4")[:, None]
    assert_as_onnxruntime(
        one_node("LinearRegressor", x, coefficients=[1.0], post_transform="PROBIT")
    )


def svc(classes, has_probabilities, kernel="RBF", **attributes):
    pairs, counts = classes * (classes - 1) // 2, [2, 3, 1, 2][:classes]
    platt = {"prob_a": [-1.5] * pairs, "prob_b": normal(pairs)} if has_probabilities else {}
    return one_node(
        "SVMClassifier",
        X,
        classlabels_strings=list("abcd"[:classes]),
        vectors_per_class=counts,
        support_vectors=normal(sum(counts), 4),
        coefficients=normal(classes - 1, sum(counts)),
        rho=normal(1, pairs),
        kernel_type=kernel,
        kernel_params=[0.25, 0.5, 3.0],
        **platt | attributes,
    )


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC"])
@pytest.mark.parametrize("has_probabilities", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_support_vector_classifiers(classes, has_probabilities, transform):
    assert_as_onnxruntime(svc(classes, has_probabilities, post_transform=transform))
    linear = {"coefficients": normal(classes, 4), "rho": [0.5], "kernel_params": [0.0] * 3}
    labels = {"classlabels_ints": [7, 3, 1, 4][:classes], "post_transform": transform}
    assert_as_onnxruntime(one_node("SVMClassifier", X, **linear, **labels))


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
@pytest.mark.parametrize(("vectors", "one_class"), [(0, 0), (5, 0), (5, 1)])
def test_support_vector_regressors(kernel, vectors, one_class):
    machine = {"coefficients": normal(vectors or 4), "support_vectors": normal(5, 4), "rho": [0.1]}
    kind = {"kernel_type": kernel, "kernel_params": [0.25, 0.5, 3.0], "one_class": one_class}
    assert_as_onnxruntime(one_node("SVMRegressor", X, n_supports=vectors, **machine, **kind))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["cpu", "opencl", "wasm"], indirect=True)
def test_compiled_probabilities(target):
    assert_as_onnxruntime(svc(4, True, "POLY"), target)


INTEGERS = np.array([[3, -1, 10**12, 0], [7, 3, 5, -(10**15)]])
WORDS = np.array([["a", "é"], ["", "z"]], object)
WITH_ZEROS = np.concatenate([X, -np.abs(X), np.zeros((1, 4), "f4")])
PREPARATIONS = [
    one_node("Scaler", X, offset=normal(4), scale=normal(1, 4)),
    one_node("Scaler", INTEGERS[:, :2], offset=[1.0], scale=[0.5]),
    one_node("Scaler", X.astype("f8") + 1e6, offset=[1e6], scale=[2.0]),
    *(one_node("Normalizer", WITH_ZEROS, norm=norm) for norm in ("MAX", "L1", "L2")),
    one_node("Normalizer", INTEGERS[0, :2], norm="L1"),
    one_node("Imputer", HARD_X, imputed_value_floats=normal(4), replaced_value_float=np.nan),
    one_node("Imputer", HARD_X, imputed_value_floats=[9.0]),
    one_node("Imputer", INTEGERS, imputed_value_int64s=[1, 2, 4, 8], replaced_value_int64=3),
    one_node("Binarizer", X, threshold=0.5),
    one_node("FeatureVectorizer", X, X[:, :2], inputdimensions=[3, 5]),
    one_node("ArrayFeatureExtractor", X, [3, 0, 3]),
    one_node("ArrayFeatureExtractor", WORDS[0], [[1], [0], [1]]),
    one_node("OneHotEncoder", INTEGERS, cats_int64s=[7, 10**12, -1]),
    one_node("OneHotEncoder", X * 2, cats_int64s=[1, 0, -2]),
    one_node("OneHotEncoder", WORDS, cats_strings=["z", "é", "b"]),
    one_node("CategoryMapper", WORDS, cats_strings=["z", "é"], cats_int64s=[4, 3]),
    one_node("CategoryMapper", INTEGERS, cats_strings=["z", "é"], cats_int64s=[5, 3]),
    one_node("LabelEncoder", WORDS, opset=1, classes_strings=["z", "a"]),
    one_node("LabelEncoder", INTEGERS, opset=1, classes_strings=["z", "a"], default_string="?"),
    one_node("LabelEncoder", WORDS, keys_strings=["", "a"], values_floats=[1.0, 2.0]),
    one_node("LabelEncoder", WORDS, keys_strings=["", "a"], values_strings=["a", "b"]),
    one_node(
        "LabelEncoder",
        HARD_X,
        opset=4,
        keys_floats=[3.0, np.nan, 0.0, -2.0],
        values_int64s=[1, 2, 3, 4],
    ),
]


@pytest.mark.parametrize("case", PREPARATIONS, ids=lambda case: case[0].graph.node[0].op_type)
def test_preparing_features(case):
    assert_as_onnxruntime(case)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (one_node("OneHotEncoder", WORDS, cats_strings=["a"], zeros=0), "no known category"),
        (one_node("Binarizer", HARD_X), "NaN"),
    ],
)
def test_bad_data_fail_the_run(case, words):
    with pytest.raises(stair.Error, match=matching("node 'n'", words)):
        stair.compile(case[0]).run(case[1])
