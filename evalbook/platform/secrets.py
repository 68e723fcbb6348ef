"""The installation's one secret, and what is derived from it: sessions, encryption and token hashes."""

import base64
import hashlib
import hmac
import os
import secrets
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from flask import current_app

from evalbook.rules.refusal import Refusal


def load_master_secret(data_dir: Path) -> bytes:
    """From the environment, else from the data folder, where the first start makes it."""
    path = data_dir / "secret.key"
    if not (_given_secret() or path.exists()):
        _write_master_secret(data_dir, secrets.token_urlsafe(32).encode())
    secret = _given_secret() or path.read_bytes().strip()
    if len(secret) < 32:
        source = "EVALBOOK_SECRET_KEY" if _given_secret() else path
        raise Refusal("SECRET_KEY_TOO_SHORT", f"{source} needs at least 32 characters.")
    return secret


def adopt_master_secret(data_dir: Path, secret: bytes) -> None:
    """Never in place of another, which may be the only key to some other database."""
    path = data_dir / "secret.key"
    if given := _given_secret():
        if given != secret:
            message = "EVALBOOK_SECRET_KEY is not the key of this data. Set it to the backup's secret.key, or unset it."
            raise Refusal("WRONG_SECRET_KEY", message)
    elif not path.exists():
        _write_master_secret(data_dir, secret)
    elif path.read_bytes().strip() != secret:
        message = f"{data_dir} holds another secret key, which is never overwritten. Use an empty data folder."
        raise Refusal("WRONG_SECRET_KEY", message)


def _given_secret() -> bytes:
    return os.environ.get("EVALBOOK_SECRET_KEY", "").strip().encode()


def _write_master_secret(data_dir: Path, secret: bytes) -> None:
    draft = data_dir / "secret.new"
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(secret + b"\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(data_dir / "secret.key")


def derive_key(master_secret: bytes, purpose: str) -> bytes:
    return hmac.digest(master_secret, purpose.encode(), "sha256")


def _fernet() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(current_app.config["ENCRYPTION_KEY"]))


def encrypt(text: str) -> str:
    return _fernet().encrypt(text.encode()).decode()


def decrypt(encrypted: str) -> str:
    try:
        return _fernet().decrypt(encrypted).decode()
    except InvalidToken:
        message = "This database was set up with another secret key. Restore secret.key or EVALBOOK_SECRET_KEY."
        raise Refusal("WRONG_SECRET_KEY", message, status=503) from None


def new_token(prefix: str) -> str:
    return f"{prefix}_{secrets.token_urlsafe(32)}"


def hash_token(token: str) -> str:
    """Tokens are random and long, so a fast hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
