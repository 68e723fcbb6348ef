from typing import Any

from marshmallow import ValidationError, fields, validate

from evalbook.evaluations.schemas import Moment
from evalbook.proposals.clusters import SCOPES
from evalbook.rules.validation import Name, StrictSchema, Whole
from evalbook.targets.schemas import budget_field

MOST_TITLE_CHARACTERS = 200


class ClusterScope(StrictSchema):
    scope = fields.String(required=True, validate=validate.OneOf(SCOPES))
    scope_id = Whole(required=True, metadata={"description": "The evaluation's, suite's or online rule's id."})


class ClusterChoice(ClusterScope):
    key = Name(required=True, metadata={"description": "The cluster's."})


class _Text(fields.String):
    def __init__(self) -> None:
        super().__init__(validate=validate.Length(1, 20_000))

    def _deserialize(self, *arguments: Any, **options: Any) -> str:
        # A browser sends CRLF, and a carriage return would become part of a command.
        return super()._deserialize(*arguments, **options).replace("\r\n", "\n").strip()


def _inside_repository(path: str) -> None:
    if path.startswith("/") or ".." in path.split("/"):
        raise ValidationError("Must be relative to the repository's root, and stay inside it.")


def _paths(least: int) -> fields.List[str]:
    return fields.List(Name(max_length=500, validate=_inside_repository), validate=validate.Length(least, 500))


class ProposalEdit(StrictSchema):
    """A field that is left out stays as it is."""

    title = Name(max_length=MOST_TITLE_CHARACTERS)
    problem = _Text()
    hypothesis = _Text()
    reproduction = _Text()
    workflow_id = Whole(allow_none=True)
    allowed_paths = _paths(1)
    protected_paths = _paths(0)
    max_attempts = Whole(1, 100)
    deadline = Moment()
    budget_usd = budget_field()


class SendChoice(StrictSchema):
    link_id = Whole(load_default=None, metadata={"description": "Needed where the project has several links."})
