"""A message is its tenant and its id, and has versions. All messages are synthetic."""

import pytest

from streamnb.data.settings import Settings
from streamnb.intake.clock import now
from tests.http.running import ids
from tests.http.test_api import AS_MAIL, MAIL
from tests.http.test_queue import PARCEL
from tests.traffic.copies import copies

TEXTS = {"ann": "claim your free prize", "bob": "lunch at the station tomorrow?"}
EDIT = "minutes of the garden committee"
[ID], [AUDITED] = ids(1), ids(1, audit=True)
AMBIGUOUS = "tenants have different texts under this id: give the tenant too"


def named(one):
    return {name: one.get(name) for name in ("id", "tenant", "version")}


def score(site, text, tenant=None, id=ID):
    return named(site.post("score", {"id": id, "tenant": tenant, "text": text}))


def both(site, id=ID):
    return [score(site, text, tenant, id) for tenant, text in TEXTS.items()]


def offered(site, desk="any", **asked):
    items = site.post("review", {"desk": desk, **asked})["items"]
    return {(item["tenant"], item["excerpt"]) for item in items}


def lost(site, *claim, desk="any"):
    return site.post("review", {"desk": desk, "claim": claim, "limit": 0})["lost"]


@pytest.mark.parametrize("id", [ID, AUDITED])
def test_each_tenants_message_is_offered_with_its_own_text_and_settled_alone(site, id):
    ann, bob = both(site, id)
    assert sorted(map(named, site.get("review")["items"]), key=str) == [ann, bob]
    assert offered(site) == set(TEXTS.items())
    assert offered(site, tenant="ann") == {("ann", TEXTS["ann"])}
    site.post("labels", ann | {"label": "spam"})
    assert offered(site) == {("bob", TEXTS["bob"])}
    assert lost(site, ann, bob, id) == [ann]
    site.post("labels", bob | {"label": "ham"})
    assert lost(site, id) == [id]


def test_folded_copies_name_their_tenant_and_version(site):
    first, second = ids(2)
    own = [score(site, PARCEL.format(id, 1), "ann", id) for id in (first, second)]
    score(site, EDIT, "bob", second)
    [item] = (item for item in site.get("review")["items"] if item["copies"])
    assert sorted(map(named, (item, *item["copies"])), key=str) == own


def test_a_wave_offers_each_tenants_own_copy(serve):
    site, wave = serve(Settings(hold_waves=True)), copies(20)
    site.post("score", [copy | {"tenant": tenant} for tenant in TEXTS for copy in wave])
    score(site, EDIT, "cy", wave[0]["id"])
    item = site.get("review")["items"][0]
    assert (item["held"], [one["tenant"] for one in (item, *item["copies"])]) == (40, ["ann", "bob"])
    assert item["excerpt"] == wave[0]["text"]
    assert offered(site, without=[named(item)]) == {("cy", EDIT)}


def test_a_claim_or_a_skip_is_of_one_tenants_message_and_a_bare_id_is_of_all(site):
    ann, bob = both(site)
    assert offered(site, without=[ann]) == {("bob", TEXTS["bob"])}
    assert offered(site, without=[ID]) == set()
    assert lost(site, ann, desk="first") == []
    assert offered(site) == {("bob", TEXTS["bob"])}
    assert [lost(site, name) for name in (ann, ID, "unknown", bob)] == [[ann], [ID], [], []]


@pytest.mark.parametrize("id", [ID, AUDITED])
def test_no_label_claim_or_skip_of_an_earlier_version_keeps_an_edit_from_the_queue(site, id):
    first = score(site, TEXTS["ann"], "ann", id)
    assert lost(site, first, desk="first") == []
    edit = score(site, EDIT, "ann", id)
    assert offered(site, without=[first]) == {("ann", EDIT)}
    assert lost(site, first, desk="first") == [first]
    assert site.post("labels", first | {"label": "ham"})["result"] == "learned"
    assert (offered(site), lost(site, edit, id)) == ({("ann", EDIT)}, [])


