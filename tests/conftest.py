"""Small inputs that many tests share. Nothing here is downloaded."""

import os
import subprocess
import sys

import numpy as np
import pytest

import hybridcap_utils  # noqa: F401  (it sets TensorFlow's variables, so it must come first)
from hybridcap_tools.grading import runner

# A whole run in seconds: few scenes, an untrained CNN and narrow models.
TINY = {
    "train_photos": 40,
    "held_out_photos": 10,
    "pretrained": False,
    "demo_steps": 2,
    "reward.training.epochs": 1,
    **{f"{system}.training.epochs": 1 for system in ("transformer", "retrieval", "vlm")},
    **{f"{system}.training.epochs": 2 for system in ("nic", "attention", "study", "better")},
    **{f"{system}.model.hidden_size": 16 for system in ("nic", "attention", "study", "better")},
}


def pytest_addoption(parser):
    parser.addoption("--profile", default="quick", help="the gate checks this profile's build")
    parser.addoption("--work", help="or the build in this workspace")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """Keep every test out of the reader's real workspaces."""
    monkeypatch.setenv("HYBRIDCAP_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(scope="session", autouse=True)
def has_sandbox():
    """On a machine that has none, such as a Mac, the tests grade their own notebooks without."""
    if not runner.why_no_sandbox():
        yield True
        return
    with pytest.MonkeyPatch.context() as patch:
        grading = "hybridcap_tools.grading"
        patch.setattr(f"{grading}.grade.require_sandbox", lambda: None)
        patch.setattr(f"{grading}.marking.fresh_python", lambda _: runner.fresh_python(False))
        yield False


@pytest.fixture
def needs_sandbox(has_sandbox):
    if not has_sandbox:
        assert not (os.environ.get("CI") and sys.platform == "linux"), runner.why_no_sandbox()
        pytest.skip(f"There is no sandbox: {runner.why_no_sandbox()}")


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def tiny_settings():
    return dict(TINY)


@pytest.fixture(scope="session")
def hybridcap(has_sandbox):
    """Run the command in a new process, as a reader would."""

    def run(*words, cwd=None):
        if words[:1] == ("grade",) and not has_sandbox:
            words = (*words, "--no-sandbox")
        return subprocess.run(
            [sys.executable, "-m", "hybridcap_tools", *map(str, words)],
            capture_output=True,
            encoding="utf-8",
            cwd=cwd,
            env={**os.environ, "PYTHONUTF8": "1"},
        )

    return run


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A run whose systems are trained when a test first asks for them. Do not damage it."""
    from hybridcap_utils.course.overrides import choose_profile
    from hybridcap_utils.course.pipeline import Run

    return Run(choose_profile("quick", TINY), None, tmp_path_factory.mktemp("tiny") / "work")
