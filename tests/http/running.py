"""A running server as tests see it, and ways to give it a history."""

from dataclasses import dataclass
from itertools import count, islice

import httpx

from streamnb.data.answers import Verdict
from streamnb.data.document import Document
from streamnb.data.message import Message
from streamnb.intake.accounts import addition
from streamnb.intake.clock import now
from streamnb.service.embedded import Service
from streamnb.storage.remembered import Remembered

TOKENS = {"token": "main-secret", "score_token": "score-secret"}


@dataclass
class Site:
    service: Service
    url: str
    client: httpx.Client
    token: str | None = None

    def get(self, route, **query):
        return _answer(self.client.get(f"/v1/{route}", params=query))

    def post(self, route, body=None, **query):
        return _answer(self.client.post(f"/v1/{route}", json=body, params=query))

    def account(self, name, role, *tenants):
        """Add an account, and return the site as it sees it. Its `token` signs in to the page."""
        change, token = addition(name, role, tenants)
        self.service.order(change)
        headers = {"Authorization": f"Bearer {token}", "Connection": "close"}
        client = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False)
        return Site(self.service, self.url, client, token)

    def standing(self):
        return {label.id: (label.label, label.source) for label in self.service.engine.labels()}

    def taught(self):
        return {(label.tenant, label.document.text, label.label) for label in self.service.engine.labels()}

    def saw(self, id, label, action, age=0, text="hello", tenant=None):
        """Remember a verdict of the test's choosing, `age` minutes ago."""
        version = (document := Document(text)).version()
        verdict = Verdict(id, label, action, 0.0, {label: 0.6}, True, 0, "score", version, tenant)
        self.service.engine._memory.add(
            [Remembered.of(verdict, now() - age * 60_000, Message(id, document, version, tenant))]
        )


def _answer(response):
    assert response.status_code == 200, response.text
    return response.json()


def in_audit(id):
    return Remembered.of(Verdict(id, "ham", "accept", 0.0, {}, True, 0), 0).audit


def ids(how_many, prefix="q", audit=False):
    """Ids that are all outside the audit sample, or all in it."""
    return list(islice((id for n in count() if in_audit(id := f"{prefix}{n}") == audit), how_many))


def moments_later():
    """Wait for the clock's next tick, so that what follows has a later time."""
    begun = now()
    while now() <= begun:
        pass


def foreign(records):
    """The same records in another script."""
    letters = str.maketrans("abcdefghijklmnopqrstuvwxyz", "აბგდევზთიკლმნოპჟრსტუფქღყშჩ")
    return [record | {"text": record["text"].translate(letters)} for record in records]
