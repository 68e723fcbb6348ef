"""The report as one HTML file that loads nothing and runs nothing."""

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from evalbook.library.outcome import Outcomes, count_not_passed, describe_rate, describe_threshold
from evalbook.library.text import one_line
from evalbook.platform.settings import ASSETS
from evalbook.rules.verdicts import describe_counts

_MOST_CASES = 40


def html_report(outcomes: Outcomes) -> bytes:
    loader = FileSystemLoader([ASSETS / "templates" / "standalone", ASSETS / "static" / "css"])
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    helpers = (one_line, describe_counts, describe_rate, describe_threshold)
    environment.filters |= {helper.__name__: helper for helper in helpers}
    outcome = outcomes.deciding
    page = environment.get_template("report.html").render(
        outcomes=outcomes,
        outcome=outcome,
        body=outcome.report["body"],
        broken=outcome.first_broken(_MOST_CASES),
        failures=outcome.first_failures(_MOST_CASES),
        not_passed=sum(map(count_not_passed, outcome.checks)),
    )
    return page.encode()
