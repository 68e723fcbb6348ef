"""A multipart body that reads its files as it is sent, so that memory stays flat."""

import secrets
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from urllib3.fields import format_multipart_header_param

from evalbook.files.table import bad_file
from evalbook.rules.limits import MAX_UPLOAD_BYTES
from evalbook.rules.values import JsonObject, encode, visible

CHUNK_BYTES = 256 * 1024


@dataclass(frozen=True)
class Upload:
    path: Path
    size: int

    @staticmethod
    def of(path: Path) -> Upload:
        """Refuses a file that could not be sent."""
        try:
            facts = path.stat()
            if not stat.S_ISREG(facts.st_mode):
                raise bad_file(str(path), "this is a folder or a pipe. Give a file")
            path.open("rb").close()
        except OSError as error:
            raise bad_file(str(path), str(error.strerror)) from None
        if facts.st_size > MAX_UPLOAD_BYTES:
            raise bad_file(str(path), f"a file may have at most {MAX_UPLOAD_BYTES // 1_000_000:,} MB")
        return Upload(path, facts.st_size)

    def chunks(self) -> Iterator[bytes]:
        left = self.size
        with self.path.open("rb") as file:
            while chunk := file.read(min(left, CHUNK_BYTES)):
                left -= len(chunk)
                yield chunk
            # Scoring the first part of a file that is still being written could pass what should fail.
            if left or file.read(1):
                raise bad_file(str(self.path), "it changed while it was being read")


class Multipart:
    """Can be iterated again, for a retry. Text parts go as they are, other values as JSON, and None not at all."""

    def __init__(self, parts: JsonObject, files: Mapping[str, Upload]) -> None:
        self._boundary = secrets.token_hex(16)
        self.content_type = f"multipart/form-data; boundary={self._boundary}"
        self._pieces: list[bytes | Upload] = []
        for name, value in parts.items():
            if value is not None:
                text = value if isinstance(value, str) else encode(value)
                self._pieces += [self._head(name=name), text.encode(errors="backslashreplace"), b"\r\n"]
        for name, upload in files.items():
            self._pieces += [self._head(name=name, filename=upload.path.name), upload, b"\r\n"]
        self._pieces.append(f"--{self._boundary}--\r\n".encode())

    def _head(self, **names: str) -> bytes:
        listed = "; ".join(format_multipart_header_param(key, visible(value)) for key, value in names.items())
        return f"--{self._boundary}\r\nContent-Disposition: form-data; {listed}\r\n\r\n".encode()

    def __len__(self) -> int:
        return sum(piece.size if isinstance(piece, Upload) else len(piece) for piece in self._pieces)

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._pieces:
            yield from piece.chunks() if isinstance(piece, Upload) else filter(None, [piece])
