"""Having work done at another label."""

import json
from collections.abc import Callable, Iterable

from componentize_py_types import Err
from wit_world.imports import children as wit
from wit_world.imports import mailboxes

from ._host import call, text, u32
from ._labels import Label, Privileges, to_label, to_privileges
from ._mailboxes import Attachment, pack, unpack
from ._sealed import Sealed


def region(
    label: Label,
    function: Callable[..., object] | str,
    argument: object,
    *,
    attachments: Iterable[Attachment] = (),
    privileges: Privileges = Privileges(),
    domain: str | None = None,
    children: int = 0,
) -> Sealed:
    """Starts ``function(argument, *attachments)`` at ``label``. Never waits.

    It runs in a clean copy of this component, and must be one of its ``regions``. With
    a ``domain`` that ``spawns`` names, it runs there, and ``function`` is its name. The
    child has only these ``privileges``, and may start so many ``children`` of its own.
    """
    child = wit.Child(
        None if domain is None else text(domain, "domain"),
        to_label(label),
        to_privileges(privileges),
        u32(children, "children"),
    )
    name = function if isinstance(function, str) else function.__name__
    parcel = pack(argument, attachments)
    return Sealed._of(call(wit.spawn, child, text(name, "function"), parcel))


def regions(*functions: Callable[..., object]) -> type:
    """Exports what ``region`` can run: write ``Region = difc.regions(...)`` in app.py.

    The world also needs ``include difc:host/spawnable@0.1.0;``.
    """
    by_name = {function.__name__: function for function in functions}

    class Region:
        def run(self, name: str, argument: mailboxes.Parcel) -> bytes:
            if name not in by_name:
                raise Err(f"`regions` does not name `{name}`")
            try:
                value, attachments = unpack(argument)
                return json.dumps(by_name[name](value, *attachments)).encode()
            except Exception as error:
                raise Err(f"{type(error).__name__}: {error}") from error

    return Region
