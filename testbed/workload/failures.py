"""Why an attempt got no whole reply, and whose fault that was."""

import errno
import ssl

_OUT_OF_RESOURCES = {
    errno.EMFILE: "the generator ran out of open files",
    errno.ENFILE: "the host ran out of open files",
    errno.EADDRNOTAVAIL: "the generator ran out of ports",
    errno.EADDRINUSE: "the generator ran out of ports",
    errno.ENOBUFS: "the generator ran out of socket buffers",
    errno.ENOMEM: "the generator ran out of memory",
}


class Failure(Exception):
    def __init__(self, reason: str, generator_fault: bool = False) -> None:
        super().__init__(reason)
        self.generator_fault = generator_fault


def failure_of(error: OSError) -> Failure:
    if isinstance(error, ssl.SSLCertVerificationError):
        return Failure(f"TLS certificate refused: {error.verify_message}")
    if isinstance(error, ssl.SSLError):
        return Failure(f"TLS failed: {getattr(error, 'reason', None) or error}")
    if error.errno in _OUT_OF_RESOURCES:
        return Failure(_OUT_OF_RESOURCES[error.errno], generator_fault=True)
    if isinstance(error, ConnectionResetError | BrokenPipeError):
        return Failure("connection reset")
    return Failure((error.strerror or str(error)).lower())
