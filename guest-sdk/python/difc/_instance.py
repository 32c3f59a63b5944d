"""The instance's own label and privileges, and the labels of its files and handles."""

from __future__ import annotations

from os import PathLike, fspath
from typing import TYPE_CHECKING, Literal, overload

from componentize_py_types import Err
from wit_world.imports import checkpoint as checkpoints
from wit_world.imports import endpoints, files, labels, pickles

from ._host import Denied, Error, Invalid, call, require_host, text
from ._labels import (
    Label,
    Privileges,
    from_label,
    from_privileges,
    to_label,
    to_privileges,
    to_tags,
)

if TYPE_CHECKING:
    from wit_world.imports.wasi_filesystem_types import Descriptor
    from wit_world.imports.wasi_http_types import OutgoingRequest

_REUSE_RULE = 11


def label() -> Label:
    """The instance's label now."""
    return from_label(call(labels.current))


def ceiling() -> Label:
    """The secrecy that it may rise to, and the integrity that it must keep."""
    return from_label(call(labels.ceiling))


def privileges() -> Privileges:
    """The privileges that the instance holds."""
    return from_privileges(call(labels.held))


@overload
def check(action: Literal["read", "write", "send", "become"], of: Label, /) -> None: ...
@overload
def check(action: Literal["call", "request"], of: str, /) -> None: ...
@overload
def check(action: Literal["print", "reply"], /) -> None: ...
def check(action: str, of: Label | str | None = None, /) -> None:
    """Raises the error that an action would. Changes nothing, and is not audited.

    ``call`` takes a domain's name, and ``request`` takes a URL.
    """
    wit: labels.Action
    match action, of:
        case "read", Label() as target:
            wit = labels.Action_Read(to_label(target))
        case "write", Label() as target:
            wit = labels.Action_Write(to_label(target))
        case "send", Label() as target:
            wit = labels.Action_Send(to_label(target))
        case "become", Label() as target:
            wit = labels.Action_Become(to_label(target))
        case "call", str() as domain:
            wit = labels.Action_Call(text(domain, "domain"))
        case "request", str() as url:
            wit = labels.Action_Request(text(url, "url"))
        case "print", None:
            wit = labels.Action_Print()
        case "reply", None:
            wit = labels.Action_Reply()
        case _:
            raise Invalid(f"there is no action {action!r} of {of!r}")
    call(labels.check, wit)


def make_tag() -> str:
    """Makes a tag that nobody has seen, and gains every privilege over it."""
    return call(labels.make_tag)


def forget(privileges: Privileges) -> None:
    """Gives up privileges. The policy's come back with the next activation."""
    call(labels.forget, to_privileges(privileges))


def store_privileges(bucket: str, key: str, privileges: Privileges) -> None:
    """Keeps privileges over tags from ``make_tag``, beside a granted bucket.

    Whoever could read an entry written now can gain them.
    """
    place = text(bucket, "bucket"), text(key, "key")
    call(pickles.store, *place, to_privileges(privileges))


def load_privileges(bucket: str, key: str) -> Privileges | None:
    """Gains the privileges that are stored, and returns them."""
    found = call(pickles.load, text(bucket, "bucket"), text(key, "key"))
    return None if found is None else from_privileges(found)


def raise_to(*tags: str) -> None:
    """Adds secrecy tags, within the ceiling."""
    call(labels.raise_, to_tags(tags))


def declassify(*tags: str) -> None:
    """Drops secrecy tags."""
    call(labels.declassify, to_tags(tags))


def endorse(*tags: str) -> None:
    """Adds integrity tags."""
    call(labels.endorse, to_tags(tags))


def demote(*tags: str) -> None:
    """Drops integrity tags."""
    call(labels.demote, to_tags(tags))


def checkpoint() -> None:
    """Asks that later instances start from this one's state when the activation ends.

    Python draws random numbers as it starts, so the domain needs ``repeat_random``.
    """
    require_host("calls difc:host")
    try:
        return checkpoints.request()
    except Err as error:
        fault = error.value
    if fault == checkpoints.Error.LABEL_CHANGED:
        why = "the instance has left its starting label"
        raise Denied(why, _REUSE_RULE, label().secrecy)
    raise Error(
        "the host cannot capture this component, or it has drawn random numbers"
    )


def create_file(path: str | PathLike[str], label: Label) -> None:
    """Makes an empty file with a label of its own, in a mount with ``file_labels``."""
    call(files.create, text(fspath(path), "path"), to_label(label))


def file_label(path: str | PathLike[str]) -> Label:
    """A file's label. Asking does not raise the instance to it."""
    return from_label(call(files.label_of, text(fspath(path), "path")))


def label_descriptor(descriptor: Descriptor, label: Label) -> None:
    """Has a descriptor, and all opened through it, act as if the instance had ``label``."""
    call(endpoints.label_descriptor, descriptor, to_label(label))


def label_request(request: OutgoingRequest, label: Label) -> None:
    """Has an unsent request, and its answer, act as if the instance had ``label``."""
    call(endpoints.label_request, request, to_label(label))
