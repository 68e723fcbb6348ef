from marshmallow import Schema, fields

from evalbook.accounts.access import Actor
from evalbook.api.routing import PageQuery, route
from evalbook.api.shapes import Time
from evalbook.platform.paging import Page, page_of
from evalbook.rules.values import JsonObject
from evalbook.verification.models import Repository
from evalbook.verification.repositories import change_clone_url, register_repository, remove_repository
from evalbook.verification.schemas import CloneUrlSchema, RepositorySchema


class RepositoryAnswer(Schema):
    id = fields.Integer()
    full_name = fields.String()
    clone_url = fields.String(attribute="shown_url", metadata={"description": "Without its credentials."})
    created_at = Time()


@route("POST", "/repositories", role="admin", body=RepositorySchema, answer=RepositoryAnswer, status=201, once="atomic")
def create_repository(actor: Actor, body: JsonObject) -> Repository:
    """Register a repository, so that evaluations may name its commits."""
    return register_repository(actor, **body)


@route("GET", "/repositories", query=PageQuery, answer=RepositoryAnswer)
def list_repositories(actor: Actor, query: JsonObject) -> Page[Repository]:
    """List the registered repositories."""
    return page_of(actor.select(Repository), Repository.id, **query)


@route("PUT", "/repositories/<id:repository_id>", role="admin", body=CloneUrlSchema, answer=RepositoryAnswer)
def update_repository(actor: Actor, repository_id: int, body: JsonObject) -> Repository:
    """Change a repository's clone URL, as when its token is rotated."""
    return change_clone_url(actor, repository_id, **body)


@route("DELETE", "/repositories/<id:repository_id>", role="admin")
def delete_repository(actor: Actor, repository_id: int) -> None:
    """Remove a repository. Its reports stay."""
    remove_repository(actor, repository_id)
