"""A Sphinx extension that shows the Keras models' real arguments in the reference.

The site is built with a stand-in for Keras, whose classes take `(*args, **kwargs)`.
"""

import inspect
from typing import Any

from sphinx.application import Sphinx
from sphinx.util.inspect import signature, stringify_signature


def setup(app: Sphinx) -> dict[str, bool]:
    """Sphinx calls this."""
    app.connect("autodoc-process-signature", _own_arguments)
    return {"parallel_read_safe": True}


def _own_arguments(
    app: Sphinx, kind: str, name: str, member: Any, options: Any, shown: str | None, returns: Any
) -> tuple[str, None] | None:
    if not inspect.isclass(member) or shown != "(*args, **kwargs)":
        return None
    if "__init__" not in vars(member) or getattr(member, "_is_protocol", False):
        return "", None
    arguments = signature(member.__init__, bound_method=True)
    return stringify_signature(arguments, show_annotation=False), None
