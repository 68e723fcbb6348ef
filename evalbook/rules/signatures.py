"""Ed25519 signatures over a report's canonical bytes."""

import base64
import hashlib

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_public_key

from evalbook.rules.refusal import Refusal
from evalbook.rules.values import JsonObject

ALGORITHM = "ed25519"


def key_id_of(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]


def public_pem(key: Ed25519PublicKey) -> str:
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def read_public_key(pem: bytes) -> Ed25519PublicKey:
    try:
        key = load_pem_public_key(pem)
    except ValueError:
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise Refusal("BAD_KEY", "The key file does not hold an Ed25519 public key in PEM form.")
    return key


def sign(key: Ed25519PrivateKey, content: bytes) -> JsonObject:
    value = base64.b64encode(key.sign(content)).decode()
    return {"algorithm": ALGORITHM, "key_id": key_id_of(key.public_key()), "value": value}


def is_signed_by(key: Ed25519PublicKey, content: bytes, signature: JsonObject) -> bool:
    try:
        key.verify(base64.b64decode(signature["value"], validate=True), content)
    except InvalidSignature, ValueError:
        return False
    return bool(signature["algorithm"] == ALGORITHM and signature["key_id"] == key_id_of(key))
