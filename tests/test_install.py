"""`make` installs what this machine can use, with uv, from wherever pip would."""

import os

import pytest

from scripts import install
from scripts.uv_pip import variables_for_uv


@pytest.mark.slow
def test_uv_gets_the_mirror_that_pip_would_use(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    (tmp_path / "pip.conf").write_text(
        "[global]\nindex-url = file:///general\ncert = /general.pem\n"
        "extra-index-url =\n  file:///one\n  file:///two?key=it's\n"
        "[install]\nindex-url = file:///install\n[download]\nindex-url = file:///download\n"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_CERT", "/my own.pem")
    variables = variables_for_uv()
    assert variables["UV_DEFAULT_INDEX"] == "file:///install"
    assert variables["UV_EXTRA_INDEX_URL"] == "file:///one file:///two?key=it's"
    assert variables["SSL_CERT_FILE"] == "/my own.pem"


@pytest.mark.parametrize(
    ("machine", "backend", "gpu", "present", "package"),
    [
        ("linux x86_64", "tensorflow", False, "", "tensorflow-cpu"),
        ("linux x86_64", "tensorflow", True, "tensorflow-cpu", "tensorflow"),
        ("linux x86_64", "jax", True, "", "tensorflow-cpu"),
        ("linux x86_64", "jax", False, "tensorflow", "tensorflow"),
        ("linux aarch64", "tensorflow", False, "", "tensorflow"),
        ("darwin arm64", "torch", False, "", "tensorflow"),
    ],
)
def test_one_build_of_tensorflow_is_installed(monkeypatch, machine, backend, gpu, present, package):
    system, processor = machine.split()
    monkeypatch.setattr(install.sys, "platform", system)
    monkeypatch.setattr(install.platform, "machine", lambda: processor)
    monkeypatch.setattr(install, "is_installed", lambda name: name == present)
    lines = install.book_requirements(install.tensorflow_package(backend, gpu))
    assert [line.partition("==")[0] for line in lines if "tensorflow" in line] == [package]


def test_a_reader_gets_no_developers_tools_and_the_locks_agree():
    assert install.extra_requirements("tensorflow", gpu=False, dev=False) == []
    assert "cuda" in install.extra_requirements("jax", gpu=True, dev=False)[0]
    book = set(install.LOCK.read_text("utf-8").splitlines())
    assert not [line for line in book if line.startswith(("playwright", "mypy", "ruff"))]
    assert book < set(install.EXTRAS_LOCK.read_text("utf-8").splitlines())
