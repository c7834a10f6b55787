"""Which version of which tenant's message each label of a stream is about."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from streamnb.data.answers import Failure
from streamnb.data.message import Message
from streamnb.engine.resolving import meant
from streamnb.errors import InputError
from streamnb.evaluation.comparison import Key
from streamnb.intake.parsing import Item
from streamnb.ledger.entries import Forget, Label


class _Given(NamedTuple):
    """A label, without the document that would fill the memory."""

    place: str
    label: str
    report: bool
    tenant: str | None
    version: str | None
    quoted: str | None
    """The version of the text that it brought."""


class TrueLabels:
    """The last label that a person gave for a text counts. A report is only evidence."""

    def __init__(self, failures: list[Failure]) -> None:
        self.learned: set[tuple[str, str]] = set()
        """The id and version of each text on which a model has had a label or a report."""
        self._failures = failures
        self._labels: dict[Key, str] = {}
        self._keys: defaultdict[str, list[Key]] = defaultdict(list)
        self._waiting: defaultdict[str, list[_Given]] = defaultdict(list)

    def of(self, key: Key) -> str | None:
        """A key without a version stands for the first text under its id."""
        return self._labels.get(key if key.version else next(iter(self._keys[key.id]), key))

    def note(self, item: Item, place: str) -> None:
        if isinstance(item, Message):
            self._keys[item.id].append(Key(item.id, item.tenant, item.version))
            for given in self._waiting.pop(item.id, ()):
                self._give(item.id, given)
        elif isinstance(item, Label) and not item.auto:
            quoted = item.document.version() if item.document else None
            self._give(item.id, _Given(place, item.label, item.report, item.tenant, item.version, quoted))
        elif isinstance(item, Forget) and not item.auto and not item.reporter:
            waiting = self._waiting[item.id]
            waiting[:] = [given for given in waiting if item.tenant not in (None, given.tenant)]
            for key in self._keys[item.id]:
                if item.tenant in (None, key.tenant):
                    self._labels.pop(key, None)

    def settle(self, scored: Collection[Key]) -> None:
        """Match the labels whose messages were not in the stream with the `scored` ones, oldest first."""
        unseen = [key for key in scored if not self._keys[key.id]]
        for key in unseen:
            self._keys[key.id].append(key)
        for id, _, version in unseen:
            for given in self._waiting.pop(id, ()):
                if len(self._keys[id]) == 1:  # the only candidate, even if the label's text differs
                    given = given._replace(version=given.version if version else None, quoted=None)
                self._give(id, given)

    def _give(self, id: str, given: _Given) -> None:
        try:
            found = meant(self._keys[id], given.tenant, given.version or given.quoted)
        except InputError as error:
            self._failures.append(Failure(id, f"{given.place}: {error}"))
            return
        if not found:
            self._waiting[id].append(given)
        for key in found:
            self.learned.add((id, key.version))
            if not given.report:
                self._labels[key] = given.label
