"""The example that transcribes speech, on a made-up Whisper whose words follow from its caches."""

import json
import runpy
import wave

import numpy as np
import onnx
import pytest
from checks import ROOT, onnx_model

EXAMPLE = runpy.run_path(ROOT / "examples/transcribe.py")
WORDS = ["a", "b", "c", "d", "banned", "end", "start", "de", "en", "transcribe", "plain"]
SETTINGS = {
    "decoder_start_token_id": 6, "eos_token_id": 5, "is_multilingual": True, "max_length": 20,
    "lang_to_id": {"de": 7, "en": 8}, "task_to_id": {"transcribe": 9}, "no_timestamps_token_id": 10,
    "suppress_tokens": [4], "begin_suppress_tokens": [5],
}  # fmt: skip
ENCODER = """(float[batch_size,80,3000] input_features) => (float[batch_size,80,1] state) {
    state = ReduceMax(input_features, two) }"""
FIRST = """(int64[batch_size,n] input_ids, float[batch_size,encoder_sequence_length,1]
    encoder_hidden_states) => (float[] logits, int64[] "present.decoder", float[] "present.encoder")
  { logits = Gather(table, input_ids)  "present.decoder" = Identity(input_ids)
    "present.encoder" = Neg(encoder_hidden_states) }"""
LATER = """(int64[batch_size,n] input_ids, int64[batch_size,p] "past_key_values.decoder",
    float[batch_size,encoder_sequence_length,1] "past_key_values.encoder")
    => (float[] logits, int64[] "present.decoder") {
  "present.decoder" = Concat<axis=1>("past_key_values.decoder", input_ids)
  sum = ReduceSum("present.decoder", one)  logits = Gather(table, sum) }"""


def write_tone(path, seconds, rate=22050):
    tone = 2**14 * np.sin(2 * np.pi * 1000 * np.arange(seconds * rate) / rate)
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, rate, 0, "NONE", ""))
        file.writeframes(tone.astype("<i2").repeat(2).tobytes())
    return path


def test_a_tone_keeps_its_pitch_and_its_level(tmp_path):
    audio = EXAMPLE["read_wav"](write_tone(tmp_path / "tone.wav", 1))
    np.testing.assert_allclose(audio, np.sin(2 * np.pi * np.arange(16000) / 16) / 2, atol=1e-4)
    features = EXAMPLE["log_mel"](audio, 80)
    assert features.shape == (80, 3000) and features[:, 50].argmax() == 26
    assert features[26, 50] == pytest.approx(1.43965, abs=1e-4)  # as in the package transformers


def test_each_word_follows_from_all_earlier_tokens(tmp_path, capsys):
    table = np.zeros((64, len(WORDS)), "f4")
    table[:, 4], table[33, 5] = 9, 9  # what is suppressed always, and at first
    for total, token in {6: 8, 6 + 8 + 9 + 10: 2, 35: 3, 38: 1, 39: 5}.items():
        table[total, token] = 1
    weights = {"table": table, "one": np.int64([1]), "two": np.int64([2])}
    for name, graph in {"encoder": ENCODER, "decoder": FIRST, "decoder_with_past": LATER}.items():
        onnx.save(onnx_model(graph, **weights), tmp_path / f"{name}_model.onnx")
    words = {"type": "WordLevel", "vocab": {x: n for n, x in enumerate(WORDS)}, "unk_token": "a"}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"version": "1.0", "model": words}))
    (tmp_path / "generation_config.json").write_text(json.dumps(SETTINGS))
    EXAMPLE["main"]([str(tmp_path), str(write_tone(tmp_path / "tone.wav", 31, 8000))])
    assert capsys.readouterr().out == "c d b\n" * 2
    with pytest.raises(SystemExit):
        EXAMPLE["main"]([str(tmp_path), str(tmp_path / "tokenizer.json")])
    assert "is no WAV file" in capsys.readouterr().err
