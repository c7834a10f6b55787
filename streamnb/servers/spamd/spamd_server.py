"""The spamd server: one request and one reply on each connection."""

import logging
from collections.abc import Iterable
from io import BufferedReader

from streamnb.errors import InputError, UnavailableError
from streamnb.servers.connections import Connection, Server
from streamnb.servers.judging import Judge
from streamnb.servers.spamd.commands import Options, answer
from streamnb.servers.spamd.request import Exit, RefusalError, read_head, read_mail
from streamnb.servers.spool import Spool
from streamnb.service.embedded import Service

MAX_CONNECTIONS = 100
"""As many as Postfix runs SMTP servers."""
TIMEOUT = 30.0

_log = logging.getLogger("streamnb")


class SpamdServer(Server):
    """Each client has `timeout` seconds to send its request, and as long again to take the reply."""

    name = "spamd"

    def __init__(
        self,
        service: Service,
        address: str,
        *,
        allow_tell: bool = False,
        tell_reports: bool = False,
        user_tenant: bool = False,
        trial: bool = False,
        max_connections: int = MAX_CONNECTIONS,
        timeout: float = TIMEOUT,
    ) -> None:
        super().__init__(service, address, max_connections, timeout)
        self._judge = Judge(service, self.name, trial)
        self._options = Options(allow_tell or tell_reports, tell_reports, user_tenant)

    def _converse(self, incoming: BufferedReader, connection: Connection) -> None:
        with Spool() as mail, Spool() as content:
            connection.send(self._reply(incoming, mail, content))

    def _reply(self, incoming: BufferedReader, mail: Spool, content: Spool) -> Iterable[bytes]:
        try:
            if not incoming.peek():  # as when a monitor only checks the port
                return []
            request = read_head(incoming)
            for piece in read_mail(incoming, request):
                mail.write(piece)
            return answer(request, mail, content, self._judge, self._options)
        except ConnectionError:
            return []
        except RefusalError as error:
            return _refusal(error.code, str(error))
        except InputError as error:
            return _refusal(Exit.EX_DATAERR, str(error))
        except UnavailableError as error:
            return _refusal(Exit.EX_TEMPFAIL, str(error))
        except TimeoutError:
            return _refusal(Exit.EX_TEMPFAIL, "the request did not arrive in time")
        except MemoryError:
            return _refusal(Exit.EX_TEMPFAIL, "the server is out of memory")
        except Exception:
            _log.exception("spamd failed on a request")
            return _refusal(Exit.EX_SOFTWARE, "internal error: see the log of streamnb")


def _refusal(code: Exit, reason: str) -> list[bytes]:
    _log.warning("spamd refused a request: %r", reason)
    return [RefusalError(code, reason).reply()]
