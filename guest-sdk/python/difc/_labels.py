"""Tags, labels and privileges, as plain values."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass
from urllib.parse import quote

from wit_world.imports import labels

from ._host import Invalid, text


def member(family: str, value: str) -> str:
    """The tag of any text in a family: ``member("user", "a b")`` is ``user:a%20b``."""
    if not value:
        raise Invalid(f"`{family}:` is not a tag")
    return f"{family}:{quote(value, safe='@').replace('~', '%7E')}"


@dataclass(frozen=True, init=False)
class Label:
    """What data has been exposed to, and who vouches for it. ``Label()`` is public."""

    secrecy: frozenset[str]
    integrity: frozenset[str]

    def __init__(self, *secrecy: str, integrity: Iterable[str] = ()) -> None:
        object.__setattr__(self, "secrecy", frozenset(to_tags(secrecy)))
        object.__setattr__(self, "integrity", frozenset(to_tags(integrity)))

    def flows_to(self, other: Label) -> bool:
        """Whether data with this label may flow to a place with the other."""
        keeps_secrets = _covers(other.secrecy, self.secrecy)
        return keeps_secrets and _covers(self.integrity, other.integrity)


@dataclass(frozen=True)
class Privileges:
    """The label changes that an instance may make."""

    clearance: tuple[str, ...] = ()
    declassify: tuple[str, ...] = ()
    endorse: tuple[str, ...] = ()
    demote: tuple[str, ...] = ()

    @classmethod
    def over(cls, *tags: str) -> Privileges:
        """All four privileges over these tags."""
        return cls(tags, tags, tags, tags)

    def includes(self, other: Privileges) -> bool:
        """Whether these are all of the other's, or more."""
        return all(map(_covers, astuple(self), astuple(other)))


def to_tags(tags: Iterable[str]) -> list[str]:
    # A string is an iterable too, of one tag for each letter.
    if isinstance(tags, str):
        raise TypeError(f"expected several tags, such as ({tags!r},)")
    return [text(tag, "tag") for tag in tags]


def to_label(own: Label) -> labels.Label:
    return labels.Label(list(own.secrecy), list(own.integrity))


def from_label(wit: labels.Label) -> Label:
    return Label(*wit.secrecy, integrity=wit.integrity)


def to_privileges(own: Privileges) -> labels.Privileges:
    return labels.Privileges(*map(to_tags, astuple(own)))


def from_privileges(wit: labels.Privileges) -> Privileges:
    return Privileges(*map(tuple, astuple(wit)))


def _covers(held: Collection[str], wanted: Iterable[str]) -> bool:
    def has(tag: str) -> bool:
        family, colon, _ = tag.partition(":")
        return tag in held or (bool(colon) and f"{family}:*" in held)

    return "*" in held or all(map(has, wanted))
