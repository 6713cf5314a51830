"""Uses of packages that embed ONNX Runtime: `python embedders.py ENGINE PACKAGE RESULT`.

Each gives what must be equal on both engines, and numbers that may differ by rounding.
"""

import importlib
import pickle
import sys
from pathlib import Path

import numpy as np


def magika():
    from magika import Magika

    root = Path(__file__).parents[2]
    kinds = ("py", "md", "html", "mjs", "ll", "c", "mlir")
    folders = [root / name for name in ("docs", "targets", "tests", "tools")]
    files = [x for kind in kinds for at in folders for x in sorted(at.rglob(f"*.{kind}"))[:3]]
    results = Magika().identify_paths(files)
    return [str(each.output.label) for each in results], [each.score for each in results]


def rapidocr():
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    image = Image.new("RGB", (700, 260), "white")
    lines = ("Stair compiles tensors", "one visible step at a time", "Invoice 20417: $38.50")
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((20, 20 + 75 * row), line, "black", ImageFont.load_default(42))
    result = RapidOCR()(np.array(image))
    assert result.txts == lines
    return result.boxes.tolist(), result.scores


def fastembed():
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub import snapshot_download

    name = "Xenova/all-MiniLM-L6-v2"
    folder = snapshot_download(name, allow_patterns=["onnx/model.onnx", "*.json"])
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 384)
    model = TextEmbedding(name, specific_model_path=folder, threads=1, cache_dir=".")
    texts = ["A cat sat.", "Compilers turn programs into machine code, step by step.", "x " * 100]
    return None, list(model.embed(texts))


def piper():
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", x) for x in (file, f"{file}.json"))
    text = "Stair compiles a network. It does so one step at a time."
    without_noise = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    chunks = PiperVoice.load(model, config).synthesize(text, without_noise)
    audio = np.concatenate([each.audio_float_array for each in chunks])
    return len(audio), audio


def faster_whisper():
    from faster_whisper.vad import get_speech_timestamps, get_vad_model

    # Harmonics of a wavering pitch, in syllables, pass for a voice.
    seconds = np.arange(64 * 512) / 16000
    phase = 2 * np.pi * np.cumsum(130 + 30 * np.sin(5 * seconds)) / 16000
    formant = 5 + 2 * np.sin(11 * seconds)
    voice = sum(np.sin(k * phase) / (1 + (k - formant) ** 2) for k in range(1, 25))
    voice *= 0.1 * np.sin(10 * seconds) ** 2
    audio = np.concatenate([0 * voice, voice, 0 * voice]).astype("f4")
    spans = get_speech_timestamps(audio)
    assert spans
    return spans, get_vad_model()(audio)


def main(engine, package, result):
    ort = sys.modules["onnxruntime"] = importlib.import_module(engine)
    sessions, start = [], ort.InferenceSession.__init__

    def noted(session, *arguments, **named):
        start(session, *arguments, **named)
        sessions.append(session)

    ort.InferenceSession.__init__ = noted
    exact, numbers = globals()[package]()
    ports = [[str(x) for x in (*each.get_inputs(), *each.get_outputs())] for each in sessions]
    Path(result).write_bytes(pickle.dumps((ports, exact, np.array(numbers))))


if __name__ == "__main__":
    main(*sys.argv[1:])
