"""Clients that would not take the run's certificate."""

from collections.abc import Iterator

from testbed.scoring.recording.names import Names
from testbed.scoring.remark import Remark

# A timeout can end a connection at that same point, but only now and then.
_FEWEST, _LEAST_SHARE = 3, 0.2


def pinned_certificates(names: Names) -> Iterator[Remark]:
    for (caller, service), (dropped, used) in sorted(names.handshakes.items()):
        if dropped and (not used or dropped >= max(_FEWEST, _LEAST_SHARE * (dropped + used))):
            yield Remark(
                kind="pinned_certificate",
                service=caller,
                text=f"{caller} hung up on {dropped} of its {dropped + used} TLS connections to {service} as "
                "soon as it saw the certificate: it pins certificates, or has a trust store of its own. Have "
                "it trust the file in SSL_CERT_FILE, or call the plain port",
            )
