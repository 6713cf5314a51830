"""Sessions in the C library and in the web module."""

# ruff: noqa: E501

import subprocess

import onnx
import pytest
from exported import InBrowser, Library
from stateful import STORIES, cache

import stair
from stair.targets.descriptions.record import WEB
from stair.targets.exports.writing import export
from stair.targets.runtime.model import program_of
from stair.tools import cli, opt

STATE = ["--state", "past=present", "--state", "marks=marked"]
SCATTERS = ("a_state_whose_size_depends_on_data", "explicit_loops_find_zeros_in_their_outputs")


def exported(story, folder, target):
    export([program_of(stair.compile(STORIES[story].module(), target))], folder)
    return folder


def export_cache(folder, *options):
    onnx.save(cache(), folder / "cache.onnx")
    cli.main(["export", str(folder / "cache.onnx"), "-o", str(folder), *options])


@pytest.mark.parametrize("story", STORIES)
@pytest.mark.sweep(2)
def test_in_c(linker, story, tmp_path):
    STORIES[story].check(Library(exported(story, tmp_path, "cpu")))


@pytest.mark.parametrize(
    ("web", "story"),
    [(web, story) for web in WEB for story in STORIES if web != "webgl" or story not in SCATTERS],
)
@pytest.mark.sweep(2)
def test_in_a_browser(lld, browser, web, story, tmp_path):
    STORIES[story].check(InBrowser.load(browser, exported(story, tmp_path, web), web))


TALK = r"""
#include <pthread.h>
#include <stdio.h>
#include "model.h"
static talk *instance;
static void *count_up(void *token) {
    talk_session *session, *other;
    int64_t sizes[TALK_SIZES] = {1, 1, -7};  /* b, n, and p, which is not read */
    const void *in[TALK_SESSION_INPUTS] = {token}, *out[TALK_SESSION_OUTPUTS];
    if (talk_session_create(instance, &session)) return NULL;
    for (int i = 0; i < 300; i++) if (talk_session_run(session, sizes, in, out)) return NULL;
    if (talk_session_copy(session, &other) || talk_session_truncate(other, 99)) return NULL;
    talk_session_destroy(session);
    if (talk_session_run(other, sizes, in, out)) return NULL;
    *(int64_t *)token = (int64_t)((const float *)out[0])[1] * 1000 + talk_session_length(other);
    talk_session_destroy(other);
    return token;
}
int main(void) {
    pthread_t threads[3]; talk_session *session;
    int64_t tokens[] = {1, 2, 3}, huge[] = {1LL << 47, 1LL << 47, 2}, negative[] = {-1, 1, 0};
    const void *in[] = {tokens}, *out[2];
    if (talk_create("model.weights", 2, &instance)) return 1;
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, count_up, &tokens[i]);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL), printf("%d\n", (int)tokens[i]);
    if (talk_session_create(instance, &session)) return 2;
    if (talk_session_run(session, huge, in, out) != STAIR_BAD_ARGUMENT) return 3;
    if (talk_session_write_state(session, 0, huge, tokens) != STAIR_OUT_OF_MEMORY) return 4;
    if (talk_session_read_state(session, TALK_SESSION_STATES, tokens) != STAIR_BAD_ARGUMENT) return 5;
    if (talk_session_input(session, -1) || talk_session_state(session, 2)) return 6;
    if (talk_session_run(session, negative, in, out) != STAIR_BAD_ARGUMENT) return 7;
    puts(talk_session_error(session));
    talk_session_destroy(session), talk_session_destroy(NULL), talk_destroy(instance);
    return 0;
}"""


@pytest.mark.parametrize("target", ["cpu", "cpu:aarch64"])
def test_sessions_in_c_run_at_once_and_leak_nothing(program, lld, target, tmp_path):
    export_cache(tmp_path, *STATE, "--name", "talk", "--target", target)
    (tmp_path / "talk.c").write_text(TALK)
    compiler, runner = [program("cc", "gcc"), "-fsanitize=address"], []
    if target == "cpu:aarch64":
        compiler = [program("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu"), "-static"]
        runner = [program("qemu-aarch64", "qemu-user")]
    options = ["-std=c99", "-Wall", "-Wextra", "-Werror", "talk.c", "model.o", "-lm", "-lpthread"]
    subprocess.run([*compiler, *options], cwd=tmp_path, check=True)
    lines = subprocess.check_output([*runner, "./a.out"], cwd=tmp_path, text=True).splitlines()
    assert lines == ["300100", "500100", "700100", "the size b is out of range"]


def in_node(program, folder, code):
    start = """import { load } from "./model.mjs";
      const fails = async (f) => { try { await f(); } catch (e) { console.log(e.message); } };
      const ids = (...all) => ({ ids: { data: BigInt64Array.from(all, BigInt), shape: [1, all.length] } });
    """
    command = [program("node", "nodejs"), "--input-type=module", "-e", start + code]
    return subprocess.check_output(command, cwd=folder, text=True).splitlines()


