"""Reading a cell as Python statements, and the names that each one reads and binds."""

import ast
import re

from IPython.core.inputtransformer2 import TransformerManager

IMPORTS = (ast.Import, ast.ImportFrom)
NOT_PYTHON = re.compile(r"(?m)^[ \t]*(%%\w|```|(pip3?|conda) +install ).*")
MAGIC = re.compile(r"get_ipython\(\)\.\w+\((?!'time')")  # IPython makes this of !line and %line


def parse(*cells: str) -> list[ast.stmt]:
    """Their statements, in which shell lines and magics only print. What they would time is kept.

    A cell that cannot be parsed has none.
    """
    statements = []
    for code in cells:
        try:
            python = TransformerManager().transform_cell(NOT_PYTHON.sub("", code))
            statements += ast.parse(MAGIC.sub("print(", python)).body
        except (SyntaxError, ValueError, RuntimeError, MemoryError):  # the last two: deep nesting
            continue
    return statements


def reads(statement: ast.stmt) -> set[str]:
    """The names that it needs from elsewhere."""
    names = _names(statement, ast.Load)
    if isinstance(statement, ast.FunctionDef):
        names -= _names(statement, ast.Store)
        names -= {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
    return names


def binds(*statements: ast.stmt) -> set[str]:
    """The names that they define."""
    names = set()
    for statement in statements:
        if isinstance(statement, IMPORTS):
            names |= {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names.add(statement.name)
        else:
            names |= _names(statement, ast.Store)
    return names


def imports_in(statements: list[ast.stmt]) -> list[str]:
    """Each import among them, even one inside a function."""
    nodes = [node for statement in statements for node in ast.walk(statement)]
    return list(dict.fromkeys(ast.unparse(node) for node in nodes if isinstance(node, IMPORTS)))


def _names(statement: ast.stmt, use: type) -> set[str]:
    variables = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
    return {variable.id for variable in variables if isinstance(variable.ctx, use)}
