"""What the review queue offers, and in which order."""

import random

from streamnb.data.settings import Settings
from streamnb.review import claims, queue_items
from streamnb.review import queue as review
from tests import synthetic
from tests.http.running import ids

PARCEL = "Dear {}, your parcel {} is held at our depot. Pay the release fee today at parcel-help.example"


def offered(site, **query):
    return [item["id"] for item in site.get("review", **query)["items"]]


def score(site, names, seed=0):
    chance = random.Random(seed)
    texts = (f"{synthetic.text(chance, 'spam', 5)} {synthetic.text(chance, 'ham', 5)}" for _ in names)
    return site.post("score", [{"id": id, "text": text} for id, text in zip(names, texts, strict=True)])


def test_it_offers_the_review_verdicts_most_uncertain_first(trained):
    verdicts = [v for v in score(trained, ids(200)) if v["action"] == "review"]
    assert 5 < len(verdicts) < 200
    assert offered(trained, limit=200) == [v["id"] for v in sorted(verdicts, key=lambda v: abs(v["score"]))]
    assert trained.get("review", limit=1)["uncertain"] == len(verdicts)


def test_the_order_follows_what_the_model_has_learned_since(site):
    sure, unsure = ids(2)
    site.post("score", [{"id": sure, "text": "win free cash prize"}, {"id": unsure, "text": "xylophone"}])
    site.post("labels", synthetic.labelled(200))
    assert offered(site) == [unsure, sure]


def test_a_persons_label_settles_a_message_until_it_is_revoked_and_a_machines_does_not(site):
    first, second = ids(2)
    score(site, [first, second])
    site.post(
        "labels", [{"id": first, "label": "spam", "source": "ana"}, {"id": second, "label": 1, "auto": True}]
    )
    assert offered(site) == [second]
    site.post("revoke", {"source": "ana"})
    assert set(offered(site)) == {first, second}


def test_near_copies_fold_together_and_other_texts_do_not(site):
    *copies, other = ids(5)
    names = ["Maria", "Tom", "Priya", "Wei"]
    records = [{"id": id, "text": PARCEL.format(names[n], 48213 + 977 * n)} for n, id in enumerate(copies)]
    site.post("score", [*records, {"id": other, "text": "Dear Maria, your parcel is in the kitchen."}])
    groups = [{item["id"], *(copy["id"] for copy in item["copies"])} for item in site.get("review")["items"]]
    assert sorted(groups, key=len) == [{other}, set(copies)]


def test_a_flood_comes_up_in_portions(site, monkeypatch):
    monkeypatch.setattr(queue_items, "MAX_COPIES", 5)
    # Each has its own link, so a label on one decides no other.
    site.post("score", [{"id": id, "text": f"{PARCEL} https://{id}.example"} for id in ids(10)])
    for expected in (6, 4):
        [item] = site.get("review")["items"]
        receipts = site.post(
            "labels", [{"id": one["id"], "label": "spam"} for one in (item, *item["copies"])]
        )
        assert len(receipts) == expected
    assert offered(site) == []


def test_rows_of_a_table_fold_only_when_equal(serve):
    site = serve(model={"model": "mixed"})
    row = {f"column {n}": "same" for n in range(30)}
    rows = zip(ids(3), (row, row, row | {"column 0": "other"}), strict=True)
    site.post("score", [{"id": id, "features": features} for id, features in rows])
    assert sorted(len(item["copies"]) for item in site.get("review")["items"]) == [0, 1]


def test_every_fifth_is_an_audit_whatever_its_verdict(site):
    score(site, ids(8))
    for id in ids(4, audit=True):
        site.saw(id, "ham", "accept")
    site.saw(ids(1, "accepted")[0], "ham", "accept")
    assert [item["audit"] for item in site.get("review")["items"]] == ([False] * 4 + [True]) * 2 + [True] * 2


def test_the_order_of_audits_is_blind_to_verdict_and_time(serve):
    orders = []
    for names, action in ((ids(20, audit=True), "accept"), (ids(20, audit=True)[::-1], "review")):
        site = serve()
        for n, id in enumerate(names):
            site.saw(id, "ham", action if n % 2 else "accept")
        orders.append(offered(site))
    assert orders[0] == orders[1]
    assert len(orders[0]) == 20


def test_nothing_is_offered_when_nothing_is_remembered(serve):
    site = serve(Settings(remember=0))
    score(site, ids(3))
    assert offered(site) == []
    assert site.get("dashboard")["overall"]["complaints"] is None


def test_a_message_shows_every_label_that_it_has(site):
    site.post(
        "labels", [{"id": "a", "text": "hi", "label": label, "source": label} for label in ("ham", "spam")]
    )
    view = site.get("message", id="a")
    assert [(given["source"], given["stands"]) for given in view["labels"]] == [
        ("ham", False),
        ("spam", True),
    ]
    assert (view["document"], view["scored"]) == ({"text": "hi"}, None)


def test_a_desk_is_offered_what_it_has_not_skipped_and_no_other_desk_has(site, monkeypatch):
    def desk(name, **asked):
        found = site.post("review", {"desk": name, **asked})
        return {item["id"] for item in found["items"]}, found["lost"], found["uncertain"]

    a, b, c, d = names = ids(4)
    score(site, names)
    assert desk("ana", claim=[a, b], limit=0) == (set(), [], 4)
    assert desk("bob", claim=[a, c], without=[d]) == ({c}, [a], 4)
    assert desk("ana", claim=[c])[1] == []  # bob's claim fell with its first id
    site.post("labels", {"id": b, "label": "ham"})
    monkeypatch.setattr(claims, "CLAIM_SECONDS", 0)
    assert desk("bob", claim=[a, b]) == ({a, d}, [b], 3)
    assert desk("ana")[0] == {a, c, d}


def test_skipping_a_whole_page_of_the_queue_brings_up_the_rest(site, monkeypatch):
    monkeypatch.setattr(review, "CANDIDATES", 3)
    score(site, ids(5))
    first = offered(site)
    rest = site.post("review", {"desk": "ana", "without": first})["items"]
    assert sorted(first + [item["id"] for item in rest]) == sorted(ids(5))
