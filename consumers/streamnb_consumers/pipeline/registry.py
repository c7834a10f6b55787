"""Fetch writers' schemas from a registry that speaks Confluent's API."""

import re
import time
from typing import Any
from urllib.parse import quote
from uuid import UUID

from streamnb.errors import InputError, StreamnbError
from streamnb_consumers.client import web
from streamnb_consumers.pipeline.access import RegistryAccess
from streamnb_consumers.pipeline.avro import AvroReader

SchemaId = int | UUID
_Key = tuple[SchemaId, str | None]
"""An id with its subject. A number is unique only within a context of the registry, and a GUID everywhere."""

_MAX_SCHEMAS = 1000
"""Kept in memory. Records choose their ids, so the number must be bounded."""
_UNUSABLE_SECONDS = 60
"""How long an id stays known as unusable, so that a run of bad records costs one look-up."""
_NO_SUCH = (40401, 40402, 40403)
"""The registry's own codes for a missing subject, version and schema. Any other 404 is a wrong address."""
_MAX_REFERENCES = 200
_CONTEXT = re.compile(r":\.[^:]*:")
"""How a subject starts if it names its context, as in `:.staging:comments-value`."""


class Registry:
    """For one thread. A schema never changes, so the registry may be down once each has been seen."""

    def __init__(self, access: RegistryAccess) -> None:
        self._access = access
        self._readers: dict[_Key, AvroReader | None] = {}
        self._unusable: dict[_Key, tuple[float, str]] = {}

    def reader(self, id: SchemaId, subject: str) -> AvroReader | None:
        """None for a JSON Schema.

        Raises `InputError` if the schema is to blame, `UnavailableError` while the registry is down, and
        `StreamnbError` if the settings are wrong.
        """
        key = id, subject if isinstance(id, int) else None
        if key not in self._readers:
            until, cause = self._unusable.get(key, (0.0, ""))
            if time.monotonic() < until:
                raise InputError(cause)
            try:
                _keep(self._readers, key, self._fetch(*key))
            except InputError as error:
                _keep(self._unusable, key, (time.monotonic() + _UNUSABLE_SECONDS, str(error)))
                raise
        return self._readers[key]

    def _fetch(self, id: SchemaId, subject: str | None) -> AvroReader | None:
        if subject is None:
            paths = [f"schemas/guids/{id}"]
        else:
            # The subject lets the registry find the context. But a producer may name its subjects after
            # records instead of topics, and some registries then answer only to the id alone.
            paths = [f"schemas/ids/{id}?subject={quote(subject, safe='')}", f"schemas/ids/{id}"]
        found = self._get(paths, f"schema {id}")
        kind = found.get("schemaType") or "AVRO"
        if kind not in ("AVRO", "JSON"):
            raise InputError(f"it is {str(kind).title()} (schema {id}), and streamnb reads JSON and Avro")
        return AvroReader(self._with_references(found, set())) if kind == "AVRO" else None

    def _with_references(self, found: dict[str, Any], seen: set[tuple[str, int]]) -> list[str]:
        """The schema's text, after those of the schemas whose types it uses."""
        texts = []
        for reference in found.get("references") or ():
            subject, version = named = _in_context(reference["subject"], found), reference["version"]
            if len(seen) >= _MAX_REFERENCES:
                raise InputError(f"its schema refers to more than {_MAX_REFERENCES} others")
            if named not in seen:
                seen.add(named)
                path = f"subjects/{quote(subject, safe='')}/versions/{version}?deleted=true"
                texts += self._with_references(self._get([path], f"version {version} of {subject}"), seen)
        return [*texts, found["schema"]]

    def _get(self, paths: list[str], what: str) -> dict[str, Any]:
        """The schema at the first of these paths that has one."""
        access = self._access
        for path in paths:
            try:
                status, answer = web.ask(f"{access.url}/{path}", access.headers(), access.certificates)
            except InputError as error:  # no record is to blame
                raise StreamnbError(str(error)) from None
            if status == 200 and isinstance(answer.get("schema"), str):
                return answer
            if status == 401:  # trying again could get the account locked
                break
        if answer.get("error_code") in _NO_SUCH:
            raise InputError(f"it starts like a schema registry's record, but the registry has no {what}")
        remedy = "username and password, or the token," if status in (401, 403) else "url"
        raise StreamnbError(
            f"{access.url} gave no {what} (status {status}). Check the {remedy} under [registry]."
        )


def _in_context(subject: str, referrer: dict[str, Any]) -> str:
    """A reference that names no context is in that of the schema that makes it."""
    context = _CONTEXT.match(referrer.get("subject") or "")
    return context[0] + subject if context and not _CONTEXT.match(subject) else subject


def _keep(cache: dict[_Key, Any], key: _Key, value: object) -> None:
    if len(cache) >= _MAX_SCHEMAS:
        del cache[next(iter(cache))]
    cache[key] = value
