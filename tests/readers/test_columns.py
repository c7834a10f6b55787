"""Which column is which, and what a label of 1 means. All samples are synthetic."""

import csv
import io
from datetime import datetime

import pytest

from streamnb.errors import InputError

TEXTS = ["thanks for this post", "buy cheap pills at my shop", "see you all at lunch"]
LABELS = ["ham", "spam", "ham"]
EXPECTED = [{"text": text, "label": label} for text, label in zip(TEXTS, LABELS, strict=True)]


@pytest.fixture
def learn(write, records):
    def learn(columns, *, headed=True, **options):
        out = io.StringIO()
        csv.writer(out).writerows([*([columns] if headed else []), *zip(*columns.values(), strict=True)])
        return records(write("a.csv", out.getvalue()), **{"labels": "required", **options})

    return learn


@pytest.mark.parametrize("labels", ["required", "optional"])
@pytest.mark.parametrize(
    "cells", ["1 0 1", "TRUE FALSE TRUE", "yes no yes", "t f t", "1 spam trash", "1 1 1"]
)
@pytest.mark.parametrize(
    "name", ["comment_approved", "published", "is_ham", "ham", "not_spam", "legit", "status", "type", "v1"]
)
def test_flags_are_not_read_under_a_name_that_does_not_say_spam(learn, name, cells, labels):
    with pytest.raises(InputError, match=r"cannot tell whether .* --label-map"):
        learn({"text": TEXTS, name: cells.split()}, labels=labels)


def test_flags_without_a_name_are_read_only_when_the_user_says_how(learn, caplog):
    columns = {"a": [0, 1, 0], "b": TEXTS}
    with pytest.raises(InputError, match="--label-map"):
        learn(columns, headed=False)
    assert learn(columns, headed=False, label_map={"1": "spam", "0": "ham"}) == EXPECTED
    assert learn(columns, headed=False, labels="ignored") == [{"text": text} for text in TEXTS]
    assert "read as spam" not in caplog.text
    assert learn(columns, headed=False, label_column="1") == EXPECTED
    assert "1 and true in column '1' are read as spam" in caplog.text


@pytest.mark.parametrize("name", ["approved", "is_ham", "not_spam", "Status"])
def test_naming_a_column_of_good_messages_does_not_make_them_spam(learn, name):
    columns = {"text": TEXTS, name: [1, 0, 1]}
    with pytest.raises(InputError, match="--label-map"):
        learn(columns, label_column=name)
    assert learn(columns, label_map={"1": "ham", "0": "spam"}) == EXPECTED


@pytest.mark.parametrize("cells", ["0 1 0", "False True False", "no yes no", "N Y N", "f t f"])
@pytest.mark.parametrize("name", ["spam", "Is Spam?", "is_junk", "marked_as_spam"])
def test_flags_are_read_under_a_name_that_says_spam(learn, name, cells):
    assert learn({"text": TEXTS, "approved": [1, 0, 1], name: cells.split()}) == EXPECTED


def test_one_is_not_spam_where_spam_is_spelled_out(learn):
    with pytest.raises(InputError, match="whether '1' in column 'label'"):
        learn({"text": TEXTS, "label": [1, "spam", 1]})


def test_a_flag_that_the_map_leaves_out_costs_its_row(learn):
    found = learn({"text": TEXTS, "label": [1, "spam", 0]}, label_map={"1": "ham"})
    assert found[:2] == EXPECTED[:2]
    assert "line 4: cannot tell whether '0'" in found[2]["error"]


def test_a_flag_far_down_a_column_of_words_costs_its_row(learn):
    found = learn({"text": ["hi"] * 601, "status": ["spam"] * 600 + [1]})
    assert found[:600] == [{"text": "hi", "label": "spam"}] * 600
    assert "line 602: cannot tell whether '1'" in found[600]["error"]


