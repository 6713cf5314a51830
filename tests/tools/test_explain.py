"""The report, in Chromium."""

import onnx
import pytest
from checks import HOSTILE, onnx_model
from networks import winding_network

import stair
from stair.tools import cli


@pytest.fixture
def report(browser, tmp_path):
    page, problems, requests = browser.page, [], []
    listeners = {"pageerror": problems.append, "request": requests.append}

    def show(model, *options):
        onnx.save(model, tmp_path / "m.onnx")
        cli.main(["explain", str(tmp_path / "m.onnx"), "-o", str(tmp_path / "r.html"), *options])
        page.goto((tmp_path / "r.html").as_uri())
        page.wait_for_selector("tbody tr")
        return page

    for event, listener in listeners.items():
        page.on(event, lambda each, listener=listener: listener(each))
    yield show
    assert problems == [] and len({each.url.partition("#")[0] for each in requests}) == 1


def test_each_view(report):
    model = onnx_model(
        """(float[1,8,6,6] x) => (float[] y) { [layer] c = Conv(x, w)  r = Relu(c)
            [other] d = Conv(r, v)  [norm] y = Softmax(d) }""",
        w=(16, 8, 2, 2), v=(16, 16, 2, 2),
    )  # fmt: skip
    model.graph.node[1].name = HOSTILE
    page = report(model)
    fused = page.locator("tbody tr", has_text="contract0").locator("td").all_text_contents()
    assert fused[1] == "f32[1, 5, 5, 16]" and fused[2].endswith("h, w, k]")
    assert fused[-1] == f"layer, {HOSTILE}"
    assert page.locator("rect.mark").count() >= 2 and page.locator("circle.mark").count() >= 3

    page.click("tbody a:text('contract0')")
    page.wait_for_selector("h3")
    shown = page.text_content("main")
    assert "vectorize(k" in shown and "graph.compute" in shown and "kernel.contract0" in shown
    assert "kernel.contract1" not in shown

    page.click("nav a:text('Passes')")
    page.click("menu a:has-text('decompose')")
    assert page.locator("menu a").count() == len(stair.pipeline()) + 1
    page.wait_for_selector("del:has-text('graph.conv')")
    assert "graph.compute" in page.text_content("ins")


@pytest.mark.parametrize(
    ("name", "code"),
    [("opencl", "void stair_contract0"), ("cuda:sm_80", ".entry"), ("webgpu", "@compute")],
)
@pytest.mark.sweep(10)
def test_other_targets_and_control_flow(report, opencl, vulkan, name, code):
    page = report(winding_network(), "--target", name, "--shape", "x=5x8")
    assert ("Nothing was timed" in page.text_content("main")) == (name == "cuda:sm_80")
    page.click("tbody a:text('contract0')")
    page.wait_for_selector(f"pre:has-text('{code}')")


def test_search_links_and_back(report):
    page = report(
        onnx_model(
            """(float[4,8] x) => (float[] y) { [first] hidden = MatMul(x, u)  [act] r = Relu(hidden)
                [second] y = MatMul(r, weights) }""",
            u=(8, 16), weights=(16, 5),
        )
    )  # fmt: skip
    for name, kind, kernel in [
        ("ACT", "node", "contract0"),
        ("hidden", "tensor", "contract0"),
        ("weights", "tensor", "contract1"),
        ("contract1", "kernel", "contract1"),
    ]:
        page.fill("input", name)
        cells = page.locator("tbody tr").first.locator("td").all_text_contents()
        assert [cell.strip() for cell in cells[:3]] == [name.lower(), kind, kernel]
    page.press("input", "Enter")
    page.click("summary:has-text('llvm')")
    page.wait_for_url("**toggled**")
    opened = page.locator("details[open]").count()
    page.reload()
    page.wait_for_selector("h2:text('contract1')")
    assert page.locator("details[open]").count() == opened

    page.go_back(), page.go_back()
    page.wait_for_selector("h2:text('Search')")
    assert page.input_value("input") == "contract1"
    page.go_back()
    page.wait_for_selector("h2:text('Graph')")
    page.fill("input", HOSTILE.replace("\n", ""))
    assert "No node, tensor or kernel" in page.text_content("main")
