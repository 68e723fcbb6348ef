"""JUnit XML that is red exactly when the exit code is not 0.

A test is a check, not a case: a check that needs 35% passes with most of its cases failing.
"""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evalbook.library.outcome import Outcome, Outcomes, count_not_passed, describe_rate, describe_threshold
from evalbook.library.text import one_line
from evalbook.rules.values import JsonObject
from evalbook.rules.verdicts import describe_counts

_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(outcomes: Outcomes) -> bytes:
    root = Element("testsuites", name="EvalBook")
    for outcome in outcomes.judged:
        _add_suite(root, outcome)
    for element in (root, *root):
        element.attrib |= {total: str(len(element.findall(f".//{tag}"))) for total, tag in _TOTALS.items()}
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _add_suite(root: Element, outcome: Outcome) -> None:
    name = outcome.title
    suite = SubElement(root, "testsuite", name=name)
    for check in outcome.report["body"]["checks"]:
        test = SubElement(suite, "testcase", classname=name, name=one_line(check["id"]), time="0")
        _conclude(test, check["status"], check["reason"] or "", _details(outcome, check), required=check["required"])
    if outcome.verdict != "pass" and suite.find("*/failure") is None and suite.find("*/error") is None:
        # No check is to blame: the evaluation was cut short, requires nothing, or its report is not current.
        test = SubElement(suite, "testcase", classname="EvalBook", name="verdict", time="0")
        _conclude(test, outcome.verdict, outcome.sentence, one_line(outcome.sentence, 1_000), required=True)


def _conclude(test: Element, status: str, reason: str, details: str, *, required: bool) -> None:
    message = one_line(reason, 1_000)
    if status != "pass" and required:
        SubElement(test, "failure" if status == "fail" else "error", type=status, message=message).text = details
        return
    if status != "pass":
        SubElement(test, "skipped", message=f"Not required: {message}")
    SubElement(test, "system-out").text = details


def _details(outcome: Outcome, check: JsonObject) -> str:
    failures = outcome.failures[check["id"]]
    lines = [f"It {describe_counts(check['counts'])}: {describe_rate(check)}; it needs {describe_threshold(check)}."]
    lines += [f"{failure.status}, example {failure.case}: {failure.reason}" for failure in failures]
    if unlisted := count_not_passed(check) - len(failures):
        lines.append(f"Not listed here: {unlisted:,}.")
    return "\n".join([*lines, one_line(outcome.link or "", 2_000)]).strip()
