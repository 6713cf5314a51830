"""Race a random forest, boosted trees and a logistic regression beside ONNX Runtime.

`make` trains them with scikit-learn and converts them with skl2onnx, which it needs installed. Each
is written with and without ZipMap, with one row and with 10,000 as its input. `race` compiles the
files as they are.
"""

from __future__ import annotations

import argparse
import functools
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...pipelines.compiler import compile
from ..arguments import exit_on_error, positive
from .compare import feeds_of, take_turns
from .engines import onnxruntime_session, without_cache

_ROWS, _TRAINING_ROWS, _FEATURES = 10_000, 5_000, 20
_ESTIMATORS = {
    "forest": ("sklearn.ensemble", "RandomForestClassifier", 2),
    "boosted": ("sklearn.ensemble", "GradientBoostingClassifier", 2),
    "logistic": ("sklearn.linear_model", "LogisticRegression", 3),
}
"""Each with its number of classes. They keep scikit-learn's defaults."""


def _is_decided(estimator: Any, x: Array) -> Array:
    """The label of a tie depends on the order of a sum, which ONNX Runtime's threads change."""
    best_last = np.sort(estimator.predict_proba(x))
    return best_last[:, -1] - best_last[:, -2] > 1e-4


def _make(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    datasets, skl2onnx = map(import_module, ("sklearn.datasets", "skl2onnx"))
    for name, (module, kind, classes) in _ESTIMATORS.items():
        x, y = datasets.make_classification(
            _TRAINING_ROWS + 2 * _ROWS,
            _FEATURES,
            n_informative=10,
            n_classes=classes,
            random_state=0,
        )
        training, unseen = np.split(x.astype(np.float32), [_TRAINING_ROWS])
        estimator = getattr(import_module(module), kind)(random_state=0)
        estimator.fit(training, y[:_TRAINING_ROWS])
        # A check of other inputs may well reverse the features.
        unseen = unseen[_is_decided(estimator, unseen) & _is_decided(estimator, unseen[:, ::-1])]
        # An error that is relative to the largest label needs a first label other than 0.
        first = np.argmax(estimator.predict(unseen) * estimator.predict(unseen[:, ::-1]) > 0)
        unseen = unseen[first:]
        for has_maps in (True, False):
            model = skl2onnx.to_onnx(estimator, training[:1], options={"zipmap": has_maps})
            for rows in (1, _ROWS):
                stem = folder / f"{name}{'_maps' * has_maps}_{rows}"
                stem.with_suffix(".onnx").write_bytes(model.SerializeToString())
                np.savez(stem.with_suffix(".npz"), X=unseen[:rows])


def _probabilities(output: Any) -> Array:
    is_array = hasattr(output, "shape")
    return output if is_array else np.array([list(row.values()) for row in output])


def _race(folder: Path, threads: int, rounds: int) -> None:
    print(
        "| Model | Stair, µs | ONNX Runtime, µs | Speed | Wrong labels | Error |\n"
        + "|---" * 6
        + "|"
    )
    for path in sorted(folder.glob("*.onnx")):
        feeds, model = feeds_of(path), compile(path, threads=threads)
        peer = functools.partial(onnxruntime_session(path, threads).run, None)
        (labels, scores), (their_labels, their_scores) = model.run(feeds).values(), peer(feeds)
        error = np.abs(_probabilities(scores) - _probabilities(their_scores)).max()
        seconds = take_turns([model.run, peer], feeds, rounds)
        ours, theirs = 1e6 * np.median(seconds, axis=0)
        speed, wrong = np.median(seconds[:, 1] / seconds[:, 0]), (labels != their_labels).sum()
        print(f"| {path.stem} | {ours:.1f} | {theirs:.1f} | {speed:.2f} | {wrong} | {error:.0e} |")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["make", "race"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=positive, default=1)
    parser.add_argument("--rounds", type=positive, default=12)
    args = parser.parse_args(arguments)
    without_cache()
    if args.action == "make":
        return _make(args.folder)
    exit_on_error("classical", lambda: _race(args.folder, args.threads, args.rounds))


if __name__ == "__main__":
    main()
