"""Which certificates the client trusts."""

import re
import ssl
from functools import cache
from pathlib import Path

from testbed.errors import InputError
from testbed.spec.document import read_text
from testbed.trust import client_context

_LARGEST_BUNDLE = 4 * 2**20
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----")


@cache
def tls_context(ca: str | None, authority: str | None = None, alpn: str | None = None) -> ssl.SSLContext:
    """Trusts the system's certificates, those in the file `ca`, and the run's own `authority`."""
    context = client_context()
    if authority is not None:
        context.load_verify_locations(cadata=authority)
    if alpn is not None:
        context.set_alpn_protocols([alpn])
    if ca is not None:
        found = _CERTIFICATE.findall(read_text(Path(ca), _LARGEST_BUNDLE))
        lines = [line for text in found for line in (ssl.PEM_HEADER, *text.split(), ssl.PEM_FOOTER)]
        try:
            context.load_verify_locations(cadata="\n".join(lines))
        except (ssl.SSLError, ValueError) as error:
            raise InputError(f"{ca}: `ca` needs a certificate in PEM, after {ssl.PEM_HEADER}") from error
    return context
