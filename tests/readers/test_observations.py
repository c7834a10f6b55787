"""Weighted rows and rows of features, where equal rows each count."""

import pytest

from streamnb.errors import InputError

QUERIES = "体育\t1200\t足球比赛\n新闻\t35\t今天的天气\n体育\t7\t今天的天气\n体育\t7\t今天的天气\n"
WEIGHTED = {"multiclass": True, "labels": "required", "weight_column": "2"}
MIXED = {"multiclass": True, "labels": "required", "features": True, "label_column": "paid"}


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@pytest.mark.parametrize("header", ["", "channel\tfrequency\tquery\n", "频道\t频次\t查询词\n"])
def test_a_query_log(write, records, header, encoding):
    found = records(write("log", (header + QUERIES).encode(encoding)), **WEIGHTED)
    assert [f"{r['label']}\t{r['weight']:g}\t{r['text']}" for r in found] == QUERIES.splitlines()
    assert len({r["id"] for r in found}) == 4


def test_ids_survive_sorting_and_added_rows_but_differ_by_source(write, records):
    def ids(text, **more):
        return {r["id"] for r in records(write("log", text), **WEIGHTED, **more)}

    assert ids(QUERIES) < ids("财经\t1\t股票\n" + "\n".join(reversed(QUERIES.splitlines())))
    assert ids(QUERIES).isdisjoint(ids(QUERIES, source="tuesday"))


@pytest.mark.parametrize("cell", ["1200", "1200.0", "1.200E+03", "1,200", "1.200", "1 200", "１２００"])
def test_ways_to_write_a_weight(write, records, cell):
    assert records(write("a", f"label\tn\ttext\na\t{cell}\thi\n"), **WEIGHTED)[0]["weight"] == 1200


@pytest.mark.parametrize(("cell", "cause"), [("1.000", "could be 1 or 1000"), ("many", "not a number")])
def test_an_unclear_weight_is_refused(write, records, cell, cause):
    assert cause in records(write("a", f"label\tn\ttext\na\t{cell}\thi\n"), **WEIGHTED)[0]["error"]


def test_columns_are_features(write, records):
    path = write("a.csv", "zip,owner,weight,paid\n01234,TRUE,$70,yes\n01234,TRUE,$70,yes\n00501,?,NA,no\n")
    found = records(path, **MIXED)
    assert [r["features"] for r in found] == [{"zip": "01234", "owner": True, "weight": 70}] * 2 + [
        {"zip": "00501"}
    ]
    assert len({r["id"] for r in found}) == 3


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1.250", "3,125"], [1.5, 1250, 3.125]),
        (["1.5", "1,250", "-3.125"], [1.5, 1250, -3.125]),
        (["1.234,5", "12%", "2e3"], [1234.5, 0.12, 2000]),
        (["1,250", "3"], ["could be 1250 or 1.25", 3]),
        (["1", "2", "about 3"], [1, 2, "not a number"]),
    ],
)
def test_numbers(write, records, cells, values):
    found = records(write("a.csv", "x;paid\n" + "".join(f"{cell};no\n" for cell in cells)), **MIXED)
    for record, value in zip(found, values, strict=True):
        assert value in record["error"] if isinstance(value, str) else record["features"] == {"x": value}


def test_the_label_among_features_must_be_named(write, records):
    with pytest.raises(InputError, match=r"1 'owner', 2 'paid'.*--label-column"):
        records(write("a.csv", "owner,paid\nyes,no\n"), features=True, labels="required")


def test_a_single_row_to_score_keeps_its_header(write, records):
    path = write("a.csv", "owner,status,income\nno,married,120\n")
    expected = {"owner": "no", "status": "married", "income": 120}
    assert records(path, features=True, labels="ignored") == [{"features": expected}]


def test_categories_that_differ_only_in_case_are_pointed_out(write, records, caplog):
    caplog.set_level("INFO")
    records(write("a.csv", "status,paid\nsingle,no\nSingle,no\n"), **MIXED)
    assert "'single' and 'Single' in 'status' count as different" in caplog.text


def test_a_column_that_starts_far_down_is_still_numeric(write, records):
    assert records(write("a.csv", "x,paid\n" + ",no\n" * 600 + "5,no\n"), **MIXED)[-1]["features"] == {"x": 5}
