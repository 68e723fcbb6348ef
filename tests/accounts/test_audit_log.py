import re

import pytest
from sqlalchemy import NullPool, create_engine, text
from sqlalchemy.exc import DBAPIError

from evalbook.platform.database import db
from tests.support.installation import all_rows
from tests.support.site import Site
from tests.support.visitor import Visitor, invitation, person_path


def shown(site, **filters):
    """The words of each row of the page, oldest first."""
    rows = re.findall(r"<tr data-entry.*?>(.*?)</tr>", site.text("settings/audit", **filters), re.DOTALL)
    return [" ".join(re.sub("<[^>]+>", " ", row).split()) for row in reversed(rows)]


def test_no_entry_can_be_changed_or_removed(api_on_both):
    before = api_on_both.list("audit-log")
    attempts = ["UPDATE audit_entries SET actor = 'nobody'", "DELETE FROM audit_entries"]
    with api_on_both.server.app.app_context():
        on_sqlite = db.engine.dialect.name == "sqlite"
        attempts.append(
            "REPLACE INTO audit_entries SELECT * FROM audit_entries" if on_sqlite else "TRUNCATE audit_entries"
        )
        for attempt in attempts:
            with pytest.raises(DBAPIError, match="append-only"), db.engine.begin() as connection:
                connection.execute(text(attempt))
    assert api_on_both.list("audit-log") == before != []


def test_an_entry_says_who_did_what_and_a_refused_change_leaves_none(api_on_both):
    api = api_on_both
    binding = api.post("bindings", {"name": "bot", "url": api.server.url, "headers": {"X-Key": "first secret"}})
    for changes in ({"concurrency": 3}, {"concurrency": 3}, {"headers": {"X-Key": "second secret"}}, {"name": ""}):
        api.request("PATCH", f"bindings/{binding['id']}", json=changes, headers={"X-Request-Id": "mine"})
    api.post("repositories", {"full_name": "acme/api", "clone_url": "/srv/git/api"})
    api.refusal("repositories", {"full_name": "acme/api", "clone_url": "/srv/git/api"})
    api.create_suite({"a": "private words"}, name="Sums")

    entries = api.list("audit-log", actor="ADMIN KEY")[::-1]
    assert [(entry["action"], entry["subject"], entry["detail"].get("changed")) for entry in entries] == [
        ("binding.created", "bot", None),
        ("binding.changed", "bot", ["concurrency"]),
        ("binding.changed", "bot", ["secrets"]),
        ("repository.created", "acme/api", None),
        ("suite.published", "Sums", None),
        ("suite.activated", "Sums", None),
    ]
    assert (entries[1]["request_id"], entries[1]["address"], entries[1]["actor_id"][:4]) == (
        "mine",
        "127.0.0.1",
        "key:",
    )
    assert not re.search("first secret|second secret|private words", str(entries))
    first = api.get("audit-log", kind="binding", limit=2)
    assert api.get("audit-log", kind="binding", after=first["next"])["items"] == entries[:1]


def test_the_page_tells_of_people_and_sign_ins_to_their_own_admins_only(site, stranger):
    member = site.as_role("admin")
    myself = person_path(member, site)
    site.post(f"{person_path(site, member)}/role", {"role": "member"})
    assert member.get("settings/audit").status_code == 403
    Visitor(site.server).sign_in(member.email, "a wrong guess")
    Visitor(site.server).sign_in("a password typed as the address")
    Visitor(site.server).sign_in(member.email)
    site.post(f"{person_path(site, member)}/role", {"role": "viewer"})
    # The last admin's removal is refused only after it has been written.
    assert site.post(f"{myself}/remove").status_code == 409
    site.post(f"{person_path(site, member)}/remove")

    failed, succeeded = shown(site, kind="sign_in")
    assert f"Sign-in failed {member.email} method: password by someone not signed in" in failed
    assert succeeded.startswith(f"Sign-in succeeded {member.email}")
    _, _, changed, removed = shown(site, kind="member", actor=site.email)
    assert changed.startswith(f"Member role changed {member.email} role: member → viewer by {site.email}")
    assert removed.startswith(f"Member removed {member.email}")
    assert member.email not in str(shown(Site(site.server, stranger.actor), project=site.actor.project_id))
    assert not re.search("a wrong guess|typed as", str(all_rows(site.server.database_url)["audit_entries"]))


def test_a_deleted_project_stays_on_record(site):
    made = site.post("settings/project/new", {"new_project": "Old"}).url.removeprefix(site.server.url)
    site.post(f"{made}settings/project/delete", {"confirmation": "Old"})
    assert shown(site, kind="project")[-1].startswith(
        f"Project deleted Old by {site.email} {site.email} Deleted project"
    )


def test_removing_someone_spares_a_namesake_s_invitations(site):
    namesake = site.as_role("admin")
    theirs, ours = invitation(namesake), invitation(site)
    site.post(f"{person_path(site, namesake)}/remove")
    assert [site.get(link).status_code for link in (theirs, ours)] == [404, 200]
    assert namesake.post("settings/keys", {"name": "Kept", "role": "admin"}).status_code == 404
    assert shown(site, kind="invitation")[-1].startswith("Invitation withdrawn")


def test_the_admin_commands_are_on_record_and_the_record_goes_with_the_data(evalbook, postgresql, tmp_path):
    url, restored = postgresql.new_database(), {"EVALBOOK_DATA_DIR": tmp_path / "restored"}
    evalbook("admin", "create-key", "--project", "Bot")
    evalbook("admin", "rotate-signing-key")
    evalbook("admin", "backup", "one.zip")
    evalbook("admin", "restore", "one.zip", **restored)
    evalbook("admin", "move-to-postgresql", url, **restored)
    with create_engine(url, poolclass=NullPool).connect() as connection:
        entries = connection.execute(text("SELECT action, actor FROM audit_entries ORDER BY id")).all()
    actions = ["organization.created", "project.created", "key.created"]
    actions += [f"installation.{verb}" for verb in ("signing_key_rotated", "restored", "moved_to_postgresql")]
    assert entries == [(action, "the command line") for action in actions]
