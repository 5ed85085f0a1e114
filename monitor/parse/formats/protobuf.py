"""Reads protobuf messages from a table of the fields that we want, with no generated code."""

import functools
from typing import Any

from monitor.parse.limits import SkippedError

#: By message: each field's name, number, type, and whether it repeats. Others are skipped.
Schema = dict[str, list[tuple[str, int, str, bool]]]


class MessageType:
    def __init__(self, schema: Schema, name: str, damage: str) -> None:
        """`damage` is the reason under which a payload is skipped that is no such message."""
        self._schema, self._name, self._damage = schema, name, damage

    def parse(self, payload: bytes) -> Any:
        from google.protobuf.message import DecodeError

        try:
            return self._class.FromString(payload)
        except DecodeError:
            raise SkippedError(self._damage) from None

    @functools.cached_property
    def _class(self) -> Any:
        from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

        file = descriptor_pb2.FileDescriptorProto(name="messages.proto", syntax="proto2")
        for name, fields in self._schema.items():
            message = file.message_type.add(name=name)
            for key, number, kind, repeats in fields:
                field = message.field.add(name=key, number=number)
                field.label = field.LABEL_REPEATED if repeats else field.LABEL_OPTIONAL
                if kind in self._schema:
                    field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
                else:
                    field.type = getattr(field, f"TYPE_{kind.upper()}")
        pool = descriptor_pool.DescriptorPool()
        pool.Add(file)
        return message_factory.GetMessageClass(pool.FindMessageTypeByName(self._name))
