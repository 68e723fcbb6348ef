"""Every page of the demo, found by its links. The slowest are named."""

from benchmarks.support.trial import Trial
from tests.support.crawl import crawl, demo_actor
from tests.support.site import Site

_NAMED = 10


def run(trial: Trial) -> None:
    with trial.serving("--demo"):
        trial.site = Site(trial.server, demo_actor(trial.server))
        for route, found in crawl(trial.site).items():
            name = f"`{route.removeprefix('/p/<id:project_id>')}`"
            trial.page(name, found.url.removeprefix(trial.server.url), "</html>")
    pages = sorted(trial.figures, key=lambda figure: -figure.value)
    trial.figures = [*pages[:_NAMED], pages[len(pages) // 2]._replace(work=f"the middle one of {len(pages)} pages")]
