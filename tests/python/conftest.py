"""Fixtures for every Python test: the `pumice` program, and the folder of real models."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from builds import ROOT, loadable_library


def pytest_configure():
    """`import pumice` gives the package of the build, here and in child processes."""
    os.environ["PYTHONPATH"] = str(loadable_library().with_name("python"))
    sys.path.insert(0, os.environ["PYTHONPATH"])


class Pumice:
    """Runs the program. Arguments may be paths or numbers; `env` adds to the environment."""

    def __init__(self, program, cache):
        self.program = program
        self.cache = cache

    def environment(self, extra=None):
        return os.environ | {"XDG_CACHE_HOME": str(self.cache)} | (extra or {})

    def __call__(self, *arguments, check=True, env=None, **options):
        """Returns the finished process. With `check` it must have succeeded."""
        options = {"stdout": subprocess.PIPE, "timeout": 600} | options
        result = subprocess.run(
            [self.program, *map(str, arguments)],
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env=self.environment(env),
            check=False,
            **options,
        )
        # A sanitizer exits with 1, as an ordinary failure does.
        assert "Sanitizer" not in result.stderr, result.stderr
        assert "runtime error:" not in result.stderr, result.stderr
        assert result.returncode in ((0,) if check else (0, 1, 2)), (result.stdout, result.stderr)
        return result

    def fails(self, *arguments, status=1, **options):
        """Returns the message of a command that must fail with `status` and print no results."""
        result = self(*arguments, check=False, **options)
        assert (result.returncode, result.stdout or "") == (status, ""), result.stderr
        assert "pumice: error: " in result.stderr
        return result.stderr


@pytest.fixture(scope="session")
def pumice(tmp_path_factory):
    program = Path(os.environ.get("PUMICE", ROOT / "build/pumice")).resolve()
    assert program.is_file(), f"{program} is missing: run make, or set PUMICE"
    return Pumice(program, tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def models():
    folder = Path(os.environ.get("PUMICE_MODELS", ROOT.parent / "shared/models")).resolve()
    if not folder.is_dir():
        pytest.skip("no real models: set PUMICE_MODELS to their folder")
    return folder


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
