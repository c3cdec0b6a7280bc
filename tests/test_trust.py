import ssl

import pytest

from testbed.rig.proxies.relay import Relay
from testbed.workload.certificates import tls_context


@pytest.mark.parametrize("default", [0, ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN])
def test_loads_and_the_relay_trust_alike_whatever_pythons_default(monkeypatch, default):
    def as_that_python():
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags = default
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_that_python)
    contexts = [tls_context.__wrapped__(None), Relay({"tls": True})._tls]
    assert {(c.verify_flags, c.verify_mode, c.check_hostname) for c in contexts} == {
        (ssl.VERIFY_X509_PARTIAL_CHAIN, ssl.CERT_REQUIRED, True)
    }
