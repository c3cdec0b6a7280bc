"""A run's certificate authority. Its key is only ever in the rig's memory."""

import ssl
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, pkcs12
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

_SINCE, _UNTIL = timedelta(days=1), timedelta(days=30)


class Authority:
    def __init__(self, tag: str) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _named(tag)
        signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        own = self._signed(self._name, self._key, x509.BasicConstraints(True, 0), signs_certificates)
        self.certificate = own.decode()

    def issue(self, names: Iterable[str]) -> str:
        """A server's key and its certificate, in PEM."""
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = self._signed(
            _named("A service of the testbed"),
            key,
            x509.BasicConstraints(False, None),
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
            x509.SubjectAlternativeName([x509.DNSName(name.rstrip(".")) for name in names]),
        )
        return (key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + certificate).decode()

    def _signed(self, name: x509.Name, key: ec.EllipticCurvePrivateKey, *more: x509.ExtensionType) -> bytes:
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            self._name, name, key.public_key(), x509.random_serial_number(), now - _SINCE, now + _UNTIL
        )
        # Python 3.13 refuses a chain without these.
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        )
        for extension in (*more, *identifiers):
            is_critical = isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            builder = builder.add_extension(extension, is_critical)
        return builder.sign(self._key, SHA256()).public_bytes(Encoding.PEM)


def _named(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def java_trust_store(certificates: Iterable[str]) -> bytes:
    """With no password, since the JVM is given none."""
    entries = []
    for number, text in enumerate(certificates):
        # Some public roots have a serial number that the library warns of.
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            certificate = x509.load_der_x509_certificate(ssl.PEM_cert_to_DER_cert(text))
            entries.append(pkcs12.PKCS12Certificate(certificate, b"%d" % number))
    return pkcs12.serialize_java_truststore(entries, NoEncryption())