def test_a_whole_wordpress_table(learn):
    agent = (
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/12%d.0 Safari/537.36"
    )
    columns = {
        "post_id": [7, 7, 8],
        "comment_ID": [1, 2, 3],
        "comment_author": ["Ann Lee", "Juan Carlos Ruiz", "Mary Jo Smith"],
        "email": ["ann@example.org", "juan@example.org", "mary@example.org"],
        "comment_date": [f"Mon Mar {day} 10:00:00 UTC 2025" for day in (3, 4, 5)],
        "comment_content": TEXTS,
        "comment_karma": [0, 0, 0],
        "comment_approved": [1, "spam", 1],
        "comment_agent": [agent % n for n in range(3)],
    }
    assert learn(columns, label_map={"1": "ham"}) == [{"id": str(n), **r} for n, r in enumerate(EXPECTED, 1)]


@pytest.mark.parametrize(
    "other",
    [
        {"post_id": [7, 7, 8]},
        {"email": ["a@example.org", "b@example.org", "c@example.org"]},
        {"category": [1, 0, 1]},
        {"video": ["the longest title that any of these videos ever had"] * 3},
    ],
)
def test_a_familiar_name_or_a_long_value_does_not_take_a_role(learn, other):
    assert learn({**other, "feedback": TEXTS, "verdict": LABELS}) == EXPECTED


def test_a_subject_is_the_text_only_where_there_is_no_other(learn):
    assert learn({"subject": TEXTS, "label": LABELS}) == EXPECTED
    found = learn({"subject": ["Hi"] * 3, "words": TEXTS, "label": LABELS})
    assert found == [{**record, "subject": "Hi"} for record in EXPECTED]


@pytest.mark.parametrize(
    "columns",
    [
        {"id": ["a", "b", "c"], "moderator": ["Ann Lee", "Bob Ray", "Ann Lee"]},
        {"title": [f"a title for {text}" for text in TEXTS], "selftext": TEXTS},
        {"note": [f"{text}, and much more to say of it" * 3 for text in TEXTS], "words": TEXTS},
    ],
)
def test_a_doubtful_text_is_not_guessed(learn, columns):
    with pytest.raises(InputError, match="cannot tell which column is the text"):
        learn({**columns, "label": LABELS})


def test_a_column_that_never_repeats_is_not_guessed_to_hold_classes(learn):
    with pytest.raises(InputError, match="cannot tell which column is the label"):
        learn({"key": [f"k{n}" for n in range(100)], "text": ["hi"] * 100}, multiclass=True)


def test_tenant_report_and_time(learn):
    times = ["2025-03-03T10:00:00+00:00", "last week", ""]
    columns = {
        "Tenant": ["ann", "", "The Friends of the park"],
        "report": ["Yes", "0", "NULL"],
        "TIME": times,
    }
    assert learn({**columns, "text": TEXTS, "label": LABELS}) == [
        {**EXPECTED[0], "tenant": "ann", "report": True, "time": times[0]},
        {**EXPECTED[1], "report": False},
        {**EXPECTED[2], "tenant": "The Friends of the park"},
    ]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M:%S"),
        *("%b %d, %Y %H:%M", "%a, %d %b %Y %H:%M:%S +0000", "%Y-%m-%d %H:%M:%S UTC"),
    ],
)
def test_a_time_reads_the_same_however_it_is_spelled(learn, spelling):
    times = [datetime(2025, 3, 4, 15, 30), datetime(2025, 3, 14, 10), datetime(2025, 4, 5, 9, 15)]
    found = learn({"text": TEXTS, "label": LABELS, "time": [time.strftime(spelling) for time in times]})
    assert [r["time"].removesuffix("+00:00") for r in found] == [time.isoformat() for time in times]


def test_a_time_may_be_in_seconds_or_milliseconds_since_1970(learn):
    found = learn({"text": TEXTS, "label": LABELS, "time": [1741946400, 1741946400123, 1741946400.5]})
    assert {record["time"] for record in found} == {"2025-03-14T10:00:00+00:00"}


