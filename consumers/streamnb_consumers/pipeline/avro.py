"""Decode Avro with fastavro, at a cost that the record's size bounds."""

import json
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import fastavro
from fastavro import _read_py

from streamnb.errors import InputError

_COMPLEX = ("record", "error", "enum", "fixed", "array", "map")


class AvroReader:
    """Reads the records of one schema. Logical types stay plain numbers, strings and bytes, so that an
    impossible date in a field that nobody maps cannot spoil a record."""

    def __init__(self, schemas: Sequence[str]) -> None:
        """The last schema is the record's. It may use the types of those before it."""
        self._types: dict[str, Any] = {}
        """By name, whether a type takes bytes, or None while its fields are being looked at."""
        self._recursive = False
        try:
            named: dict[str, Any] = {}
            for text in schemas:
                plain = _plain(json.loads(text))
                # The library remembers named types only for a record, and a schema may be a union of them.
                # A record of one field is encoded just as that field is.
                wrapped = {
                    "type": "record",
                    "name": "_streamnb",
                    "fields": [{"name": "value", "type": plain}],
                }
                self._schema = fastavro.parse_schema(wrapped, named)
                self._takes_bytes(self._schema)
            self._only_bytes = plain == "bytes"
        except Exception as error:  # the library has no one exception for a bad schema
            raise InputError(f"its Avro schema cannot be used: {error}") from None
        # The compiled reader does not check its depth, so a deeply nested record would crash the process.
        self._read: Any = _read_py.schemaless_reader if self._recursive else fastavro.schemaless_reader

    def read(self, data: bytes) -> object:
        if self._only_bytes:  # Confluent's serializers write these without a length
            return data
        stream = BytesIO(data)
        try:
            value = self._read(stream, self._schema, handle_unicode_errors="replace")["value"]
        except RecursionError:
            raise InputError("it is nested too deeply") from None
        except Exception as error:  # the library has no one exception for a bad record either
            raise InputError(f"it does not fit its Avro schema ({type(error).__name__})") from None
        if stream.tell() < len(data):
            raise InputError("it is longer than its Avro schema allows")
        return value

    def _takes_bytes(self, schema: Any) -> bool:
        """Whether each value of this type takes at least a byte. Also notes a type that holds itself.

        An array whose items take no bytes is refused: a tiny record could ask for more than fit in memory.
        """
        if isinstance(schema, str):
            self._recursive |= self._types.get(schema, True) is None
            return schema != "null" and self._types.get(schema) is not False
        if isinstance(schema, list):
            for branch in schema:
                self._takes_bytes(branch)
        elif schema["type"] == "array":
            if not self._takes_bytes(schema["items"]):
                raise ValueError("it has an array whose items hold nothing")
        elif schema["type"] == "map":
            self._takes_bytes(schema["values"])
        elif "fields" in schema:
            self._types[schema["name"]] = None
            fields = [self._takes_bytes(field["type"]) for field in schema["fields"]]
            self._types[schema["name"]] = any(fields)
            return any(fields)
        elif schema["type"] == "fixed":
            self._types[schema["name"]] = schema["size"] > 0
            return bool(schema["size"] > 0)
        return True


def _plain(schema: Any) -> Any:
    """Only what decides how a value is encoded. Registries hold schemas with invalid defaults and logical
    types, which the library would refuse."""
    if isinstance(schema, list):
        return [_plain(branch) for branch in schema]
    if not isinstance(schema, dict):
        return schema
    if schema["type"] not in _COMPLEX:
        return _plain(schema["type"])
    plain = {key: schema[key] for key in ("type", "name", "namespace", "symbols", "size") if key in schema}
    if schema["type"] == "array":
        plain["items"] = _plain(schema["items"])
    elif schema["type"] == "map":
        plain["values"] = _plain(schema["values"])
    elif "fields" in schema:
        plain["fields"] = [
            {"name": field["name"], "type": _plain(field["type"])} for field in schema["fields"]
        ]
    return plain
