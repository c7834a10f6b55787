import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streamnb.errors import InputError

ROWS = [
    ("ham", "Lunch at noon, or later?"),
    ("spam", 'Win £100; reply "YES" now'),
    ("ham", "The café is closed today"),
]
EXPECTED = [{"text": text, "label": label} for label, text in ROWS]


def table(rows, header=("label", "text"), **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([header, *rows] if header else rows)
    return out.getvalue()


SCORE_FEATURES = {"features": True, "labels": "ignored"}
CLEAN = table(ROWS)
DIGITS = [(int(label == "spam"), text) for label, text in ROWS]
VARIANTS = {
    "clean": CLEAN,
    "no header": table(ROWS, None),
    "no header, text first": table([row[::-1] for row in ROWS], None),
    "tabs without quoting": "".join(f"{label}\t{text}\n" for label, text in ROWS),
    "tabs": table(ROWS, delimiter="\t"),
    "semicolons": table(ROWS, delimiter=";"),
    "bars": table(ROWS, delimiter="|"),
    "all quoted": table(ROWS, quoting=csv.QUOTE_ALL),
    "crlf": table(ROWS, lineterminator="\r\n"),
    "cr": table(ROWS, lineterminator="\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": table(ROWS, delimiter="\t").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "unfamiliar names": table([(*row, "", "") for row in ROWS], ("v1", "v2", "", "")),
    "names in capitals": table(DIGITS, (" CLASS ", "Content")),
    "a column called spam": table([row[::-1] for row in DIGITS], ("text", "spam")),
    "floats": table([(float(label), text) for label, text in DIGITS]),
    "index and two labels": table(
        [(i, *row, DIGITS[i][0]) for i, row in enumerate(ROWS)], ("", "label", "text", "label_num")
    ),
    "other columns": table([("Ann", "2024-01-31", *row) for row in ROWS], ("author", "date", "type", "body")),
    "title": "Exported messages,\n,\n" + CLEAN,
    "notes": "# Exported: 2024-01-31\n# By: Ann\n" + CLEAN,
    "a title with commas": "Exported by Ann, Monday, 3 March\n" + table(ROWS, delimiter=";"),
    "an index, and names in another language": table(
        [(i, *row) for i, row in enumerate(ROWS)], ("", "Kategorie", "Nachricht")
    ),
    "sep line": "sep=;\n" + table(ROWS, delimiter=";"),
    "blank rows": CLEAN.replace("\nspam", "\n\n  \n,\nspam") + ",\n\n",
    "spaces after commas": CLEAN.replace("am,", "am, ").replace("label,", "label, "),
    "joined files": table(ROWS[:1]) + table(ROWS[1:]),
    "unquoted commas": "label,text\n" + "".join(f"{label},{text}\n" for label, text in ROWS),
    "unquoted commas, no header": "".join(f"{label},{text}\n" for label, text in ROWS),
    "text in nameless columns": "v1,v2,,\n" + "".join(f"{label},{text},\n" for label, text in ROWS),
}


@pytest.mark.parametrize("name", ["a.csv", "messages"])
@pytest.mark.parametrize("labels", ["required", "optional"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_reads_the_same_however_it_was_saved(write, records, variant, labels, name):
    assert records(write(name, VARIANTS[variant]), labels=labels) == EXPECTED


@pytest.mark.parametrize("variant", VARIANTS)
def test_scoring_finds_the_same_texts(write, records, variant):
    assert records(write("a.csv", VARIANTS[variant]), labels="ignored") == [{"text": t} for _, t in ROWS]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    texts=st.lists(st.text('ab ,;|"\n\\é😀').map(str.strip).filter(bool), min_size=1),
    delimiter=st.sampled_from(",;\t"),
)
def test_what_the_csv_module_writes_is_read_back(write, records, texts, delimiter):
    path = write("a.csv", table([("ham", text) for text in texts], delimiter=delimiter))
    assert records(path) == [{"text": text, "label": "ham"} for text in texts]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("label,text\n", {}, []),
        ("label,text\n,\n;\n", {}, ["line 3: the row has only 1 of the table's 2 columns"]),
        ("text\n\0\n", {}, [{"text": "\0"}]),
        ("é", {}, [{"text": "é"}]),
        ("ham,1,5\n", {"text_column": "2"}, [{"text": "1", "label": "ham"}]),
        ("label,text\rspam,ham\n", {}, [{"text": "ham", "label": "spam"}]),
        ("id,label\n1,\n", {}, [{"id": "1"}]),
        (
            'text,label\nhi,\n"",\n" ",ham\n',
            {},
            [{"text": "hi"}, "line 4: the row has a label, but its text is empty"],
        ),
        ("label\ttext\nspam\t1,5\n", {"multiclass": True}, [{"text": "1,5", "label": "spam"}]),
        ("x;label\n1,5;ham\n", SCORE_FEATURES, [{"features": {"x": 1.5}}]),
        ("x,label\n,ham\n", SCORE_FEATURES, [{"features": {}}]),
    ],
)
def test_tables_with_next_to_nothing_in_them(write, records, content, options, expected):
    assert [r.get("error", r) for r in records(write("a.csv", content), **options)] == expected


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("text,text\nhi,ho\n", {}, "several columns could be the text"),
        ("label,label,text\nham,spam,hi\n", {}, "several columns could be the label"),
        ("label\nham\n", {}, "cannot tell which column is the text"),
        ("text\nhi\n", {"labels": "required"}, "cannot tell which column is the label"),
        ("x,x,label\n1,2,ham\n", {"features": True}, "several columns are called 'x'"),
        ('"ham,text\n', {}, "a quote that is never closed"),
        ("text,html,label\n,hi,ham\n ,ho,ham\n", {}, "'text' holds no text.*2 'html'.*--text-column"),
        ("a b,c d;e f\ng h,i j;k l\n", {}, "cannot tell what separates its columns: give --separator"),
    ],
)
def test_tables_that_cannot_be_read_name_the_cause(write, records, content, options, cause):
    with pytest.raises(InputError, match=cause):
        records(write("a.csv", content), **options)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Dadi 👩‍🎨 ✅ å£1.50", "utf-8"),
        ("Привет, как дела сегодня вечером", "cp1251"),
        ("今天的天气很好，我们去公园散步", "gbk"),
        ("こんにちは、お元気ですか", "cp932"),
    ],
)
def test_encodings(write, records, text, encoding):
    assert records(write("a.tsv", f"ham\t{text}\n".encode(encoding))) == [{"text": text, "label": "ham"}]


