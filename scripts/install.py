"""Install the locked versions into this Python: `python -m scripts.install BACKEND [options]`.

It takes no more than this machine can use. `make` runs it before anything else is installed.
"""

import argparse
import platform
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
LOCK = ROOT / "requirements.lock"
EXTRAS_LOCK = ROOT / "requirements-extras.lock"
BACKENDS = ("tensorflow", "jax", "torch")
TORCH = "torch==2.13.0"  # no lock holds it, since it has a build for each kind of GPU
UNUSED = ("tensorflow-text", "libclang")  # keras-hub and TensorFlow ask for them, and run without


def is_installed(package: str) -> bool:
    """Whether this Python has a package of exactly this name."""
    return any(metadata.distributions(name=package))


def tensorflow_package(backend: str, gpu: bool) -> str:
    """On Linux for x86, "tensorflow" holds 0.7 GB of code for GPUs, and "tensorflow-cpu" does not.

    Every backend needs one of them, to convert networks for LiteRT.
    """
    has_cpu_build = (sys.platform, platform.machine()) == ("linux", "x86_64")
    needs_gpu_build = gpu and backend == "tensorflow"
    if has_cpu_build and not needs_gpu_build and not is_installed("tensorflow"):
        return "tensorflow-cpu"
    return "tensorflow"


def book_requirements(tensorflow: str) -> list[str]:
    """The lines of the lock that the book needs, with this build of TensorFlow."""
    lines = LOCK.read_text("utf-8").splitlines()
    needed = [line for line in lines if line.partition("==")[0] not in UNUSED]
    return [line.replace("tensorflow==", f"{tensorflow}==") for line in needed]


def extra_requirements(backend: str, gpu: bool, dev: bool) -> list[str]:
    """What pyproject.toml's extras add for these choices, apart from PyTorch."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = ["dev"] if dev else []
    if backend == "jax":
        extras.append("jax-cuda" if gpu else "jax")
    if backend == "tensorflow" and gpu:
        extras.append("tensorflow-cuda")
    return [need for extra in extras for need in project["optional-dependencies"][extra]]


def install(backend: str, gpu: bool, dev: bool, installer: str) -> None:
    """Install the book, then the extras, then any PyTorch."""

    def run(module: str, *words: str | Path) -> None:
        status = subprocess.call([sys.executable, "-m", module, *words], cwd=ROOT)
        if status:
            sys.exit(status)

    tensorflow = tensorflow_package(backend, gpu)
    if tensorflow == "tensorflow" and is_installed("tensorflow-cpu"):  # they have the same files
        run("pip", "uninstall", "--quiet", "--yes", "tensorflow-cpu")
    with TemporaryDirectory() as folder:
        book = Path(folder, "book.txt")
        book.write_text("\n".join(book_requirements(tensorflow)), "utf-8")
        run(installer, "install", "--quiet", "--no-deps", "--requirement", book, "--editable", ".")
    if tensorflow == "tensorflow-cpu":  # 300 MB of C++ headers, for compiling new operations
        headers = Path(sysconfig.get_path("platlib"), "tensorflow", "include")
        shutil.rmtree(headers, ignore_errors=True)

    locked = ["install", "--quiet", "--constraint", str(EXTRAS_LOCK)]
    extras = extra_requirements(backend, gpu, dev)
    if extras:
        run(installer, *locked, *extras)
    if backend == "torch":  # pip honours --find-links and the like, which may name a smaller build
        run("pip", *locked, "--no-warn-conflicts", "--no-compile", TORCH)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend")
    parser.add_argument("--gpu", action="store_true", help="take the build for NVIDIA's GPUs")
    parser.add_argument("--dev", action="store_true", help="add the tools that tests and lint need")
    parser.add_argument("--installer", default="scripts.uv_pip", help="or pip")
    given = parser.parse_args()
    if given.backend not in BACKENDS:
        choices = ", ".join(BACKENDS)
        sys.exit(f"Error: KERAS_BACKEND is {given.backend!r}. The choices are: {choices}.")
    install(given.backend, given.gpu, given.dev, given.installer)
