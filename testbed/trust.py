"""Whom the testbed trusts when it is the client. Light enough for any helper process to import."""

import ssl
import sys


def client_context() -> ssl.SSLContext:
    """Trusts the system's certificates, by the same rules on every Python."""
    context = ssl.create_default_context()
    # 3.13 turned both on. Strictness refuses many home-made authorities that curl takes.
    context.verify_flags = (context.verify_flags | ssl.VERIFY_X509_PARTIAL_CHAIN) & ~ssl.VERIFY_X509_STRICT
    if sys.platform == "darwin":  # Python does not read the keychain, and may have come with no certificates.
        import certifi

        context.load_verify_locations(certifi.where())
    return context
