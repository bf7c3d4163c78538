"""What an experiment gives."""

from typing import Any

#: Numbers, intervals and further dictionaries, by their names. Each experiment has its own shape.
Figures = dict[str, Any]
