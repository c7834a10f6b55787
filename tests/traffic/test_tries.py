"""A spammer who pads a stopped text gains nothing. All messages are synthetic."""

import pytest

from tests.filters import hams, spams, trained

SPAM = spams(1)[0]["text"]
PADDING = " ".join(record["text"] for record in hams(5))
NOON = "2030-01-01T12:00:00Z"


def second_try(**fields):
    with trained() as spam_filter:
        first = {"id": "1", "text": SPAM, "sender": "eve", "time": NOON}
        return spam_filter.run([first, first | {"id": "2", "text": f"{PADDING} {SPAM}"} | fields])


def test_padding_does_not_lower_the_score_of_a_text_that_its_sender_has_tried():
    first, second = second_try()
    assert (second.action, second.score) == ("reject", pytest.approx(first.score))


@pytest.mark.parametrize(
    "otherwise",
    [{"sender": "ann"}, {"tenant": "club"}, {"time": "2030-01-01T13:30:00Z"}, {"text": PADDING}],
    ids=["another sender", "another tenant", "much later", "other words"],
)
def test_any_other_message_is_judged_by_itself(otherwise):
    assert second_try(**otherwise)[1].score < 0


def test_an_explanation_names_the_earlier_try():
    with trained() as spam_filter:
        spam_filter.score(SPAM, sender="eve")
        verdict = spam_filter.score(f"{SPAM} {PADDING}", sender="eve", explain=True)
    assert "earlier try" in verdict.clues[0].text


def test_the_autopilot_does_not_learn_the_padding_as_spam():
    with trained(count=200, autopilot=True, review_share=0) as spam_filter:
        tries = [{"id": r["id"], "text": r["text"], "sender": r["id"]} for r in spams(40)]
        padded = [{**r, "id": f"padded-{r['id']}", "text": f"{r['text']} {PADDING}"} for r in tries]
        verdicts = spam_filter.run([record for pair in zip(tries, padded, strict=True) for record in pair])
        assert any(v.action == "reject" and v.score < 8 for v in verdicts[1::2])
        assert not [label for label in spam_filter._engine.labels() if label.id.startswith("padded")]
