"""The pages. A module here with a `blueprint` is served; its `NAVIGATION` joins the menus."""

from flask import Flask

from evalbook.platform.discovery import modules_of
from evalbook.web.filters import install_filters
from evalbook.web.shell import install_shell


def install_pages(app: Flask) -> None:
    modules = modules_of(__name__)
    install_shell(app, [link for module in modules for link in getattr(module, "NAVIGATION", ())])
    install_filters(app)
    for module in modules:
        if hasattr(module, "blueprint"):
            app.register_blueprint(module.blueprint)
