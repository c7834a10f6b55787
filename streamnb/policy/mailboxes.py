"""Estimate the share of spam from *watched* mailboxes: those whose owner has lately moved a mail.

Such an owner would move other mistakes too, so the verdicts that they leave alone are taken to be right.
"""

WATCHED = 100
"""After a move, an owner is taken to look through so many more mails."""
SHARE_PRIOR, PRIOR_MAILS, MOST_MAILS = 1 / 3, 30, 1000
"""The share of spam before any is counted, how many mails that guess is worth, and how many the estimate
rests on at most."""
_MOST_OWNERS = 10_000


class Mailboxes:
    def __init__(self, spam_share: float | None = None) -> None:
        self.spam_share = spam_share
        """None unless the traffic is mail with tenants."""
        self._mails = PRIOR_MAILS
        self._watched: dict[str | None, int] = {}

    def begin(self) -> float:
        """Note that the traffic is mail with tenants. Returns the share of spam."""
        self.spam_share = SHARE_PRIOR if self.spam_share is None else self.spam_share
        return self.spam_share

    def moved(self, tenant: str | None, spam: bool, rejected: bool) -> None:
        """An owner has labelled a mail, which was `rejected` or not."""
        share = self.begin()
        # The move that makes a mailbox a part of the sample is no fair draw.
        change = (spam - rejected) / self._mails if self._watched.pop(tenant, 0) else 0
        self.spam_share = min(max(share + change, 0.0), 1.0)
        self._watched[tenant] = WATCHED
        if len(self._watched) > _MOST_OWNERS:
            del self._watched[next(iter(self._watched))]

    def see(self, tenant: str | None, rejected: bool) -> bool:
        """Returns whether this mail's owner will look at it."""
        if self.spam_share is None or not self._watched.get(tenant):
            return False
        self._watched[tenant] -= 1
        self._mails = min(self._mails + 1, MOST_MAILS)
        self.spam_share += (rejected - self.spam_share) / self._mails
        return True
