"""The installation's signing key, made on first use and kept encrypted in the database."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import select

from evalbook.platform.bulk import insert_if_absent
from evalbook.platform.database import db, transaction
from evalbook.platform.secrets import decrypt, encrypt
from evalbook.reports.models import SigningKey
from evalbook.rules.signatures import key_id_of, public_pem


def current_signing_key() -> SigningKey:
    newest = select(SigningKey).order_by(SigningKey.generation.desc()).limit(1)
    if key := db.session.scalar(newest):
        return key
    private = Ed25519PrivateKey.generate()
    with transaction():
        insert_if_absent(
            SigningKey,
            generation=1,
            key_id=key_id_of(private.public_key()),
            public_pem=public_pem(private.public_key()),
            private_encrypted=encrypt(private.private_bytes_raw().hex()),
        )
    return db.session.scalars(newest).one()


def private_signing_key() -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(decrypt(current_signing_key().private_encrypted)))
