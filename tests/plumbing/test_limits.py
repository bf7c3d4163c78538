from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pytest

from hybridcap_utils import HybridcapError
from hybridcap_utils.plumbing.limits import (
    Count,
    OneOf,
    Probability,
    Share,
    check_limits,
    parse_value,
)


@dataclass
class Inner:
    count: Count = 1
    share: Share = 0.0
    probability: Probability = 1.0
    colour: Annotated[str, OneOf(["red", "green"])] = "red"
    noted: Annotated[int, "a reader's own note"] = -1


@dataclass
class Outer:
    inner: Inner


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [(" 3 ", Count, 3), ("1", Probability, 1.0), ("-1e-4", float, -1e-4), (" A ", str, " A ")],
)
def test_text_becomes_a_value_of_its_type(text, kind, value):
    parsed = parse_value("x", text, kind)
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"count": 0}, "count must be a whole number of at least 1, not 0."),
        ({"count": 2.0}, "count must be a whole number of at least 1, not 2.0."),
        ({"count": "2"}, "count must be a whole number of at least 1, not '2'."),
        ({"count": True}, "count must be a whole number of at least 1, not True."),
        ({"share": 1}, "share must be a number of at least 0 and below 1, not 1."),
        ({"share": float("nan")}, "share must be a number of at least 0 and below 1, not nan."),
        ({"probability": 1.5}, "probability must be a number of at least 0 and at most 1, not"),
        ({"colour": "Red"}, "Did you mean 'red'"),
    ],
)
def test_a_value_outside_its_limits_is_named_at_any_depth(settings, message):
    check_limits(Outer(Inner(np.int64(2), np.float32(0.5), 1)))
    with pytest.raises(HybridcapError, match=message):
        check_limits(Outer(Inner(**settings)))
