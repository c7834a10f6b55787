"""Bursts of near-copies. All messages are synthetic."""

import base64
from datetime import timedelta
from itertools import islice

import pytest

from streamnb import Filter, Wave
from streamnb.review.queue import queue
from tests.filters import actions, hams, trained
from tests.synthetic import labelled, unlabelled
from tests.traffic.copies import ADVERT, START, copies, earn_tenure, moves


def waves(records, **settings):
    with Filter(None, memory=1, **settings) as spam_filter:
        return [verdict.wave for verdict in spam_filter.run(records)]


def test_copies_from_many_senders_form_one_wave_among_other_traffic():
    others = [{**r, "sender": r["id"], "time": START.isoformat()} for r in unlabelled(labelled(200))]
    found = waves([record for pair in zip(copies(200), others, strict=True) for record in pair])
    assert found[::2] == [None] * 4 + [Wave(found[-2].id, n, n) for n in range(5, 201)]
    assert not any(found[1::2])


def test_a_replay_gives_the_same_answers_however_it_is_batched():
    with Filter(None, memory=1) as spam_filter:
        assert [spam_filter.run([record])[0].wave for record in copies(30)] == waves(copies(30))


def test_a_flood_from_one_sender_is_a_wave():
    last = waves(copies(20, sender="flooder"))[-1]
    assert (last.copies, last.senders) == (20, 1)


TEXTS = ["hi", "🎉" * 40, "happy new year to you all", "新年快乐", "cheap viewers here", ADVERT]


@pytest.mark.parametrize("text", TEXTS)
def test_any_new_text_from_strangers_is_a_wave_and_none_from_regulars(text):
    cheer = [record | {"text": text} for record in copies(30)]
    assert waves(cheer)[-1].senders == 30
    with Filter(None, memory=1, autopilot=True) as spam_filter:
        earn_tenure(spam_filter, [record["sender"] for record in cheer if record["id"] > "copy15"])
        assert not any(verdict.wave for verdict in spam_filter.run(cheer[2:10] + cheer[16:] + cheer[10:16]))


def test_a_greeting_that_members_have_always_used_is_no_wave():
    chat = [r | {"sender": f"member{n % 20}"} for n, r in enumerate(unlabelled(labelled(1000)))]
    chat[::25] = [record | {"text": "good morning all"} for record in chat[::25]]
    chat = [r | {"time": START - timedelta(minutes=1000 - n)} for n, r in enumerate(chat)]
    greetings = [record | {"text": "good morning all"} for record in copies(8)]
    assert waves(greetings)[-1]
    others = iter(
        r | {"id": f"o{r['id']}", "sender": "talker", "time": START} for r in unlabelled(labelled(80, 5))
    )
    assert not any(waves(chat + [r for one in greetings for r in (one, *islice(others, 10))]))


def test_a_greeting_of_newcomers_who_go_on_to_talk_ceases_to_be_a_wave():
    def last_greeting(talking):
        others = unlabelled(labelled(400))
        pairs = zip(copies(400), others, strict=True)
        chat = [
            record
            for one, other in pairs
            for record in (
                one | {"text": "hi all"},
                one | other | ({} if talking else {"sender": other["id"]}),
            )
        ]
        return waves(chat)[-2]

    assert (last_greeting(True), last_greeting(False).senders) == (None, 400)


def test_one_stranger_in_many_rooms_is_a_wave_but_a_known_senders_notice_is_none():
    notices = [record | {"tenant": record["id"]} for record in copies(30, sender="the shop")]
    assert waves(notices)[-1].copies == 30
    with Filter(None, memory=1) as spam_filter:
        spam_filter.learn("your parcel is on its way", "ham", sender="the shop")
        assert not any(verdict.wave for verdict in spam_filter.run(notices))


@pytest.mark.parametrize("result", ["pass", "fail"])
def test_authenticated_mail_to_many_mailboxes_is_no_wave(result):
    mail = (
        f"Authentication-Results: mx.example.org; dmarc={result} header.from=shop.example\n"
        f"From: news@shop.example\nSubject: This week\n\n{ADVERT}"
    )
    mails = [{"id": n, "tenant": n, "raw_b64": base64.b64encode(mail.encode()).decode()} for n in range(30)]
    assert any(waves(mails, trust=["mx.example.org"])) == (result == "fail")


def test_the_first_copies_of_a_wave_are_not_learned_as_ham():
    with trained() as probe:  # the autopilot learns only what it is fairly sure of
        text = next(r["text"] for r in hams(200) if -4.5 < probe.score(r["text"], sender="new").score < -3)
    with trained(autopilot=True) as spam_filter:
        records = [record | {"text": text} for record in copies(6)]
        spam_filter.run(records[:4])
        assert spam_filter.status().autopilot.labels["ham"]
        spam_filter.run(records[4:])
        assert not spam_filter.status().autopilot.labels["ham"]


