import random

import numpy as np
import pytest

from streamnb import Filter
from streamnb.data.document import Document
from streamnb.features import kinds
from streamnb.features.extraction import extract
from streamnb.features.sketch import likeness, sketch
from streamnb.features.words import words
from streamnb.text.prose import read_all, read_one
from tests import synthetic
from tests.mail.mails import html, mail

QUOTES = [
    "> {}\n\n{}",
    "&gt; {}\n{}",
    "{1}\n>>> {0}\n{0}",
    '[QUOTE="eve, post: 12"]{}[/QUOTE]{}',
    '[quote:1a2b="[TAG]Ann"]{}[/quote:1a2b]{}',
    "[quote=ann][quote]{0}[/quote]{0}[/quote] {1}",
    '<blockquote class="q"><p>{}</p></blockquote><p>{}</p>',
]
MENTIONS = [
    "<@123456789>",
    "<@!12>",
    "<@U02AB3CDE|ann>",
    "<!here>",
    "<:pog:1234>",
    "<a:pog:1234>",
    ":party_cat:",
    ":+1:",
    "@小明",
]
MENTIONS += ["@ann", "@ann_lee@social.example", "@Иван", "/u/ann", "[user=7]@ann[/user]"]


def read(text):
    prose = read_one(Document(text))
    return " ".join(words(prose.own)), " ".join(words(prose.quoted))


@pytest.mark.parametrize(
    "word",
    [
        *(
            "fr**e**e",
            "**f**ree",
            "fr*e*e",
            "f*r*e*e*",
            "fr__e__e",
            "fr_e_e",
            "fr~~e~~e",
            "fr||e||e",
            "fr`e`e",
        ),
        *(
            "fr****ee",
            "fr<b></b>ee",
            "fr<I>e</I>e",
            'fr<span class="x"></span>ee',
            "fr<o:p hidden></o:p>ee",
            "fr<!-- x -->ee",
        ),
        *("fr[b][/b]ee", "fr[color=red]e[/color]e", "f[r](//a)ee", "fr&#101;e", "fr**<b>e</b>**e"),
    ],
)
def test_markup_inside_a_word_hides_nothing(word):
    assert read(f"get {word} cash") == ("get free cash", "")


@pytest.mark.parametrize(
    "text",
    [
        "snake_case",
        "buy*cheap*followers*for*nothing",
        "a<b and c>d",
        "[free] <cash>",
        "at 10:30:00 @5",
        "|free|cash| 10~20 2*3*4",
    ],
)
def test_what_only_looks_like_markup_stays_wording(text):
    assert read(text) == (" ".join(words(text)), "")


def test_a_tag_that_breaks_a_line_parts_words():
    assert read("one<br />two</p><p>three") == ("one two three", "")


@pytest.mark.parametrize("form", QUOTES)
def test_a_quotation_is_told_from_the_authors_words(form):
    own, quoted = read(form.format("win cash", "is this real?"))
    assert (own, set(quoted.split())) == ("is this real", {"win", "cash"})


@pytest.mark.parametrize(
    "text", ["> win cash", "[quote]win cash[/quote] ", "[quote]win cash", ">_< win cash", "> win cash\n."]
)
def test_without_other_words_or_an_end_it_is_no_quotation(text):
    assert read(text) == ("win cash", "")


@pytest.mark.parametrize("mention", MENTIONS)
def test_mentions_and_custom_emoji_are_not_wording(mention):
    assert sketch(Document(f"{mention} come and say hello {mention}")) == sketch(
        Document("come and say hello")
    )


@pytest.mark.parametrize(
    "form", ["hi @{}", "hi :{}:", "hi <:{}:12>", 'hi <a title="{} now">', "hi <!-- {} now -->"]
)
def test_what_is_taken_out_can_still_accuse(form):
    word = extract([Document("casino")]).features[0]
    assert (
        word & ~np.uint32(kinds.KIND) | kinds.UNTRUSTED in extract([Document(form.format("casino"))]).features
    )


@pytest.mark.parametrize(
    "form", ["<!--' {} -->", "[b={}]", "[x]({})", "[x](https://a.example/{})", '<a x="\' {}">', "<{0}></{0}>"]
)
def test_no_tag_hides_a_phrase(form):
    [prose] = read_all([Document("hi " + form.format("win-casino-cash"))]).values()
    assert "win casino cash" in " ".join(words(" ".join(prose.untrusted)))


