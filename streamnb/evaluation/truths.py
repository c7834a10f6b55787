"""Which text of which tenant each label of a stream is about."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from streamnb.data.answers import Failure
from streamnb.data.message import Message
from streamnb.engine.resolving import meant
from streamnb.errors import InputError
from streamnb.evaluation.comparison import Text
from streamnb.intake.parsing import Item
from streamnb.ledger.entries import Forget, Label


class _Said(NamedTuple):
    """A label, without the document that would fill the memory."""

    place: str
    label: str
    report: bool
    tenant: str | None
    version: str | None
    quoted: str | None
    """The version of the text that it brought."""


class Truths:
    """The last label that a person gave for a text counts. A report is only evidence."""

    def __init__(self, failures: list[Failure]) -> None:
        self.told: set[tuple[str, str]] = set()
        """The id and version of each text on which a model has had a label or a report."""
        self._failures = failures
        self._labels: dict[Text, str] = {}
        self._texts: defaultdict[str, list[Text]] = defaultdict(list)
        self._waiting: defaultdict[str, list[_Said]] = defaultdict(list)

    def of(self, text: Text) -> str | None:
        return self._labels.get(text if text.version else next(iter(self._texts[text.id]), text))

    def note(self, item: Item, place: str) -> None:
        if isinstance(item, Message):
            self._texts[item.id].append(Text(item.id, item.tenant, item.version))
            for said in self._waiting.pop(item.id, ()):
                self._give(item.id, said)
        elif isinstance(item, Label) and not item.auto:
            quoted = item.document.version() if item.document else None
            self._give(item.id, _Said(place, item.label, item.report, item.tenant, item.version, quoted))
        elif isinstance(item, Forget) and not item.auto and not item.reporter:
            self._waiting[item.id] = [
                s for s in self._waiting[item.id] if item.tenant not in (None, s.tenant)
            ]
            for text in self._texts[item.id]:
                if item.tenant in (None, text.tenant):
                    self._labels.pop(text, None)

    def settle(self, scored: Collection[Text]) -> None:
        """Give the labels whose messages were not in the stream to these, which are in order of arrival."""
        unseen = [text for text in scored if not self._texts[text.id]]
        for text in unseen:
            self._texts[text.id].append(text)
        for id, _, version in unseen:
            for said in self._waiting.pop(id, ()):
                if len(self._texts[id]) == 1:  # so it is meant, though another program has trimmed its text
                    said = said._replace(version=said.version if version else None, quoted=None)
                self._give(id, said)

    def _give(self, id: str, said: _Said) -> None:
        try:
            found = meant(self._texts[id], said.tenant, said.version or said.quoted)
        except InputError as error:
            self._failures.append(Failure(id, f"{said.place}: {error}"))
            return
        if not found:
            self._waiting[id].append(said)
        for text in found:
            self.told.add((id, text.version))
            if not said.report:
                self._labels[text] = said.label
