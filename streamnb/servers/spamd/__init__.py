"""SpamAssassin's protocol, as spamc, Exim and spamass-milter speak it."""

from streamnb.servers.spamd.spamd_server import SpamdServer

__all__ = ["SpamdServer"]
