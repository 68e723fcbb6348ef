"""Finding a server's pages as a visitor does, by following links."""

import html
import json
import re
from collections import Counter, deque
from typing import NamedTuple
from urllib.parse import urldefrag, urljoin, urlsplit

from evalbook.accounts.access import operator_as_actor
from evalbook.accounts.models import Project
from evalbook.platform.database import db
from evalbook.platform.discovery import modules_of
from tests.support.server import wait_for

_LINK = re.compile(r'<a\s[^>]*?href="([^"]+)"')
# Some links show on only a few of a route's pages, such as those of a failing report.
_PAGES_READ_A_ROUTE = 4


class Found(NamedTuple):
    characters: int
    url: str


def demo_actor(server):
    """An admin of the project of `serve --demo`, once that is complete."""

    def finished():
        progress = json.loads((server.data_dir / "demo.json").read_text())
        return len(progress["finished_steps"]) == len(modules_of("evalbook.demo")) and progress

    project_id = wait_for(finished, "the demo", seconds=300, every=0.1)["project_id"]
    with server.app.app_context():
        return operator_as_actor(db.session.get(Project, project_id), "Test set-up")


def route_of(server, url):
    return server.app.url_map.bind("").match(urlsplit(url).path, return_rule=True)[0].rule


def crawl(site, *starts):
    """The fullest page that was found for each route, from the links of the site's project."""
    pages, reads = {}, Counter()
    waiting = deque(site.url(path) for path in ("", *starts))
    seen = set(waiting)
    while waiting:
        url = waiting.popleft()
        route = route_of(site.server, url)
        reads[route] += 1
        if reads[route] > _PAGES_READ_A_ROUTE:
            continue
        with site.session.get(url, timeout=120, allow_redirects=False, stream=True) as response:
            assert response.status_code < 400, f"A link leads to {url}, which answers {response.status_code}."
            if response.is_redirect:
                links = [response.headers["Location"]]
            elif response.headers["Content-Type"].startswith("text/html"):
                found = Found(len(response.text), url)
                pages[route] = max(found, pages.get(route, found))
                links = map(html.unescape, _LINK.findall(response.text))
            else:
                continue
        for link in links:
            address = urldefrag(urljoin(url, link)).url
            if address.startswith(site.url("")) and address not in seen:
                seen.add(address)
                waiting.append(address)
    return pages
