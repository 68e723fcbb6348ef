"""Pricing the model calls in traces by the project's own models."""

import re

from sqlalchemy import select

from evalbook.platform.database import db
from evalbook.targets.chat import cost_of
from evalbook.targets.models import ModelConnection
from evalbook.traces.tree import Prices, Tokens

# Providers answer a request for gpt-4.1-mini as gpt-4.1-mini-2025-04-14.
_DATED = re.compile(r"-\d{4}-?\d\d-?\d\d\Z")


def project_prices(project_id: int) -> Prices:
    models = select(ModelConnection.settings).filter_by(project_id=project_id).order_by(ModelConnection.id)
    known = {settings["model"]: settings["prices"] for settings in db.session.scalars(models) if settings.get("prices")}

    def price(model: str, tokens: Tokens) -> float | None:
        prices = known.get(model) or known.get(_DATED.sub("", model))
        if prices is None or tokens.input_tokens is None:
            return None
        cached = min(tokens.cached_tokens or 0, tokens.input_tokens)
        return cost_of(prices, tokens.input_tokens, tokens.output_tokens or 0, cached)

    return price
