"""A web server on the loopback interface, and one Chromium and one Node for all tests."""

import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from hosts import BUILD, HERE, Chromium, Node


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.requests.append(self.path)

    def log_message(self, *_):
        pass


class Site:
    """Has the demo with the package in it, this folder, and what tests add."""

    def __init__(self, folder):
        self.folder, self.added = folder, 0
        (folder / "demo").symlink_to(BUILD / "demo")
        (folder / "tests").symlink_to(HERE)
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
        self.server.requests = self.requests = []
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def add(self, files):
        """Puts files into a new folder, and gives the URL of the first."""
        self.added += 1
        for name, content in files.items():
            path = self.folder / str(self.added) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return f"{self.url}/{self.added}/{next(iter(files))}"


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    assert (BUILD / "package/pumice.wasm").exists(), "there is no package: run make web-package"
    site = Site(tmp_path_factory.mktemp("site"))
    yield site
    site.server.shutdown()
    site.server.server_close()


@pytest.fixture(scope="session")
def chromium(site, tmp_path_factory):
    browser = Chromium(tmp_path_factory.mktemp("profile"), site)
    yield browser
    browser.close()


@pytest.fixture(scope="session")
def node():
    host = Node()
    yield host
    host.close()


@pytest.fixture(params=["node", "chromium"])
def host(request):
    """Node stands for the CPU, and Chromium for WebGPU."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def models():
    folder = Path(os.environ.get("PUMICE_MODELS", HERE.parents[2] / "shared/models")).resolve()
    if not folder.is_dir():
        pytest.skip("no real models: set PUMICE_MODELS to their folder")
    return folder
