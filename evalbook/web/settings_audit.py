"""The Audit log tab."""

from flask import render_template
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from evalbook.accounts.audit import KINDS, AuditFilter, audit_page
from evalbook.accounts.models import Project
from evalbook.platform.database import db
from evalbook.rules.validation import Whole
from evalbook.rules.values import Json, JsonObject, encode
from evalbook.web.forms import load_query, page_after
from evalbook.web.shell import Link, current_actor, project_blueprint

blueprint = project_blueprint("settings_audit")
NAVIGATION = [Link("settings", 80, "Audit log", "settings_audit.log", role="admin")]
_LABELS = {"number": "version", "active_number": "version"}


class _Filter(AuditFilter):
    project = Whole(load_default=None)


@blueprint.get("/settings/audit")
def log() -> ResponseReturnValue:
    reader, wanted = current_actor(), load_query(_Filter)
    page = audit_page(
        reader, project_id=wanted["project"], kind=wanted["kind"], actor=wanted["actor"], after=page_after()
    )
    projects = db.session.scalars(select(Project).filter_by(organization_id=reader.organization_id).order_by("id"))
    names = {
        project.id: f"Deleted project {project.id}" if project.deleted_at else project.name for project in projects
    }
    return render_template(
        "settings/audit.html", page=page, wanted=wanted, kinds=sorted(KINDS), projects=names, in_words=_in_words
    )


def _in_words(detail: JsonObject) -> str:
    was = detail.get("was", {})
    return "; ".join(
        f"{_LABELS.get(name) or name.replace('_', ' ')}: "
        f"{f'{_word(was[name])} → ' if name in was else ''}{_word(value)}"
        for name, value in detail.items()
        if name not in ("was", "digest")
    )


def _word(value: Json) -> str:
    if isinstance(value, list):
        return ", ".join(value).replace("_", " ")
    return value if isinstance(value, str) else encode(value)
