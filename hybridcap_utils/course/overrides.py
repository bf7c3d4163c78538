"""Changing a profile by dotted names, with every name and value checked before work starts."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from hybridcap_utils.course.keyed_settings import keyed
from hybridcap_utils.course.profiles import PROFILES, Profile
from hybridcap_utils.plumbing.errors import unknown
from hybridcap_utils.plumbing.limits import parse_value

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Plan = TypeVar("Plan", bound="DataclassInstance")
FIXED = ("name", "source")


def settings_of(
    plan: "DataclassInstance", prefix: str = "", recorded: bool = False
) -> dict[str, object]:
    """Every setting of a profile, under its dotted name.

    Those that are `recorded` beside a result leave out, as keys do, any that came later unused.
    """
    settings: dict[str, object] = {}
    values = {field.name: getattr(plan, field.name) for field in fields(plan)}
    if recorded:
        values = keyed(type(plan), values)
    for name, value in values.items():
        if is_dataclass(value) and not isinstance(value, type):
            settings |= settings_of(value, f"{prefix}{name}.", recorded)
        elif name not in FIXED:
            settings[prefix + name] = value
    return settings


def choose_profile(name: str, settings: Mapping[str, object] | None = None) -> Profile:
    """A profile by its name, with some of its settings changed."""
    if name.lower() not in PROFILES:
        raise unknown("profile", name, PROFILES)
    return changed(PROFILES[name.lower()], settings or {})


def changed(profile: Profile, settings: Mapping[str, object]) -> Profile:
    """A copy of a profile with other values for some dotted names."""
    defaults = settings_of(profile)
    for setting, value in settings.items():
        if setting not in defaults:
            raise unknown("setting", setting, defaults)
        profile = _replaced(profile, setting.split("."), str(value))
    return profile


def _replaced(plan: Plan, path: list[str], text: str, depth: int = 0) -> Plan:
    name = path[depth]
    if depth + 1 < len(path):
        return replace(plan, **{name: _replaced(getattr(plan, name), path, text, depth + 1)})
    kind = next(entry.type for entry in fields(plan) if entry.name == name)
    return replace(plan, **{name: parse_value(".".join(path), text, kind)})
