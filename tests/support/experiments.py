"""Starting experiments by the API, and reading their pages."""

import html
import re

from tests.support.api import as_outputs
from tests.support.server import wait_for


def experiment_body(suite, variants, **more):
    """`variants` maps each name to its fields."""
    listed = [{"name": name} | fields for name, fields in variants.items()]
    return {"suite": {"id": suite["id"]}, "variants": listed} | more


def with_outputs(**outputs):
    return {name: {"outputs": as_outputs(own)} for name, own in outputs.items()}


def ended(api, experiment_id):
    def if_ended():
        found = api.get(f"experiments/{experiment_id}")
        return found["status"] in ("completed", "failed", "cancelled") and found

    return wait_for(if_ended, f"experiment {experiment_id} to end")


def run_experiment(api, suite, variants, **more):
    return ended(api, api.post("experiments", experiment_body(suite, variants, **more))["id"])


def examples_listed(site, path, **query):
    """The ids in the side-by-side grid, over all of its pages."""
    page, found = site.text(path, **query), []
    while True:
        found += re.findall(r'data-example="([^"]*)"', page)
        if not (following := re.search(r'rel="next" href="([^"#]*)', page)):
            return found
        page = site.text(html.unescape(following[1]))
