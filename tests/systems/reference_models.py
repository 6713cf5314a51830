"""resnet18 and minilm, to compare one system's results with another's.

python reference_models.py write FOLDER      writes the models, their inputs and their outputs
python reference_models.py compare FOLDER    compiles them here, and requires the same bits
"""

import argparse
import shutil
import sys
from pathlib import Path

import numpy as np

import stair
from stair.pipelines.checking.differences import difference
from stair.pipelines.feeds import random_feeds

MODELS = ("resnet18.mlir", "minilm.onnx")


def write(folder):
    from huggingface_hub import hf_hub_download

    from stair.frontends.weights import weight_files
    from stair.targets.runtime.files import write_together

    sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
    from resnet18 import resnet18

    folder.mkdir(parents=True, exist_ok=True)
    module, path = resnet18(), folder / "resnet18.mlir"
    weights = weight_files(module, path, folder)
    write_together({**weights, path: [str(module).encode()]})
    published = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shutil.copyfile(published, folder / "minilm.onnx")

    ids = np.random.default_rng(0).integers(0, 30000, (1, 128))
    sentence = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    for name in MODELS:
        model = stair.compile(folder / name)
        feeds = sentence if name == "minilm.onnx" else random_feeds(model.inputs)
        np.savez(folder / f"{name}.in.npz", **feeds)
        np.savez(folder / f"{name}.out.npz", **model.run(feeds))


def compare(folder, tolerance):
    for name in MODELS:
        outputs = stair.compile(folder / name).run(dict(np.load(folder / f"{name}.in.npz")))
        for output, expected in np.load(folder / f"{name}.out.npz").items():
            got = outputs[output]
            if got.tobytes() == expected.tobytes():
                print(f"{name}: {output} has the same bits")
            elif how := difference(got, expected, tolerance) if tolerance else "in some bits":
                sys.exit(f"{name}: {output} differs: {how}")
            else:
                print(f"{name}: {output} is the same to {tolerance:g} of its largest value")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["write", "compare"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tolerance", type=float, help="for another architecture")
    args = parser.parse_args()
    write(args.folder) if args.step == "write" else compare(args.folder, args.tolerance)
