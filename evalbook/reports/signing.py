"""The installation's signing key, made on first use and kept encrypted in the database."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import select

from evalbook.platform.bulk import insert_if_absent
from evalbook.platform.database import db, transaction
from evalbook.platform.secrets import decrypt, encrypt
from evalbook.reports.models import SigningKey
from evalbook.rules.refusal import not_found
from evalbook.rules.signatures import key_id_of, public_pem


def current_signing_key() -> SigningKey:
    newest = select(SigningKey).order_by(SigningKey.generation.desc()).limit(1)
    if key := db.session.scalar(newest):
        return key
    _add_key(1)
    return db.session.scalars(newest).one()


def rotate_signing_key() -> SigningKey:
    """Sign with a new key from now on. The old ones stay, so that their reports can still be verified."""
    _add_key(current_signing_key().generation + 1)
    return current_signing_key()


def signing_key_named(key_id: str | None) -> SigningKey:
    """With no id, the current one."""
    key = db.session.scalar(select(SigningKey).filter_by(key_id=key_id)) if key_id else current_signing_key()
    if key is None:
        raise not_found("signing key")
    return key


def _add_key(generation: int) -> None:
    private = Ed25519PrivateKey.generate()
    with transaction():
        insert_if_absent(
            SigningKey,
            generation=generation,
            key_id=key_id_of(private.public_key()),
            public_pem=public_pem(private.public_key()),
            private_encrypted=encrypt(private.private_bytes_raw().hex()),
        )


def private_signing_key() -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(decrypt(current_signing_key().private_encrypted)))
