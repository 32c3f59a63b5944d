"""For Python guests of difc-host.

This module has all of ``difc:host``, and needs ``include difc:host/imports@0.1.0;`` in
the app's world. Messages, arguments and results are JSON, as the other SDKs' are.

``difc.sql``, ``difc.buckets`` and ``difc.wsgi`` are imported separately.
"""

from ._cells import Cell
from ._children import region, regions
from ._host import Denied, Error, Full, Invalid, Limit
from ._instance import (
    ceiling,
    check,
    checkpoint,
    create_file,
    declassify,
    demote,
    endorse,
    file_label,
    forget,
    label,
    label_descriptor,
    label_request,
    load_privileges,
    make_tag,
    privileges,
    raise_to,
    store_privileges,
)
from ._labels import Label, Privileges, member
from ._mailboxes import Attachment, Message, Receiver, Sender
from ._sealed import Sealed

__all__ = [
    "Attachment",
    "Cell",
    "Denied",
    "Error",
    "Full",
    "Invalid",
    "Label",
    "Limit",
    "Message",
    "Privileges",
    "Receiver",
    "Sealed",
    "Sender",
    "ceiling",
    "check",
    "checkpoint",
    "create_file",
    "declassify",
    "demote",
    "endorse",
    "file_label",
    "forget",
    "label",
    "label_descriptor",
    "label_request",
    "load_privileges",
    "make_tag",
    "member",
    "privileges",
    "raise_to",
    "region",
    "regions",
    "store_privileges",
]
