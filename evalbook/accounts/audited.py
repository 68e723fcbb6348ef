"""Which changes the audit log records. Tables go by name, because most belong to higher layers."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Watch:
    """Only the values of `name` and `shown` reach the log, which nothing can erase: never list a secret or content."""

    kind: str
    # The verbs for a row's coming and going. Without one, that is not recorded.
    created: str | None = "created"
    deleted: str | None = "deleted"
    # Columns whose change is recorded, each with its verb. The first that changed names the entry.
    changes: dict[str, str] = field(default_factory=dict)
    name: str | None = "name"
    shown: tuple[str, ...] = ()


def _changed(*columns: str) -> dict[str, str]:
    return dict.fromkeys(columns, "changed")


_TARGET = _changed("name", "settings", "encrypted_secrets", "concurrency")
_POLICY = ("bodies", "release_to_evaluations", "release_to_judges", "retention_days")

WATCHED = {
    "organizations": Watch("organization", changes={"name": "renamed"}),
    "projects": Watch("project", deleted=None, changes={"deleted_at": "deleted", "name": "renamed"}),
    "people": Watch("person", created=None, changes={"password_hash": "password_changed", "name": "renamed"}),
    "identities": Watch("identity", "linked", "unlinked", shown=("issuer",)),
    "memberships": Watch("member", "joined", "removed", {"role": "role_changed"}, shown=("role",)),
    "invitations": Watch("invitation", deleted=None, name=None, shown=("role",)),
    "api_keys": Watch("key", deleted="revoked", shown=("role",)),
    "suite_versions": Watch("suite", "published", shown=("number", "digest")),
    "suites": Watch("suite", created=None, changes={"active_number": "activated"}, shown=("active_number",)),
    "peer_links": Watch(
        "link", changes={"revoked_at": "revoked", "secret_encrypted": "rotated"}, name="workspace_id", shown=("app",)
    ),
    "runners": Watch("runner", deleted="revoked", shown=("isolation",)),
    "repositories": Watch("repository", changes=_changed("encrypted_url"), name="full_name"),
    "bindings": Watch("binding", changes=_TARGET),
    "model_connections": Watch("model", changes=_TARGET),
    "trace_stores": Watch("capture_policy", None, None, _changed(*_POLICY, "patterns"), name=None, shown=_POLICY),
    "online_rules": Watch(
        "online_rule",
        changes=_changed("name", "paused", "daily_budget_usd", "webhook_url"),
        shown=("paused", "daily_budget_usd"),
    ),
    "experiments": Watch("experiment", "started"),
    "saved_variants": Watch("saved_variant"),
    "proposals": Watch("proposal", None, "discarded", {"sent_at": "sent", "terms": "edited"}, None, ("link_id",)),
    "impact_settings": Watch("impact_settings", "changed", None, _changed("window_days"), None, ("window_days",)),
    "legacy_scorers": Watch("legacy_scorer", created=None),
}

# These change only rows that workers change too, so they are known by their endpoint instead.
ACTIONS_OF_ENDPOINTS = {
    "api.cancel_experiment": "experiment.cancelled",
    "experiments.cancel": "experiment.cancelled",
    "api.send_delivery_again": "delivery.sent_again",
    "settings_links.send_again": "delivery.sent_again",
    "api.run_online_rule_over_past": "online_rule.run_over_past",
    "online.run_over_past": "online_rule.run_over_past",
}
