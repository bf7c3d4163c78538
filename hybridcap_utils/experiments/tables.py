"""A table of scores that goes into a paper as it is."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

IN_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after a row's \\, these would be its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


class Table(pd.DataFrame):
    """A data frame whose exports keep text as text, and leave a missing figure blank."""

    @property
    def _constructor(self) -> type["Table"]:  # so that a part of a table is a table too
        return Table

    def to_latex(self, buf: Any = None, **options: Any) -> str | None:
        """As pandas has it. The result needs only the package booktabs."""
        shown = self[options.pop("columns", None) or self.columns]
        usual = {"float_format": "%.2f", "na_rep": "", "multirow": False}
        return _escaped(shown, _for_latex).to_latex(buf, **usual | options | {"escape": False})

    def to_markdown(self, buf: Any = None, *, index: bool = True, **options: Any) -> str | None:
        """As pandas has it, with a column for each level of the index."""
        style = options.pop("floatfmt", ".2f")

        def written(cell: object) -> object:
            return "" if pd.isna(cell) else format(cell, style) if isinstance(cell, float) else cell

        flat = _escaped(self, _for_markdown).map(written)
        flat.columns = [
            " ".join(map(str, title)) if isinstance(title, tuple) else title for title in flat
        ]
        names = [name or "" for name in flat.index.names]
        flat = flat.reset_index(drop=not index, names=names, allow_duplicates=True)
        # Otherwise a system named "1e3" would be read as a number.
        return flat.to_markdown(buf, index=False, **{"disable_numparse": True} | options)


def _for_latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", text.translate(IN_LATEX))  # two hyphens would make a dash


def _for_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&~]", r"\\\g<0>", " ".join(text.split()))


def _escaped(table: pd.DataFrame, escape: Callable[[str], str]) -> pd.DataFrame:
    def if_text(value: object) -> object:
        return escape(value) if isinstance(value, str) else value

    plain = pd.DataFrame(table).map(if_text).rename(index=if_text, columns=if_text)
    return plain.rename_axis(index=if_text, columns=if_text)
