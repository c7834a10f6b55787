"""What other programs write: read right, or refused with the cause. All samples are synthetic."""

import json

import pytest

from streamnb.errors import InputError
from tests.command import lines, streamnb

TEXTS = ["Hi, are we on for tonight?", "Yes, at eight, I think", "Bring the keys, please"]
HAM = {"labels": "required", "label": "ham"}
EXPECTED = [{"text": text, "label": "ham"} for text in TEXTS]


def each(pattern):
    return "".join(pattern.format(n=n, text=text) + "\n" for n, text in enumerate(TEXTS))


@pytest.mark.parametrize("name", ["a.xml", "a.csv", "a.json"])
@pytest.mark.parametrize(
    "content",
    [
        '<?xml version="1.0"?>\n<rss>\n' + each("\t\t<wp:comment_content>{text}</wp:comment_content>"),
        '<smses count="3">\n' + each('\t<sms address="55501{n}" body="{text}" />'),
        '<rss version="2.0"><channel>' + each("<item><title>{text}</title></item>"),
        "<!DOCTYPE html>\n<html>\n" + each('<div class="text">{text}</div>'),
        each("<p>{text}</p>").encode("utf-16"),
    ],
)
def test_markup_is_refused_whatever_its_name(write, records, name, content):
    with pytest.raises(InputError, match="XML or HTML"):
        records(write(name, content), text_column="1", **HAM)


@pytest.mark.parametrize(
    "content",
    [
        each("3/14/25, 10:0{n} - Ann: {text}"),
        each("3/14/25, 10:0{n}\u202fPM - Ann: {text}"),
        each("2025/3/14 下午3:0{n} - Ann: {text}"),
        each("\u200e[14.03.25, 10:0{n}:00] Ann: {text}"),
        each("[10:0{n}] <ann> {text}"),
        each("<ann> {text}"),
        "--- Log opened Fri Mar 14\n" + each("10:0{n} < ann> {text}"),
        "**** BEGIN LOGGING\n\n" + each("Mar 14 10:0{n}:00 <ann>\t{text}"),
        "====\nGuild: Club\nChannel: general\n====\n\n" + each("[3/14/2025 10:0{n} AM] ann\n{text}\n"),
    ],
)
def test_a_chat_log_is_refused(write, records, content):
    with pytest.raises(InputError, match="chat log"):
        records(write("chat.txt", content), **HAM)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.txt", each("2025-03-14 10:0{n}:00\tann\t{text}")),
        ("a.csv", "AuthorID,Author,Date,Content,Reactions\n" + each('"7","ann","2025-03-14","{text}",""')),
        ("a.json", json.dumps([{"type": "message", "text": text, "ts": "1700000000.1"} for text in TEXTS])),
    ],
)
def test_a_chat_in_columns_or_records_is_read(write, records, name, content):
    assert records(write(name, content), **HAM) == EXPECTED


@pytest.mark.parametrize("text", ["<b>win</b> now", "meet at 10:30 - or later", "see this\n[10:00] <ann> hi"])
def test_a_table_may_hold_markup_and_chats(write, records, text):
    assert records(write("a.csv", f'"{text}",spam\n')) == [{"text": text, "label": "spam"}]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("about", [{"name": "Club", "id": 77}, {"guild": {"id": "1"}}])
def test_a_whole_chat_in_one_object_is_not_one_message(write, records, about, indent):
    chat = about | {"messages": [{"id": n, "text": text} for n, text in enumerate(TEXTS)]}
    for options in ({}, {"text_column": "messages[].text"}):
        with pytest.raises(InputError, match=r"'messages\[\].text'.*jq '.messages\[\]'"):
            records(write("result.json", json.dumps(chat, indent=indent)), **HAM, **options)


@pytest.mark.parametrize("beside", [{}, {"sender": "ann"}, {"subject": "Hi"}, {"id": 1}])
@pytest.mark.parametrize("path", ["body", "comment", "selftext", "content.rendered", "snippet.textDisplay"])
def test_a_text_under_another_key_must_be_named(write, records, path, beside):
    outer, _, inner = path.partition(".")
    rows = [{outer: {inner: text} if inner else text, **beside} for text in TEXTS]
    file = write("a.jsonl", lines(rows))
    for options in (HAM, {"labels": "ignored"}):
        with pytest.raises(InputError, match=f"no text. The keys are '{path}'.*--text-column"):
            records(file, **options)
    assert records(file, text_column=path) == [{"text": text, **beside} for text in TEXTS]


