"""One-way messages, and the handles that travel with them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias, overload

from wit_world.imports import mailboxes, monotonic_clock, poll

from ._cells import Cell
from ._host import Full, Handle, call, text, u32
from ._labels import (
    Label,
    Privileges,
    from_label,
    from_privileges,
    to_label,
    to_privileges,
)
from ._sealed import Sealed

_LONGEST_WAIT_NS = (1 << 63) - 1


@dataclass(frozen=True)
class Message:
    """What was received. The receiver has gained ``grants``, and not ``proves``."""

    body: Any
    label: Label
    grants: Privileges
    proves: Privileges
    attachments: tuple[Attachment, ...] = ()


class Sender(Handle[mailboxes.Sender]):
    """The sending end of a mailbox."""

    def __init__(self, name: str) -> None:
        """Opens a mailbox that the domain's ``sends`` names."""
        super().__init__(call(mailboxes.Sender.open, text(name, "name")))

    @property
    def label(self) -> Label:
        return from_label(self._handle.label())

    def send(
        self,
        body: Any,
        *,
        label: Label | None = None,
        grants: Privileges = Privileges(),
        proves: Privileges = Privileges(),
        attachments: Iterable[Sender | Cell | Sealed] = (),
        wait: bool = True,
    ) -> None:
        """Waits while the mailbox is full, or without ``wait``, raises ``Full``.

        The sender keeps its own handle to each attachment.
        """
        attachments = tuple(attachments)
        while True:
            # A send uses up the parcel's handles, even if it fails.
            message = mailboxes.Message(
                pack(body, attachments),
                None if label is None else to_label(label),
                to_privileges(grants),
                to_privileges(proves),
            )
            try:
                return call(self._handle.send, message)
            except Full:
                if not wait:
                    raise
            with self.subscribe() as room:
                room.block()

    def subscribe(self) -> poll.Pollable:
        """Ready when a send is worth trying."""
        return self._handle.subscribe()

    def use_as(self, label: Label) -> None:
        """Has this handle act as if the instance had ``label``. Takes privilege."""
        call(self._handle.use_as, to_label(label))


class Receiver(Handle[mailboxes.Receiver]):
    """The receiving end of a mailbox. Looking into it raises the instance to its label."""

    def __init__(self, name: str) -> None:
        """Opens a mailbox that the domain's ``receives`` names."""
        super().__init__(call(mailboxes.Receiver.open, text(name, "name")))

    @classmethod
    def make(cls, label: Label, *, messages: int = 64, size: int = 1 << 20) -> Receiver:
        """A new mailbox with room for so many messages, of ``size`` bytes together."""
        room = u32(messages, "messages"), u32(size, "size")
        return cls._of(call(mailboxes.Receiver.make, to_label(label), *room))

    @property
    def label(self) -> Label:
        return from_label(self._handle.label())

    def sender(self) -> Sender:
        """The other end."""
        return Sender._of(call(self._handle.sender))

    def try_receive(self) -> Message | None:
        """Never waits. The instance rises to the mailbox's label all the same."""
        message = call(self._handle.receive)
        if message is None:
            return None
        body, attachments = unpack(message.parcel)
        return Message(
            body,
            from_label(message.label) if message.label else Label(),
            from_privileges(message.grants),
            from_privileges(message.proves),
            attachments,
        )

    @overload
    def receive(self) -> Message: ...
    @overload
    def receive(self, timeout: float) -> Message | None: ...
    def receive(self, timeout: float | None = None) -> Message | None:
        """Waits for a message, or returns None after ``timeout`` seconds."""
        if timeout is None:
            while (message := self.try_receive()) is None:
                with self.subscribe() as arrival:
                    arrival.block()
            return message
        nanoseconds = int(min(max(timeout, 0) * 1e9, _LONGEST_WAIT_NS))
        with monotonic_clock.subscribe_duration(nanoseconds) as timer:
            while (message := self.try_receive()) is None and not timer.ready():
                with self.subscribe() as arrival:
                    poll.poll([arrival, timer])
        return message

    def subscribe(self) -> poll.Pollable:
        """Ready when a message waits."""
        return call(self._handle.subscribe)

    def use_as(self, label: Label) -> None:
        """Has this handle act as if the instance had ``label``. Takes privilege."""
        call(self._handle.use_as, to_label(label))

    def __iter__(self) -> Iterator[Message]:
        while True:
            yield self.receive()


Attachment: TypeAlias = Sender | Receiver | Cell | Sealed


def pack(value: object, attachments: Iterable[Attachment]) -> mailboxes.Parcel:
    return mailboxes.Parcel(json.dumps(value).encode(), list(map(_share, attachments)))


def unpack(parcel: mailboxes.Parcel) -> tuple[Any, tuple[Attachment, ...]]:
    return json.loads(parcel.bytes), tuple(map(_adopt, parcel.attachments))


def _share(own: Attachment) -> mailboxes.Attachment:
    match own:
        case Sender():
            return mailboxes.Attachment_Sender(call(own._handle.share))
        case Receiver():
            return mailboxes.Attachment_Receiver(call(own._handle.share))
        case Cell():
            return mailboxes.Attachment_Cell(call(own._handle.share))
        case Sealed():
            return mailboxes.Attachment_Sealed(call(own._handle.share))
    raise TypeError(f"a {type(own).__name__} cannot be attached")


def _adopt(wit: mailboxes.Attachment) -> Attachment:
    match wit:
        case mailboxes.Attachment_Sender():
            return Sender._of(wit.value)
        case mailboxes.Attachment_Receiver():
            return Receiver._of(wit.value)
        case mailboxes.Attachment_Cell():
            return Cell._of(wit.value)
        case mailboxes.Attachment_Sealed():
            return Sealed._of(wit.value)
