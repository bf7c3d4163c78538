"""The commands that make, show and tidy the book."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hybridcap_tools.cli.options import (
    CaptionColumn,
    Data,
    PhotoColumn,
    Profile,
    Work,
    column_settings,
)
from hybridcap_utils import HybridcapError


def build(
    words: Annotated[list[str] | None, Argument(metavar="[-p NAME VALUE]... [CHAPTER]...")] = None,
    profile: Profile = None,
    data: Data = None,
    work: Work = None,
    solutions: Annotated[bool | None, Option(help="Whether the site shows solutions.")] = None,
    caption_column: CaptionColumn = "",
    photo_column: PhotoColumn = "",
) -> None:
    """Run the notebooks and build the site.

    Given chapters, such as 04, rerun only those and keep the other pages. -p changes a setting of
    the profile, such as: -p nic.training.epochs 3
    """
    from hybridcap_tools.site.build import build as build_book

    # typer has no option that takes two values and may be repeated, so -p is read here.
    chapters, values, rest = [], column_settings(caption_column, photo_column), list(words or [])
    while rest:
        word = rest.pop(0)
        if word == "-p" and len(rest) >= 2:
            name = rest.pop(0)
            values[name] = rest.pop(0)
        elif word == "-p":
            raise HybridcapError("-p needs a name and a value, such as: -p knn.k 10")
        elif word.startswith("-"):
            raise HybridcapError(f"No such option: {word}. See hybridcap build --help.")
        else:
            chapters.append(word)
    print(f"The book is at {build_book(chapters, profile, data, work, values, solutions)}")


def serve(
    profile: Profile = None,
    work: Work = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
) -> None:
    """Serve a built book to this computer alone, so that its pages can caption photos."""
    from hybridcap_tools.site.serve import site_server
    from hybridcap_utils.course.overrides import choose_profile
    from hybridcap_utils.course.workspace import workspace_folder

    work = workspace_folder(work, choose_profile(profile or "quick").name)
    with site_server(work, port) as server, suppress(KeyboardInterrupt):
        print(f"The book is at http://127.0.0.1:{server.server_port}/ until Ctrl+C.", flush=True)
        server.serve_forever()


def slides(
    chapters: Annotated[list[str], Argument(metavar="CHAPTER...")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the decks go.")],
    profile: Profile = None,
    work: Work = None,
    replace: Annotated[bool, Option("--replace", help="Overwrite decks that are there.")] = False,
) -> None:
    """Write a lecture's slides for chapters, such as 04, that have been built.

    Each deck is one HTML file, which needs no network.
    """
    from hybridcap_tools.site.slides import slides as write_decks

    print(*write_decks(chapters, out, profile, work, replace), sep="\n")


def init(folder: Annotated[Path, Argument(metavar="DIR")]) -> None:
    """Write out the book's sources, to read, edit and build."""
    from hybridcap_tools.notebooks.book import write_book

    write_book(folder)
    print(f"The book's sources are in {folder}. Go there and run: hybridcap build")


def clean(
    work: Annotated[Path, Option(metavar="DIR", help="A build's workspace.")],
    everything: Annotated[
        bool, Option("--all", help="Delete the long runs too, and all that no saved system uses.")
    ] = False,
) -> None:
    """Delete the models, captions and features that newer ones have replaced."""
    from hybridcap_tools.cli.clean import clean as clean_workspace

    print(clean_workspace(work, everything))
