"""Read a document's texts once: whose words they are, and where its links lead."""

import re
from collections.abc import Container, Iterable, Sequence

from msgspec.structs import replace

from streamnb.data.document import FIELD_CHARS, Document
from streamnb.jit.decorators import laid_out
from streamnb.text.links import Found, Written, candidates, links_in, top_level_domains
from streamnb.text.markup import QUOTED_LINES, Prose, clues_in, unmarked
from streamnb.text.urls import Link

MANY_LINKS = "number of links"
"""The limit that a document names if it has no room for all its hosts."""
_PAGE_CHARS = 200
_NO_LINKS: Found = [], []
_MOST_SEARCHED = 2**20
"""How many characters of distinct tokens that look like links are read of a long text."""
_PIECE = re.compile(rf".{{1,65536}}+\S{{0,{_MOST_SEARCHED}}}+", re.S)


def read_all(documents: Sequence[Document]) -> dict[int, Prose]:
    """The prose of each document that has markup or a link, by its index. Most short ones have neither.

    A mail's text is already what its program shows, so its only markup is that of quoted lines.
    """
    texts, subjects = [d.text for d in documents], [d.subject for d in documents]
    count, all_texts = len(texts), texts + subjects if any(subjects) else texts
    codes, starts = laid_out(all_texts)
    # Links are sought with the markup too, since taking it out may run a link into the next word.
    found = links_in(all_texts, (codes, starts))
    read = {i: Prose(texts[i], links=links) for i, (links, _) in found.items() if i < count}
    changed = []
    for i, kinds in clues_in(codes, starts[: count + 1]):
        if documents[i].headers or documents[i].markup:
            kinds &= QUOTED_LINES
        if kinds and (prose := unmarked(texts[i], kinds)).own != texts[i]:
            read[i] = prose
            links, offsets = found.get(i, _NO_LINKS)
            prose.links = links or ()
            if kinds != QUOTED_LINES:
                changed.append(prose)
            elif offsets:  # Only whole lines have moved, so the links need not be sought again.
                own = [link for link, at in zip(links, offsets, strict=True) if prose.own[at] != " "]
                _set_quoted_apart(prose, own, links)
    if changed:
        _add_split_links(changed)
    for i, (links, _) in found.items():
        if i >= count:
            prose = read.setdefault(i - count, Prose(texts[i - count]))
            prose.links = [*links, *prose.links]
    return read


def read_one(document: Document) -> Prose:
    return read_all([document]).get(0) or Prose(document.text)


def _add_split_links(changed: list[Prose]) -> None:
    """Add the links that markup had split, but no host that has only run into the word after a tag."""
    own_texts = [" ".join((prose.own, prose.tags, *prose.untrusted)) for prose in changed]
    found = links_in(own_texts + [prose.quoted for prose in changed])
    for i in {i % len(changed) for i in found}:
        prose, own, quoted = changed[i], found.get(i, _NO_LINKS)[0], found.get(len(changed) + i, _NO_LINKS)[0]
        known = {link.host for link in prose.links}
        new = [link for link in own + quoted if link.host not in known]
        prose.links = [
            *prose.links,
            *(one for one in new if one.host.rpartition(".")[2] in top_level_domains()),
        ]
        _set_quoted_apart(prose, own, quoted)


def _set_quoted_apart(prose: Prose, own: Sequence[Written], quoted: Sequence[Written]) -> None:
    """Move to `quoted_links` those whose host is among the `quoted` and not among the `own`."""
    if only_quoted := {link.host for link in quoted}.difference([link.host for link in own]):
        prose.quoted_links = [link for link in prose.links if link.host in only_quoted]
        prose.links = [link for link in prose.links if link.host not in only_quoted]


def links_of(document: Document, prose: Prose | None = None) -> list[Link]:
    """All the places that a document leads to. `prose` spares reading it again."""
    prose = prose or read_one(document)
    parts = (page.partition("/") for page in document.pages.split())
    pages = [Link(host, f"/{path}") for host, _, path in parts]
    paged = {page.host for page in pages}
    hosts = [Link(host) for host in document.links.split() if host not in paged]
    written = [link for one in (*prose.links, *prose.quoted_links) for link in one.leads_to]
    return list(dict.fromkeys(pages + hosts + written))


def with_links(document: Document, links: Iterable[Link], whole_text: Sequence[str] = ()) -> Document:
    """Fill in `links` and `pages`, from these links and from any that were cut out of the `whole_text`."""
    text, limit, distinct = document.text, document.limit, dict.fromkeys(links)
    if whole_text:
        tokens, kept = _tokens(whole_text), {token for _, token in candidates([text])}
        lost = " ".join(token for token in tokens if token not in kept)
        distinct |= dict.fromkeys(links_of(Document(lost[:_MOST_SEARCHED])))
        if sum(map(len, tokens)) > _MOST_SEARCHED:
            limit = limit or MANY_LINKS
        elif kept - tokens.keys():
            text = _without_halves(text, tokens)
    hosts = " ".join(dict.fromkeys([link.host for link in distinct]))
    pages = " ".join([(link.host + link.path)[:_PAGE_CHARS] for link in distinct if link.path])
    limit = limit or (MANY_LINKS if len(hosts) > FIELD_CHARS else "")
    return replace(document, text=text, links=_fitted(hosts), pages=_fitted(pages), limit=limit)


def _without_halves(text: str, whole: Container[str]) -> str:
    """Drop the tokens that clipping has halved, since half a link could be another. Cuts are at line ends."""
    lines = text.split("\n")
    for index, token in candidates(lines):
        if token not in whole:
            lines[index] = lines[index].removeprefix(token).removesuffix(token)
    return "\n".join(lines)


def _tokens(texts: Sequence[str]) -> dict[str, None]:
    """The distinct candidates, until they pass the limit. Reading in pieces bounds the memory."""
    tokens: dict[str, None] = {}
    size = 0
    for piece in (piece[0] for text in texts for piece in _PIECE.finditer(text)):
        new = dict.fromkeys(token for _, token in candidates([piece]) if token not in tokens)
        tokens |= new
        if (size := size + sum(map(len, new))) > _MOST_SEARCHED:
            break
    return tokens


def _fitted(names: str) -> str:
    """Within `FIELD_CHARS`, cut between two names."""
    return names if len(names) <= FIELD_CHARS else names[: names.rindex(" ", 0, FIELD_CHARS + 1)]
