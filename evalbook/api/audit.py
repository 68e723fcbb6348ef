from marshmallow import Schema, fields

from evalbook.accounts.access import Actor
from evalbook.accounts.audit import AuditFilter, audit_page
from evalbook.accounts.models import AuditEntry
from evalbook.api.routing import PageQuery, route
from evalbook.api.shapes import Time
from evalbook.platform.paging import Page
from evalbook.rules.values import JsonObject


class AuditQuery(PageQuery, AuditFilter):
    pass


class AuditEntryAnswer(Schema):
    id = fields.Integer()
    created_at = Time()
    actor = fields.String()
    actor_id = fields.String(allow_none=True, metadata={"description": "`person:ID` or `key:ID`."})
    action = fields.String(metadata={"description": "A kind and a verb, such as `key.revoked`."})
    subject_id = fields.Integer(allow_none=True)
    subject = fields.String(allow_none=True)
    detail = fields.Dict()
    address = fields.String(allow_none=True)
    request_id = fields.String(allow_none=True)


@route("GET", "/audit-log", role="admin", query=AuditQuery, answer=AuditEntryAnswer)
def list_audit_entries(actor: Actor, query: JsonObject) -> Page[AuditEntry]:
    """List this project's audit entries, newest first.

    A key belongs to one project, so sign-ins and the organization's people are only on the page in Settings.
    """
    return audit_page(actor, project_id=actor.project_id, **query)
