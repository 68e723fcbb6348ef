"""Organizations, projects, people, keys and the audit log."""

# Every verb needs this package, so none can run unwatched.
from evalbook.accounts import watching as watching
