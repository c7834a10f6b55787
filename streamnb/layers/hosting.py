"""Sites that host other people's content, where one bad page says nothing of the next."""

from collections.abc import Iterable
from functools import cache

from streamnb.data.document import Document
from streamnb.features import kinds
from streamnb.features.extraction import extract
from streamnb.features.sketch import HOSTS, PAGES, Hashed
from streamnb.models.spam.spam_model import SpamModel
from streamnb.text.links import top_level_domains

_WELL_KNOWN = """
    bit.ly discord.com discord.gg discordapp.com dropbox.com facebook.com giphy.com github.com google.com
    imgur.com instagram.com linktr.ee reddit.com spotify.com t.co t.me tenor.com tiktok.com tinyurl.com
    twitch.tv twitter.com wa.me whatsapp.com x.com youtu.be youtube.com
"""
"""For a new service. Any other site counts once a ham label has linked to it."""


def is_hosted(x: Hashed, model: SpamModel) -> bool:
    """Whether a message links to a page of such a site."""
    if x.outline[HOSTS] == x.outline[PAGES]:
        return False
    well_known, top_level = _known_features()
    hosts = x.features[x.features & kinds.KIND == kinds.HOST].tolist()
    return any(host in well_known or (host not in top_level and model.has_ham_with(host)) for host in hosts)


@cache
def _known_features() -> tuple[set[int], set[int]]:
    """Each parent of a host gives a feature too, down to `com`."""

    def features(hosts: Iterable[str]) -> set[int]:
        return set(extract([Document(links=host) for host in hosts]).features.tolist())

    top_level = features(top_level_domains())
    return features(_WELL_KNOWN.split()) - top_level, top_level
