import gzip
import mailbox
import os
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.readers import mail as mail_reader
from streamnb.readers import read
from streamnb.readers.mail import read_mbox

ENVELOPE = b"From ann@example.org Tue Jan  1 00:00:00 2002\n"


def mail(number, body=b"hello\n"):
    return b"From: ann@example.org\nSubject: %d\n\n%s" % (number, body)


def raws(found):
    return [record.get("raw_b64") or record["error"] for record in found]


@pytest.mark.parametrize("name", ["a.eml", "a.EML", "a.txt", "0001"])
def test_a_single_mail(write, records, name):
    assert raws(records(write(name, mail(1)))) == [mail(1)]


def test_an_mbox_of_the_standard_library(tmp_path, records):
    mails = [mail(1, b"From here on\n\nFrom there\n"), mail(2), mail(3, b"ends with a blank line\n\n")]
    box = mailbox.mbox(tmp_path / "Inbox")
    for raw in mails:
        box.add(raw)
    box.close()
    assert raws(records(tmp_path / "Inbox")) == mails


@pytest.mark.parametrize("envelope", [ENVELOPE, b"From - \n", b"From ann@example.org\n"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_an_unescaped_from_does_not_split_a_mail(write, records, envelope, line_end):
    mails = [mail(1, b"a film:\n\nFrom Russia with love\nYear: 1963\n"), mail(2)]
    content = b"".join(envelope + raw + b"\n" for raw in mails).replace(b"\n", line_end)
    assert raws(records(write("box.gz", gzip.compress(content)))) == [
        m.replace(b"\n", line_end) for m in mails
    ]


@given(st.integers(1, 200))
def test_an_mbox_does_not_depend_on_where_chunks_end(size):
    mails = [mail(n, b"words\n" * 40 * n) for n in range(4)]
    content = b"".join(ENVELOPE + raw + b"\n" for raw in mails)
    chunks = [content[i : i + size] for i in range(0, len(content), size)]
    assert [found.record.raw for found in read_mbox(chunks, "")] == mails


def test_many_escaped_lines_take_little_memory():
    content = ENVELOPE + mail(1, b">From x\n" * 2**17)
    tracemalloc.start()
    [found] = read_mbox([content], "")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found.record.raw == mail(1, b"From x\n" * 2**17)
    assert peak < 8 * len(content)


def test_a_mail_over_the_limit_costs_only_itself(write, records, monkeypatch):
    monkeypatch.setattr(mail_reader, "MAX_MESSAGE_BYTES", 1000)
    huge = mail(2, b"words\n" * 500_000)
    box = write("box", b"".join(ENVELOPE + raw + b"\n" for raw in (mail(1), huge, mail(3))))
    first, second, third = raws(records(box))
    assert (first, third) == (mail(1), mail(3))
    assert second.startswith("message 2: the mail is larger than the limit")
    assert "larger than the limit" in raws(records(write("a.eml", huge)))[0]


def test_a_maildir_is_read_in_order_without_its_other_mailboxes(write, records, tmp_path):
    write("box/cur/10.host:2,S", mail(10))
    write("box/new/9.host", mail(9))
    write("box/cur/11.host:2,", gzip.compress(mail(11)))
    for left_out in (
        "tmp/1.host",
        "cur/2.host:2,ST",
        ".Junk/cur/3.host",
        "Junk/cur/4.host",
        "dovecot-uidlist",
    ):
        write(f"box/{left_out}", mail(0))
    assert raws(records(tmp_path / "box")) == [mail(9), mail(10), mail(11)]
    assert raws(records(tmp_path / "box/cur")) == [mail(10), mail(11)]
    assert raws(records(tmp_path / "box/.Junk")) == [mail(0)]


def test_a_folder_skips_what_is_not_a_message_and_says_so(write, records, tmp_path, caplog):
    write("a/2.eml", mail(2))
    write("a/10", mail(10))
    write("a/deeper/x.csv", "label,text\nham,hi\n")
    write("a/LICENSE", "Permission is granted\n")
    write("a/.DS_Store", b"\0\0")
    (tmp_path / "a/loop").symlink_to(tmp_path / "a")
    os.mkfifo(tmp_path / "a/pipe")
    assert records(tmp_path / "a") == [
        {"raw_b64": mail(2)},
        {"raw_b64": mail(10)},
        {"text": "hi", "label": "ham"},
    ]
    assert "LICENSE: skipped" in caplog.text


def test_a_mail_that_is_empty_or_moved_away_is_one_failure(write, tmp_path):
    write("box/cur/1", b"")
    moved = write("box/cur/2", mail(2))
    write(os.fsdecode(b"box/cur/3\xff"), mail(3))
    batches = read([str(tmp_path / "box")])
    (tmp_path / moved).unlink()
    [batch] = batches
    assert batch.records[0].error.endswith("cur/1: the mail is empty")
    assert batch.records[1].error.endswith("cur/2: No such file or directory")
    assert batch.records[2].raw == mail(3)
    assert batch.where(2).endswith("cur/3\ufffd")