def test_a_row_in_another_encoding_far_down_names_the_flag(write, records):
    path = write("a.csv", ("label,text\n" + f"ham,{'a ' * 600}\n" * 2000 + "ham,café\n").encode("cp1252"))
    assert records(path)[-1]["error"].startswith("line 2002: the row is not in utf-8")
    assert records(path, encoding="cp1252")[-1]["text"] == "café"


@pytest.mark.parametrize("text", ["今天的天气很好", "Привет, как дела", "win £100 🎉"])
def test_one_row_in_another_encoding_does_not_garble_the_others(write, records, text):
    rows = f"ham\t{text}\n".encode() * 3
    found = records(write("a.tsv", rows + "ham\tcafé\n".encode("cp1252") + rows))
    assert found.pop(3)["error"].startswith("line 4: the row is not in utf-8")
    assert found == [{"text": text, "label": "ham"}] * 6


@pytest.mark.parametrize("encoding", ["klingon", "hex", "utf-16"])
def test_a_wrong_encoding_is_an_error(write, records, encoding):
    with pytest.raises(InputError, match="encoding"):
        records(write("a.csv", CLEAN), encoding=encoding)


def test_a_quote_that_is_never_closed_costs_one_row(write, records):
    found = records(write("a.csv", 'label,text\nham,"oops\nspam,win\nham,"a, b"\nham,"two\nlines"\nspam\n'))
    assert [r.get("text") or r["error"][:15] for r in found] == [
        "line 2: a quote",
        "win",
        "a, b",
        "two\nlines",
        "line 7: the row",
    ]


def test_tab_separated_texts_may_start_with_a_quote(write, records):
    texts = ['"Wen u miss', "plain", 'she said"', '"Hi" he said']
    assert [r["text"] for r in records(write("a", "".join(f"ham\t{t}\n" for t in texts)))] == texts


@pytest.mark.parametrize(
    ("rows", "multiclass"),
    [
        ([("ham", "text"), ("spam", "message")], False),
        ([("spma", "win a prize"), ("ham", "see you"), ("ham", "later on")], False),
        ([("sports", "the match was drawn"), ("news", "text")], True),
    ],
)
def test_a_first_row_is_not_mistaken_for_a_header(write, records, rows, multiclass):
    found = records(write("a", table(rows, None, delimiter="\t")), multiclass=multiclass)
    assert found == [{"text": text, "label": label} for label, text in rows]


def test_a_total_row_is_refused(write, records):
    found = records(write("a.csv", "id,text,class\na,hi there,0\nb,win,1\nTotal,,1\n"))
    assert found[-1] == {
        "type": "error",
        "id": "Total",
        "error": "line 4: the row has a label, but its text is empty",
    }


