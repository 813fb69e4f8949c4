"""The demo page, as a visitor uses it. Screenshots are left in build/web/screenshots."""

import base64
import io

import numpy as np
import onnx
import pytest
from PIL import Image

from hosts import BUILD, Page
from nets import DENOISE, on_cpu, planes
from onnx_text import parse

MARKUP = "<img src=x onerror='window.broken=1'><b>"
# Twice the mean of each colour as a score, and more channels than a picture has.
COLOURS = """g (float[1, 3, 16, 16] x, float[2] other) => (float[1, 3] y, float[1, 6, 16, 16] z) {
    p = GlobalAveragePool(x)
    d = Add(p, p)
    y = Flatten(d)
    z = Concat <axis = 1> (x, x)
}"""


class Demo(Page):
    def settle(self):
        self.wait_until("['done', 'failed'].includes(document.body.dataset.state)")
        return self.evaluate("document.body.dataset.state")

    def choose(self, selector, *paths):
        self.choose_files(selector, *paths)
        return self.settle()

    def select(self, control, value):
        self.evaluate(f"""Object.assign(document.getElementById("{control}"), {{value: "{value}"}})
            .dispatchEvent(new Event("change", {{bubbles: true}}))""")
        return self.settle()

    def texts(self, selector):
        found = f"[...document.querySelectorAll('{selector}')]"
        return self.evaluate(f"{found}.map((node) => node.textContent)")

    def picture(self, selector):
        url = self.evaluate(f"document.querySelector('{selector} canvas').toDataURL()")
        with Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))) as image:
            return np.asarray(image.convert("RGB")).transpose(2, 0, 1)

    def keep_screenshot(self, name):
        (BUILD / "screenshots").mkdir(exist_ok=True)
        (BUILD / f"screenshots/{name}.png").write_bytes(self.screenshot())


@pytest.fixture
def demo(chromium, site):
    """It opens on the CPU, since the adapter is software."""
    page = Demo(chromium, f"{site.url}/demo/")
    assert page.settle() == "done", page.texts("#status")
    yield page
    page.close()


def check_denoised(demo, path):
    noisy = planes(path)
    (clean,) = on_cpu(DENOISE / "denoise.param", {"picture": noisy})
    np.testing.assert_allclose(demo.picture(".input"), noisy * 255, atol=1e-3)
    np.testing.assert_allclose(demo.picture(".output"), clean.clip(0, 1) * 255, atol=0.51)
    assert float(demo.texts("#time")[0].split()[0]) > 0


def test_the_denoiser_on_both_devices(demo, tmp_path):
    demo.keep_screenshot("denoiser")
    check_denoised(demo, DENOISE / "noisy.png")
    assert demo.texts("#device-note") == ["WebAssembly, fp32"]

    # SwiftShader would take ten seconds for each run on the whole picture.
    with Image.open(DENOISE / "noisy.png") as picture:
        picture.crop((220, 20, 252, 44)).save(tmp_path / "part.png")
    assert demo.choose("#picture-file", tmp_path / "part.png") == "done"
    assert demo.select("device", "webgpu") == "done"
    check_denoised(demo, tmp_path / "part.png")
    assert demo.texts("#device-note") == ["WebGPU in software, fp32"]


def test_a_classifier_whose_names_are_markup(demo, tmp_path):
    model = parse(COLOURS)
    for item in [*model.graph.input, *model.graph.output]:
        item.name += MARKUP
    for node in model.graph.node:
        for names in node.input, node.output:
            names[:] = [name if name in "pd" else name + MARKUP for name in names]
    path, labels, picture = (tmp_path / name for name in (f"{MARKUP}.onnx", "a.txt", "<b>.png"))
    onnx.save(model, path)
    labels.write_text("".join(f"{colour}{MARKUP}\n" for colour in ("red", "green", "blue")))
    Image.new("RGB", (40, 30), (0, 255, 128)).save(picture)

    assert demo.choose("#model-files", path, labels, picture) == "done"
    demo.keep_screenshot("classifier")
    assert demo.texts(".name") == [name + MARKUP for name in "xyz"]
    assert demo.texts(".label") == [name + MARKUP for name in ("green", "blue", "red")]
    scores = np.exp(2 * np.array([255, 128, 0]) / 255)
    assert demo.texts(".label + span") == [f"{share:.1%}" for share in scores / scores.sum()]
    assert demo.texts(".chooser strong") == [path.name, picture.name]
    assert f'"other{MARKUP}" is no picture' in demo.texts("#notes")[0]
    assert demo.texts("img, b") == []

    model.graph.node[0].op_type = MARKUP
    onnx.save(model, path)
    assert demo.choose("#model-files", path) == "failed"
    assert MARKUP in demo.texts("#status")[0]
    assert demo.texts("img, b") == []


def test_a_worker_that_cannot_start_is_reported(chromium, site):
    names = ["index.html", "page.js", "pictures.js", "views.js", "noisy.png"]
    page = Demo(chromium, site.add({name: (BUILD / "demo" / name).read_bytes() for name in names}))
    assert page.settle() == "failed"
    assert "worker.js is missing" in page.texts("#status")[0]
    page.close()


def test_dropping_a_model_and_then_its_weights(demo):
    def drop(name):
        demo.evaluate(f"""(async () => {{
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([await (await fetch("{name}")).blob()], "my-{name}"));
            document.body.dispatchEvent(new DragEvent("drop", {{dataTransfer, bubbles: true}}));
        }})()""")
        return demo.settle()

    before = demo.picture(".output")
    assert drop("denoise.param") == "failed"
    assert "my-denoise.bin" in demo.texts("#status")[0]
    assert drop("denoise.bin") == "done"
    assert demo.texts("#model-name, #device-name") == ["my-denoise.param", "CPU"]
    np.testing.assert_array_equal(demo.picture(".output"), before)
