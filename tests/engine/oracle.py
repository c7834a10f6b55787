"""What the manual says of labels, written again in plain Python that shares no code with the product."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import product


@dataclass(frozen=True, eq=False)
class Said:
    id: str
    label: str
    source: str
    weight: int
    rank: str
    text: str | None
    sender: str | None
    tenant: str | None
    edit: int = 0
    mailbox: str | None = None
    """For a label without a tenant, that of the message that it is on."""

    @property
    def height(self):
        return ["auto", "report", "person"].index(self.rank)

    @property
    def lesson(self):
        return self.label, self.weight, self.rank == "report", self.text, self.sender

    @property
    def seat(self):
        return self.id, self.tenant, self.edit


@dataclass(frozen=True, eq=False)
class Seen:
    id: str
    text: str
    sender: str | None
    tenant: str | None
    mailbox = None


class Ambiguous(Exception):
    pass


def of_tenant(texts, tenant):
    if tenant is None:
        return texts
    return [t for t in texts if t.tenant == tenant] or [t for t in texts if t.tenant is None]


class Oracle:
    """A text always has the same sender, so a label with a text need not be given its message's."""

    def __init__(self, window):
        self.window = window
        self.said, self.parked, self.seen, self.events = [], [], [], []

    def seated(self, seat):
        return [said for said in self.said if said.seat == seat]

    def winners(self, seat):
        """Each label that nobody before it outranks takes over, unless it teaches the same.

        A report takes over only from its own reporter's, and from labels that are no reports.
        """
        own, winners = self.seated(seat), []
        for at, said in enumerate(own):
            if not any(earlier.height > said.height for earlier in own[:at]):
                beside = [w for w in winners if w.rank == said.rank == "report" and w.source != said.source]
                if not any(w.lesson == said.lesson for w in winners if w not in beside):
                    winners = [*beside, said]
        return winners

    def standing(self):
        return [said for said in self.said if said in self.winners(said.seat)]

    def age(self):
        for window in product(("ham", "spam"), (False, True)):
            while (
                len(own := [s for s in self.standing() if (s.label, s.rank == "report") == window])
                > self.window
            ):
                self.said = [said for said in self.said if said.seat != own[0].seat]

    def score(self, id, text, sender, tenant):
        self.arrive(id, text, sender, tenant)
        self.seen.append(seen := Seen(id, text, sender, tenant))
        self.events.append(seen)

    def arrive(self, id, text, sender, tenant):
        waiting = [s for s in self.parked if s.id == id and (tenant is None or s.tenant in (None, tenant))]
        self.parked = [said for said in self.parked if said not in waiting]
        for said in waiting:
            self.enter(replace(said, text=text, sender=sender, tenant=said.tenant or tenant), True)

    def latest(self, id, tenant):
        """The last text that came for each tenant, with a message or with a label that still stands."""
        seen = [s for s in self.seen if s.id == id and (tenant in (None, s.tenant) or not s.tenant)]
        current = {s.tenant: s.text for s in seen}.values()
        brought = [
            said
            for said in self.standing()
            if said.id == id
            and (tenant is None or (said.tenant or said.mailbox) in (None, tenant))
            and said.text not in current
            if not any(
                s.text == said.text and (not said.tenant or s.tenant in (None, said.tenant)) for s in seen
            )
        ]
        texts = of_tenant(sorted(seen + brought, key=self.events.index), tenant)
        found = list({text.tenant: text for text in texts}.values())
        if len({text.text for text in found}) > 1:
            raise Ambiguous
        return found

    def label(self, said):
        if said.text is None:
            found = self.latest(said.id, said.tenant)
            if not found:
                waiting = [other for other in self.parked if other.id == said.id]
                if not waiting or vars(waiting[-1]) != vars(said):
                    self.parked.append(said)
                return "parked"
            tenant = said.tenant or (found[0].tenant if len(found) == 1 else None)
            said, named = replace(said, text=found[0].text, sender=found[0].sender, tenant=tenant), True
            said = replace(said, mailbox=None if tenant else found[-1].mailbox)
        else:
            seen = [
                s
                for s in self.seen
                if s.id == said.id and (not said.tenant or s.tenant in (None, said.tenant))
            ]
            tenants = {s.tenant for s in of_tenant(seen, said.tenant) if s.text == said.text}
            named = bool(tenants) or len({(s.tenant, s.text) for s in seen}) > len({s.tenant for s in seen})
            said = replace(said, mailbox=min(tenants) if len(tenants) == 1 and not said.tenant else None)
        self.arrive(said.id, said.text, said.sender, said.tenant or said.mailbox)
        return self.enter(said, named)

    def enter(self, said, named):
        """A label that is `named` is known to be on this very text. Another may bring a corrected one."""
        edits = {s.text: s.edit for s in self.said if (s.id, s.tenant) == (said.id, said.tenant)}
        if edits:
            said = replace(
                said, edit=edits.get(said.text, max(edits.values()) + (named or said.rank == "report"))
            )
        olds, earlier = self.winners(said.seat), self.seated(said.seat)
        self.said.append(said)
        self.events.append(said)
        if said in (winners := self.winners(said.seat)):
            self.age()
            return "learned" if set(olds) <= set(winners) else "relabelled"
        if said.rank == olds[0].rank == "report":
            self.said.pop()
            return "unchanged"
        while earlier and (last := earlier.pop()).lesson == said.lesson:
            if last.source == said.source and last.height >= said.height:
                self.said.pop()  # a mere repetition
                break
        old = next((old for old in olds if old.source == said.source), olds[-1])
        agrees = said.lesson == old.lesson or (said.rank == "report" and said.label == old.label)
        return "unchanged" if agrees else "refused"

    def remove(self, matches):
        """Returns how many labels went."""
        before = len(self.said) + len(self.parked)
        self.said = [said for said in self.said if not matches(said)]
        self.parked = [said for said in self.parked if not matches(said)]
        removed = before - len(self.said) - len(self.parked)
        self.age()
        return removed

    def erase(self, field, value):
        """With a message go its copies that have no tenant and, for a sender, its texts that name none."""
        if field == "id":
            self.latest(value, None)
        texts = self.said + self.seen
        named = [t for t in texts if getattr(t, field) == value or (field == "tenant" and t.mailbox == value)]

        def goes(text):
            return getattr(text, field) == value or any(
                (text.text == one.text and text.tenant in (None, one.tenant))
                or (field == "sender" and text.text and not text.sender and text.tenant == one.tenant)
                for one in named
                if one.id == text.id
            )

        latest = {(seen.id, seen.tenant): seen for seen in self.seen}
        self.seen = [seen for seen in self.seen if not goes(seen) and not goes(latest[seen.id, seen.tenant])]
        return self.remove(goes)

    def word_counts(self):
        counts = {"ham": Counter(), "spam": Counter()}
        for said in self.standing():
            for word in said.text.split():
                counts[said.label][word] += said.weight
        return counts
