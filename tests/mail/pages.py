"""Seeded pages of numbered words under random markup and CSS, and what Chromium shows of them.

`python -m tests.mail.pages COUNT [SEED]` compares more pages than the test does.
"""

import itertools
import random
import re
import sys
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from streamnb.mail.parser import parse_mail
from tests.mail.mails import html
from tests.programs import chromium

NAMES = """div div p p span span b i font a center h3 ul li table tr td td section details summary template
    noscript button blockquote""".split()
DECLARATIONS = r"""
    display:none | DISPLAY : NONE | display:block | display:inline | display:inline-block | display:flex
    display:contents | display:bogus | d\69splay:n\6f ne | display:/* a */none | display:revert
    visibility:hidden | visibility:visible | visibility:inherit | opacity:0 | opacity:1 | opacity:0%
    font-size:0 | font-size:14px | font-size:1px | font-size:100% | font-size:medium | font-size:15
    font-size:calc(1px * 0) | font:0/0 a | font:bold 12pt Arial | font:0px | font-size:-1px
    color:#fff | color:white | color:#000 | color:hsl(0 0% 100%) | color:transparent | color:rgb(0,0,0,0)
    color:initial | color:fff | color:nonsense | color:currentcolor | -webkit-text-fill-color:#fff
    background:#000 | background-color:#fff | background:none | background:#036 no-repeat | background:x
    --a:none | --a:block | --b:#fff | display:var(--a) | color:var(--b,#000) | display:var(--c,none)
    font-family:"a;display:none" | content:'}' | mso-hide:all | filter:opacity(0)
"""
DECLARATIONS = [text.strip() for text in re.split(r"[|\n]", DECLARATIONS) if text.strip()]
TESTS = """.a .a .b .b .c .A #x #y [title] [title=one] [class~=b] [title^=o] [title*=W_i] :first-child
    :last-child :nth-child(2n) :nth-of-type(2) :only-of-type :not(.a) :is(.b,p) :where(.c) :has(>b) :has(.a)
    :hover :empty ::before :bogus""".split()
WRAPPERS = [
    *["%s"] * 10,
    *(
        f"@media {query}{{%s}}"
        for query in ("screen", "print", "not print", "only screen and (max-width:600px)")
    ),
    *(f"@media {query}{{%s}}" for query in ("(min-width:40em)", "(width<500px),print", "(bogus:1)", "all,x")),
    "@media (prefers-color-scheme:dark){%s}",
    "@supports (display:grid){%s}",
    "@supports not (display:grid){%s}",
    "@layer one{%s}",
    "@layer two{%s}",
    ".a{%s}",
    "/* } */<!-- %s -->",
    ";%s",
]
ATTRIBUTES = """class=a class=a class=b class='a_b' class='b_c' id=x id=y title=one title=two hidden open
    color=white color=000 bgcolor=black bgcolor=#fff size=3 href=#""".split()

# A word is shown if it is laid out, and is neither tiny, faint nor of its background's colour.
SHOWN = r"""() => {
  const shown = [], walker = document.createTreeWalker(document, NodeFilter.SHOW_TEXT);
  const channels = colour => [...colour.match(/[\d.]+/g).map(Number), 1];
  const laidOut = new Set(document.documentElement.innerText.match(/w\d+x/g));
  if (!document.documentElement.checkVisibility()) return shown;
  while (walker.nextNode()) {
    const parent = walker.currentNode.parentElement, style = getComputedStyle(parent);
    let opacity = 1, background;
    for (let element = parent; element; element = element.parentElement) {
      const {display, opacity: own, filter, backgroundColor} = getComputedStyle(element);
      if (display == "contents") continue;
      opacity *= filter == "opacity(0)" ? 0 : own;
      if (channels(backgroundColor)[3]) background ??= channels(backgroundColor);
    }
    const colour = channels(style.webkitTextFillColor);
    const contrast = [0, 1, 2].reduce((sum, i) => sum + Math.abs(colour[i] - (background?.[i] ?? 255)), 0);
    if (parseFloat(style.fontSize) >= 3 && contrast * opacity * colour[3] >= 40)
      shown.push(...(walker.currentNode.data.match(/w\d+x/g) ?? []).filter(word => laidOut.has(word)));
  }
  return shown;
}"""


def declarations(chance):
    chosen = chance.sample(DECLARATIONS, chance.randint(1, 3))
    return ";".join(text + " !important" * (chance.random() < 0.15) for text in chosen)


def selector(chance):
    compounds = []
    for _ in range(chance.choice([1, 1, 2, 2, 3])):
        tests = "".join(chance.sample(TESTS, chance.choice([0, 1, 1, 1, 2]))).replace("_", " ")
        compounds += [chance.choice(["", "", chance.choice(NAMES)]) + tests or "*", chance.choice("   >>+~")]
    return "".join(compounds[:-1])


def sheet(chance):
    rules = (
        chance.choice(WRAPPERS)
        % f"{','.join(selector(chance) for _ in range(chance.choice([1, 1, 2])))}{{{declarations(chance)}}}"
        for _ in range(chance.randint(1, 8))
    )
    return f"<style{chance.choice([''] * 6 + [' media=print', ' media=screen'])}>{' '.join(rules)}</style>"


def content(chance, words, depth):
    pieces = []
    for _ in range(chance.randint(1, 3)):
        name = chance.choice(NAMES)
        attributes = [text.replace("_", " ") for text in chance.sample(ATTRIBUTES, chance.randint(0, 2))]
        if chance.random() < 0.3:
            attributes.append('style="{}"'.format(declarations(chance).replace('"', "&quot;")))
        inside = content(chance, words, depth - 1) if depth and chance.random() < 0.8 else ""
        if name == "table" and chance.random() < 0.8:
            inside = f"<tr><td>{inside}</td></tr>"
        end = chance.choice([name] * 18 + ["br", chance.choice(NAMES)])
        pieces.append(f"<{name} {' '.join(attributes)}> w{next(words)}x {inside}</{end}> w{next(words)}x ")
    return "".join(pieces)


def generated(seed):
    chance = random.Random(seed)
    doctype = chance.choice(["", "<!DOCTYPE html>"])
    return f"{doctype}{sheet(chance)}{sheet(chance)}<body>{content(chance, itertools.count(), 3)}"


@contextmanager
def tab_in(browser_path):
    """A tab with scripts off, as in a mail program, and with no way out to the network."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path)
        yield browser.new_context(java_script_enabled=False, offline=True).new_page()


def disagreements(tab, source):
    """The words that only Chromium shows, those that only the document has, and how many Chromium shows."""
    tab.set_content(source)
    shown, read = set(tab.evaluate(SHOWN)), set(re.findall(r"w\d+x", parse_mail(html(source)).text))
    return shown - read, read - shown, len(shown)


def main(count, first=0):
    wrong_pages = wrong_words = words = 0
    with tab_in(chromium()) as tab:
        for seed in range(first, first + count):
            missed, extra, _ = disagreements(tab, generated(seed))
            words += len(re.findall(r"w\d+x", generated(seed)))
            if missed or extra:
                wrong_pages, wrong_words = wrong_pages + 1, wrong_words + len(missed | extra)
                print(f"page {seed}: only Chromium shows {sorted(missed)}, only streamnb {sorted(extra)}")
    print(f"{wrong_pages} of {count} pages differ, in {wrong_words} of {words} words")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
