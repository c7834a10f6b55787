"""What is seen and what is hidden in HTML."""

import pytest

from streamnb.mail.parser import parse_mail
from tests.mail.mails import html
from tests.mail.pages import disagreements, generated, tab_in
from tests.programs import chromium


def read(source):
    return parse_mail(html(source))


@pytest.mark.parametrize(
    "source",
    [
        '<div style="DISPLAY : none !important; display:block">{}</div>',
        '<div style="display:/**/n&#111;ne"><p style="display:block">{}</p></div>',
        "<span style=visibility:hidden>{}</span>",
        '<span style="font-size:0">{}</span>',
        '<span style="font: bold 1px/2 Arial"><b style="font-size:120%">{}</b></span>',
        '<span style="font-size:.01em">{}</span>',
        '<span style="opacity:0.0">{}</span>',
        '<div style="max-height:0;overflow:hidden">{}</div>',
        '<div style="position:absolute;left:-9999px">{}</div>',
        "<p hidden>{}</p>",
        "<font color=FFFFFF>{}</font>",
        '<font color="white"><i>{}</i></font>',
        '<span style="color:rgb(254, 254, 250)">{}</span>',
        '<span style="color:rgba(0,0,0,0)">{}</span>',
        '<span style="color:transparent">{}</span>',
        '<table bgcolor="#123456"><tr><td><font color="#123457">{}</table>',
        '<div style="background:#000">{}</div>',
        '<style><!-- b, .x {{display:none}} --></style><p class="y X">{}</p>',
        "<style>/* a */ p#x {{font-size:0px}}</style><p id=x>{}</p>",
        "<style>u {{color:#fff}}</style><u>{}</u>",
        "<ul><li hidden>{}<li></ul>",
        "<style>.w .a {{display:none}}</style><div class=w><div><p class=a>{}</div></div>",
        "<style>div > [lang|=en]:not(.b) {{display:none}}</style><div><p lang=en-GB>{}</div>",
        "<style>@media screen and (min-width:600px) {{p ~ div {{opacity:0}}}}</style><div>{}</div>",
        "<style>:root {{--a:#fff}} u {{color:var(--a)}}</style><u>{}</u>",
        '<style>u {{display:none!important}}</style><u style="display:block">{}</u>',
        '<div style="position:absolute;clip:rect(0 0 0 0)">{}</div>',
        '<div style="transform:scale(0)">{}</div>',
        '<div style="text-indent:-9999px">{}</div>',
        "<details><p>{}</details>",
    ],
)
def test_hidden_text(source):
    document = read(f"<p>before</p>{source.format('the padding')}<p>after")
    assert (document.text, document.hidden) == ("before\nafter", "the padding")


@pytest.mark.parametrize(
    "source",
    [
        "<body bgcolor=black text=white>{}",
        '<table><tr><td style="background-color:navy"><font color=white>{}',
        '<table background="sky.gif"><tr><td><font color=white>{}',
        '<div style="background:#fff url(a.png);color:#fff">{}',
        '<div style="background:darkgreen;color:white">{}',
        '<div style="font-size:0"><div style="font-size:14px">{}',
        '<div style="visibility:hidden"><b style="visibility:visible">{}',
        '<font color=white><a href="http://a.example">{}',
        '<div style="border-color:#fff;x-display:none;height:0">{}',
        "<div color=white bgcolor=black>{}",
        "<style>@media print {{.x {{display:none}}}}</style><p class=x>{}",
        "<style>div td {{background:red}}</style><div><table><td style=color:#fff>{}",
        '<style>.x {{display:none}}</style><p class=x style="display:block">{}',
        "<p hidden><p>{}",
        "<table><tr><td hidden><td>{}",
        "<img hidden>{}",
        "<!-->{}<!-- -->",
        "<!-- a > b --!>{}",
        '<p title="a > b <!--">{}',
        "<title>a <!-- b</title><script>if (a<b) '</p>'</script >{}",
        "</html>{}",
        '<style>td{{background-color:#fff}}</style><table><td style="background:#036;color:#fff">{}',
        '<style>.col p{{font-size:14px}}</style><div style="font-size:0"><div class=col><p>{}',
        '<style media="print">.a{{display:none}}</style><div class=a>{}',
        "<style>#a{{display:block}} div.a{{display:none}}</style><div id=a class=a>{}",
        "<style>.w{{:is(b,i),div{{display:none}}}}</style><div>{}",
        "<style>.w .a, .a:hover{{display:none}}</style><div class=w></div><div class=a>{}",
    ],
)
def test_visible_text(source):
    document = read(source.format("the offer"))
    assert (document.text, document.hidden) == ("the offer", "")


