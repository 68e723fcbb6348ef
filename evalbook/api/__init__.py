"""The JSON API. Each module declares its routes with `route`."""

from flask import Flask

from evalbook.api.routing import blueprint
from evalbook.platform.discovery import modules_of


def install_api(app: Flask) -> None:
    modules_of(__name__)
    app.register_blueprint(blueprint)