@pytest.mark.parametrize("route", ["message", "like"])
def test_an_id_of_several_tenants_needs_its_tenant(site, route):
    both(site)
    response = site.client.get(f"/v1/{route}", params={"id": ID})
    assert (response.status_code, response.json()["error"]) == (400, AMBIGUOUS)
    for query in ({"tenant": "cy"}, {"tenant": "ann", "version": "0" * 24}):
        assert site.client.get(f"/v1/{route}", params={"id": ID, **query}).status_code == 404


@pytest.mark.parametrize("remember", [100, 0])
def test_a_message_has_its_own_text_and_labels_whether_or_not_it_is_remembered(serve, remember):
    site = serve(Settings(remember=remember))
    both(site)
    site.post("labels", [{"id": ID, "tenant": t, "text": TEXTS[t], "label": 1, "source": t} for t in TEXTS])
    for tenant, text in TEXTS.items():
        view = site.get("message", id=ID, tenant=tenant)
        assert (view["tenant"], view["document"], view["edited_to"]) == (tenant, {"text": text}, None)
        assert [given["source"] for given in view["labels"]] == [tenant]
        assert view["verdict"]["decided_by"] == "label"


def test_a_version_finds_the_message_without_a_tenant_among_those_with_one(site):
    plain = score(site, EDIT)
    score(site, EDIT, "cy")
    both(site)
    view = site.get("message", id=ID, version=plain["version"])
    assert (named(view), view["document"]) == (plain, {"text": EDIT})


def test_each_version_has_its_own_text_labels_and_likes(site):
    first = score(site, TEXTS["ann"], "ann")
    site.post("labels", first | {"label": "ham"})
    edit = score(site, EDIT, "ann")
    old, new = site.get("message", **first), site.get("message", id=ID)
    assert (old["document"]["text"], len(old["labels"]), old["edited_to"]) == (
        TEXTS["ann"],
        1,
        edit["version"],
    )
    assert (named(new), new["document"]["text"], new["labels"], new["edited_to"]) == (edit, EDIT, [], None)
    others = [score(site, f"{text} again", id=text) for text in (TEXTS["ann"], EDIT)]
    assert [named(*site.get("like", **one)["matches"]) for one in (first, edit)] == others


def test_a_message_says_what_decided_its_verdict_and_its_revision(site):
    def causes():
        view = site.get("message", id=ID)
        return view["scored"]["decided_by"], view["scored"]["revised_by"], view["verdict"]["decided_by"]

    score(site, EDIT)
    assert causes() == ("unready", None, "unready")
    site.post("labels", {"id": ID, "label": "spam"})
    site.get("revisions")
    assert causes() == ("unready", "label", "label")


@pytest.mark.parametrize("only", [{"ids": [ID]}, {}])
def test_a_revocation_is_narrowed_to_a_tenant(site, only):
    site.post("labels", [one | {"label": "spam", "source": "mod"} for one in both(site)])
    asked = {"source": "mod", "tenant": "ann", **only}
    preview = site.post("revoke", asked | {"dry_run": True})
    asked["preview"] = preview["preview"]
    assert site.client.post("/v1/revoke", json=asked | {"tenant": "bob"}).status_code == 400
    assert (preview["removed"], site.post("revoke", asked)["removed"]) == (1, 1)
    assert site.taught() == {("bob", TEXTS["bob"], "spam")}


def test_reports_are_listed_for_each_tenant_and_version(site):
    ann, bob = both(site)
    report = {"label": "spam", "report": True, "source": "user"}
    site.post("labels", [ann | report, bob | report, ann | {"label": "ham"}])
    edit = score(site, EDIT, "ann")
    site.post("labels", edit | report)
    found = [(named(one), one["excerpt"], one["moderated"]) for one in site.get("reports")["messages"]]
    assert found == [(edit, EDIT, None), (bob, TEXTS["bob"], None), (ann, TEXTS["ann"], "ham")]