@pytest.fixture(scope="module")
def trained():
    chance = random.Random(0)
    with Filter(None) as spam_filter:
        for label in ("spam", "ham") * 150:
            spam_filter.learn(synthetic.text(chance, label, 15), label)
        yield spam_filter


@pytest.mark.parametrize("form", [*QUOTES, mail("> {}\n\n{}", "To: a@example.org"), html(QUOTES[-1])])
def test_quoted_spam_is_held_and_is_no_copy(trained, form):
    chance = random.Random(1)
    spam, note = synthetic.text(chance, "spam", 60), synthetic.text(chance, "ham", 3)
    trained.learn(spam, "spam")
    quoting = form.format(spam, note) if isinstance(form, str) else form.decode().format(spam, note).encode()
    verdict = trained.score(quoting, explain=True)
    assert (verdict.action, verdict.decided_by) == ("review", "quote")
    assert sum(clue.contribution for clue in verdict.clues) == pytest.approx(verdict.score)


def test_a_quotation_is_like_the_same_quotation_only():
    text = "get five thousand real followers tonight and no password is needed"
    plain, one, other = (sketch(Document(t)) for t in (text, f"> {text}\nscam?", f"[quote]{text}[/quote]hm"))
    assert likeness(one, plain).item() < 0.1 < 0.7 < likeness(one, other).item()


def test_quoting_good_text_does_not_get_spam_accepted(trained):
    chance = random.Random(3)
    padding, spam = synthetic.text(chance, "ham", 60), synthetic.text(chance, "spam", 12)
    assert trained.score(spam).action == "reject"
    verdict = trained.score(f"> {padding}\n{spam}")
    assert (verdict.label, verdict.action, verdict.decided_by) == ("ham", "review", "passage")


def test_clues_point_into_the_text_as_it_was_written(trained):
    word = max(synthetic.text(random.Random(3), "spam", 5).split(), key=len)
    text = f"<p>hi</p> {word[:2]}**{word[2]}**{word[3:]}"
    [clue] = [clue for clue in trained.score(text, explain=True).clues if clue.text == word]
    assert (clue.field, clue.spans) == ("text", [(10, len(text))])


UNTAGGED = [mention for mention in MENTIONS if not read_one(Document(mention)).tags]


@pytest.fixture(scope="module")
def only_spam_mentions():
    chance = random.Random(0)
    with Filter(None) as spam_filter:
        for n in range(150):
            spam_filter.learn(f"@{n:x>9} {synthetic.text(chance, 'spam', 8)}", "spam")
            spam_filter.learn(synthetic.text(chance, "ham", 8), "ham")
        for n in range(30):
            spam_filter.learn(f"@{n:y>9} {synthetic.text(chance, 'ham', 8)}", "spam", tenant="club")
            spam_filter.learn(synthetic.text(chance, "ham", 8), "ham", tenant="club")
        for bare in ("<@123456789012345678>", "@bob", "@bob@spam.test"):
            spam_filter.learn(bare, "spam")
        yield spam_filter


@pytest.mark.parametrize("tenant", [None, "club"])
@pytest.mark.parametrize("mention", UNTAGGED)
def test_a_harmless_mention_does_not_move_the_score(only_spam_mentions, mention, tenant):
    scores = [only_spam_mentions.score(text, tenant=tenant).score for text in (f"{mention} hello", "hello")]
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize("text", [*UNTAGGED, "\u200b@ann", "@ann <@12> :+1:"])
def test_a_bare_mention_is_accepted_although_spam_had_others(only_spam_mentions, text):
    verdict = only_spam_mentions.score(text, sender="carl", explain=True)
    assert (verdict.action, verdict.clues[0].text) == ("accept", "it has no words")


def test_a_bare_mention_that_was_spam_is_not_accepted(only_spam_mentions):
    assert only_spam_mentions.score("@bob").action != "accept"


@pytest.mark.parametrize("field", ["subject", "sender"])
def test_bare_mentions_do_not_vouch_for_an_advert_beside_them(trained, field):
    chance = random.Random(4)
    advert, good = synthetic.text(chance, "spam", 8), synthetic.text(chance, "ham", 20)
    for text in (f"<@1|{good}>", " ".join(f"@{word}" for word in good.split())):
        assert trained.score(text, **{field: advert}).score >= trained.score("", **{field: advert}).score > 3
