"""Allow and deny rules, and a tenant's thresholds. All messages are synthetic."""

import pytest

from streamnb import Filter, InputError
from tests.command import streamnb
from tests.filters import is_sound, spams, trained

SPAMMY = "win cash prize claim free bonus voucher jackpot casino winner urgent"
PLAIN = "thanks for lunch, see you at the office meeting tomorrow with the project notes"
PASS = "mx.example.org; dkim=pass header.d=shop.example"


@pytest.fixture
def spam_filter():
    with trained(trust=["mx.example.org"]) as spam_filter:
        yield spam_filter
        assert is_sound(spam_filter)


def mail(*results, sender="News <news@mail.shop.example>"):
    headers = "".join(f"Authentication-Results: {result}\r\n" for result in results)
    return f"{headers}From: {sender}\r\nSubject: {SPAMMY}\r\n\r\n{SPAMMY}".encode()


@pytest.mark.parametrize(
    ("rule", "message", "acts"),
    [
        ({"sender": "Bob@Bad.Example"}, {"sender": "Bob <bob@bad.example>"}, True),
        ({"sender": "bob"}, {"sender": "bobby"}, False),
        ({"domain": "@bad.example"}, {"sender": "x@mail.bad.example"}, True),
        ({"domain": "bad.example"}, {"sender": "x@notbad.example"}, False),
        ({"host": "bad.example"}, {"content": f"{PLAIN} http://good.example@www.BAD.example/x"}, True),
        ({"host": "https://bad.example/x"}, {"content": f"{PLAIN} bad.example."}, True),
        ({"host": "bad.example"}, {"content": f"{PLAIN} http://bad.example.org"}, False),
        ({"sender": "bob", "tenant": "ann"}, {"sender": "bob", "tenant": "ann"}, True),
        ({"sender": "bob", "tenant": "ann"}, {"sender": "bob", "tenant": "eve"}, False),
    ],
)
def test_a_deny_rule_rejects_what_it_names_and_the_verdict_says_so(spam_filter, rule, message, acts):
    spam_filter.rule("deny", source="mod", **rule)
    verdict = spam_filter.score(**{"content": PLAIN, **message})
    assert verdict.rule == (spam_filter.rules()[0] if acts else None)
    assert (verdict.action == "reject") == acts


def test_a_tenants_rule_comes_first_and_then_the_most_specific(spam_filter):
    spam_filter.rule("deny", domain="shop.example")
    spam_filter.rule("allow", sender="news@shop.example")
    spam_filter.rule("deny", domain="shop.example", tenant="ann")
    asked = [("news@shop.example", None), ("ads@shop.example", None), ("news@shop.example", "ann")]
    actions = [spam_filter.score(SPAMMY, sender=sender, tenant=tenant).action for sender, tenant in asked]
    assert actions == ["accept", "reject", "reject"]


def test_an_allowed_link_does_not_carry_another(spam_filter):
    spam_filter.rule("allow", host="shop.example")
    assert spam_filter.score(f"{SPAMMY} https://shop.example").action == "accept"
    assert spam_filter.score(f"{SPAMMY} https://shop.example https://bad.example").rule is None


@pytest.mark.parametrize(
    ("results", "allowed"),
    [
        ([PASS], True),
        (["MX.example.org 1;\r\n spf=pass (sender ok) smtp.mailfrom=bounce@shop.example"], True),
        ([], False),
        (["other.example; dkim=pass header.d=shop.example"], False),
        (["mx.example.org; dkim=pass header.d=evil.example"], False),
        (["mx.example.org; dkim=fail header.d=shop.example", PASS], False),
        ([f"{PASS}; dmarc=fail header.from=mail.shop.example"], False),
        (["mx.example.org; spf=none (x; dkim=pass header.d=shop.example)"], False),
        (['mx.example.org; spf=none smtp.mailfrom="; dkim=pass header.d=shop.example "@x.example'], False),
    ],
)
def test_mail_is_allowed_only_if_a_trusted_server_vouches_for_it(spam_filter, results, allowed):
    spam_filter.rule("allow", domain="shop.example")
    assert spam_filter.score(mail(*results)).action == ("accept" if allowed else "reject")
    spam_filter.rule("allow", domain="shop.example", unauthenticated=True)
    assert spam_filter.score(mail(*results)).action == "accept"


