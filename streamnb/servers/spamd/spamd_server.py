"""The spamd server: one request and one reply on each connection."""

import logging
from collections.abc import Iterable

from streamnb.errors import InputError, UnavailableError
from streamnb.servers.connections import Server, Session
from streamnb.servers.judging import Judge
from streamnb.servers.spamd.commands import Options, answer
from streamnb.servers.spamd.request import Exit, RefusalError, Request, RequestReader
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

    def _session(self) -> Session:
        return _Exchange(self._judge, self._options)


class _Exchange(Session):
    def __init__(self, judge: Judge, options: Options) -> None:
        self._judge, self._options = judge, options
        self._reader, self._mail, self._content = RequestReader(), Spool(), Spool()

    def receive(self, data: bytes) -> Iterable[bytes]:
        try:
            for event in self._reader.receive(data):
                if isinstance(event, Request):
                    self.ended = True
                    return answer(event, self._mail, self._content, self._judge, self._options)
                self._mail.write(event)
            return []
        except RefusalError as error:
            return [self._refuse(error.code, str(error))]
        except InputError as error:
            return [self._refuse(Exit.EX_DATAERR, str(error))]
        except UnavailableError as error:
            return [self._refuse(Exit.EX_TEMPFAIL, str(error))]
        except MemoryError:
            return [self._refuse(Exit.EX_TEMPFAIL, "the server is out of memory")]
        except Exception:
            _log.exception("spamd failed on a request")
            return [self._refuse(Exit.EX_SOFTWARE, "internal error: see the log of streamnb")]

    def timeout_reply(self) -> bytes:
        return self._refuse(Exit.EX_TEMPFAIL, "the request did not arrive in time")

    def _refuse(self, code: Exit, reason: str) -> bytes:
        self.ended = True
        _log.warning("spamd refused a request: %r", reason)
        return RefusalError(code, reason).reply()

    def close(self) -> None:
        self._mail.close()
        self._content.close()
