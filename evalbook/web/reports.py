"""Reports: the list, one report with its cases, breakdown and provenance, and its downloads."""

import json
from typing import Any

from flask import render_template, request
from flask.typing import ResponseReturnValue
from marshmallow import fields, validate

from evalbook.evaluations.models import OUTCOMES
from evalbook.evaluations.read import get_evaluation
from evalbook.platform.paging import page_of
from evalbook.platform.serving import download
from evalbook.reports.breakdown import FIRST_CASES, break_down, metadata_fields
from evalbook.reports.browse import CaseFilter, browse_cases, count_outcomes, get_case
from evalbook.reports.bundle import stream_bundle
from evalbook.reports.export import export_cases
from evalbook.reports.listing import REPORT_STATUSES, select_reports, suites_by_name
from evalbook.reports.models import Report
from evalbook.reports.read import describe_report, report_of
from evalbook.reports.signing import signing_key_named
from evalbook.rules.evidence import STATUSES
from evalbook.rules.refusal import not_found
from evalbook.rules.validation import StrictSchema, Whole
from evalbook.rules.verdicts import verdict_sentence
from evalbook.web.forms import load_query, page_after
from evalbook.web.shell import Link, current_actor, is_htmx, project_blueprint, see_other

blueprint = project_blueprint("reports")
blueprint.add_app_template_global(verdict_sentence)
NAVIGATION = [Link("main", 40, "Reports", "reports.index")]
_REPORT = "/reports/<id:evaluation_id>"
_VERDICTS = ("pass", "fail", "error", "inconclusive")
_RESULT_STATUSES = (*STATUSES[:2], "undecided", *STATUSES[2:])


class ReportsQuery(StrictSchema):
    verdict = fields.String(validate=validate.OneOf(_VERDICTS))
    suite_id = Whole()
    status = fields.String(validate=validate.OneOf(REPORT_STATUSES))


class CasesQuery(StrictSchema):
    outcome = fields.String(validate=validate.OneOf(OUTCOMES))
    check = fields.String()
    status = fields.String(validate=validate.OneOf(_RESULT_STATUSES))
    field = fields.String()
    value = fields.String()
    q = fields.String(validate=validate.Length(max=500))


@blueprint.get("/reports")
def index() -> ResponseReturnValue:
    actor, wanted = current_actor(), load_query(ReportsQuery)
    page = page_of(select_reports(actor, **wanted), Report.id, after=page_after(), newest_first=True)
    choices = {"suites": suites_by_name(actor), "verdicts": _VERDICTS, "statuses": REPORT_STATUSES}
    return render_template("reports/index.html", page=page, wanted=wanted, **choices)


@blueprint.get(_REPORT)
def show(evaluation_id: int) -> ResponseReturnValue:
    evaluation = get_evaluation(current_actor(), evaluation_id)
    if not evaluation.is_finished:
        return see_other("evaluations.show", evaluation_id=evaluation_id)
    wanted = CaseFilter(**load_query(CasesQuery))
    page = browse_cases(evaluation, wanted, page_after())
    if request.headers.get("HX-Target") == "further-cases":
        return render_template("reports/_lines.html", evaluation=evaluation, page=page, wanted=wanted)
    choices = {"outcomes": count_outcomes(evaluation), "statuses": _RESULT_STATUSES}
    return _render("cases", report_of(evaluation), page=page, wanted=wanted, **choices)


@blueprint.get(f"{_REPORT}/cases/<id:case_id>")
def case(evaluation_id: int, case_id: int) -> ResponseReturnValue:
    evaluation = _report(evaluation_id).evaluation
    template = "reports/_case.html" if is_htmx() else "reports/case.html"
    return render_template(template, evaluation=evaluation, case=get_case(evaluation, case_id))


@blueprint.get(f"{_REPORT}/breakdown")
def breakdown(evaluation_id: int) -> ResponseReturnValue:
    report = _report(evaluation_id)
    evaluation = report.evaluation
    checks = {check.id: check for check in evaluation.suite_version.checks if check.scope == "case"}
    names = list(metadata_fields(evaluation))
    if not (checks and names):
        return _render("breakdown", report, fields=[])
    failing = (check["id"] for check in report.body["checks"] if check["status"] != "pass" and check["id"] in checks)
    check = checks.get(request.args.get("check") or next(failing, next(iter(checks))))
    if check is None:
        raise not_found("check")
    field = request.args.get("field") or names[0]
    groups, whole = break_down(evaluation, check, field)
    found = {"groups": groups, "counted": None if whole else FIRST_CASES}
    return _render("breakdown", report, fields=names, checks=list(checks), field=field, check=check, **found)


@blueprint.get(f"{_REPORT}/provenance")
def provenance(evaluation_id: int) -> ResponseReturnValue:
    return _render("provenance", _report(evaluation_id))


@blueprint.get(f"{_REPORT}/bundle.zip")
def bundle(evaluation_id: int) -> ResponseReturnValue:
    return download(stream_bundle(_report(evaluation_id)), f"evaluation-{evaluation_id}.zip", "application/zip")


@blueprint.get(f"{_REPORT}/report.json")
def report_json(evaluation_id: int) -> ResponseReturnValue:
    content = json.dumps(describe_report(_report(evaluation_id)), indent=2)
    return download([content], f"evaluation-{evaluation_id}-report.json", "application/json")


@blueprint.get(f"{_REPORT}/public-key.pem")
def public_key(evaluation_id: int) -> ResponseReturnValue:
    """The key that signed this report, which may no longer be the current one."""
    signer = signing_key_named(_report(evaluation_id).signature["key_id"])
    return download([signer.public_pem], "public-key.pem", "application/x-pem-file")


@blueprint.get(f"{_REPORT}/cases.<any(csv, jsonl):file_format>")
def export(evaluation_id: int, file_format: str) -> ResponseReturnValue:
    return download(*export_cases(_report(evaluation_id), file_format))


def _report(evaluation_id: int) -> Report:
    return report_of(get_evaluation(current_actor(), evaluation_id))


def _render(tab: str, report: Report, **values: Any) -> str:
    return render_template(f"reports/{tab}.html", tab=tab, report=report, evaluation=report.evaluation, **values)
