"""On well-formed input, the parsers agree with the standard library's and with an HTML5 parser."""

from email.message import EmailMessage
from email.policy import SMTP
from html import escape
from html.entities import html5

from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from streamnb.mail.parser import parse_mail
from tests.mail.mails import html

words = st.lists(st.text("abcéß無料приз💰=_-.<&", min_size=1, max_size=12), min_size=1, max_size=12).map(
    " ".join
)


@given(
    st.lists(words, min_size=1, max_size=4), words, st.sampled_from(["8bit", "base64", "quoted-printable"])
)
def test_what_the_standard_library_writes_is_read_back(texts, subject, encoding):
    message = EmailMessage(SMTP)
    message["Subject"] = subject
    message.set_content("a decoy")
    message.add_alternative(escape(texts[0]), subtype="html", cte=encoding)
    for text in texts[1:]:
        message.add_attachment(text, disposition="inline", cte=encoding)
    document = parse_mail(message.as_bytes())
    assert document.text == "\n".join(texts)
    # The standard library may lose or add a space where it folds between encoded words.
    assert document.subject.replace(" ", "") == subject.replace(" ", "")


PIECES = [
    *"<b> </b> <div> </div> <p> <br/> <!-- --> --!> <! <? </ <a > < & ; = ' \" / - word é".split(),
    *"<script> </script> <style> </style> &amp &notit &#65 &#x41 href=".split(),
    " ",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), min_size=10, max_size=10))
def test_tag_soup_has_the_text_that_an_html5_parser_finds(sources):
    for source in sources:
        tree = LexborHTMLParser(f"<body>{source} ")
        tree.strip_tags(["script", "style"])
        assert "".join(parse_mail(html(f"{source} ")).text.split()) == "".join(tree.text().split()), source


def test_every_named_entity():
    for name, text in html5.items():
        assert parse_mail(html(f"[&{name}]")).text.split() == f"[{text[0]}]".split(), name
