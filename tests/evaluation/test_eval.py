import random
from collections import Counter
from html.parser import HTMLParser

import pytest
from sklearn.metrics import f1_score, roc_auc_score

from tests import synthetic
from tests.command import lines, streamnb

HOSTILE = '<script>alert(1)</script><img src="http://example.invalid/x">\x1b[2J\u202e'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = Counter(), set(), ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def evaluate(records, *flags, **options):
    [figures] = streamnb("eval", "--memory", 1, *flags, "-", input=lines(records), **options).records
    return figures


def verdicts_of_run(db, records, *flags, delay=0):
    """The same trial from outside."""
    stream = []
    for n, message in enumerate(synthetic.unlabelled(records)):
        stream += [message, records[n - delay]] if n >= delay else [message]
    answers = streamnb("run", "--db", db, "--memory", 1, *flags, "-", input=lines(stream)).records
    return [answer for answer in answers if answer["type"] == "verdict"]


@pytest.mark.parametrize("delay", [0, 25])
def test_the_figures_are_those_of_a_live_run(db, delay):
    records = synthetic.labelled(300)
    figures = evaluate(records, "--delay", delay, "--ham-loss", "2%")
    pairs = list(zip([r["label"] for r in records], verdicts_of_run(db, records, delay=delay), strict=True))
    area = roc_auc_score([label == "spam" for label, _ in pairs], [v["score"] for _, v in pairs])
    assert figures["1-roca%"] == pytest.approx(100 * (1 - area), abs=1e-4)
    for table, field in (("actions", "action"), ("confusion", "label")):
        cells = {(true, said): n for true, row in figures[table].items() for said, n in row.items() if n}
        assert cells == Counter((label, verdict[field]) for label, verdict in pairs)
    [budget] = figures["thresholds"]
    lost = [
        v["probabilities"]["spam"] > budget["reject_above"] for t, v in pairs if t == "ham" and v["ready"]
    ]
    assert budget["ham_lost%"] == pytest.approx(100 * sum(lost) / len(lost), abs=1e-4)
    assert budget["ham_lost%"] <= 2
    assert figures["warnings"] == []


def test_two_maildirs_need_shuffling(tmp_path):
    for n, record in enumerate(synthetic.labelled(200)):
        path = tmp_path / record["label"] / "cur" / str(n)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"Subject: {n}\n\n{record['text']}\n")
    command = ("eval", "--memory", 1, "--ham", "ham", "--spam", "spam")
    [in_order], [shuffled] = (streamnb(*command, *more, cwd=tmp_path).records for more in ((), ["--shuffle"]))
    assert "--shuffle" in in_order["warnings"][0]
    assert shuffled["warnings"] == []
    assert shuffled["labels"] == in_order["labels"]
    assert shuffled["1-roca%"] < 10
    assert b"--ham PATH --spam PATH" in streamnb("eval", "ham", "spam", cwd=tmp_path, status=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ham", "spam"]


def test_the_report_is_self_contained_and_keeps_text_as_text(tmp_path):
    spam = synthetic.text(random.Random(1), "spam", 20)
    records = [
        *synthetic.labelled(200),
        {"text": f"{HOSTILE} {spam}", "label": "ham"},
        {"text": "", "label": HOSTILE},
    ]
    figures = evaluate(records, "--baseline", "--report", tmp_path / "r.html", status=1)
    assert (figures["messages"], figures["refused"]) == (201, 1)
    assert 0 < figures["baseline"]["1-roca%"] < 10
    page = Page(tmp_path / "r.html")
    assert page.tags["svg"] == 3
    assert not page.tags.keys() & {"script", "img", "link", "a"}
    assert not page.attributes & {"src", "href"}
    assert ascii(HOSTILE)[1:-1] in page.text
    assert "line 201" in page.text
    assert f"{figures['1-roca%']:.4f}" in page.text


def test_many_classes(db, tmp_path):
    chance = random.Random(0)
    records = synthetic.labelled(150)
    for record in chance.sample(records, 40):
        record.update(label=HOSTILE, text=f"invoice overdue {record['text']}")
    figures = evaluate(records, "--multiclass", "--report", tmp_path / "r.html")
    truth = [record["label"] for record in records]
    said = [verdict["label"] or "" for verdict in verdicts_of_run(db, records, "--multiclass")]
    right = sum(map(str.__eq__, truth, said))
    assert figures["accuracy%"] == pytest.approx(100 * right / len(truth), abs=1e-4)
    expected = f1_score(truth, said, labels=sorted(set(truth)), average="macro")
    assert figures["macro_f1%"] == pytest.approx(100 * expected, abs=1e-4)
    page = Page(tmp_path / "r.html")
    assert (page.tags["svg"], page.tags["script"]) == (2, 0)


def test_a_single_message_gives_a_warning_and_no_false_figure(tmp_path):
    figures = evaluate(synthetic.labelled(1), "--report", tmp_path / "r.html")
    assert (figures["1-roca%"], figures["thresholds"]) == (None, [])
    assert figures["warnings"][0] in Page(tmp_path / "r.html").text


def test_without_a_labelled_message_there_is_an_error():
    done = streamnb("eval", "--memory", 1, "-", input=b'{"text": "hi"}\n', status=2)
    assert b"line 1: the record has no label" in done.stderr


def test_the_report_does_not_overwrite_an_input(tmp_path):
    (tmp_path / "a.csv").write_text("label,text\nham,hi\n")
    assert b"overwrite" in streamnb("eval", "--report", "a.csv", "a.csv", cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize("name", ["a.jsonl", "label.csv", "intent.csv"])
def test_many_classes_without_the_option_name_it(tmp_path, name):
    labels = ["yes", *(f"topic {n}" for n in range(40))] * 3
    rows = [(f"a question about the number {n} of them", label) for n, label in enumerate(labels)]
    table = "".join(f"{text},{label}\n" for text, label in [("text", name.removesuffix(".csv")), *rows])
    records = lines({"text": text, "label": label} for text, label in rows)
    (tmp_path / name).write_bytes(table.encode() if name.endswith("csv") else records)
    assert b"--multiclass" in streamnb("eval", "--memory", 1, name, cwd=tmp_path, status=2).stderr


def test_a_suggested_threshold_can_be_used_as_it_stands():
    records = synthetic.labelled(200)
    [budget] = evaluate(records, "--ham-loss", 50)["thresholds"]
    assert evaluate(records, "--reject-above", budget["reject_above"])["ham_rejected%"] <= 50


def test_each_listed_confidence_does_what_a_run_with_it_does(tmp_path):
    records = synthetic.labelled(150)
    for record in records[::3]:
        record["label"] = "other"
    listed = evaluate(records, "--multiclass", "--report", tmp_path / "r.html")["confidences"]
    [row] = (row for row in listed if row.pop("min_confidence") == 0.9)
    figures = evaluate(records, "--multiclass", "--min-confidence", 0.9)
    assert row == {name: figures[name] for name in row} != listed[0]
    assert "--min-confidence" in Page(tmp_path / "r.html").text


def test_an_edit_and_another_tenants_message_are_examples_of_their_own():
    records = synthetic.labelled(30)
    shared = [r | {"id": "1"} | ({"tenant": n % 3} if n % 3 else {}) for n, r in enumerate(records)]
    figures = evaluate(shared, "--autopilot", "--known", 5, "--spam-share", 0.4)
    assert (figures["repeats"], figures["refused"]) == (0, 0)
    assert sum(sum(row.values()) for row in figures["confusion"].values()) == 30
