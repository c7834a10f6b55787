"""Count a site's mail, and then read what each mailbox gives, in the order in which it is learned."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from streamnb.data.batching import batched
from streamnb.data.records import Record
from streamnb.errors import InputError
from streamnb.mail.correspondence import Outgoing
from streamnb.mail.parser import mail_id
from streamnb.readers.batch import Batch
from streamnb.readers.collector import Collector
from streamnb.readers.files import File
from streamnb.readers.folder_flags import header_block
from streamnb.readers.mail import Mail
from streamnb.readers.site.discovery import find_mailboxes
from streamnb.readers.site.folders import Fate, Folder, Problems, Stored
from streamnb.readers.site.quotas import quotas
from streamnb.readers.summary import LeftOut, Mailbox, cursor_name

NoteSent = Callable[[list[Outgoing]], None]
_SENT_BATCH = 200


class _Counted(NamedTuple):
    folder: Folder
    counts: Counter[Fate]


class Site:
    """To bound memory, it keeps only each folder's counts, and lists a mailbox again when its turn comes."""

    def __init__(self, paths: Sequence[str], advance: Callable[[int, float], None]) -> None:
        """`advance` is told of each folder that is counted: its mails, and the share of mailboxes done."""
        self._problems = Problems()
        found = find_mailboxes(paths, self._problems)
        if not found and not self._problems.failures:
            raise InputError(
                "no mailbox was found: give --site a folder such as /home, /var/vmail or /var/mail"
            )
        self._counted: dict[str, list[_Counted]] = {tenant: [] for tenant in found}
        self._all: Counter[Fate] = Counter()
        files: list[File] = []
        for done, (tenant, folders) in enumerate(found.items()):
            for folder in folders:
                with self._problems.at(folder.path):
                    stamps, counts = folder.files(), Counter(mail.fate for mail in folder.mails())
                    self._counted[tenant].append(_Counted(folder, counts))
                    self._all += counts
                    files += stamps
                    advance(counts.total(), done / len(found))
        self.cursor = cursor_name(files, list(found))
        self.mailboxes = [Mailbox(tenant) for tenant in found]
        self.left_out = LeftOut(trash_or_drafts=self._all["trash_or_drafts"], deleted=self._all["deleted"])
        """This and `mailboxes` are complete once the batches have been read."""
        self._done = self._total = 0

    def batches(self, window: int, note_sent: NoteSent) -> Iterator[Batch]:
        """The labels, mailbox by mailbox. Sent mail goes to `note_sent` on the way."""
        ham, spam = self._quotas("ham", window), self._quotas("spam", window)
        labels = sum(map(sum, ham + spam))
        self.left_out.over_cap = self._all["ham"] + self._all["spam"] - labels
        self._total = max(1, labels + self._all["sent"])
        for mailbox, hams, spams in zip(self.mailboxes, ham, spam, strict=True):
            yield from self._in_batches(self._labels(mailbox, hams, spams))
            yield from self._in_batches(self._note_sent(mailbox, note_sent))
        yield from self._in_batches(self._problems.failures.values())

    def _in_batches(self, mails: Iterable[Mail]) -> Iterator[Batch]:
        collector = Collector()
        for mail in mails:
            if collector.add(mail.place, mail.record):
                yield from collector.take(self._done / self._total)
        yield from collector.take(self._done / self._total)

    def _quotas(self, fate: Fate, window: int) -> list[list[int]]:
        return quotas([[one.counts[fate] for one in folders] for folders in self._counted.values()], window)

    def _labels(self, mailbox: Mailbox, ham: list[int], spam: list[int]) -> Iterator[Mail]:
        """Only a mail's first copy counts. Otherwise a copy in Junk would relabel it at each import."""
        tenant, given = mailbox.tenant, set()
        classes = (
            _spread(self._latest(tenant, "ham", ham), sum(ham)),
            _spread(self._latest(tenant, "spam", spam), sum(spam)),
        )
        for _, stored in heapq.merge(*classes, key=lambda pair: pair[0]):
            mail = stored.read()
            if isinstance(record := mail.record, Record):
                if (id := mail_id(mail.raw)) in given:
                    self.left_out.copies += 1
                    continue
                given.add(id)
                record.label, record.tenant, record.source, record.report = stored.fate, tenant, tenant, True
                mailbox.ham += stored.fate == "ham"
                mailbox.spam += stored.fate == "spam"
            yield mail

    def _note_sent(self, mailbox: Mailbox, note_sent: NoteSent) -> Iterator[Mail]:
        """Pass on the headers of all sent mail. Yields only the mails that cannot be read."""
        everything = [one.counts["sent"] for one in self._counted[mailbox.tenant]]
        for some in batched(map(_headers_of, self._latest(mailbox.tenant, "sent", everything)), _SENT_BATCH):
            outgoing = [
                Outgoing(mailbox.tenant, mail.raw) for mail in some if isinstance(mail.record, Record)
            ]
            note_sent(outgoing)
            mailbox.sent += len(outgoing)
            yield from (mail for mail in some if not isinstance(mail.record, Record))

    def _latest(self, tenant: str, fate: Fate, takes: list[int]) -> Iterator[Stored]:
        """The latest mails of each folder, as many as `takes` has for it, merged oldest first."""
        pairs = zip(self._counted[tenant], takes, strict=True)
        return heapq.merge(
            *(self._last(one, fate, take) for one, take in pairs if take), key=lambda mail: mail.time
        )

    def _last(self, counted: _Counted, fate: Fate, take: int) -> Iterator[Stored]:
        with self._problems.at(counted.folder.path):
            mails = (mail for mail in counted.folder.mails() if mail.fate == fate)
            for mail in islice(mails, counted.counts[fate] - take, counted.counts[fate]):
                self._done += 1
                yield mail


def _headers_of(stored: Stored) -> Mail:
    if isinstance((mail := stored.read()).record, Record):
        mail.record.raw = header_block(mail.raw)
    return mail


def _spread(mails: Iterator[Stored], count: int) -> Iterator[tuple[float, Stored]]:
    """Each mail with its place between 0 and 1, so that merging two classes mixes them evenly."""
    return (((rank + 0.5) / count, mail) for rank, mail in enumerate(mails))
