"""Buffers that several instances share."""

from wit_world.imports import cells

from ._host import Handle, call, u32
from ._labels import Label, from_label, to_label


class Cell(Handle[cells.Cell]):
    """Bytes of a fixed size and label, zero at first. Each read and write is atomic."""

    def __init__(self, label: Label, size: int) -> None:
        """A label below the instance's takes privilege."""
        super().__init__(call(cells.Cell.make, to_label(label), u32(size, "size")))

    @property
    def label(self) -> Label:
        return from_label(self._handle.label())

    @property
    def size(self) -> int:
        return self._handle.size()

    def read(self, offset: int, length: int) -> bytes:
        """Raises the instance to the cell's label."""
        return call(self._handle.read, u32(offset, "offset"), u32(length, "length"))

    def write(self, offset: int, data: bytes | bytearray | memoryview) -> None:
        """The instance's secrecy must be, or rise to, the cell's."""
        call(self._handle.write, u32(offset, "offset"), memoryview(data).tobytes())

    def use_as(self, label: Label) -> None:
        """Has this handle act as if the instance had ``label``. Takes privilege."""
        call(self._handle.use_as, to_label(label))
