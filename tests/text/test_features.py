import base64
import hashlib
import random
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.text import characters, kinds, make_characters
from streamnb.text.document import Document, clip
from streamnb.text.features import FEATURE_VERSION, extract, field_texts, locate
from streamnb.text.folding import Folded
from streamnb.text.hashing import locate_all
from streamnb.text.words import words
from tests import synthetic
from tests.text import reference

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
    found, bounds = extract(documents, short_grams=short_grams)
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
        assert 0 <= start <= end <= len(field_texts(document)[field])


@pytest.mark.parametrize("unit", ["ﬃ", "免", "www.", "://a.", "🎉", "a."])
def test_the_densest_texts_fit_the_room_that_the_kernels_allow(unit):
    document = Document(unit * 2000, unit * 300, links=(unit + " ") * 1000)
    folded = Folded(field_texts(document))
    assert len(locate_all(folded.chars, folded.bounds, True)[0]) < 10 * folded.bounds[-1]


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("pri\u2062ze", "prize"),
        ("p\u00adr\u200di\ufe0fz\U000e0041e", "prize"),
        ("ᴠᴇʀɪғʏ", "verify"),
        ("pаypal", "paypal"),
        ("ｆｒｅｅ 𝐜𝐚𝐬𝐡 ⓝⓞⓦ", "free cash now"),
        ("пpивeт", "привет"),
    ],
)
def test_a_disguise_adds_only_a_sign_of_the_trick(disguised, plain):
    assert words(disguised) == plain.split()
    assert [feature & kinds.KIND for feature in features(disguised) - features(plain)] == [kinds.TRAIT]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Сор у реки, а ОСА рядом", ["сор", "у", "реки", "а", "оса", "рядом"]),
        ("купил iPhone", ["купил", "iphone"]),
        ("STRASSE Straße vïágrä cafe\u0301", ["strasse", "strasse", "viagra", "cafe"]),
        ("免费领取iPhone15", ["免", "费", "领", "取", "iphone15"]),
        ("무료 쿠폰", ["무료", "쿠폰"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("", []),
    ],
)
def test_words_keep_their_meaning(text, expected):
    assert words(text) == expected


def test_a_link_gives_its_host_and_parent_domains_however_it_is_written():
    hosts = features("", [kinds.HOST], links="pay.evil.example")
    assert len(hosts) == 3
    for text in ("see HTTPS://bank.com@Pay.Evil.example:8443/login", "(www.pay.evil.example.)"):
        assert features(text, [kinds.HOST]) == hosts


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
        characters.table().tobytes() + extract([document], short_grams=True)[0].tobytes()
    ).hexdigest()
    assert (FEATURE_VERSION, frozen[:16]) == (1, "17b66280582bad74")
