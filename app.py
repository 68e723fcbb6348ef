"""The WSGI application, for gunicorn and flask."""

from evalbook.application import create_app

app = create_app()
