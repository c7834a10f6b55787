"""Whether a host is ready to switch, in `status` and in `trial`."""

import mailbox
import random
from email.utils import formatdate

import pytest

from streamnb import Filter
from streamnb.cli.readable import lines_of, switch_lines
from streamnb.data.records import Record
from streamnb.engine.readiness import Check, readiness
from streamnb.evaluation.agreement import Tally
from streamnb.ledger.entries import OTHER_FILTER
from tests.command import streamnb
from tests.mail.mails import HAM, SPAM, blatant, letter, mail


def checks(caught, lost, missed, count=100_000):
    """The other filter has `missed` that share of the spam. Lost good mail lies just over the line."""
    chance, found = random.Random(0), []
    for _ in range(count):
        if chance.random() < 0.3:
            found.append(Check(chance.random() > missed, chance.random() < caught, chance.uniform(4, 20)))
        else:
            found.append(Check(False, chance.random() < lost, chance.uniform(4, 6)))
    return found


@pytest.mark.parametrize("missed", [0, 0.05])
@pytest.mark.parametrize(
    ("caught", "lost", "lacks"), [(0.95, 0.001, ""), (0.8, 0, "more spam"), (0.95, 0.01, "lost")]
)
def test_the_figures_allow_for_what_the_other_filter_misses(caught, lost, missed, lacks):
    found = readiness(checks(caught, lost, missed))
    assert (found.spam_caught, found.ham_lost) == (
        pytest.approx(caught, abs=0.01),
        pytest.approx(lost, abs=0.001),
    )
    assert (found.ready, [lacks in need for need in found.missing]) == (not lacks, [True] * bool(lacks))


def test_a_whole_kind_of_good_mail_with_high_scores_is_no_miss_of_the_other_filter():
    found = readiness([Check(True, True, 9), Check(False, True, 9), *[Check(False, False, 0)] * 3] * 1000)
    assert (found.ready, found.ham_lost > 0.2) == (False, True)


def test_too_little_mail_is_named():
    assert [need.split(" to ")[0] for need in readiness([]).missing] == [
        "about 200 more spams",
        "about 2,000 more good mails",
    ]


def test_an_import_gives_figures_but_is_never_enough(trained_file):
    with Filter(trained_file, readonly=True) as spam_filter:
        status = spam_filter.status()
    assert status.switch.spam_caught > 0.5 and status.switch.ham_lost == 0
    assert any("not ready" in line and "a trial" in line for line in lines_of(status))


def test_it_is_shown_only_to_a_mail_host_that_has_not_switched(service):
    for trial in (True, False):
        service.engine.note_mail_service(trial=trial)
        assert (service.status().switch is not None) == trial
    with Filter(None, memory=1) as chat:
        chat.learn("hello", "ham")
        assert chat.status().switch is None


def test_status_goes_by_the_verdicts_from_before_each_label(service):
    service.engine.note_mail_service(trial=True)
    for n in range(800):
        label, seems = ("spam", "ham") if n % 100 == 99 else (("spam",) * 2 if n % 2 else ("ham",) * 2)
        raw = blatant(seems, n) if seems == label else letter(seems, n)
        service.score([Record(raw=raw)])
        service.label([Record(raw=raw, label=label, source=OTHER_FILTER, auto=True, tenant="ann")])
        service.score([Record(raw=raw, tenant="ann")])
    with service.engine.query(current=True):
        found = service.status().switch
    assert (found.spam, found.ham, found.spam_caught, found.ham_lost) == (200, 200, 0.98, 0)


def marked(action, said, time):
    marks = f"X-Streamnb-Action: {action}", "X-Streamnb-Score: 7.50", f"X-Spam-Status: {said}"
    return mail("text", *marks, f"Received: by mx; {formatdate(1.7e9 + time)}")


def test_trial_goes_by_the_folders_and_the_later_mail(tmp_path):
    junk = (inbox := mailbox.Maildir(tmp_path / "Maildir")).add_folder("Junk")
    for time in range(4):
        junk.add(marked("accept", "Yes", time))
    junk.add(marked("reject", "No", 10))  # its user has moved it
    junk.add(marked("accept", "Yes", 11))
    inbox.add(marked("accept", "Yes", 12))  # and has rescued this one
    inbox.add(marked("accept", "No", 13))
    found = streamnb("trial", tmp_path / "Maildir", tmp_path / "Maildir/.Junk").records[-1]["switch"]
    assert [found[name] for name in ("spam", "ham", "spam_caught", "ham_lost", "ready")] == [
        2,
        2,
        0.5,
        0,
        False,
    ]


def test_where_the_other_filter_only_tags_its_spam_in_the_inbox_is_no_lost_mail():
    tally = Tally()
    for time in range(0, 8, 4):
        tally.add("Maildir/cur/1", marked("reject", "Yes", time))
        tally.add("Maildir/cur/2", marked("reject", "Yes", time + 1))
        tally.add("Maildir/.Junk/cur/3", marked("reject", "No", time + 2))  # its user has moved it
        tally.add("Maildir/cur/4", marked("accept", "No", time + 3))
    found = tally.total().switch
    assert (found.spam, found.ham, found.spam_caught, found.ham_lost) == (3, 1, 1, 0)


def test_the_good_mail_that_is_rejected_is_shown_as_a_count_and_not_as_a_bound():
    found = readiness([Check(True, True, 9), Check(False, True, 5), *[Check(False, False, 0)] * 3] * 2)
    assert switch_lines(found)[0] == (
        "100.0% of 1 spams caught; about 25.00% of 4 good mails lost (1 rejected, which may include spam)"
    )


@pytest.mark.parametrize(
    ("place", "junk"),
    [
        ("Junk: message 2", 1),
        ("Junk/1.eml", 1),
        (".Junk/new/1", 1),
        ("Inbox/spam.eml", 0),
        ("Junk/Old: message 2", 0),
    ],
)
def test_a_mails_folder_says_whether_it_is_junk_and_its_own_name_does_not(place, junk):
    tally = Tally()
    tally.add(place, marked("accept", "No", 0))
    assert tally.total().switch.spam == junk


def test_trial_says_when_it_is_ready():
    tally = Tally()
    for n in range(2400):
        tally.add("", marked("accept", "No", n) + HAM if n % 10 else marked("reject", "Yes", n) + SPAM)
    assert tally.total().switch.ready
