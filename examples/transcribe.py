"""Transcribe a WAV file with Whisper. A session holds the decoder's key-value cache.

pip install "tokenizers>=1"
python -m venv exporter && exporter/bin/pip install optimum-onnx onnxruntime
exporter/bin/optimum-cli export onnx --model openai/whisper-tiny --no-post-process whisper
python examples/transcribe.py whisper speech.wav
"""

import argparse
import json
import wave
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import stair

RATE, WINDOW, HOP = 16_000, 400, 160
CHUNK = 30 * RATE  # the encoder always hears 30 seconds


def read_wav(path):
    """One channel at Whisper's rate, from -1 to 1."""
    with wave.open(str(path)) as file:
        if file.getsampwidth() != 2:
            raise wave.Error(f"its samples have {8 * file.getsampwidth()} bits, not 16")
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        audio = samples.reshape(-1, file.getnchannels()).mean(axis=1) / 2**15
        count = round(len(audio) * RATE / file.getframerate())
    if count in (0, len(audio)):
        return audio[:count]
    return np.fft.irfft(np.fft.rfft(audio, norm="forward"), count, norm="forward")


def mel_filters(count):
    """Triangles of equal area on Slaney's scale, which is linear up to 1 kHz, or 15 mels."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, count + 2)[:, None]
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    low, middle, high, hertz = edges[:-2], edges[1:-1], edges[2:], np.fft.rfftfreq(WINDOW, 1 / RATE)
    triangles = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    return triangles.clip(0) * 2 / (high - low)


def log_mel(audio, count):
    padded = np.pad(np.pad(audio, (0, CHUNK - len(audio))), WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[:CHUNK:HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    levels = np.log10((mel_filters(count) @ power.T).clip(1e-10))
    return ((levels.clip(levels.max() - 8) + 4) / 4).astype(np.float32)


class Whisper:
    """Optimum exports two decoders. The first takes the first token, and works out the keys and
    values of the audio. The second takes each later token, with a cache that grows."""

    def __init__(self, folder, target="cpu"):
        self.settings = json.loads((folder / "generation_config.json").read_text("utf-8"))
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()

        def compiled(name, shapes, state=None):
            shapes = {"batch_size": 1, **shapes}
            return stair.compile(folder / name, target, shapes=shapes, state=state, progress=None)

        self.encoder = compiled("encoder_model.onnx", {})
        shapes = {"input_ids": (1, 1), "encoder_sequence_length": self.encoder.outputs[0].shape[1]}
        self.first = compiled("decoder_model.onnx", shapes)
        self.caches = {
            each.name.replace("present", "past_key_values"): each.name
            for each in self.first.outputs[1:]
        }
        self.growing = {past: present for past, present in self.caches.items() if "decoder" in past}
        self.later = compiled("decoder_with_past_model.onnx", shapes, self.growing)

    def tokens(self, audio):
        """The likeliest token at each step, for at most 30 seconds."""
        settings = self.settings
        heard = self.encoder(log_mel(audio, self.encoder.inputs[0].shape[1])[None])
        start = [[settings["decoder_start_token_id"]]]
        outputs = self.first.run({"input_ids": start, "encoder_hidden_states": heard})
        caches = {past: outputs[present] for past, present in self.caches.items()}
        session = self.later.session({past: caches.pop(past) for past in self.growing})

        def scores_after(token):
            return session.run({"input_ids": [[token]], **caches})["logits"][0, -1]

        if settings["is_multilingual"]:  # the first token's scores tell the language
            scores_after(max(settings["lang_to_id"].values(), key=outputs["logits"][0, -1].item))
            scores_after(settings["task_to_id"]["transcribe"])
        token, end = settings["no_timestamps_token_id"], settings["eos_token_id"]
        banned = settings["suppress_tokens"] + settings["begin_suppress_tokens"]
        while session.length < settings["max_length"]:
            scores = scores_after(token)
            scores[banned], banned = -np.inf, settings["suppress_tokens"]
            if (token := int(scores[: end + 1].argmax())) == end:  # later tokens are not text
                return
            yield token

    def __call__(self, audio):
        """The text of each 30 seconds. A word that straddles two of them may be lost."""
        for start in range(0, len(audio), CHUNK):
            yield self.tokenizer.decode(list(self.tokens(audio[start : start + CHUNK]))).strip()


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="what Optimum exported")
    parser.add_argument("speech", type=Path, help="a WAV file with 16-bit samples")
    parser.add_argument("--target", default="cpu")
    args = parser.parse_args(arguments)
    try:
        audio = read_wav(args.speech)
        for text in Whisper(args.folder, args.target)(audio):
            print(text, flush=True)
    except (wave.Error, EOFError) as error:
        parser.exit(1, f"{args.speech} is no WAV file with 16-bit samples: {error}\n")
    except (OSError, stair.Error) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