def test_calls_take_turns_and_wrong_ones_are_named(program, lld, tmp_path):
    export_cache(tmp_path, *STATE, "--target", "wasm")
    code = """const model = await load(), session = model.session(), feeds = ids(1, 2);
      console.log([session.inputs, session.outputs].flat().map(({ name }) => name).join());
      const calls = [session.run(feeds), session.truncate(1)];
      feeds.ids.data.fill(5n);
      console.log((await session.run(feeds)).sum.data.join(), (await calls[0]).sum.data.join());
      await fails(() => session.run({ ...feeds, past: feeds.ids }));
      await fails(() => model.session({ ids: feeds.ids }));
      await fails(() => session.truncate(1.5));
      await session.dispose();
      await fails(() => session.run(feeds));
      const other = model.session();
      await model.dispose();
      await fails(() => other.run(feeds));
      await other.dispose();"""
    assert in_node(program, tmp_path, code) == [
        *("ids,sum,all", "22,25 6,8", 'there is no input "past"; the model takes ["ids"]'),
        'there is no state "ids"; the model has ["past","marks"]',
        "a state of length 3 can't be cut back to 1.5",
        *("the session has been disposed of", "the model has been disposed of"),
    ]
    assert 'State {\n  "past": Tensor<Float32Array>' in (tmp_path / "model.d.mts").read_text()


def test_webassembly_appends_in_place_and_reuses_freed_memory(program, lld, tmp_path):
    export_cache(tmp_path, *STATE, "--target", "wasm")
    code = """let memory, moves = 0;
      const { instantiate } = WebAssembly, { copyWithin } = Uint8Array.prototype;
      WebAssembly.instantiate = (x) => instantiate(x).then((y) => ((memory = y.instance.exports.memory), y));
      Uint8Array.prototype.copyWithin = function (...all) { moves++; copyWithin.apply(this, all); };
      const model = await load(), lasting = model.session(), sizes = [];
      for (let round = 0; round < 40; round++) {
        const session = model.session();
        await session.run(ids(...Array(20000).fill(1)));
        for (let i = 0; i < 5; i++) await lasting.run(ids(2));
        await session.dispose();
        sizes.push(memory.buffer.byteLength);
      }
      console.log(sizes.at(-1) <= 2 * sizes[0], moves, (await lasting.run(ids(0))).sum.data.join());"""
    assert in_node(program, tmp_path, code) == ["true 4 800,1001"]  # two tensors double twice


def test_webgpu_keeps_the_state_on_the_device(lld, browser, tmp_path):
    export_cache(tmp_path, *STATE, "--target", "webgpu")
    browser.page.goto(browser.url(browser.root))
    script = """async (url) => {
      const session = (await (await import(url)).load()).session();
      const ids = (n) => ({ ids: { data: new BigInt64Array(n).fill(1n), shape: [1, n] } });
      await session.run(ids(1000));
      const { writeBuffer } = GPUQueue.prototype, { copyBufferToBuffer } = GPUCommandEncoder.prototype;
      let bytes = 0;
      GPUQueue.prototype.writeBuffer = function (...all) { bytes += all[2].byteLength; writeBuffer.apply(this, all); };
      GPUCommandEncoder.prototype.copyBufferToBuffer = function (...all) { bytes += all[4]; copyBufferToBuffer.apply(this, all); };
      const { sum, all } = await session.run(ids(1));
      return [bytes - all.data.byteLength, ...sum.data];
    }"""
    moved, *total = browser.page.evaluate(script, browser.url(tmp_path / "model.mjs"))
    assert moved < 200 and total == [2002, 3003]


def test_without_state_there_are_no_sessions(program, lld, tmp_path):
    export_cache(tmp_path)
    assert "session" not in (tmp_path / "model.h").read_text()
    (web := tmp_path / "web").mkdir()
    export_cache(web, "--target", "wasm")
    assert in_node(program, web, "await fails((await load()).session)") == [
        "the model has no state; export it with --state INPUT=OUTPUT"
    ]


def test_the_commands_take_state(tmp_path, capsys):
    onnx.save(cache(), source := tmp_path / "cache.onnx")
    opt.main([str(source), *STATE])
    assert 'state ["past" from "present", "marks" from "marked"]' in capsys.readouterr().out
    cli.main(["compile", str(source), *STATE, "-o", str(saved := tmp_path / "cache.stair")])
    assert stair.load(saved).session().run({"ids": [[1, 2]]})["sum"].tolist() == [[[6, 8]]]
    for model, pair, cause in [(source, "past=y", "the output 'y'"), (saved, "a=b", "compiled")]:
        with pytest.raises(SystemExit, match=cause):
            cli.main(["export", str(model), "--state", pair, "-o", str(tmp_path / "out")])
    with pytest.raises(SystemExit):
        cli.main(["compile", str(source), "--state", "past"])
    assert "INPUT=OUTPUT" in capsys.readouterr().err
