"""Choosing a backend, and what a reader is told of one that cannot be used."""

import importlib
import sys

import keras
import pytest
from sphinx.ext.autodoc.mock import mock

from hybridcap_tools.grading import runner
from hybridcap_utils.plumbing import loading
from hybridcap_utils.plumbing.loading import BackendError, check_backend, load_keras
from hybridcap_utils.plumbing.precision import using_tf32
from hybridcap_utils.student import prepare


@pytest.fixture
def before_keras(monkeypatch, tmp_path):
    """As in a new process, on a machine that has TensorFlow and JAX."""
    monkeypatch.delitem(sys.modules, "keras")
    monkeypatch.delenv("KERAS_BACKEND", raising=False)
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.setattr(loading, "installed_backends", lambda: ["tensorflow", "jax"])


def test_the_variable_comes_before_the_file_and_that_before_the_default(
    before_keras, monkeypatch, tmp_path
):
    assert check_backend() == "tensorflow"
    (tmp_path / "keras.json").write_text("{ damaged")
    assert check_backend() == "tensorflow"
    (tmp_path / "keras.json").write_text('{"backend": "jax"}')
    monkeypatch.setenv("KERAS_BACKEND", "")
    assert check_backend() == "jax"
    monkeypatch.setenv("KERAS_BACKEND", "tensorflow")
    assert check_backend() == "tensorflow"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("pytorch", "Did you mean 'torch'.*set by KERAS_BACKEND"),
        ("JAX", "Did you mean 'jax'"),
        ("torch", "not installed.*make install KERAS_BACKEND=torch.*KERAS_BACKEND=tensorflow"),
    ],
)
def test_a_notebooks_first_cell_shows_one_line(before_keras, monkeypatch, name, message):
    monkeypatch.setenv("KERAS_BACKEND", name)
    with pytest.raises(BackendError, match=message) as caught:
        prepare()
    assert caught.value._render_traceback_() == [str(caught.value)]


def test_a_mistake_in_the_file_names_the_file(before_keras, tmp_path):
    (tmp_path / "keras.json").write_text('{"backend": "theano"}')
    with pytest.raises(BackendError, match=r"Unknown backend 'theano'.*keras\.json"):
        check_backend()


def test_the_command_gives_one_line(hybridcap, monkeypatch, tmp_path):
    monkeypatch.setenv("KERAS_BACKEND", "tensorflw")
    result = hybridcap("build", "01", "--work", tmp_path / "work")
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "Did you mean 'tensorflow'" in line


def test_grading_ignores_the_graders_own_choice(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "theano")
    monkeypatch.setenv("KERAS_HOME", "/elsewhere")
    code = (
        "import os\n"
        f"assert os.environ['KERAS_BACKEND'] == {loading.installed_backends()[0]!r}\n"
        "assert os.environ['KERAS_HOME'] != '/elsewhere'"
    )
    with runner.fresh_python(sandboxed=False) as python:
        assert python._ask(["run", "", [code]], 60) == []


def tf32_is_allowed():
    if keras.backend.backend() == "tensorflow":
        from tensorflow import config

        return config.experimental.tensor_float_32_execution_enabled()
    if keras.backend.backend() == "jax":
        import jax

        product = jax.make_jaxpr(keras.ops.matmul)(keras.ops.eye(2), keras.ops.eye(2))
        return "HIGHEST" not in str(product)
    import torch

    return torch.backends.cudnn.allow_tf32 or torch.backends.cuda.matmul.allow_tf32


def test_tf32_is_off_except_where_it_is_asked_for():
    load_keras()
    assert not tf32_is_allowed()
    with using_tf32():
        assert tf32_is_allowed()
    assert not tf32_is_allowed()


def test_the_sites_stand_in_for_keras_is_not_asked(before_keras):
    with mock(["keras"]):
        importlib.import_module("keras")
        assert check_backend() == "tensorflow"
