"""What `forked` imports once."""

import gc

from sqlalchemy.orm import configure_mappers

import tests.support.forked  # noqa: F401
from evalbook import api, jobs
from evalbook.platform.discovery import modules_of

for package in (api, jobs):
    list(modules_of(package.__name__))
configure_mappers()
gc.freeze()
