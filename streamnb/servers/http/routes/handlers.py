"""What all the handlers share. A handler may block, and its types and docstring go into /openapi.json."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from streamnb.data.records import MAX_NAME_CHARS
from streamnb.servers.http.request_bodies import Query
from streamnb.service.embedded import Service

Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_CHARS)]
OneTenant = Annotated[str | None, Meta(description="Only this mailbox or community.")]
Among = Annotated[Name | None, Meta(description="Look for similar messages in this tenant alone.")]
NO_TEXT = "no text is kept for this id: it is unlabelled, and not remembered here"


class OneMessage(Query):
    id: Annotated[Name, Meta(description="The message's id.")]
    tenant: Annotated[
        Name | None, Meta(description="Its mailbox or community. It is needed if several have the id.")
    ] = None
    version: Annotated[Name | None, Meta(description="One text of it; by default the latest.")] = None
    among: Among = None


@dataclass(frozen=True)
class Handlers:
    service: Service
