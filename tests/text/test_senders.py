import base64

import pytest

from streamnb import Filter
from streamnb.text.senders import domain_of, sender_key
from tests.mail.mails import mail


def encoded(name):
    return f"=?utf-8?B?{base64.b64encode(name.encode()).decode()}?="


FORMS = [
    "EVE@Bad.Example.",
    "eve@bad.example (Eve)",
    "eve@bad.example(Eve (ann@good.example))",
    "Eve <eve@bad.example> (<ann@good.example>)",
    '"Ann <ann@good.example>" <eve@bad.example>',
    "ann@good.example <eve@bad.example>",
    "Ann <ann@good.example> <eve@bad.example>",
    "Doe, Eve <eve@bad.example>, Ann <ann@good.example>",
    "eve@bad.example, ann@good.example",
    "Team: eve@bad.example;",
    "<@relay.example:eve@bad.example>",
    "Eve <eve@bad.example",
    "eve@bad.example, Ann <ann@good.example>",
    "eve @ bad.example",
    'Eve "( <eve@bad.example>',
    "< eve @ bad.example >",
    "eve(a)@(b)bad.example",
    '"eve"@bad.example',
    "'eve@bad.example'",
    "Eve [mailto:eve@bad.example]",
    "@eve@bad.example",
    "Eve " * 200 + "<eve@bad.example>",
]


@pytest.mark.parametrize("sender", FORMS)
def test_every_form_of_an_address_has_one_key(sender):
    assert (sender_key(sender), domain_of(sender)) == ("eve@bad.example", "bad.example")


@pytest.mark.parametrize(
    "sender",
    [
        *("Eve eve@bad.example", '"eve@bad.example" <>', "Eve <eve@x@bad.example>"),
        *('"Eve" <"eve@x"@bad.example>', '"ann@good.example"@bad.example'),
    ],
)
def test_a_malformed_sender_has_its_domain(sender):
    assert domain_of(sender) == "bad.example"


@pytest.mark.parametrize(
    "form", ["{}:12@chat.example", "{} <3 @bob", "{} J@ck.Sparrow", "{} (ann@good.example)"]
)
def test_names_that_only_hold_an_address_stay_apart(form):
    assert sender_key(form.format("Ann")) != sender_key(form.format("Eve"))


def test_a_domain_is_the_same_in_unicode_and_in_punycode():
    assert sender_key("Eve <eve@Bücher.example>") == sender_key("eve@xn--bcher-kva.example")


@pytest.mark.parametrize("name", ["M@x Power", "Ann @ Home", "@ann", "@ann:chat.example", "Ann (admin)"])
def test_a_name_stays_whole(name):
    assert (sender_key(f" {name} "), domain_of(name)) == (name.lower(), "")


@pytest.mark.parametrize("rule", [{"domain": "bad.example"}, {"sender": "Eve <Eve@bad.example>"}])
def test_no_form_defeats_a_rule(rule):
    hostile = [f"{encoded(name)} <eve@bad.example>" for name in ("<ann@good.example>,", "é" * 400, '"')]
    with Filter(None) as spam_filter:
        spam_filter.rule("deny", **rule)
        for sender in FORMS:
            assert spam_filter.score("hello", sender=sender).action == "reject", sender
        for sender in FORMS + hostile:
            assert spam_filter.score(mail("hello", f"From: {sender}")).action == "reject", sender
        assert spam_filter.score(mail("hello", "From: ann@good.example (eve@bad.example)")).action != "reject"


@pytest.mark.parametrize(
    ("one", "other"), [("PromoBot", "promobot"), ("eve@bad.example (Eve)", "EVE@bad.example")]
)
def test_records_search_and_erasure_know_one_sender(one, other):
    with Filter(None) as spam_filter:
        spam_filter.learn("buy now", "spam", id="m", sender=one)
        clues = spam_filter.score("hello", sender=other, explain=True).clues
        assert any("sender's earlier" in clue.text for clue in clues)
        assert "m" in [match.id for match in spam_filter.search(sender=other)]
        assert spam_filter.erase(sender=other).labels == 1
