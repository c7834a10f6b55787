import base64
import hashlib
import random
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.data.document import Document, clip
from streamnb.features import kinds
from streamnb.features.extraction import FEATURE_VERSION, column_texts, extract, locate
from streamnb.features.words import words
from streamnb.text import characters
from streamnb.text.links import top_level_domains
from tests import synthetic
from tests.features import reference
from tests.features.fuzz import fuzz
from tests.text import make_characters

PIECES = [
    "a",
    "Win",
    "99",
    " ",
    "\n",
    "!",
    "é",
    "ß",
    "ﬃ",
    "免",
    "費",
    "я",
    "р",
    "🎉",
    "\u200b",
    "£",
    "Ab3d" * 13,
    "=",
    "สวัสดี",
]
LINKS = [" http://u:p@a.example.com:80/x ", " www.example.org. "]
texts = st.lists(st.sampled_from(PIECES + LINKS), max_size=60).map("".join)


def features(text, among=None, **fields):
    found = extract([Document(text, **fields)])[0].tolist()
    return {feature for feature in found if among is None or feature & kinds.KIND in among}


@given(
    st.lists(
        st.builds(
            Document,
            text=texts,
            subject=texts,
            sender=texts,
            headers=texts,
            hidden=texts,
            links=st.sampled_from(["", "example.com cdn.example.net"]),
            features=st.none() | st.just({"age": 31.0, "job": "chef"}),
        ),
        max_size=4,
    ),
    st.booleans(),
)
def test_the_kernels_agree_with_plain_python(documents, short_grams):
    found, bounds, *_ = extract(documents, short_grams=short_grams)
    for i, document in enumerate(documents):
        assert found[bounds[i] : bounds[i + 1]].tolist() == reference.features(document, short_grams)


def test_they_agree_on_a_text_past_every_limit():
    document = Document(clip(synthetic.text(random.Random(0), "ham", 3000)))
    assert extract([document])[0].tolist() == reference.features(document)


@given(st.text(max_size=200) | texts, st.text(max_size=20))
def test_any_text_gives_the_same_features_with_spans_that_lie_in_it(text, subject):
    document = Document(text, subject)
    found, fields, starts, ends = locate(document)
    assert found.tolist() == extract([document])[0].tolist()
    for field, start, end in zip(fields, starts, ends, strict=True):
        assert 0 <= start <= end <= len(column_texts(document)[field])


@pytest.mark.parametrize("unit", ["ﬃ", "免", "www.", "://a.", "🎉", "a.", "@a ", "ﬃ\n>"])
def test_the_densest_texts_fit_the_room_that_the_kernels_allow(unit):
    document = Document(unit * 2000, unit * 300, links=(unit + " ") * 1000)
    found = extract([document], short_grams=True)[0]
    assert found.tolist() == reference.features(document, short_grams=True)


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("pri\u2062ze", "prize"),
        ("p\u00adr\u200di\ufe0fz\U000e0041e", "prize"),
        ("ᴠᴇʀɪғʏ", "verify"),
        ("pаypal", "paypal"),
        ("ｆｒｅｅ 𝐜𝐚𝐬𝐡 ⓝⓞⓦ", "free cash now"),
        ("🅵🆁🅴🅴 🅒🅐🅢🅗 ⒩⒪⒲ ᶠʳᵉᵉ", "free cash now free"),
        ("🇫\u200b🇷\u200b🇪\u200b🇪 f⃝r⃝e⃝e⃝ f̶r̶e̶e̶", "free free free"),
        ("ᏒᏋᏋᏝ ᖇᕮᕮ", "reel ree"),
        ("пpивeт", "привет"),
        ("w i n  c a s h  n o w", "win cash now"),
        ("get f.r.e.e c.a.s.h", "get free cash"),
        ("get f - r - e - e cash", "get free cash"),
        ("д е н ь г и  т у т", "деньги тут"),
        ("fr33 m0n3y 4nd pr1z3s", "free money and prizes"),
        ("buy v1@gra today with us", "buy viagra today with us"),
        ("\u202ewon hsac niw\u202c", "win cash now"),
        ("win \u202ehsac\u202c now", "win cash now"),
    ],
)
def test_a_disguise_adds_only_a_sign_of_the_trick(disguised, plain):
    assert words(disguised) == plain.split()
    assert {feature & kinds.KIND for feature in features(disguised) - features(plain)} == {kinds.TRAIT}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Сор у реки, а ОСА рядом", ["сор", "у", "реки", "а", "оса", "рядом"]),
        ("купил iPhone", ["купил", "iphone"]),
        ("STRASSE Straße vïágrä cafe\u0301", ["strasse", "strasse", "viagra", "cafe"]),
        ("免费领取iPhone15", ["免", "费", "领", "取", "iphone15"]),
        ("무료 쿠폰", ["무료", "쿠폰"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("Đà Nẵng Łódź Καλημέρα مُحَمَّد שָׁלוֹם ١٢ ❸", "da nang lodz καλημερα محمد שלום 12 3".split()),
        ("ꓝꓣꓰꓰ ᖴᖇEE \U0001ccdb\U0001cce7\U0001ccda\U0001ccda", ["free"] * 3),
        ("", []),
        ("the U.S.A. sold 1 2 3 4 mp3 for £100", "the u s a sold 1 2 3 4 mp3 for £ 100".split()),
        ("see paypa1.com or b0ok.example", "see paypa1 com or b0ok example".split()),
        ("\u202bשלום עולם\u202c", ["שלום", "עולם"]),
        ("\u2067مرحبا بكم\u2069 hello", ["مرحبا", "بكم", "hello"]),
    ],
)
def test_words_keep_their_meaning(text, expected):
    assert words(text) == expected


