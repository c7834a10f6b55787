"""TLS for brokers, the schema registry and token endpoints."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path

from streamnb.errors import InputError


@dataclass(frozen=True)
class Certificates:
    """The authorities to trust, by default the system's, and a client certificate if one is needed."""

    cafile: Path | str | None = None
    certfile: Path | str | None = None
    keyfile: Path | str | None = None
    key_password: str | None = field(default=None, repr=False)

    def context(self) -> ssl.SSLContext:
        """Verifies the server's chain and host name. Raises `InputError`."""
        try:
            context = ssl.create_default_context(cafile=self.cafile)
            if self.certfile:
                # Given no password at all, OpenSSL would ask for one on the terminal.
                context.load_cert_chain(self.certfile, self.keyfile, self.key_password or "")
        except OSError as error:
            files = ", ".join(str(file) for file in (self.cafile, self.certfile, self.keyfile) if file)
            raise InputError(f"cannot load the certificates or the key in {files}: {error}") from None
        # From Python 3.13 the default also demands extensions that many private authorities leave out,
        # such as the key identifier that Strimzi's certificates lack.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context
