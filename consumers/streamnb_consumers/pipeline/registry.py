"""Fetch writers' schemas from a registry that speaks Confluent's API."""

import time
from typing import Any
from urllib.parse import quote
from uuid import UUID

from streamnb.errors import InputError, StreamnbError
from streamnb_consumers import web
from streamnb_consumers.pipeline.access import RegistryAccess
from streamnb_consumers.pipeline.avro import AvroReader

SchemaId = int | UUID

_KEPT = 1000
"""Schemas in memory. Records choose their ids, so the number must be bounded."""
_DOUBT_SECONDS = 60
"""How long an id stays known as unusable, so that a run of bad records costs one request."""
_NO_SUCH = (40401, 40402, 40403)
"""The registry's own codes for a missing subject, version and schema. Any other 404 is a wrong address."""
_MAX_REFERENCES = 200


class Registry:
    """For one thread. A schema never changes, so the registry may be down once each has been seen."""

    def __init__(self, access: RegistryAccess) -> None:
        self._access = access
        self._readers: dict[SchemaId, AvroReader | None] = {}
        self._unusable: dict[SchemaId, tuple[float, str]] = {}

    def reader(self, id: SchemaId) -> AvroReader | None:
        """None for a JSON Schema.

        Raises `InputError` if the schema is to blame, `UnavailableError` while the registry is down, and
        `StreamnbError` if the settings are wrong.
        """
        if id not in self._readers:
            until, cause = self._unusable.get(id, (0.0, ""))
            if time.monotonic() < until:
                raise InputError(cause)
            try:
                _keep(self._readers, id, self._fetch(id))
            except InputError as error:
                _keep(self._unusable, id, (time.monotonic() + _DOUBT_SECONDS, str(error)))
                raise
        return self._readers[id]

    def _fetch(self, id: SchemaId) -> AvroReader | None:
        found = self._get(f"schemas/{'ids' if isinstance(id, int) else 'guids'}/{id}", f"schema {id}")
        kind = found.get("schemaType") or "AVRO"
        if kind not in ("AVRO", "JSON"):
            raise InputError(f"it is {str(kind).title()} (schema {id}), and streamnb reads JSON and Avro")
        return AvroReader(self._with_references(found, set())) if kind == "AVRO" else None

    def _with_references(self, found: dict[str, Any], seen: set[tuple[str, int]]) -> list[str]:
        """The schema's text, after those of the schemas whose types it uses."""
        texts = []
        for reference in found.get("references") or ():
            subject, version = named = reference["subject"], reference["version"]
            if len(seen) >= _MAX_REFERENCES:
                raise InputError(f"its schema refers to more than {_MAX_REFERENCES} others")
            if named not in seen:
                seen.add(named)
                path = f"subjects/{quote(subject, safe='')}/versions/{version}?deleted=true"
                texts += self._with_references(self._get(path, f"version {version} of {subject}"), seen)
        return [*texts, found["schema"]]

    def _get(self, path: str, what: str) -> dict[str, Any]:
        access = self._access
        login = (access.username, access.password or "") if access.username else None
        try:
            status, answer = web.ask(f"{access.url}/{path}", login, access.cafile)
        except InputError as error:  # no record is to blame
            raise StreamnbError(str(error)) from None
        if status == 200 and isinstance(answer.get("schema"), str):
            return answer
        if answer.get("error_code") in _NO_SUCH:
            raise InputError(f"it starts like a schema registry's record, but the registry has no {what}")
        remedy = "username and password" if status in (401, 403) else "url"
        raise StreamnbError(
            f"{access.url} gave no {what} (status {status}). Check the {remedy} under [registry]."
        )


def _keep(cache: dict[SchemaId, Any], id: SchemaId, value: object) -> None:
    if len(cache) >= _KEPT:
        del cache[next(iter(cache))]
    cache[id] = value
