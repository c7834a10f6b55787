"""What the manual says of labels, written again in plain Python that shares no code with the product."""

from collections import Counter
from dataclasses import dataclass, replace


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

    @property
    def height(self):
        return ["auto", "report", "person"].index(self.rank)

    @property
    def lesson(self):
        return self.label, self.weight, self.rank == "report", self.text, self.sender


class Oracle:
    def __init__(self, window):
        self.window = window
        self.said, self.parked, self.seen = [], [], {}

    def seat(self, id, tenant):
        return [said for said in self.said if (said.id, said.tenant) == (id, tenant)]

    def winners(self, id, tenant):
        """Each label that nobody before it outranks takes over, unless it teaches the same.

        A report takes over only from its own reporter's, and from labels that are no reports.
        """
        own, winners = self.seat(id, tenant), []
        for at, said in enumerate(own):
            if not any(earlier.height > said.height for earlier in own[:at]):
                beside = [w for w in winners if w.rank == said.rank == "report" and w.source != said.source]
                if not any(w.lesson == said.lesson for w in winners if w not in beside):
                    winners = [*beside, said]
        return winners

    def standing(self):
        return [said for said in self.said if said in self.winners(said.id, said.tenant)]

    def age(self):
        for label in ("ham", "spam"):
            while len(own := [said for said in self.standing() if said.label == label]) > self.window:
                self.said = [said for said in self.said if said not in self.seat(own[0].id, own[0].tenant)]

    def score(self, id, text, sender, tenant):
        self.arrive(id, text, sender, tenant)
        self.seen[id] = text, sender, tenant

    def arrive(self, id, text, sender, tenant):
        waiting = [said for said in self.parked if said.id == id]
        self.parked = [said for said in self.parked if said.id != id]
        for said in waiting:
            self.enter(replace(said, text=text, sender=sender, tenant=said.tenant or tenant))

    def label(self, said):
        if said.text is not None and said.id in self.seen:
            self.seen[said.id] = said.text, said.sender, self.seen[said.id][2]
        if said.text is None:
            labelled = [other for other in self.standing() if other.id == said.id]
            first = min((other.tenant or "" for other in labelled), default="") or None
            old = next(
                iter(self.winners(said.id, said.tenant or first)[::-1] or self.winners(said.id, first)), None
            )
            known = self.seen.get(said.id) or (old and (old.text, old.sender, old.tenant))
            if not known:
                waiting = [other for other in self.parked if other.id == said.id]
                if not waiting or vars(waiting[-1]) != vars(said):
                    self.parked.append(said)
                return "parked"
            said = replace(said, text=known[0], sender=known[1], tenant=said.tenant or known[2])
        self.arrive(said.id, said.text, said.sender, said.tenant)
        return self.enter(said)

    def enter(self, said):
        olds, earlier = self.winners(said.id, said.tenant), self.seat(said.id, said.tenant)
        self.said.append(said)
        if said in (winners := self.winners(said.id, said.tenant)):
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
        self.seen = {
            id: seen
            for id, seen in self.seen.items()
            if {"id": id, "sender": seen[1], "tenant": seen[2]}[field] != value
        }
        return self.remove(lambda said: getattr(said, field) == value)

    def word_counts(self):
        counts = {"ham": Counter(), "spam": Counter()}
        for said in self.standing():
            for word in said.text.split():
                counts[said.label][word] += said.weight
        return counts