def test_tags_and_hidden_letters_do_not_split_a_word():
    document = read('p<b>r</b><!-- x -->i<span style="font-size:0">qq</span>ze<br>now<table><td>a<td>b')
    assert (document.text, document.hidden) == ("prize\nnow\na b", "qq")


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (
            "own<blockquote>one <b>two</b><br>three<p>four</blockquote>own",
            "own\n> one two\n> three\n> four\nown",
        ),
        ("<blockquote>one<blockquote>two</blockquote>three", "> one\n> two\n> three"),
        ("<blockquote><table><tr><td>a<td>b<tr><td>c", "> a b\n> c"),
        ("<table><td>own<td><blockquote>one</blockquote><td>own<td>too", "own\n> one\nown too"),
        ("<blockquote><p>&nbsp;<p>one<p> <p>&#8203;<p>two<p>&nbsp;", "> one\n> two"),
        ("<blockquote>&nbsp;</blockquote>&gt;<br>own", ">\nown"),
        ("pr<blockquote style=display:inline>ize</blockquote>", "prize"),
        ("<style>p {color:red}</style><blockquote><p>one", "> one"),
    ],
)
def test_each_line_of_a_blockquote_is_quoted(source, text):
    assert read(source).text == text


def test_hidden_text_in_a_blockquote_is_not_quoted():
    document = read("<blockquote><p hidden>padding</p><p><font color=white>more</font> one")
    assert (document.text, document.hidden) == ("> one", "padding more")


def test_entities():
    source = (
        "&#112;&#x72ize &amp;lt; &euro;5&nbsp;&copy2 &#150; &#0;&#xD800;&#" + "9" * 5000 + "; a&b &no; 1 < 2"
    )
    assert read(source).text == "prize &lt; €5 ©2 – \ufffd\ufffd\ufffd a&b &no; 1 < 2"


def test_link_hosts():
    document = read(
        '<a href="HTTP://bank.example@Evil.example:81/a?b">x</a><img src=//cdn.example/p.gif>'
        '<a href=" &#104;ttps://evil.example/2"><a href="http://%77in.example?a@b">'
        '<form action="mailto:a@box.example"><a href="/here"><img src="cid:a@b"><a href="ht\ntp://cut.example">'
    )
    assert document.links == "evil.example cdn.example win.example box.example cut.example"


def test_a_link_has_its_redirectors_target_and_follows_the_base():
    document = read(
        '<base href="https://base.example/"><a href="here"></a>'
        '<a href="https://go.example/url?sa=D&amp;q=https%3A%2F%2Fprize.example%2Fx"></a>'
        '<meta http-equiv=refresh content="0; url=https://next.example">'
    )
    assert document.links == "base.example go.example prize.example next.example"


def test_markup_is_the_start_tags_in_order():
    document = read('<title>Hi</title><font\n  size=7 color="red">a</font><br/>')
    assert document.markup == 'title Hi font size=7 color="red" br/'


def test_padding_of_any_length_leaves_the_text_alone():
    padding = f'<div style="display:none">{"meeting agenda " * 5000}</div><!--{"x" * 100_000}-->'
    assert read(f"{padding}win a prize{padding}").text == "win a prize"


def test_more_distinct_tags_than_are_told_apart():
    source = "".join(f"<t{n} class=c{n}></t{n}>" for n in range(5000))
    assert read(f"<p>one{source}<p>two").text == "one\ntwo"


def test_the_text_is_what_chromium_shows_of_generated_pages():
    with tab_in(chromium()) as tab:
        compared = {seed: disagreements(tab, generated(seed)) for seed in range(60)}
    assert {seed: (missed, extra) for seed, (missed, extra, _) in compared.items() if missed or extra} == {}
    assert sum(shown for _, _, shown in compared.values()) > 500
