"""Running one notebook with papermill, with its progress shown in the terminal."""

import logging
import textwrap
from collections.abc import Mapping
from pathlib import Path

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError

from hybridcap_tools.notebooks.kernel import this_python
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import replacing
from hybridcap_utils.plumbing.progress import RELAY_VARIABLE, relaying


def execute(
    notebook: Path,
    page: Path,
    parameters: Mapping[str, object],
    log: Path,
    variables: Mapping[str, str] | None = None,
) -> nbformat.NotebookNode:
    """Run a notebook in a fresh kernel, and save it with its outputs as `page` if all goes well.

    The kernel's own messages go to `log`, and a failed notebook is left beside that file.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    attempt = log.with_suffix(".ipynb")
    relay = log.with_suffix(".progress")
    running: dict[str, nbformat.NotebookNode] = {}  # its "notebook" gains outputs as it goes
    logging.getLogger("papermill").setLevel(logging.ERROR)
    relay.write_bytes(b"")
    with log.open("wb") as messages, relaying(relay):
        variables = {**(variables or {}), RELAY_VARIABLE: str(relay)}
        # papermill's own `cwd` would move this whole process, in which another notebook may run.
        kernel = this_python(variables, messages, notebook.parent)
        try:
            executed = papermill.execute_notebook(
                _literal(notebook),
                _literal(attempt),
                dict(parameters),
                kernel_name="python3",
                language="python",
                kernel_manager_class=kernel,
                request_save_on_cell_execute=False,  # twice a cell, which takes seconds in all
                on_notebook_start=running.update,
                progress_bar=False,
                start_timeout=180,
            )
        except papermill.PapermillExecutionError as error:
            raise _failure(attempt, f"{error.ename}: {error.evalue}") from None
        except DeadKernelError:
            nbformat.write(running["notebook"], attempt)
            what = f"Python was stopped, perhaps for lack of memory. Its last words are in {log}."
            raise _failure(attempt, what) from None

    for cell in executed.cells:
        if "injected-parameters" in cell.metadata.tags:
            cell.metadata.tags.append("hide-cell")
    with replacing(page) as temporary:
        nbformat.write(executed, temporary)
    attempt.unlink()
    relay.unlink()
    return executed


def _literal(path: Path) -> str:
    return str(path).replace("{", "{{").replace("}", "}}")  # papermill fills in {names}


def _failure(attempt: Path, what: str) -> HybridcapError:
    """Name the cell that failed by its place in the source, without the cells papermill adds."""
    added = {"injected-parameters", "papermill-error-cell-tag"}
    cells = [c for c in nbformat.read(attempt, 4).cells if not added & set(c.metadata.tags)]
    begun = [cell for cell in cells if cell.metadata.papermill.start_time] or cells[:1]
    errors = [c for c in begun if any(o.output_type == "error" for o in c.get("outputs", []))]
    cell = errors[0] if errors else begun[-1]
    opening = textwrap.indent("\n".join(cell.source.splitlines()[:4]), "    ")
    where = f"The notebook, as far as it got, is {attempt}"
    return HybridcapError(f"cell {cells.index(cell) + 1}:\n{opening}\n{what}\n{where}")
