"""Starting the kernels in which notebooks run."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from ipykernel.kernelspec import get_kernel_dict
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

from hybridcap_utils.plumbing.devices import THREAD_VARIABLES

# Modules live to the end, and by default Python searches them for garbage again and again.
SELDOM_COLLECT = "__import__('gc').set_threshold(50_000)"
NONE_AT_EXIT = "__import__('atexit').register(__import__('gc').freeze)"
OPTIONS = [
    "--HistoryManager.enabled=False",
    f"--IPKernelApp.exec_lines={SELDOM_COLLECT}",
    f"--IPKernelApp.exec_lines={NONE_AT_EXIT}",
]


def using_threads(count: int) -> dict[str, str]:
    """The environment variables that hold a process to so many threads."""
    return dict.fromkeys(THREAD_VARIABLES, str(count))


def this_python(
    variables: Mapping[str, str], messages: IO[bytes] | int, folder: Path | None = None
) -> type:
    """A kernel manager that starts the Python that is running now, whatever kernels there are."""

    class ThisPython(AsyncKernelManager):
        kernel_spec = KernelSpec(**get_kernel_dict(OPTIONS))

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            environment = {**os.environ, **variables}
            environment.pop("MPLBACKEND", None)  # any other backend would leave out the plots
            options |= {"env": environment, "stdout": messages, "stderr": messages}
            if folder:
                options["cwd"] = str(folder)
            await super().start_kernel(**options)

    return ThisPython