def test_a_total_row_does_not_take_the_label_of_all(write, records):
    found = records(write("a.csv", "id,text,weight\na,hi there,2\nTotal,,2\n"), label="ham")
    assert [r.get("label") or r["error"] for r in found] == [
        "ham",
        "line 3: the row has a label, but its text is empty",
    ]


def test_cells_that_would_shift_a_later_column_are_refused(write, records):
    [failure] = records(write("a.csv", "text,label\nhi, there,ham\n"))
    assert "line 2: the row has 3 cells, but the table has 2 columns" in failure["error"]


def test_columns_with_the_names_of_fields(write, records):
    path = write(
        "a.csv", "Comment ID,user_id,Subject,From,Body,source,weight,Label\nc1,u,Hi,a@b,text,s,2,ham\n"
    )
    fields = {"id": "c1", "text": "text", "subject": "Hi", "sender": "a@b", "source": "s", "weight": 2}
    assert records(path) == [{**fields, "label": "ham"}]


def test_labels_by_id(write, records):
    assert records(write("a.csv", "id,label\nm1,spam\n")) == [{"id": "m1", "label": "spam"}]


@pytest.mark.parametrize(
    ("content", "flag", "choice"),
    [
        ("label,before,after\nham,see you soon,see you later\n", "--text-column", {"text_column": "After"}),
        ("label,message,body\nham,see you soon,see you later\n", "--text-column", {"text_column": "3"}),
        ("ann,bob,text\n1,0,see you later\n0,0,hi\n", "--label-column", {"label_column": "bob"}),
    ],
)
def test_ambiguous_columns_are_listed_with_the_flag(write, records, content, flag, choice):
    path = write("a.csv", content)
    with pytest.raises(InputError, match=flag) as error:
        records(path, labels="required")
    assert all(name in str(error.value) for name in content.splitlines()[0].split(","))
    assert records(path, labels="required", **choice)[0] == {"text": "see you later", "label": "ham"}


def test_a_column_that_does_not_exist(write, records):
    with pytest.raises(InputError, match=r"no column is called 'body'.*1 'label', 2 'text'"):
        records(write("a.csv", CLEAN), text_column="body")


def test_other_labels_are_found_and_can_be_mapped(write, records):
    path = write("a.csv", "junk,win a prize now\nok,see you at lunch\nok,thanks for that\n")
    assert [r["label"] for r in records(path, labels="required")] == ["junk", "ok", "ok"]
    assert [r["label"] for r in records(path, label_map={"JUNK": "spam", "ok": "ham"})] == [
        "spam",
        "ham",
        "ham",
    ]
    digits = write("b.csv", "label,text\n1,fine\n-1,win\n")
    assert [r["label"] for r in records(digits, label_map={"1": "ham", "-1": "spam"})] == ["ham", "spam"]


def test_one_message_a_line(write, records):
    expected = [{"text": "Hi, you", "label": "ham"}, {"text": "well, well", "label": "ham"}]
    assert records(write("a.txt", "Hi, you\n\nwell, well\n"), format="lines", label="ham") == expected
    assert records(write("a.csv", 'text\nHi, you\n"well, well"\n'), label="ham") == expected


def test_a_table_without_a_readable_start_is_not_taken_for_an_empty_one(write, records):
    assert records(write("a.csv", "")) == records(write("a.csv", "\n,,\n")) == []
    for content in ("\n" * 2**21 + CLEAN, 'ham,"never closed\n'):
        with pytest.raises(InputError, match="no whole row"):
            records(write("a.csv", content))


@pytest.mark.parametrize("delimiter", ",;\t")
def test_texts_of_many_lines_do_not_hide_the_delimiter(write, records, delimiter):
    text = "\n".join(["well, well"] * 200)
    path = write("a.txt", table([("ham", text)] * 3, None, delimiter=delimiter))
    assert records(path) == [{"text": text, "label": "ham"}] * 3


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("text", ["Dear Ann, see you, bye", "Tom &amp; Ann; hello", "tea | coffee | milk"])
@pytest.mark.parametrize("rows", [1, 5])
def test_punctuation_in_every_text_is_not_the_separator(write, records, separator, text, rows):
    path = write("a.csv", table([("ham", text)] * rows, None, delimiter=separator))
    assert records(path) == [{"text": text, "label": "ham"}] * rows


def test_any_separator_can_be_named(write, records):
    assert records(write("a", table(ROWS, delimiter="^")), separator="^") == EXPECTED


@pytest.mark.parametrize("header", ["", "text\n", "My messages\ntext\n"])
def test_a_single_column_keeps_its_punctuation(write, records, header):
    texts = ["Hi, you", "see you there", "well; fine;", "one, two, three", "no more of that"]
    assert records(write("a.csv", header + "\n".join(texts))) == [{"text": text} for text in texts]