@pytest.mark.parametrize(
    ("time", "cause"),
    [("03/04/2025", "its day or its month first")]
    + [
        (time, "is not a date")
        for time in (
            "1969-12-31",
            "0001-01-01T00:00+01:00",
            "9999-12-31",
            "10:30",
            "45730.5",
            "Mar 3 2025 10:00 CST",
            "1/13/2025 1:00 +9999",
        )
    ],
)
def test_a_time_that_is_unclear_is_left_out_with_one_warning(learn, caplog, time, cause):
    assert learn({"text": TEXTS, "label": LABELS, "time": [time] * 3}) == EXPECTED
    assert caplog.text.count(cause) == 1


@pytest.mark.parametrize(
    "cells",
    [("yes", "no", "maybe"), ("1", "0", "2"), ("x", "", "?"), ("", "", "flagged"), ("ja", "by post", "tak")],
)
def test_a_report_that_is_unclear_never_becomes_a_moderators_label(learn, cells):
    columns = {"text": TEXTS, "label": LABELS, "report": cells}
    assert learn(columns)[2]["error"].startswith(f"line 4: the report {cells[2]!r} is neither true nor false")
    assert learn(columns, report=True) == [record | {"report": True} for record in EXPECTED]
    assert learn(columns, labels="ignored") == [{"text": text} for text in TEXTS]


@pytest.mark.parametrize(
    "cells", [("1", "2", "3"), ("R-7", "", "R-9"), ("weekly",) * 3, ("no", "see page two", "late")]
)
def test_an_unrelated_column_called_report_is_ignored_with_one_warning(learn, caplog, cells):
    found = learn({"text": TEXTS, "label": LABELS, "report": cells})
    assert [{name: value for name, value in record.items() if value} for record in found] == EXPECTED
    assert caplog.text.count("the labels count as a moderator's") == 1


def test_a_blank_cell_is_no_value(learn, caplog):
    blanks = {"tenant": ["", " ", ""], "report": ["", " ", "NA"], "time": ["", " ", "NULL"]}
    assert (learn({"text": TEXTS, "label": LABELS, **blanks}), caplog.text) == (EXPECTED, "")


def test_tenants_that_differ_only_in_case_are_pointed_out(learn, caplog):
    caplog.set_level("INFO")
    learn({"text": TEXTS, "label": LABELS, "tenant": ["ann", "Ann", "bob"]})
    assert "'ann' and 'Ann' in 'tenant' count as different" in caplog.text


def test_they_are_not_taken_for_the_text_or_the_label(learn):
    assert learn({"id": ["m"], "label": ["ham"], "tenant": ["ann"]}) == [
        {"id": "m", "label": "ham", "tenant": "ann"}
    ]
    assert learn({"text": ["hi"], "report": [1]}, labels="optional") == [{"text": "hi"}]


def test_a_report_may_be_the_text(learn):
    assert learn({"n": [5, 6, 7], "report": TEXTS, "label": LABELS}) == EXPECTED
    assert learn({"report": ["hi"], "label": ["ham"]}) == [{"text": "hi", "label": "ham"}]


def test_they_leave_derived_ids_as_release_1_0_made_them(learn):
    columns = {"text": ["hi"], "label": ["ham"], "weight": [2]}
    more = {"tenant": ["ann"], "report": ["x"], "time": ["2025-03-03T10:00:00Z"]}
    found = [*learn(columns), *learn({**columns, **more}), *learn(columns, tenant="bob", report=True)]
    assert [record["id"] for record in found] == ["82360107227d10171d4d31df-1"] * 3


def test_they_stay_features_for_the_mixed_model(learn):
    [found] = learn({"tenant": ["ann"], "report": ["true"], "time": [5], "label": ["ham"]}, features=True)
    assert found.keys() == {"id", "features", "label"}
    assert found["features"] == {"tenant": "ann", "report": True, "time": 5}
