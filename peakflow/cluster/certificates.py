"""The certificate with which the server speaks TLS: the lab's, or one that is made here and kept."""

import ipaddress
import socket
import ssl
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from peakflow.cluster.access import server_home, write_private
from peakflow.display.terminal import notify
from peakflow.errors import UsageError
from peakflow.system import host_names

_LIFE = timedelta(days=30 * 365)  # Nodes trust this very certificate, so its end would only stop the lab.


@dataclass(frozen=True)
class Certificate:
    file: Path
    key_file: Path
    names: list[str]
    root: bytes | None  # as PEM, if the file has one. Otherwise clients need a public authority's word.

    def name_for(self, wanted: str) -> str:
        """The name under which clients reach this machine."""
        exact = [name for name in self.names if not name.startswith("*")]
        starred = [wanted.partition(".")[0] + name[1:] for name in self.names if name.startswith("*")]
        own = (name for name in exact if name.lower().partition(".")[0] == wanted.lower().partition(".")[0])
        return wanted if wanted in exact else next(iter([*own, *starred, *exact]), wanted)


def read_certificate(file: Path, key_file: Path) -> Certificate:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(file, key_file, password="")
        chain = x509.load_pem_x509_certificates(file.read_bytes())
        names = [
            str(name.value) for name in chain[0].extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        ]
    except (OSError, ValueError, x509.ExtensionNotFound) as error:
        raise UsageError(
            f"cannot use the certificate {file} with the key {key_file} ({error}). Both are PEM, the key has no "
            "passphrase, and the certificate has subject alternative names"
        ) from None
    root = next((one.public_bytes(Encoding.PEM) for one in chain if one.issuer == one.subject), None)
    return Certificate(file.absolute(), key_file.absolute(), names, root)


def own_certificate(names: Iterable[str]) -> Certificate:
    """It lasts from start to start, unless it lacks one of these names."""
    file, names = server_home() / "server.pem", list(names)
    if file.exists():
        if set(names) <= set((kept := read_certificate(file, file)).names):
            return kept
        notify("the server has a new name or address, and so a new certificate: copy client.env to the nodes again")
    addresses = (one.address for own in psutil.net_if_addrs().values() for one in own if one.family == socket.AF_INET)
    write_private(file, _self_signed([*names, *host_names.spellings(), socket.getfqdn(), "localhost", *addresses]))
    return read_certificate(file, file)


def _self_signed(names: list[str]) -> bytes:
    """The certificate and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "peakflow server")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + _LIFE)
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, dict.fromkeys(names))), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(Encoding.PEM) + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def _alternative_name(name: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ipaddress.ip_address(name))
    return x509.DNSName(name.encode("idna").decode())
