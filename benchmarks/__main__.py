"""`make bench`: time each hot path beside its peer, after checking that both agree."""

from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import typer
from threadpoolctl import threadpool_limits

from hybridcap_utils.plumbing.files import write_json

from . import inputs
from .against_loops import consensus, scoring
from .against_torch_attention import attention_epoch
from .against_torch_encoders import encoder
from .against_tutorials import beam, nic_epoch
from .timing import THREADS

BENCHMARKS = [
    consensus,
    beam,
    nic_epoch,
    attention_epoch,
    encoder,
    scoring,
]


def main(data: Path | None = None, work: Path | None = None, only: str = "") -> None:
    """Print a table, and write it to benchmarks.json. Without --data, the inputs are generated."""
    torch.set_num_threads(THREADS)
    threadpool_limits(THREADS)  # NumPy's
    with TemporaryDirectory() as folder:
        given = inputs.real(data, work) if data else inputs.generated(Path(folder))
        chosen = [run for run in BENCHMARKS if only.replace("-", "_") in run.__name__]
        results = [row for run in chosen for row in run(given)]
    write_json(Path("benchmarks.json"), results)
    clock = "processor time on one thread" if THREADS == 1 else f"wall time on {THREADS} threads"
    print(f"On {data or 'generated inputs'}, in {clock}.")
    print(f"{'name':21}{'ours (s)':>10}{'peer (s)':>10}{'ratio':>9}  for")
    for row in results:
        line = "{name:21}{ours:10.4g}{peer:10.4g}{ratio:9.2f}  {unit}".format(**row)
        print(line + (f" ({row['note']})" if "note" in row else ""))


typer.run(main)
