"""The default model: its arithmetic, and how it behaves where other filters have failed."""

import json
import math
import random

import msgspec
import numpy as np
import pytest

from streamnb import Filter, InputError
from streamnb.data.document import Document
from streamnb.data.settings import ModelSettings
from streamnb.features.sketch import hash_together
from streamnb.models.spam import spam_kernels
from streamnb.models.spam import spam_model as spam
from tests import synthetic
from tests.models.reference import Reference

TRAINING = synthetic.labelled(3000)
KNOWN_SPAM = [record["text"] for record in TRAINING if record["label"] == "spam"]


@pytest.fixture(scope="module")
def trained():
    with Filter(None, memory=16) as spam_filter:
        spam_filter.run(TRAINING)
        yield spam_filter


def mail(body, kind):
    return f"From: ann@example.org\nSubject: hello\nContent-Type: {kind}; charset=utf-8\n\n{body}\n".encode()


@pytest.mark.parametrize("spam_share", [0.4, 0.9])
def test_the_kernels_agree_with_plain_python(spam_share):
    model = spam.SpamModel(ModelSettings(memory=1))
    reference = Reference(len(slots := model._firm[0]))
    chance = random.Random(1)
    compared = 0
    for record in synthetic.labelled(250, spam_share=spam_share):
        x = model.encode(Document(record["text"]))
        expected = reference.score(x.features.tolist())
        parts, credit, pull, _ = spam_kernels.explain(*model._firm, x.features)
        assert (parts.sum() + credit, model.logits(x)[1] - pull) == pytest.approx(
            (expected, expected), abs=1e-9
        )
        compared += abs(expected) > 1
        label = synthetic.OTHER[record["label"]] if chance.random() < 0.05 else record["label"]
        weight = chance.choice([1, 1, 3])
        if model.learn(x, label, weight).steps:
            reference.learn(x.features.tolist(), label, weight)
    assert compared > 100
    assert reference.noise() > 0
    assert {i: slots[i].tolist() for i in reference.slots} == reference.slots


def test_a_batch_scores_as_its_messages_do_alone(trained):
    records = synthetic.unlabelled(synthetic.labelled(300, seed=5, prefix="b"))
    assert [v.score for v in trained.run(records)] == [trained.score(r["text"]).score for r in records]


def test_it_separates_new_messages(trained):
    records = synthetic.labelled(500, seed=1, prefix="t")
    pairs = list(zip(records, trained.run(synthetic.unlabelled(records)), strict=True))
    assert sum(verdict.label != record["label"] for record, verdict in pairs) <= 10
    assert not any(verdict.action == "reject" for record, verdict in pairs if record["label"] == "ham")
    assert sum(verdict.action == "review" for _, verdict in pairs) < 100


@pytest.mark.parametrize("noise", [0, 0.05])
def test_one_report_is_enough_for_a_message_and_its_edited_copies(spam_filter, noise):
    chance = random.Random(2)
    spam_filter.run(
        {**r, "label": synthetic.OTHER[r["label"]]} if chance.random() < noise else r for r in TRAINING
    )
    text = "thanks for the coffee today the project notes and agenda for the meeting are in the kitchen"
    copies = [
        text,
        text.replace("coffee", "lunch"),
        f"Hi Bob, {text} x",
        text.replace("notes", "report").upper(),
    ]
    assert all(spam_filter.score(copy).probabilities["spam"] < 0.05 for copy in copies)
    spam_filter.learn(text, "spam", id="report", sender="ann@example.org")
    for n, copy in enumerate(copies):
        assert spam_filter.score(copy, sender=f"other{n}@mail.test").action != "accept"
    assert spam_filter.score("sorry the train is late see you at home for dinner").action == "accept"
    spam_filter.forget("report")
    assert spam_filter.score(text).action == "accept"


def test_one_report_is_enough_for_ham_that_was_rejected(spam_filter):
    spam_filter.run(TRAINING)
    text = "urgent winner claim your free cash prize bonus voucher now exclusive lottery jackpot reward offer"
    assert spam_filter.score(text).action == "reject"
    spam_filter.learn(text, "ham")
    assert spam_filter.score(text + " click").action != "reject"


def test_without_ham_it_is_not_ready_and_says_so(spam_filter):
    spam_filter.run(synthetic.labelled(50, spam_share=1))
    for text in ("hello", KNOWN_SPAM[0]):
        verdict = spam_filter.score(text)
        assert (verdict.action, verdict.ready) == ("review", False)
    assert spam_filter.status().reason == "labels are missing: it needs 10 more ham"


@pytest.mark.parametrize(("spams", "hams"), [(1000, 20), (20, 1000)])
def test_ordinary_ham_is_not_rejected_at_fifty_to_one(spam_filter, spams, hams):
    records = synthetic.labelled(spams, spam_share=1) + synthetic.labelled(hams, 1, 0, "h")
    spam_filter.run(random.Random(0).sample(records, len(records)))
    verdicts = spam_filter.run(synthetic.unlabelled(synthetic.labelled(300, 2, 0, "t")))
    assert all(verdict.ready and verdict.action != "reject" for verdict in verdicts)


