import io
import zipfile

from evalbook.reports.verify import verify_bundle
from evalbook.rules.signatures import read_public_key


def unzip(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zip_up(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def verify(api, content):
    """Raises NotIntact, or returns what was verified."""
    return verify_bundle(io.BytesIO(content), read_public_key(api.request("GET", "signing-key").content))
