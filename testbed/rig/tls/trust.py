"""Has one service trust the run's authority, through variables and a folder of its own.

Nothing of the image's or the host's is changed or covered.
"""

import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import certifi

IN_A_CONTAINER = "/.testbed-trust"
# Each of these names all that its readers trust. OpenSSL and Go still read the system's folder beside it.
_BUNDLES = (
    "SSL_CERT_FILE",  # OpenSSL, and so Python's ssl and Ruby; httpx; Go; rustls-native-certs.
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "HTTPLIB2_CA_CERTS",
    "AWS_CA_BUNDLE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "GIT_SSL_CAINFO",
)
_ADDITIONS = ("NODE_EXTRA_CA_CERTS", "DENO_CERT")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


class Trust:
    def __init__(self, authority: str, folder: Path, environment: Mapping[str, str]) -> None:
        """`environment` is what the service would otherwise have."""
        self._authority, self.folder, self._environment = authority, folder, environment
        (folder / "python").mkdir(parents=True)

    def variables(self, seen_at: str) -> dict[str, str]:
        def before(name: str, ours: str, separator: str) -> dict[str, str]:
            return {name: separator.join(filter(None, [ours, self._environment.get(name)]))}

        return (
            dict.fromkeys(_BUNDLES, f"{seen_at}/bundle.pem")
            | dict.fromkeys(_ADDITIONS, f"{seen_at}/additions.pem")
            | before("PYTHONPATH", f"{seen_at}/python", ":")
            | before("JAVA_TOOL_OPTIONS", f"-Djavax.net.ssl.trustStore={seen_at}/java.p12", " ")
        )

    def write(self, read: Callable[[str], bytes]) -> None:
        """`read` gives a file of the service's, or nothing. What its own variables named stays trusted."""
        from testbed.rig.tls.authority import java_trust_store  # Slow to import, and most runs need no TLS.

        def named_by(variables: Iterable[str]) -> list[str]:
            paths = dict.fromkeys(filter(None, map(self._environment.get, variables)))
            return [self._authority, *(read(path).decode(errors="replace") for path in paths)]

        bundle = _certificates([*named_by(_BUNDLES), certifi.contents()])
        (self.folder / "bundle.pem").write_text("\n".join([*bundle, ""]))
        (self.folder / "additions.pem").write_text("\n".join([*_certificates(named_by(_ADDITIONS)), ""]))
        (self.folder / "java.p12").write_bytes(java_trust_store(bundle))
        shutil.copyfile(Path(__file__).with_name("certifi_shim.py"), self.folder / "python" / "certifi.py")
        for path in (self.folder, *self.folder.rglob("*")):  # Whatever the umask, and whoever it runs as.
            path.chmod(0o755 if path.is_dir() else 0o444)


def _certificates(texts: Iterable[str]) -> list[str]:
    """Only those, since a user's file may also hold a key."""
    return list(dict.fromkeys(found for text in texts for found in _CERTIFICATE.findall(text)))