@pytest.mark.parametrize(
    "form",
    [
        "{spam} {padding}",
        "{padding} {spam}",
        "{padding} {spam} {padding}",
        '<p>{spam}</p><div style="display:none">{padding}</div>',
        '<span style="font-size:0">{padding}</span><p>{spam}</p>',
    ],
)
def test_padding_does_not_get_known_spam_accepted(trained, form):
    chance = random.Random(3)
    for known in [text for text in KNOWN_SPAM if len(text.split()) >= 20][:20]:
        body = form.format(spam=known, padding=synthetic.text(chance, "ham", 500))
        assert trained.score(mail(body, kind="text/html" if "<" in form else "text/plain")).action != "accept"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "🎉🎉🎉",
        "\u200b",
        "\x00",
        " ".join(f"wяζ{n}字" for n in range(5000)),
        "free " * 100_000,
    ],
    ids=["empty", "emoji", "invisible", "nul", "unseen", "repeated"],
)
def test_any_text_gets_a_finite_score_and_can_be_learned_and_forgotten(trained, text):
    verdict = json.loads(msgspec.json.encode(trained.score(text, explain=True, teachers=True)))
    assert math.isfinite(verdict["score"])
    assert sum(verdict["probabilities"].values()) == pytest.approx(1)
    before = trained.status().digest
    assert trained.learn(text, "spam", id="odd", weight=1_000_000).result == "learned"
    trained.forget("odd")
    assert trained.status().digest == before


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("text/html", '<a href="http://{n}.{site}/{n}"><img src="cid:{n}"></a>'),
        ("text/plain", "https://{site}/{n}"),
        ("{attachment}", "{n}"),
    ],
)
def test_a_mail_without_words_is_learned_from_its_link_or_attachment(spam_filter, kind, body):
    def one(label, n):
        site, attachment = (
            ("bad.example", "application/pdf") if label == "spam" else ("ok.example", "image/png")
        )
        return mail(body.format(n=n, site=site), kind=kind.format(attachment=attachment))

    for n in range(30):
        label = ("ham", "spam")[n % 2]
        spam_filter.learn(one(label, n * 7919), label)
    assert [spam_filter.score(one(label, 5)).label for label in ("ham", "spam")] == ["ham", "spam"]


def test_ciphertext_is_no_evidence(spam_filter):
    def encrypted(seed):
        lines = (msgspec.json.encode(random.Random(seed + n).randbytes(48))[1:-1].decode() for n in range(30))
        return "-----BEGIN PGP MESSAGE-----\n\n" + "\n".join(lines) + "\n-----END PGP MESSAGE-----"

    spam_filter.run([*TRAINING[:300], {"text": encrypted(0), "label": "spam"}])
    assert spam_filter.score(encrypted(0)).score == spam_filter.score(encrypted(100)).score


def test_clues_are_pieces_of_the_message_and_add_up_to_the_score(trained):
    text = "Thanks mum, see you at dinner. WIN the JACKPOT 免费领取"
    verdict = trained.score(text, subject="casino bonus", explain=True)
    assert sum(clue.contribution for clue in verdict.clues) == pytest.approx(verdict.score, abs=1e-9)
    clues = {clue.text: clue for clue in verdict.clues}
    assert clues["JACKPOT"].contribution > 0 > clues["dinner."].contribution
    assert [text[start:end] for start, end in clues["JACKPOT"].spans] == ["JACKPOT"]
    assert clues["casino"].field == "subject"


def test_the_models_own_clues_leave_nothing_over():
    model = spam.SpamModel(ModelSettings(memory=4))
    for record in TRAINING[:500]:
        model.learn(model.encode(Document(record["text"])), record["label"], 1)
    padded = Document(
        f"{synthetic.text(random.Random(0), 'ham', 500)} {max(KNOWN_SPAM[:50], key=len)}", "re: lunch"
    )
    clues = model.clues(padded, "spam")
    assert model.odds(*hash_together([padded])[:2]).findings == spam_kernels.PASSAGE
    assert sum(clue.contribution for clue in clues) == pytest.approx(np.diff(model.score([padded]))[0, 0])


def test_the_thresholds_are_settings(db):
    with Filter(db, memory=4) as spam_filter:
        spam_filter.run(TRAINING[:300])
        p = spam_filter.score("see the offer today").probabilities["spam"]
    for low, high, action in [(p + 1e-9, 1, "accept"), (p, p, "review"), (0, p - 1e-9, "reject")]:
        with Filter(db, readonly=True, accept_below=low, reject_above=high) as reader:
            assert reader.score("see the offer today").action == action
    with pytest.raises(InputError, match="accept_below <= reject_above"):
        Filter(db, accept_below=0.9, reject_above=0.5)


def test_a_base_rate_swaps_the_prior_by_bayes_rule(db):
    with Filter(db, memory=4) as spam_filter:
        spam_filter.run(TRAINING[:300])
        labels, plain = spam_filter.status().labels, spam_filter.score("see the offer today").score
    with Filter(db, readonly=True, base_rate=0.01) as reader:
        verdict = reader.score("see the offer today", explain=True)
    assert verdict.score == pytest.approx(plain + math.log(1 / 99) - math.log(labels["spam"] / labels["ham"]))
    assert sum(clue.contribution for clue in verdict.clues) == pytest.approx(verdict.score)


def test_a_label_past_the_limit_of_the_counts_is_refused_and_the_old_one_stays(spam_filter, monkeypatch):
    monkeypatch.setattr(spam, "MAX_CLASS_WEIGHT", 10)
    spam_filter.learn("hello", "ham", id="x")
    before = spam_filter.status().digest
    receipt = spam_filter.learn(label="spam", id="x", weight=11)
    assert (receipt.result, receipt.label) == ("refused", "ham")
    assert (spam_filter.verify().ok, spam_filter.verify().digest) == (True, before)
