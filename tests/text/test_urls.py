import base64
import random
import re
from urllib.parse import quote

import numba
import pytest

from streamnb.jit.decorators import code_points
from streamnb.text import plain_urls, urls
from streamnb.text.urls import Link, destinations

TARGET = "https://prize.example/x?a=1&b=2"


def hosts_of(url, base=""):
    return tuple(link.host for link in destinations(url, base))


@pytest.mark.parametrize(
    ("link", "host"),
    [
        ("https://prize.example/x", "prize.example"),
        (" HTTP://Prize.Example.:8080?x", "prize.example"),
        ("https://docs.example@prize.example/x", "prize.example"),
        ("https://docs.example:443@a@prize.example", "prize.example"),
        ("https://" + "docs.example" * 500 + "@prize.example", "prize.example"),
        ("https://prize.example\\@docs.example/", "prize.example"),
        ("https://prize.example#@docs.example/", "prize.example"),
        ("https:\\\\prize.example\\x", "prize.example"),
        ("https:prize.example", "prize.example"),
        ("//prize.example/x", "prize.example"),
        ("ht\ntp://pri\tze.example", "prize.example"),
        ("http://%70rize%2eexample/", "prize.example"),
        ("http://ｐｒｉ\u00adｚｅ。example/", "prize.example"),
        ("http://Bücher.example/", "xn--bcher-kva.example"),
        ("http://xn--bcher-kva.example/", "xn--bcher-kva.example"),
        ("http://3221225985/", "192.0.2.1"),
        ("http://0xC0.0.01001/", "192.0.2.1"),
        ("http://[2001:DB8:0::1]/", "[2001:db8::1]"),
        ("www.prize.example/x", "www.prize.example"),
        ("mailto:sam@Prize.example?subject=a@b.example", "prize.example"),
    ],
)
def test_a_link_has_the_host_that_a_browser_would_ask(link, host):
    assert hosts_of(link) == (host,)


@pytest.mark.parametrize(
    "link", ["", "#top", "page.html", "cid:a@b.example", "http://a b/", "http://\ud83d/"]
)
def test_a_link_that_leads_to_no_server_has_no_host(link):
    assert hosts_of(link) == ()


@pytest.mark.parametrize(
    "rest",
    [
        f"url?q={quote(TARGET, safe='')}&sa=D",
        f"url?q={quote(quote(TARGET, safe=''), safe='')}",
        "url?q=" + "".join(f"%{byte:02x}" for byte in TARGET.encode()),
        "url?q=https://docs.example%40prize.example",
        "url?q=https://prize.example&to=sam@other.example",
        "redirect?q=prize.example/x",
        "out?next=//prize.example",
        f"r/*{TARGET}",
        f"#{TARGET}",
        "amp/s/prize.example/x",
        "go/aHR0cHM6Ly9wcml6ZS5leGFtcGxlLw%D1%8F",
        "v2/url?u=https-3A__prize.example_x&d=1",
        "v3/__https://prize.example__;!!a",
        f"ck/a?u=a1{base64.urlsafe_b64encode(TARGET.encode()).decode()}",
    ],
)
def test_a_redirector_leads_to_its_target(rest):
    assert hosts_of(f"https://go.example/{rest}") == ("go.example", "prize.example")


def test_redirectors_nest():
    inner = f"https://two.example/?u={quote(TARGET, safe='')}"
    link = f"https://one.example/?u={quote(inner, safe='')}"
    assert hosts_of(link) == ("one.example", "two.example", "prize.example")


def test_a_link_and_its_target_keep_their_paths():
    assert destinations(
        f"HTTPS://Go.example:8443/a/../Out?u={quote('https://prize.example/x', safe='')}"
    ) == (
        Link("go.example", "/Out?u=https%3A%2F%2Fprize.example%2Fx"),
        Link("prize.example", "/x"),
    )
    assert destinations("https://go.example/") == destinations("https://go.example") == (Link("go.example"),)


def test_a_relative_link_follows_its_base():
    assert hosts_of("x/y", "https://prize.example/a") == ("prize.example",)
    assert hosts_of("https://other.example/", "https://prize.example/a") == ("other.example",)


def random_links():
    hosts = [
        "a.example",
        "WWW.A.Example:80",
        "www.a.example",
        "192.0.2.1",
        "192.0.2.010",
        "1.2.3.256",
        "a.example.",
        "a.0x1",
    ]
    pieces = """/ / ? # & = q= url= . .. www. b.example // http: HTTPS: https-3A__ %2F %20 % @ : amp/ s/ c/ \\
        aHR0cDovL2IuZXhhbXBsZS8""".split()
    chance = random.Random(0)
    return [
        f"http://{chance.choice(hosts)}{''.join(chance.choices(pieces, k=chance.randrange(7)))}"
        for _ in range(10_000)
    ]


def test_the_quick_ways_agree_with_the_parser(monkeypatch):
    quick = list(map(destinations, random_links()))
    monkeypatch.setattr(urls, "_SIMPLE", re.compile("(?!)"))
    monkeypatch.setattr(urls, "_MAY_REDIRECT", re.compile(""))
    assert quick == list(map(destinations, random_links()))


def test_a_plain_link_leads_where_the_parser_says():
    is_plain = numba.njit(lambda codes: plain_urls.is_plain(codes))
    addresses = [url.removeprefix("http://") for url in random_links()]
    plain = [address for address in addresses if is_plain(code_points(address))]
    assert 200 < len(plain) < len(addresses) / 2
    for address in plain:
        assert (plain_urls.plain_link(address),) == destinations(f"http://{address}")
