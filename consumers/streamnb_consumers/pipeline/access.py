"""The `[registry]` table of a pipeline file: where the schema registry is, and how to log in."""

import os
from dataclasses import dataclass, field

from streamnb_consumers.pipeline.table import Table
from streamnb_consumers.web import checked_url


@dataclass(frozen=True)
class RegistryAccess:
    url: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    cafile: str | None = None


def registry_access(file: Table) -> RegistryAccess:
    table = file.table("registry", ("url", "username", "password", "cafile"))
    try:
        url = checked_url(table.get("url", str) or "")
    except ValueError as error:
        raise table.error("url", error) from None
    username = table.get("username", str)
    password = os.environ.get("STREAMNB_REGISTRY_PASSWORD") or table.get("password", str)
    if username and not password:
        raise table.error("password", "a username needs one, here or in STREAMNB_REGISTRY_PASSWORD")
    return RegistryAccess(url.rstrip("/"), username, password, table.get("cafile", str))
