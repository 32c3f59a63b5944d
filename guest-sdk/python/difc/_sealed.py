"""Values that can be held, passed on and stored without being seen."""

from __future__ import annotations

import json
from typing import Any

from wit_world.imports import seals

from ._host import Handle, call, text
from ._labels import Label, from_label, to_label


class Sealed(Handle[seals.Sealed]):
    """A JSON value in a labelled box. A region's result is one."""

    def __init__(self, label: Label, value: object) -> None:
        """A label below the instance's takes privilege."""
        contents = json.dumps(value).encode()
        super().__init__(call(seals.Sealed.make, to_label(label), contents))

    @classmethod
    def load(cls, bucket: str, key: str, label: Label) -> Sealed:
        """What a reader with ``label`` would find. If nothing, ``open`` says so."""
        place = text(bucket, "bucket"), text(key, "key")
        return cls._of(call(seals.Sealed.load, *place, to_label(label)))

    @property
    def label(self) -> Label:
        return from_label(self._handle.label())

    def open(self) -> Any:
        """Rises to its label, and waits for a region, whose failure is an ``Error``."""
        return json.loads(call(self._handle.open))

    def relabel(self, label: Label) -> Sealed:
        """The same value, unseen, under another label. A lower one takes privilege."""
        return self._of(call(self._handle.relabel, to_label(label)))

    def store(self, bucket: str, key: str) -> None:
        """Writes its JSON to a bucket, at its label joined with the instance's.

        Unless the instance could open it without rising, it is not told how that went.
        """
        call(self._handle.store, text(bucket, "bucket"), text(key, "key"))
