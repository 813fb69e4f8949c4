"""The two systems that Pumice is cross-built for. `make test STAGES=cross` makes the builds."""

import pytest

import targets


@pytest.fixture(scope="session")
def windows(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("wine")
    targets.make_bare_prefix(prefix)
    target = targets.windows(prefix)
    yield target
    targets.stop_wine(target)


@pytest.fixture(params=["windows", "aarch64"])
def target(request):
    return request.getfixturevalue("windows") if request.param == "windows" else targets.aarch64()