def test_the_dashboard_checks_each_version_against_its_own_verdict(site):
    for text, label in ((TEXTS["ann"], "ham"), (EDIT, "spam"), (TEXTS["bob"], "spam")):
        site.saw(ID, "ham", "accept", text=text, tenant="ann")
        site.post("labels", {"id": ID, "label": label})
    for query in ({}, {"tenant": "ann"}):
        overall = site.get("dashboard", **query)["overall"]
        assert (overall["complaints"], overall["complaint_rate"]) == (2, pytest.approx(2 / 3))


def test_one_tenants_complaints_do_not_count_for_anothers_messages(site, monkeypatch):
    time = now()
    monkeypatch.setattr("tests.http.running.now", lambda: time)  # as in one batch
    names = ids(300)
    for id in names:
        for tenant in TEXTS:
            site.saw(id, "ham", "accept", tenant=tenant)
    site.post("labels", [{"id": id, "tenant": "ann", "label": "spam", "source": id} for id in names[200:]])
    [alarm] = site.get("dashboard")["alarms"]
    assert (alarm["signal"], alarm["after"]) == ("complaints", pytest.approx(0.5, abs=0.1))


@pytest.mark.parametrize("id", [ID, AUDITED])
def test_a_deleted_message_is_in_no_list_and_another_tenants_stays(site, monkeypatch, id):
    ann, bob = (score(site, EDIT, tenant, id) for tenant in TEXTS)
    score(site, f"{EDIT} again", "cy", "other")
    assert len(site.get("search", words="garden")["matches"]) == 3
    with monkeypatch.context() as behind:  # its hold has had no answer yet
        behind.setattr(site.service.engine._reviser, "work", lambda *_: False)
        assert site.post("labels", {"id": id, "tenant": "ann", "deleted": True})["result"] == "deleted"
        assert {tenant for tenant, _ in offered(site)} == {"bob", "cy"}
        assert lost(site, ann, bob) == [ann]
        assert [match["tenant"] for match in site.get("search", words="garden")["matches"]] == ["cy", "bob"]
        assert [match["tenant"] for match in site.get("like", id="other")["matches"]] == ["bob"]
        assert site.client.get("/v1/message", params=ann).status_code == 404
    [revision] = site.get("revisions")["revisions"]
    assert (named(revision), revision["action"], revision["decided_by"]) == (ann, "reject", "deleted")


@pytest.mark.parametrize("more", [{}, {"text": EDIT}, {"text": EDIT, "deleted": "yes"}])
def test_a_deletion_that_is_sent_to_be_scored_is_an_error(site, more):
    score(site, TEXTS["ann"])
    deletion = {"id": ID, "deleted": True, **more}
    response = site.client.post("/v1/score", json=deletion)
    assert (response.status_code, response.json()["id"]) == (400, ID)
    assert "send it to /v1/labels" in response.json()["error"]
    assert offered(site) == {(None, TEXTS["ann"])}
    answers = site.post("score", [deletion, {"text": "hello", "deleted": False}])
    assert [answer["type"] for answer in answers] == ["error", "verdict"]


def test_a_raw_mails_query_gives_its_version_or_deletes_it(site):
    def send(route, mail=MAIL, **query):
        query |= {"id": ID, "tenant": "ann"}
        return site.client.post(f"/v1/{route}", content=mail, headers=AS_MAIL, params=query).json()

    first = send("score")
    send("score", MAIL + EDIT.encode())
    assert send("labels", label="ham", version=first["version"])["result"] == "learned"
    assert "version" in send("labels", label="ham", version="latest")["error"]
    assert "deleted" in send("score", deleted="true")["error"]
    assert len(offered(site)) == 1
    assert send("labels", deleted="true")["result"] == "deleted"
    assert offered(site) == set()


def test_an_id_is_labelled_deleted_or_erased_only_with_its_tenant(site):
    both(site)
    for route, more in (("labels", {"label": "spam"}), ("labels", {"deleted": True}), ("erase", {})):
        response = site.client.post(f"/v1/{route}", json={"id": ID, **more})
        assert (response.status_code, response.json()["error"]) == (400, AMBIGUOUS)
    assert site.post("erase", {"id": ID, "tenant": "ann"})["messages"] == 1
    assert offered(site) == {("bob", TEXTS["bob"])}
