import itertools
import string

import pytest

from streamnb import Filter
from streamnb.data.document import TEXT_CHARS, Document
from streamnb.data.records import Record
from streamnb.intake.content import document_of, id_of
from streamnb.text import links
from streamnb.text.prose import MANY_LINKS, links_of
from tests.mail.mails import html, mail
from tests.text.fuzz import fuzz

LONG = "good words " * 700


def found(text):
    return [link.host + link.path for link in links_of(Document(text))]


@pytest.mark.parametrize("link", ["https://prize.example", "prize.example", "https://prize.example/a_b?c=1"])
@pytest.mark.parametrize(
    "form",
    [
        *("**{}**", "||{}||", "__{}__", "~~{}~~", "`{}`", "[here]({})", "[{0}]({0})", "<{}>", "<{}|here>"),
        *(
            "[url]{}[/url]",
            "[url={}]here[/url]",
            '[URL="{}"]here[/URL]',
            '<a href="{}">here</a>',
            "({}).",
            "«{}»",
        ),
        *(
            "请看{}，谢谢",
            "照片在{}里面",
            "见{}。Thanks",
            "ここ{}です",
            "{}에서",
            "смотри{}",
            "ดูที่{}นะ",
            "و{}،",
        ),
        *("🎁{}🎁", "see...{}...now", "> {}\n\nwhat is this?", "{}\u200f"),
    ],
)
def test_a_link_is_found_inside_markup_and_beside_any_script(form, link):
    assert link.removeprefix("https://") in found(form.format(link))


@pytest.mark.parametrize("mark", string.punctuation.replace("@", "") + "…—“”、！¿🇺")
def test_no_mark_hides_a_host(mark):
    for link in ("https://prize.example", "prize.example"):
        assert "prize.example" in [one.host for one in links_of(Document(f"see {mark}{link}{mark} now"))]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "pri**z**e.example",
            "pri<b></b>ze.example",
            "prize&#46;example",
            "pri\u200bze.example",
            "prize[.]example",
        ),
        *(
            "prize(dot)example",
            "hxxps://prize.example",
            "ｐｒｉｚｅ．ｅｘａｍｐｌｅ",
            "ᴘʀɪᴢᴇ.example",
            "рrize.example",
        ),
        *(
            "prize。example",
            "prize.example.Thanks",
            "https://prize.example**@ann",
            "https://a.example/x请看prize.example",
        ),
        *(
            "a.example和prize.example",
            "mailto:ann@prize.example",
            "[https://a.example](https://prize.example)",
        ),
    ],
)
def test_a_link_is_found_as_a_reader_would_type_it(text):
    assert "prize.example" in found(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("notes.txt, v3.11, 1.2.3, e.g. 249.00, ok.then, ann.li@example.org", []),
        ("https://prize.example.org, my-prize.example", ["prize.example.org", "my-prize.example"]),
        ("https://a.example/prize.example/x_(y).", ["a.example/prize.example/x_(y)"]),
        ("https://good.example:1@prize.example/", ["prize.example"]),
        ("Bücher.example https://xn--bcher-kva.example", ["xn--bcher-kva.example"]),
        ("请看https://例子.中国，例子.中国里", ["xn--fsqu00a.xn--fiqs8s"]),
        ("访问888.com 192.0.2.1:80/x www.intra.corp", ["888.com", "192.0.2.1/x", "www.intra.corp"]),
        ("http://0x7f000001 http://[::1]/ shop.co.za", ["127.0.0.1", "[::1]", "shop.co.za"]),
    ],
)
def test_nothing_else_is_a_link(text, expected):
    assert found(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        *("**prize**.example", "prize.**example**", "||prize||.example", r"[x](https://prize\.example)"),
        *("1\ufe0f\u20e3prize.example", "https://prize.example和a.example", "@prize.example/x"),
    ],
)
def test_marks_around_a_dot_hide_no_host(text):
    assert "prize.example" in [link.host for link in links_of(Document(text))]


@pytest.mark.parametrize(
    "text",
    [
        *("<b>https://good.example</b>thanks", "https://good.example/x cc @ann.bsky.social or ann_@mail.com"),
        *("https://good.example#readme.md", "https://good.example/отчет2020год.zip"),
        "a " * 2990 + "https://good.example/x " + "b " * 3000,
        "a " * 4000 + "https://good.example/ab " + "b " * 993,
    ],
    ids=range(6),
)
def test_an_honest_link_brings_no_other_host(text):
    assert {link.host for link in links_of(document_of(Record(text=text)))} == {"good.example"}


def test_a_host_with_a_scheme_starts_where_a_browser_says():
    assert "prize.example" not in found("https://мойprize.example https://日本prize.example")


def test_a_lookalike_also_leads_where_a_browser_would_go():
    assert {"good.example", "xn--ood-dub.example"} <= set(found("https://ɢood.example"))


@pytest.mark.parametrize(
    ("text", "places"),
    [("İZMİR.EV", []), ("İİ.c", []), ("İstanbul.example/indirim", ["xn--istanbul-o0e.example/indirim"])],
)
def test_a_capital_that_is_longer_in_lower_case_does_not_move_a_link(text, places):
    assert [link.host + link.path for link in links_of(Document(text))] == places


def test_links_inside_each_others_paths_are_not_each_read_to_the_end():
    text = "http://a.example-x/" * 400
    written = links.links_in([text])[0][0]
    assert {link.host for link in written} == {"a.example", "a.example-x"}
    assert len(text) - 30 < len(written[0].leads_to[0].path)
    assert max(len(link.leads_to[0].path) for link in written[1:]) == 100


@pytest.mark.parametrize("form", [str, mail, html])
@pytest.mark.parametrize("before", [LONG, LONG[:5990] + " ", LONG * 200], ids=["middle", "at the cut", "far"])
def test_a_link_in_the_part_that_is_not_kept_counts(form, before):
    content = form(f"{before}https://prize.example/x {LONG}")
    with Filter(None) as spam_filter:
        spam_filter.rule("deny", host="prize.example")
        assert spam_filter.score(content, id="m").action == "reject"
        assert [match.id for match in spam_filter.search("prize.example/x")] == ["m"]


def test_a_pages_links_keep_their_paths():
    document = document_of(
        Record(raw=html("<a href=//a.example/x>1<a href=//a.example/y>2<a href=//b.example>3"))
    )
    assert [link.host + link.path for link in links_of(document)] == [
        "a.example/x",
        "a.example/y",
        "b.example",
    ]


@pytest.mark.parametrize("decoy", ["host{}.example", "a.example/{:0200}"])
def test_links_cannot_push_one_out_unseen(decoy):
    decoys = " ".join(map(decoy.format, range(6000)))
    document = document_of(Record(text=f"{LONG}{decoys} prize.example {LONG}"))
    assert document.limit == MANY_LINKS and len(document.text) <= TEXT_CHARS


def test_lost_links_change_the_version_but_not_how_an_id_is_derived():
    one, other = (Record(text=f"{LONG}{host}.example {LONG}") for host in "ab")
    assert document_of(one).version() != document_of(other).version()
    assert id_of(one, document_of(one)) == id_of(one, Document(document_of(one).text))


def test_the_densest_texts_fit_the_room_that_the_kernel_allows():
    for pair in itertools.product(".，。:/a)t ", repeat=2):
        assert found("".join(pair) * 100) == []


def test_odd_texts_are_read_without_an_error():
    fuzz(3000)