def test_texts_that_are_all_empty_stop_the_command_even_on_a_pipe(db):
    rows = lines({"id": n, "text": " ", "label": "ham"} for n in range(3))
    done = streamnb("learn", "--db", db, "--memory", 1, "-", input=rows, status=2)
    assert b"The keys are 'id', 'text', 'label'" in done.stderr


def test_one_record_with_its_text_elsewhere_is_refused_but_an_empty_one_is_not(write, records):
    rows = [{"text": "hi"}, {"sender": "ann", "body": "ho"}, {"text": ""}]
    first, failure, last = records(write("a.jsonl", lines(rows)))
    assert failure["error"].startswith("line 2: the record has no text. The keys are 'sender', 'body'")
    assert [first, last] == rows[::2]


@pytest.mark.parametrize(
    "row",
    [
        {"id": "m1", "label": "ham"},
        {"id": "m1", "forget": True},
        {"subject": "only this", "label": "ham"},
        {"rule": {"action": "deny", "host": "bad.example"}},
        {"id": "m1", "text": "", "label": "ham", "labelled_at": "2025-03-14T10:00:00Z"},
    ],
)
def test_some_records_need_no_text(write, records, caplog, row):
    assert records(write("a.jsonl", lines([row | {"message_id": "7"}])), labels="required") == [row]
    assert not caplog.text


def test_a_label_by_id_may_have_a_note(write, records, caplog):
    row = {"id": "m1", "label": "ham"}
    assert records(write("a.jsonl", lines([row | {"reason": "she is a member"}]))) == [row]
    assert "line 1, with 'reason': taken for a label by id" in caplog.text


def test_the_other_options_name_keys_too(write, records, caplog):
    rows = [{"key": 5, "body": "hi \ud83d", "is": {"junk": "1"}, "n": "2"}, {"text": "ho"}]
    options = {"id_column": "key", "text_column": "body", "label_column": "is.junk", "weight_column": "n"}
    found = records(write("a.json", json.dumps(rows)), **options)
    assert found == [{"id": 5, "text": "hi \ufffd", "label": "1", "weight": 2}, {"text": "ho"}]
    assert caplog.messages == ["record 2: read by its own text, as it has no key 'body'"]


@pytest.mark.parametrize("time", [1741946400, "1741946400", "1741946400123", "1741946400.5"])
def test_a_weight_and_a_time_may_be_in_quotes(write, records, time):
    found = records(write("a.jsonl", lines([{"text": "hi", "weight": "2", "time": time}])))
    assert found == [{"text": "hi", "weight": 2, "time": "2025-03-14T10:00:00+00:00"}]


@pytest.mark.parametrize("wrong", [{"weight": "many"}, {"weight": "NaN"}, {"auto": "1"}, {"forget": "true"}])
def test_nothing_else_in_quotes_changes_its_type(write, records, wrong):
    [failure] = records(write("a.jsonl", lines([{"id": "m", "text": "hi"} | wrong])))
    assert (failure["id"], min(wrong) in failure["error"]) == ("m", True)


@pytest.mark.parametrize(
    ("given", "more", "expected"),
    [
        (["70", "1.5"], {}, [70, 1.5]),
        (["70", 3], {}, [70, 3]),
        (["10115", "01234"], {}, ["10115", "01234"]),
        (["1.5", "2"], {"labelled_at": "2025-03-14T10:00:00Z"}, ["1.5", "2"]),
    ],
)
def test_a_feature_in_quotes_is_a_number_unless_it_may_be_a_code(
    write, records, caplog, given, more, expected
):
    found = records(write("a.jsonl", lines({"features": {"x": value}, **more} for value in given)))
    assert [record["features"]["x"] for record in found] == expected
    assert ("taken for a category" in caplog.text) == ("10115" in given)
