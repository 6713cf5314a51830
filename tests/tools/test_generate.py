"""`stair generate`, on a model whose next token is the sum of all before it, modulo 8."""

import json

import numpy as np
import onnx
import pytest
from checks import onnx_model

from stair.tools.cli import main
from stair.tools.generate.sampling import Sampler

WORDS = ["end", "a", "b", "c", "d", "e", "f", "g"]
MODEL = """(int64[b,n] input_ids, int64[b,t] attention_mask, int64[b,n] position_ids,
    int64[b,p] "past_key_values.0.key") => (float[b,1,8] logits, int64[b,t] "present.0.key") {
    "present.0.key" = Concat<axis=1>("past_key_values.0.key", input_ids)
    seen = Mul("present.0.key", attention_mask)  sum = ReduceSum(seen, one)
    count = ReduceSum(attention_mask, one)  last = ReduceMax(position_ids, one)
    just_one = Sub(count, last)  total = Mul(sum, just_one)
    next = Mod(total, eight)  logits = Gather(table, next) }"""
TEMPLATE = "{{ bos_token }} {% for m in messages %}\n{{ m.content }}\n{% endfor %}"


def write(path, settings):
    path.write_text(json.dumps(settings, indent=1), "utf-8-sig", newline="\r\n")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "мой model"
    (folder / "onnx").mkdir(parents=True)
    constants = {"one": np.int64([1]), "eight": np.int64(8), "table": np.eye(8, dtype="f4")}
    onnx.save(onnx_model(MODEL, **constants), folder / "onnx/model.onnx")
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    words = {"type": "WordLevel", "vocab": vocabulary, "unk_token": "end"}
    tokenizer = {"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": words}
    write(folder / "tokenizer.json", tokenizer)
    write(folder / "generation_config.json", {"eos_token_id": [0]})
    return folder


def said(capsys, *arguments):
    main(["generate", *map(str, arguments)])
    out, err = capsys.readouterr()
    assert "a second" in err
    return "".join(out.split())


def test_it_ends_at_a_stop_token_or_a_limit(folder, capsys):
    assert said(capsys, folder, "a b") == "cfd"
    assert said(capsys, folder / "onnx/model.onnx", "a b", "--max-tokens", 2) == "cf"
    write(folder / "config.json", {"max_position_embeddings": 3})
    assert said(capsys, folder, "a b") == "c"
    with pytest.raises(SystemExit, match="3 tokens, which fill the model's context of 3"):
        said(capsys, folder, "a b c")


def test_the_chat_template_and_the_builders_settings(folder, capsys):
    (folder / "onnx/model.onnx").rename(folder / "net.onnx")
    builder = {"decoder": {"filename": "net.onnx"}, "eos_token_id": 4}
    write(folder / "genai_config.json", {"model": builder})
    settings = {"chat_template": TEMPLATE, "bos_token": {"content": "d"}}
    write(folder / "tokenizer_config.json", settings)
    assert said(capsys, folder, "a b") == "gf"
    assert said(capsys, folder, "a b", "--raw") == "cf"
    (folder / "chat_template.jinja").write_text("{{ raise_exception('no users') }}")
    with pytest.raises(SystemExit, match=r"chat template .* no users"):
        said(capsys, folder, "a")


def test_a_seed_repeats_a_sample(folder, capsys):
    (folder / "generation_config.json").unlink()
    options = "--temperature", 2, "--max-tokens", 20, "--seed"
    first, again, other = (said(capsys, folder, "a", *options, seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("tokenizer.json", "{", "tokenizer.json can't be read"),
        ("onnx/model.onnx", None, "has no model.onnx"),
        ("config.json", "[1]", "config.json is no JSON object"),
    ],
)
def test_a_broken_folder(folder, capsys, name, text, cause):
    (folder / name).unlink() if text is None else (folder / name).write_text(text)
    with pytest.raises(SystemExit, match=cause):
        said(capsys, folder, "a")


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"temperature": 0}, [0, 1, 0, 0]),
        ({"temperature": 1}, [1, 4, 2, 3]),
        ({"temperature": 0.5}, [1, 16, 4, 9]),
        ({"temperature": 1, "top_k": 3}, [0, 4, 2, 3]),
        ({"temperature": 1, "top_p": 0.6}, [0, 4, 0, 3]),
        ({"temperature": 1, "top_k": 2, "top_p": 0.5}, [0, 1, 0, 0]),
    ],
)
def test_the_shares_of_sampled_tokens(options, weights):
    sampler, logits = Sampler(**options, seed=0), np.log(np.float32([1, 4, 2, 3]))
    counts = np.bincount([sampler(logits) for _ in range(3000)], minlength=4)
    assert ((counts > 0) == (np.array(weights) > 0)).all()
    np.testing.assert_allclose(counts / 3000, weights / np.sum(weights), atol=0.03)
