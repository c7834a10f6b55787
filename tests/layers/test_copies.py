"""A moderator's spam label rejects copies, and nothing else. All messages are synthetic."""

from datetime import timedelta

import pytest

from tests.filters import hams, trained
from tests.traffic.copies import START, earn_tenure, moves

NOTE = " ".join(record["text"] for record in hams(3, seed=9))


@pytest.fixture
def spam_filter():
    with trained(count=1000) as spam_filter:
        yield spam_filter


def test_a_copy_leads_to_the_same_hosts(spam_filter):
    spam_filter.learn(f"{NOTE} https://bad.example/1", "spam")
    same, other = (spam_filter.score(f"{NOTE} https://{host}.example/2") for host in ("bad", "good"))
    assert (same.decided_by, other.decided_by != "copy") == ("copy", True)


@pytest.mark.parametrize("site", ["youtube.com/watch?v=", "videos.example/watch/"])
def test_on_a_site_that_hosts_other_peoples_content_it_leads_to_the_same_pages(spam_filter, site):
    spam_filter.learn("our holiday https://videos.example/watch/sea", "ham")
    spam_filter.learn(f"{NOTE} https://{site}scam", "spam")
    same, other = (spam_filter.score(f"{NOTE} https://{site}{page}") for page in ("scam", "cats"))
    assert (same.action, other.action) == ("reject", "review")


@pytest.mark.parametrize("advert", ["see my pics at hot.example", "message me for pics"])
def test_the_text_that_a_spam_stole_is_not_rejected(spam_filter, advert):
    assert spam_filter.score(NOTE, id="original").action == "accept"
    spam_filter.learn(f"{NOTE} {advert}", "spam")
    assert moves(spam_filter.revisions().revisions).get("original") != ("accept", "reject")
    assert spam_filter.score(NOTE).action != "reject"
    assert spam_filter.score(f"{NOTE} {advert} 17").action == "reject"


@pytest.mark.parametrize(("result", "rejected"), [("fail", True), ("pass", False)])
def test_authenticated_mail_is_no_copy_of_the_forgery_that_imitated_it(result, rejected):
    def notice(result):
        vouched = f"Authentication-Results: mx.example.org; dmarc={result} header.from=bank.example"
        return f"{vouched}\nFrom: notices@bank.example\nSubject: Your statement\n\n{NOTE}".encode()

    with trained(count=1000, trust=["mx.example.org"]) as spam_filter:
        spam_filter.learn(notice("none"), "spam", id="phish", tenant="ann", source="ann", report=True)
        assert (spam_filter.score(notice(result), tenant="ann").decided_by == "copy") == rejected


def test_one_added_word_does_not_get_a_regulars_post_rejected(spam_filter):
    earn_tenure(spam_filter, ["ann"])
    spam_filter.score(NOTE, id="original", sender="ann")
    spam_filter.learn(f"{NOTE} zorbixpills", "spam")
    assert moves(spam_filter.revisions().revisions).get("original") != ("accept", "reject")
    assert spam_filter.score(NOTE, sender="ann").action != "reject"


def test_one_regular_cannot_make_spam_common(spam_filter):
    earn_tenure(spam_filter, ["eve"])
    chat = [{"text": r["text"], "sender": r["id"]} for r in hams(1000)]
    chat[::49] = [{"text": "claim your free cash prize now", "sender": "eve"}] * len(chat[::49])
    verdicts = spam_filter.run(r | {"time": START + timedelta(minutes=n)} for n, r in enumerate(chat))
    assert {verdict.action for verdict in verdicts[::49]} == {"reject"}


def test_a_known_advert_takes_the_blame_and_not_the_text_beside_it(spam_filter):
    stolen = [record["text"] for record in hams(30, seed=4) if len(record["text"]) > 80]
    for text in stolen:
        spam_filter.learn(f"{text} win cash at hot.example", "spam")
    assert "reject" not in {spam_filter.score(text).action for text in stolen}
    assert spam_filter.score(stolen[-1]).label == "ham"


def test_one_slip_does_not_reject_what_regulars_have_always_said(spam_filter):
    earn_tenure(spam_filter, regulars := [f"regular{n}" for n in range(10)])
    chat = [{"text": r["text"], "sender": regulars[n % 10]} for n, r in enumerate(hams(1000))]
    chat[::49] = [record | {"text": "lol thanks"} for record in chat[::49]]
    spam_filter.run(record | {"time": START + timedelta(minutes=n)} for n, record in enumerate(chat))
    actions = []
    for id in ("slip", "meant"):
        spam_filter.learn("lol thanks", "spam", id=id)
        actions.append(spam_filter.score("lol thanks", sender="regular3").action)
    assert actions == ["review", "reject"]
