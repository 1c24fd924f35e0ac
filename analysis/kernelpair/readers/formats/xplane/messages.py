"""The fields of XLA's xplane.proto that we use, and a way to decode a large message bit by bit."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any, BinaryIO

from kernelpair.readers.source import compression, limits

# `name: (number, type)`. A list is a repeated field, and a map is a list of entries.
# Text is taken as bytes, so that bad UTF-8 costs a letter and not the file.
_MESSAGES: dict[str, dict[str, tuple[int, str | list[str]]]] = {
    "Space": {"warnings": (3, ["bytes"])},
    "Plane": {
        "name": (2, "bytes"),
        "event_names": (4, ["Entry"]),
        "stat_names": (5, ["Entry"]),
        "stats": (6, ["Stat"]),
    },
    "Line": {
        "id": (1, "int64"),
        "name": (2, "bytes"),
        "timestamp_ns": (3, "int64"),
        "events": (4, ["Event"]),
    },
    "Event": {
        "name": (1, "int64"),
        "offset_ps": (2, "int64"),
        "duration_ps": (3, "int64"),
        "stats": (4, ["Stat"]),
    },
    "Stat": {
        "name": (1, "int64"),
        "unsigned": (3, "uint64"),
        "signed": (4, "int64"),
        "text": (5, "bytes"),
        "reference": (7, "uint64"),  # to a text among the plane's stat names
    },
    "Entry": {"key": (1, "int64"), "value": (2, "Named")},
    "Named": {"name": (2, "bytes")},
}
PLANES, LINES = 1, 3  # the numbers of the fields that hold nearly all of a file
_FIXED_BYTES = {1: 8, 5: 4}
_LONGEST_HEAD = 20  # a field's tag and length


class TooLargeError(ValueError):
    pass


def decoded(file: BinaryIO, span: range, kind: str, apart: int = 0) -> Iterator[Any]:
    """The message in `span`, as messages that each have a block's worth of its fields.

    A field with the number `apart` is not read, and comes as its range in the file.
    Raises EOFError where a field runs past the end, and ValueError for other damage.
    """
    from google.protobuf.message import DecodeError

    for part in _parts(file, span, apart):
        try:
            yield part if isinstance(part, range) else _class(kind).FromString(part)
        except DecodeError:
            raise ValueError("not a message") from None


def _parts(file: BinaryIO, span: range, apart: int) -> Iterator[bytes | range]:
    """Protobuf decodes only whole messages, but any run of whole fields is one."""
    at = span.start
    while at < span.stop:
        file.seek(at)
        block = file.read(min(compression.BLOCK_BYTES + _LONGEST_HEAD, span.stop - at))
        number, start, end = _field(block, 0)
        if at + end > span.stop:
            raise EOFError
        if number == apart:
            yield range(at + start, at + end)
        elif end > limits.EVENT_BYTES:
            raise TooLargeError
        elif end > len(block):
            yield block + file.read(end - len(block))
        else:
            while end < min(len(block), compression.BLOCK_BYTES):
                number, _, following = _field(block, end)
                if number == apart or following > len(block):
                    break
                end = following
            yield block[:end]
        at += end


def _field(block: bytes, at: int) -> tuple[int, int, int]:
    """The number of the field at `at`, and where its value starts and ends."""
    tag, start = _varint(block, at)
    number, wire_type = tag >> 3, tag & 7
    if wire_type in _FIXED_BYTES and number:
        return number, start, start + _FIXED_BYTES[wire_type]
    if wire_type not in (0, 2) or not number:
        raise ValueError("not a field")
    value, end = _varint(block, start)
    return (number, end, end + value) if wire_type else (number, start, end)


def _varint(block: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place, byte in enumerate(block[at : at + 10]):
        value |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return value, at + place + 1
    raise EOFError


@cache
def _class(kind: str) -> Any:
    from google.protobuf import descriptor_pb2, message_factory

    schema = descriptor_pb2.FileDescriptorProto(name="xplane.proto", syntax="proto3")
    known: Any = descriptor_pb2.FieldDescriptorProto
    for name, fields in _MESSAGES.items():
        message = schema.message_type.add(name=name)
        for field_name, (number, given) in fields.items():
            field = message.field.add(name=field_name, number=number)
            field.label = known.LABEL_REPEATED if isinstance(given, list) else known.LABEL_OPTIONAL
            type_name = given[0] if isinstance(given, list) else given
            if type_name in _MESSAGES:
                field.type, field.type_name = known.TYPE_MESSAGE, f".{type_name}"
            else:
                field.type = known.Type.Value(f"TYPE_{type_name.upper()}")
    return message_factory.GetMessages([schema])[kind]
