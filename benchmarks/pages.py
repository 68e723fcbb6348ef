"""Every page of the demo, found by its links. The slowest are named."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.support.measure import Figure, serving, timed
from tests.support.crawl import crawl, demo_actor
from tests.support.site import Site

_LOADS, _NAMED, _TARGET_MS = 7, 10, 200


def _milliseconds(site: Site, url: str) -> float:
    path = url.removeprefix(site.server.url)
    return median(timed(lambda: site.text(path))[1] for _ in range(_LOADS)) * 1000


def run(folder: Path, _: None) -> Iterator[Figure]:
    with serving(folder, "--demo") as server:
        site = Site(server, demo_actor(server))
        times = {route: _milliseconds(site, found.url) for route, found in crawl(site).items()}
    yield Figure(f"the median of {len(times)} pages", median(times.values()), "ms")
    for route in sorted(times, key=times.__getitem__, reverse=True)[:_NAMED]:
        yield Figure(f"`{route.removeprefix('/p/<id:project_id>')}`", times[route], "ms", _TARGET_MS)
