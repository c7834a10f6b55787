"""The search, and the messages like one. All messages are synthetic."""

from datetime import timedelta

import pytest

from streamnb import InputError
from tests.command import streamnb
from tests.filters import trained
from tests.traffic.copies import START, copies

MESSAGE_ID = f"<A1.{'Ab3d' * 12}@shop.example>"
MAIL = f"""From: Zoë Lee <Zoe@Shop.example>
To: Ann <Ann+bills@home.example>, bob@home.example
Subject: Quarterly invoice
Message-ID: {MESSAGE_ID}

see the café""".encode()
SCRIPTS = "Đà Nẵng, ΚΑΛΗΜΈΡΑ, Ёлка, مُحَمَّد, ＶＩＰ ٤٢, 서울에서, สวัสดีครับ, ｶﾞｲﾄﾞ, 🅿🆁🅸🆉🅴🆂, w1nn3r, gi**r**affe 🦒"


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return tmp_path_factory.mktemp("lookups") / "db"


@pytest.fixture(scope="module")
def spam_filter(db):
    with trained(db) as spam_filter:
        spam_filter.score(MAIL, id="mail", tenant="ann", time=START - timedelta(days=1))
        spam_filter.score(f"{SCRIPTS} bücher.example", id="scripts")
        spam_filter.score("今天下午三点开会", id="zh")
        spam_filter.score(
            "win cash prize jackpot casino bonus zebra",
            id="bad",
            sender="mal",
            time=START + timedelta(days=1),
        )
        spam_filter.learn("a quarterly zebra", "ham", id="taught", sender="mal")
        spam_filter.run(copies(8))
        yield spam_filter


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ({"words": "ZEBRA"}, ["bad", "taught"]),
        ({"words": "zebra quarter*"}, ["taught"]),
        ({"words": "cafe"}, ["mail"]),
        ({"words": "开会"}, ["zh"]),
        ({"words": "会开"}, []),
        ({"subject": "quarterly"}, ["mail"]),
        ({"sender": "zoe@shop.EXAMPLE"}, ["mail"]),
        ({"sender": "mal"}, ["bad", "taught"]),
        ({"sender": "MAL"}, ["bad", "taught"]),
        ({"sender": "zoe lee"}, ["mail"]),
        ({"sender": "zoe"}, []),
        ({"recipient": "Ann <ann@home.example>"}, ["mail"]),
        ({"recipient": "zoe@shop.example"}, []),
        ({"words": "bob@home.example"}, ["mail"]),
        ({"words": MESSAGE_ID}, ["mail"]),
        ({"message_id": MESSAGE_ID.strip("<>").lower()}, ["mail"]),
        ({"words": "da nang καλημερα елка محمد vip 42 서울 สวัสดี ガイド prizes 🦒"}, ["scripts"]),
        ({"words": "w1nn3r giraffe xn--bcher-kva.example"}, ["scripts"]),
        ({"words": "zebra - !"}, ["bad", "taught"]),
        ({"message_id": "<b@shop.example>"}, []),
        ({"words": "zebra", "action": "reject"}, ["bad"]),
        ({"tenant": "ann"}, ["mail"]),
        ({"until": START}, ["mail"]),
        ({"since": START + timedelta(seconds=6), "until": START + timedelta(hours=1)}, ["copy6", "copy7"]),
        ({"words": 'zebra OR "cafe'}, []),
        ({"words": "NEAR( ' ; -- * ^ \0 text:"}, []),
    ],
)
def test_search(spam_filter, asked, found):
    assert sorted(match.id for match in spam_filter.search(**asked)) == found


def test_a_match_says_what_became_of_the_message(spam_filter):
    taught, bad = spam_filter.search("zebra")
    assert [(m.id, m.action, m.label) for m in (taught, bad)] == [
        ("taught", None, "ham"),
        ("bad", "reject", None),
    ]
    wave = spam_filter.search("view-up.example", limit=1)[0].wave
    assert [match.id for match in spam_filter.search(wave=wave)] == [f"copy{n}" for n in range(7, -1, -1)]


def test_like_lists_the_near_copies_first(spam_filter):
    found = spam_filter.like("copy3")
    assert sorted(match.id for match in found) == [f"copy{n}" for n in range(8) if n != 3]
    assert all(0.6 < match.similarity < 1 for match in found)
    with pytest.raises(InputError, match="no text is kept"):
        spam_filter.like("unknown")


@pytest.mark.parametrize(
    "asked", [{"limit": 0}, {"words": "a " * 600}, {"sender": "\ud83d"}, {"action": "drop"}]
)
def test_a_bad_search_is_refused(spam_filter, asked):
    with pytest.raises(InputError):
        spam_filter.search(**asked)


def test_the_command_works_beside_a_writer(spam_filter, db):
    spam_filter.search()
    assert [m["id"] for m in streamnb("search", "zebra", "--since", "2026-03-01", "--db", db).records] == [
        "taught",
        "bad",
    ]
    assert len(streamnb("search", "--like", "copy0", "--limit", 3, "--db", db).records) == 3


def test_the_index_follows_new_messages_and_erasure():
    with trained(count=20) as spam_filter:
        assert spam_filter.search("okapi") == []
        spam_filter.score("an okapi", id="m", sender="ann")
        assert len(spam_filter.search("okapi")) == 1
        spam_filter.erase(sender="ann")
        assert spam_filter._engine.search_index().entries == 0
        assert spam_filter.search("okapi") == []
