"""One reader for each format. All give entries, in which the same rules find photo and caption."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

from hybridcap_utils.data.columns import Columns, NoCaptionsError
from hybridcap_utils.data.formats import documents, named, packed, tables
from hybridcap_utils.data.formats.entries import Entry, rows_of
from hybridcap_utils.data.rows import LIMITS, Problem, Row, check_limit
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import read_text


def read_captions(path: Path, columns: Columns) -> list[Row] | Problem:
    """A file's rows or else its problem, which is fatal unless the file is of something else."""
    if not columns.results:  # each file of references must have the columns that were named
        columns = replace(columns, used=set(columns.used))
    try:
        entries = named.standardised(_entries(path, columns), path)
        rows = list(islice(rows_of(entries, columns), LIMITS["rows"] + 1))
        check_limit(path, len(rows), "rows")
        return rows
    except HybridcapError as error:
        return Problem.from_error(path, error)._replace(fatal=type(error) is not NoCaptionsError)
    except RecursionError:
        return Problem(path, None, "is nested too deeply.", fatal=True)


def _entries(path: Path, columns: Columns) -> list[Entry]:
    suffix = path.suffix.lower()
    if suffix in (".zip", ".gz", ".tar", ".xls", ".ods"):
        raise HybridcapError("give an archive's folder, and save a spreadsheet as .xlsx or CSV.")
    try:
        if suffix == ".parquet":
            return packed.read_parquet(path)
        if suffix in (".xlsx", ".xlsm"):
            return tables.read_workbook(path, columns)
    except HybridcapError:
        raise
    except Exception as error:  # pyarrow and openpyxl fail in many ways
        kind = "Parquet" if suffix == ".parquet" else "a workbook"
        raise HybridcapError(f"cannot be read as {kind} ({error}).") from None
    check_limit(path, path.stat().st_size, "bytes of text")
    text = read_text(path)
    if suffix in (".json", ".jsonl") or re.match(r'[\s\[]*+\{\s*"', text):
        check_limit(path, max(text.count("{"), text.count("[")), "rows")
        return documents.read_document(path, text, columns)
    check_limit(path, text.count("\n"), "rows")
    return tables.read_text_table(text.split("\n"), columns)