def test_a_link_gives_its_host_and_parent_domains_however_it_is_written():
    hosts = features("", [kinds.HOST], links="pay.evil.example")
    assert len(hosts) == 3
    assert features("see HTTPS://Pay.Evil.example:8443/login", [kinds.HOST]) == hosts
    assert features("", [kinds.HOST], subject="pay.evil.example!") == hosts
    assert features("bücher.example", [kinds.HOST]) == features("xn--bcher-kva.example", [kinds.HOST])
    assert features("(www.pay.evil.example.)", [kinds.HOST]) > hosts


@pytest.mark.parametrize(
    "link",
    [
        "https://bank.example@evil.example/x",
        "https://ev%69l.example/x",
        "https://bank.example/url?q=https%3A%2F%2Fevil.example%2Fx",
        "www.bank.example/go/aHR0cHM6Ly9ldmlsLmV4YW1wbGUv",
    ],
)
def test_a_disguised_link_gives_the_host_that_it_reaches_and_no_word_that_could_vouch(link):
    hosts = {
        host & ~kinds.KIND | kinds.UNTRUSTED for host in features("", [kinds.HOST], links="evil.example")
    }
    assert hosts <= features(f"see {link} now")
    assert not features(f"see {link} now") & features("bank", [kinds.WORD])


@pytest.mark.parametrize(
    "tag", ["***SPAM*** ", "[Spam 7.3]", "{Possible spam?} [JUNK] ", "[SPAM - score: 9/5] "]
)
def test_a_filters_tag_on_the_subject_gives_no_features(tag):
    assert features("hi", subject=f"{tag}your order") == features("hi", subject="your order")
    assert features("hi", subject="[spam pills] your order") != features("hi", subject="your order")


def test_odd_texts_fold_and_hash_within_their_arrays():
    fuzz(300)


def test_ciphertext_gives_no_features_of_its_own():
    def armoured(seed):
        data = random.Random(seed).randbytes(1000 + seed)
        body = base64.encodebytes(data).decode() + "=" + base64.b64encode(data[:3]).decode()
        return f"-----BEGIN PGP MESSAGE-----\n\n{body}\n-----END PGP MESSAGE-----"

    assert all(features(armoured(seed)) == features(armoured(0)) for seed in range(1, 60))


@pytest.mark.skipif(
    unicodedata.unidata_version != make_characters.UNICODE_VERSION,
    reason="this Python has other Unicode data",
)
def test_the_character_table_is_what_its_generator_writes():
    assert (make_characters.build() == characters.table()).all()


def test_features_are_frozen():
    """Stored steps belong to these exact features. If this fails, raise FEATURE_VERSION."""
    document = Document(
        "".join(PIECES + LINKS), "Re: 你好", "a@b", "x: y", "a href", "h.example", "image/png", "shh"
    )
    frozen = hashlib.sha256(
        characters.table().tobytes()
        + " ".join(sorted(top_level_domains())).encode()
        + extract([document], short_grams=True)[0].tobytes()
    ).hexdigest()
    assert (FEATURE_VERSION, frozen[:16]) == (3, "31eec11055de1044")
