"""Workspaces of release 0.1.0, whose keys have today's inputs but that release's code."""

from collections import defaultdict

from hybridcap_utils.course.encoding import ABOUT
from hybridcap_utils.course.workspace import (
    FORMAT,
    MANIFEST,
    MARKER,
    PROVIDED,
    UNCLAIMED,
    Workspace,
    read_if_whole,
)
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import read_json, write_json


def adopt(workspace: Workspace) -> None:
    """Offer each of its results to the first key that has its inputs. This is done once.

    Two results with the same inputs came from different code, so neither is offered.
    """
    marker = read_if_whole(workspace.folder / MARKER)
    if workspace.format != 2 or "release" in marker:
        return
    names = defaultdict(list)
    for shelf, about in {"items": MANIFEST, "features": ABOUT}.items():
        for file in workspace.folder.glob(f"{shelf}/*/{about}"):
            try:
                inputs, _ = read_json(file)["key"]
            except (HybridcapError, LookupError, TypeError, ValueError):
                continue  # it is damaged, and will be made again
            names[f"{shelf}/{inputs}"].append(file.parent.name)
    offered = {key: [found[0], UNCLAIMED] for key, found in names.items() if len(found) == 1}
    with workspace.locked(PROVIDED):
        results = offered | workspace.provided()
        write_json(workspace.folder / PROVIDED, {"format": FORMAT, "results": results})
    write_json(workspace.folder / MARKER, marker | {"release": "0.1.0"})