def test_revoking_a_rules_source_restores_the_rule_before_it(spam_filter):
    spam_filter.rule("deny", sender="bob", source="mod")
    digest = spam_filter.status().digest
    spam_filter.rule("remove", sender="bob", source="vandal")
    assert spam_filter.score(PLAIN, sender="bob").action == "accept"
    assert spam_filter.revoke("vandal").removed == 1
    assert (spam_filter.score(PLAIN, sender="bob").action, spam_filter.status().digest) == ("reject", digest)


@pytest.mark.parametrize("autopilot", [False, True])
@pytest.mark.parametrize("limits", [{"ham_cost": 10**6}, {"accept_below": 0.5, "reject_above": 1.0}])
def test_a_tenant_can_have_its_own_thresholds(autopilot, limits):
    with trained(autopilot=autopilot) as spam_filter:
        spam_filter.rule("thresholds", tenant="sales", **limits)
        texts = [record["text"] for record in spams(50)]
        rejected = {
            tenant: sum(spam_filter.score(text, tenant=tenant).action == "reject" for text in texts)
            for tenant in ("other", "sales")
        }
    assert rejected["sales"] < 5 < 25 < rejected["other"]


@pytest.mark.parametrize(
    ("action", "fields", "cause"),
    [
        ("deny", {}, "exactly one"),
        ("deny", {"sender": "a", "host": "b.example"}, "exactly one"),
        ("deny", {"domain": "bob@bad.example"}, "not a name"),
        ("deny", {"sender": "a", "tennant": "x"}, "tennant"),
        ("block", {"sender": "a"}, "block"),
        ("thresholds", {"ham_cost": 3, "sender": "a"}, "for a tenant"),
        ("thresholds", {"tenant": "t", "accept_below": 0.9, "reject_above": 0.1}, "accept_below"),
    ],
)
def test_a_bad_rule_names_its_fault(spam_filter, action, fields, cause):
    with pytest.raises(InputError, match=cause):
        spam_filter.rule(action, **fields)


def test_the_commands_make_list_and_remove_rules(tmp_path):
    db = ("--db", tmp_path / "db")
    streamnb("rule", "deny", "--host", "Bad.Example", "--tenant", "ann", "--source", "mod", *db)
    rule = {"action": "deny", "host": "bad.example", "tenant": "ann", "source": "mod"}
    assert streamnb("rules", *db).records == [rule]
    [verdict] = streamnb("score", "-", "--tenant", "ann", *db, input=b'{"text": "see bad.example"}').records
    assert (verdict["action"], verdict["rule"]) == ("reject", rule)
    assert streamnb("tenants", *db).records[0]["tenants"][0]["rules"] == 1
    streamnb("rule", "remove", "--host", "bad.example", "--tenant", "ann", *db)
    assert streamnb("rules", *db).records == []


@pytest.mark.parametrize("where", ["in the rule", "beside it"])
def test_a_rules_tenant_may_be_a_number_and_may_stand_beside_the_rule(where):
    def ruling(tenant):
        rule = {"action": "deny", "sender": "eve"}
        return (
            {"rule": rule | {"tenant": tenant}}
            if where == "in the rule"
            else {"rule": rule, "tenant": tenant}
        )

    with Filter(None, memory=1) as spam_filter:
        learned, wrong = spam_filter.run([ruling(7), ruling(["chess"])])
        assert (learned.result, "tenant" in wrong.error) == ("learned", True)
        assert [rule.tenant for rule in spam_filter.rules()] == [rule.tenant for rule in spam_filter.rules(7)]
        assert [spam_filter.score("hi", sender="eve", tenant=t).action for t in (7, 8)] == [
            "reject",
            "review",
        ]
        assert [match.tenant for match in spam_filter.search(tenant=7)] == ["7"]
