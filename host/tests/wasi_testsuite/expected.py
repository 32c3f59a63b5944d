"""The cases that fail because a rule of docs/model.md requires it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Expected:
    rule: int
    why: str
    sign: str
    """Text in the failure, so that one with another cause is not excused."""


EXPECTED: dict[str, Expected] = {}
