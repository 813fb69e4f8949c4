"""Chromium and Node, in which a test runs the body of an async function and gets its result.

The body sees the package as `pumice`, the helpers of helpers.js, and its keyword arguments. NumPy
arrays go in and come out as the package's tensors. Both hosts are driven through pipes.
"""

import base64
import json
import os
import select
import subprocess
from pathlib import Path

import ml_dtypes  # noqa: F401 - It teaches NumPy the name bfloat16.
import numpy as np

from builds import ROOT

HERE = Path(__file__).parent
BUILD = ROOT / "build/web"
TIMEOUT = 1800

CHROMIUM_FLAGS = [
    "--headless",
    "--no-sandbox",  # It cannot have one as root.
    "--remote-debugging-pipe",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-gpu-watchdog",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,860",
    "--enable-unsafe-webgpu",  # Lets it use SwiftShader.
]


class ScriptError(Exception):
    def __init__(self, name, status, message, stack):
        super().__init__(f"{status}: {stack}")
        self.name, self.status, self.message = name, status, message


def encode(array):
    array = np.asarray(array)
    content = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.name, "shape": array.shape, "base64": content}


def decode(item):
    if "base64" not in item:
        return item
    return np.frombuffer(base64.b64decode(item["base64"]), item["dtype"]).reshape(item["shape"])


class Host:
    """A process whose messages are JSON, each with a NUL after it."""

    def __init__(self, command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.unread = bytearray()

    def send(self, text):
        self.process.stdin.write(text.encode() + b"\0")
        self.process.stdin.flush()

    def receive(self):
        while (end := self.unread.find(0)) < 0:
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "there is no answer"
            chunk = os.read(self.process.stdout.fileno(), 1 << 20)
            assert chunk, "the host has ended"
            self.unread += chunk
        message = self.unread[:end].decode()
        del self.unread[: end + 1]
        return message

    def run(self, body, **arguments):
        request = json.dumps({"body": body, "values": arguments}, default=encode)
        answer = json.loads(self.perform(request), object_hook=decode)
        if "error" in answer:
            raise ScriptError(**answer["error"])
        return answer.get("result")

    def close(self):
        self.process.stdin.close()
        try:
            self.process.wait(20)
        finally:
            self.process.kill()
            self.process.stdout.close()


class Node(Host):
    device = "cpu"

    def __init__(self):
        super().__init__(["node", HERE / "node.js", BUILD / "package/pumice.js"])

    def perform(self, request):
        self.send(request)
        return self.receive()


class Chromium(Host):
    device = "webgpu"

    def __init__(self, profile, site):
        # It reads descriptor 3 and writes 4.
        redirect = 'exec chromium "$@" 3<&0 4>&1 </dev/null >"$0/log" 2>&1'
        super().__init__(
            ["sh", "-c", redirect, profile, *CHROMIUM_FLAGS, f"--user-data-dir={profile}"]
        )
        self.calls = 0
        self.page = Page(self, f"{site.url}/tests/blank.html")

    def call(self, method, session=None, **parameters):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": parameters}
        self.send(json.dumps(message | ({"sessionId": session} if session else {})))
        while (answer := json.loads(self.receive())).get("id") != self.calls:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def perform(self, request):
        return self.page.evaluate(f"""(async () => {{
            const {{ perform }} = await import("/tests/helpers.js");
            return perform(await import("/demo/pumice/pumice.js"), {json.dumps(request)});
        }})()""")


class Page:
    def __init__(self, browser, url):
        self.browser = browser
        self.target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        attached = browser.call("Target.attachToTarget", targetId=self.target, flatten=True)
        self.session = attached["sessionId"]
        self.call("Page.navigate", url=url)
        self.wait_until("document.readyState === 'complete'")

    def call(self, method, **parameters):
        return self.browser.call(method, self.session, **parameters)

    def evaluate(self, expression):
        flags = {"awaitPromise": True, "returnByValue": True}
        answer = self.call("Runtime.evaluate", expression=expression, **flags)
        assert "exceptionDetails" not in answer, answer["exceptionDetails"]
        return answer["result"].get("value")

    def wait_until(self, condition):
        self.evaluate(f"""(async () => {{
            while (!({condition})) await new Promise((resolve) => setTimeout(resolve, 20));
        }})()""")

    def choose_files(self, selector, *paths):
        found = self.call("Runtime.evaluate", expression=f"document.querySelector('{selector}')")
        files = list(map(str, paths))
        self.call("DOM.setFileInputFiles", files=files, objectId=found["result"]["objectId"])

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def close(self):
        self.browser.call("Target.closeTarget", targetId=self.target)
