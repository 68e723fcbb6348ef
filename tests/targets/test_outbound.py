import gzip
import ssl
import time
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from evalbook.platform import outbound
from evalbook.platform.addresses import is_allowed, is_public, split_url
from evalbook.platform.outbound import OutboundError, post
from tests.support.fake_endpoints import Response

PRIVATE = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 224.0.0.1 192.0.0.9 :: ::1 fe80::1"
DISGUISED = "fc00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"


def send(url, allow_hosts=("127.0.0.1",), seconds=20, **options):
    return post(url, b"{}", headers={}, timeout_seconds=seconds, allow_hosts=allow_hosts, **options)


def drip(start):
    yield start
    for _ in range(2_000):
        time.sleep(0.02)
        yield b"x"


def test_only_public_addresses_are_public():
    assert [address for address in f"{PRIVATE} {DISGUISED}".split() if is_public(address)] == []
    assert all(map(is_public, ["93.184.216.34", "2606:2800::1", "::ffff:93.184.216.34"]))


def test_an_allowed_port_allows_no_other():
    origin, _ = split_url("http://Models.internal:8080/v1")
    entries = ["models.internal", "MODELS.internal:8080", "*", "models.internal:80", "internal"]
    assert [is_allowed(origin, [entry]) for entry in entries] == [True, True, True, False, False]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
def test_loopback_is_refused_by_any_name_unless_allowed(endpoint, host):
    fake = endpoint(lambda _: {})
    assert send(fake.url).status == 200
    with pytest.raises(OutboundError, match="--allow-host") as refused:
        send(f"http://{host}:{fake.server_port}", allow_hosts=())
    assert (refused.value.sent, len(fake.requests)) == (False, 1)


def test_redirects_and_cookies_are_left_alone(endpoint):
    elsewhere = endpoint()
    fake = endpoint(lambda _: Response(status=307, headers={"Location": elsewhere.url, "Set-Cookie": "a=b"}))
    assert [send(fake.url).status for _ in range(2)] == [307, 307]
    assert (elsewhere.requests, fake.requests[1].headers["Cookie"]) == ([], None)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda: drip(b"HTTP/1.1 200 OK\r\nX-Slow: "), "within 0.5 s"),
        (lambda: Response(gzip.compress(b"0" * 100_000), headers={"Content-Encoding": "gzip"}), "larger than 1,000"),
        (lambda: iter([b"HTTP/1.1 200 OK\r\n\r\n" + b"0" * 2_000]), "larger than 1,000"),
        (lambda: iter([b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n12"]), "closed the connection"),
        (lambda: iter([b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n1\r\n"]), "closed the connection"),
    ],
)
def test_a_slow_huge_or_unfinished_reply_is_an_error(endpoint, answer, cause):
    with pytest.raises(OutboundError, match=cause) as error:
        send(endpoint(lambda _: answer()).url, seconds=0.5 if "within" in cause else 20, max_bytes=1_000)
    assert error.value.sent


def test_https_needs_a_trusted_certificate_and_keeps_the_deadline(endpoint, tmp_path, monkeypatch):
    key, name, today = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=t"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, today - timedelta(1), today + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem, path = serialization.Encoding.PEM, tmp_path / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(path)
    fake = endpoint(lambda request: drip(b"HTTP/1.1 200 OK\r\n\r\n") if request.path == "/slow" else [1], tls=tls)
    with pytest.raises(OutboundError, match="not trusted"):
        send(fake.url)

    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    monkeypatch.setattr(outbound, "_tls", outbound._tls.__wrapped__)
    assert [send(fake.url).body for _ in range(2)] == [b"[1]"] * 2
    with pytest.raises(OutboundError, match="within"):
        send(f"{fake.url}/slow", seconds=0.5)