def test_slow_copies_redeliveries_and_messages_without_a_sender_are_no_wave():
    assert not any(waves(copies(30, seconds=300)) + waves(copies(4) * 10) + waves(copies(30, sender=None)))


def test_a_time_far_in_the_future_disturbs_nothing():
    records = copies(12)
    records[2]["time"] = records[8]["time"] = "2999-01-01T00:00:00Z"
    assert [wave and wave.copies for wave in waves(records)] == [*[None] * 5, 5, 6, 7, None, 8, 9, 10]


def test_after_a_pause_the_same_text_is_a_new_wave():
    found = waves(copies(6) + copies(6, prefix="later", start=START + timedelta(hours=2)))
    assert [wave and wave.copies for wave in found] == [*[None] * 4, 5, 6] * 2
    assert found[5].id != found[-1].id


def test_a_wave_goes_on_after_a_restart(tmp_path):
    records, found = copies(20), []
    for some in (records[:10], records[10:]):
        with Filter(tmp_path / "db", memory=1) as spam_filter:
            found.append(spam_filter.run(some)[-1].wave)
    assert found[1] == Wave(found[0].id, 20, 20)


def test_without_an_option_a_wave_is_only_marked():
    with trained() as spam_filter:
        assert {verdict.action for verdict in spam_filter.run(copies(20))} == {"accept"}
        assert spam_filter.revisions().revisions == []


@pytest.mark.parametrize("option", ["hold_waves", "autopilot"])
@pytest.mark.parametrize(("label", "action"), [("spam", "reject"), ("ham", "accept")])
def test_a_held_wave_is_one_item_of_the_queue_and_one_label_decides_it(option, label, action):
    with trained(**{option: True}) as spam_filter:
        actions(spam_filter, labelled(300, seed=3))
        assert {verdict.action for verdict in spam_filter.run(copies(100))[4:]} == {"review"}
        first = spam_filter.revisions()
        assert moves(first.revisions) == {f"copy{n}": ("accept", "review") for n in range(4)}
        top, *rest = queue(spam_filter._engine, 200).items
        assert (top.verdict.wave.copies, top.copies) == (100, [])
        assert rest
        assert not any(item.verdict.wave for item in rest)
        spam_filter.learn(label=label, id=top.id, source="review")
        decided = moves(spam_filter.revisions(first.cursor).revisions)
        assert decided == {f"copy{n}": ("review", action) for n in range(100)}
        assert {verdict.action for verdict in spam_filter.run(copies(20, prefix="more"))} == {action}
        assert not any(item.verdict.wave for item in queue(spam_filter._engine, 200).items)
        spam_filter.forget(top.id)
        assert spam_filter.run(copies(1, prefix="last"))[0].action == "review"


def test_a_wave_uses_up_no_reviews_and_teaches_the_autopilot_nothing():
    seen = []
    for wave in ([], copies(500)):
        with trained(autopilot=True) as spam_filter:
            spam_filter.run(wave)
            own = sum(spam_filter.status().autopilot.labels.values())
            seen.append(actions(spam_filter, labelled(600, seed=3)).count("review"))
    assert own <= 4
    assert seen[1] >= seen[0] - 2 > 5


def test_one_tenants_label_decides_only_its_own_copies():
    with trained(hold_waves=True) as spam_filter:
        spam_filter.run(record | {"tenant": "abc"[n % 3]} for n, record in enumerate(copies(30)))

        def next_actions():
            more = zip(copies(3, prefix="more"), "abc", strict=True)
            return [verdict.action for verdict in spam_filter.run(r | {"tenant": t} for r, t in more)]

        spam_filter.learn(label="spam", id="copy0")
        assert next_actions() == ["reject", "review", "review"]
        spam_filter.learn(label="spam", id="copy1")
        assert next_actions() == ["reject"] * 3


def test_one_report_decides_no_wave_and_an_allow_rule_goes_first():
    with trained(hold_waves=True) as spam_filter:
        spam_filter.run(copies(10))
        spam_filter.learn(label="ham", id="copy5", source="user:bot", report=True)
        spam_filter.rule("allow", sender="more-bot1")
        assert [v.action for v in spam_filter.run(copies(2, prefix="more"))] == ["review", "accept"]


def test_a_good_text_with_a_link_added_is_held_all_the_same():
    with trained(hold_waves=True) as spam_filter:
        spam_filter.learn(text := hams(3)[2]["text"], "ham")
        added = spam_filter.run(copies(10, text=f"{text} more at view-up.example"))[-1]
        assert added.wave
        assert added.action == "review"
