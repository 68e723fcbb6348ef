"""promptfoo's prompts and providers as a suite file's `models`, and its `target` or `variants`."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import count, product
from pathlib import Path

from marshmallow import ValidationError

from evalbook.rules.limits import MAX_VARIANTS
from evalbook.rules.validation import refusal_from
from evalbook.rules.values import Json, JsonObject, as_text, excerpt
from evalbook.suites.importing.assertions import NoCounterpart
from evalbook.suites.importing.promptfoo_prompts import read_prompt
from evalbook.suites.run_schemas import FileModel, RunSchema

_CHAT = re.compile(r"openai:(?:chat:(.+)|([^:]+))")
_ENVIRONMENT = re.compile(r"\{\{\s*env\.(\w+)\s*\}\}")
_REASONS = re.compile(r"(?:^|[/:])(?:o\d|gpt-[5-9])")
_PARAMETERS = (
    *("temperature", "max_tokens", "max_completion_tokens", "top_p", "seed", "stop", "presence_penalty"),
    *("frequency_penalty", "reasoning_effort", "response_format"),
)
_CONNECTION = ("apiBaseUrl", "apiHost", "apiKey", "apiKeyEnvar", "apiKeyRequired", "omitDefaults", "passthrough")
_OWN_KEY = "KEY_IN_THE_CONFIG"
_ADDRESS_VARIABLES = ("OPENAI_API_HOST", "OPENAI_API_BASE_URL", "OPENAI_BASE_URL")


def run_of(config: JsonObject, folder: Path, note: Callable[[str], None]) -> JsonObject:
    """Every prompt on every provider. Empty if either has none with a counterpart."""

    def each[Item](noun: str, given: Json, read: Callable[[Json], list[Item]]) -> Iterator[Item]:
        for number, entry in enumerate(given if isinstance(given, list) else [given], 1):
            try:
                yield from read(entry)
            except NoCounterpart as why:
                note(f"Not imported: {noun} {number}. {why}.")

    prompts = list(each("prompt", config.get("prompts") or "{{ prompt }}", lambda one: read_prompt(one, folder)))
    given = config.get("providers") or config.get("targets") or []
    providers = list(each("provider", given, lambda one: [_provider(one, config.get("env"))]))
    models: JsonObject = {}
    for label, model in providers[: MAX_VARIANTS + 1]:
        name = _unused(label, models)
        if model.get("api_key_env") == _OWN_KEY:
            # One variable for all would send a provider's key to the others.
            model["api_key_env"] = f"PROVIDER_{len(models) + 1}_API_KEY"
            note(f"The key of {excerpt(name)} is not copied. Put it in the variable {model['api_key_env']}.")
        models[name] = model
    variants: JsonObject = {}
    for (number, (title, messages)), model_name in product(enumerate(prompts, 1), models):
        parts = [title or f"prompt {number}"] * (len(prompts) > 1) + [model_name] * (len(models) > 1)
        variants[_unused(", ".join(parts), variants)] = {"model": model_name, "messages": messages}
        if len(variants) > MAX_VARIANTS:
            note(f"Not imported: prompts, providers. Together they make more than {MAX_VARIANTS} variants.")
            return {}
    if len(variants) < 2:
        run = {"models": models, "target": next(iter(variants.values()))} if variants else {}
    else:
        run = {"models": models, "variants": [{"name": name, **variant} for name, variant in variants.items()]}
    if errors := RunSchema().validate(run):
        note(f"Not imported: prompts, providers. {refusal_from(ValidationError(errors)).message}")
        return {}
    if "variants" in run:
        note(f"The first variant, {excerpt(next(iter(variants)))}, is the baseline. Only the others set the exit code.")
    return run


def _unused(label: str, taken: JsonObject) -> str:
    label = " ".join(label.split())[:90]
    return next(name for number in count(1) if (name := f"{label} {number}" if number > 1 else label) not in taken)


def _provider(provider: Json, environment: Json) -> tuple[str, JsonObject]:
    entry = provider if isinstance(provider, dict) else {"id": provider}
    if len(entry) == 1 and "id" not in entry and isinstance(inner := next(iter(entry.values())), dict):
        entry = inner | {"id": next(iter(entry))}
    if not (chat := _CHAT.fullmatch(as_text(entry.get("id")))):
        kind = as_text(entry.get("id")).partition("//")[0]
        raise NoCounterpart(f"{excerpt(kind)} is not openai:chat:MODEL. Write it under models, or as a target")
    name, config = chat[1] or chat[2], entry.get("config") or {}
    if not isinstance(config, dict) or not isinstance(passthrough := config.get("passthrough", {}), dict):
        raise NoCounterpart("Its config is not names and values")
    if others := sorted(
        (entry.keys() - {"id", "label", "config", "delay"}) | (config.keys() - {*_PARAMETERS, *_CONNECTION})
    ):
        raise NoCounterpart(f"It sets {excerpt(others[0])}, which has no counterpart")
    # What promptfoo sends where a config is silent.
    defaults = {} if config.get("omitDefaults") or _REASONS.search(name) else {"temperature": 0, "max_tokens": 1024}
    parameters = defaults | {key: config[key] for key in _PARAMETERS if key in config} | passthrough
    model = {"base_url": _address(config, environment), "model": name, **_key(config), "parameters": parameters}
    if re.search(r"\{\{|file://", as_text([name, model["base_url"], parameters])):
        raise NoCounterpart("Its config has a template or names a file")
    if errors := FileModel().validate(model):
        raise NoCounterpart(refusal_from(ValidationError(errors)).message.removesuffix("."))
    return as_text(entry.get("label") or name), model


def _address(config: JsonObject, environment: Json) -> str:
    """Found as promptfoo finds it, so that a key goes to no other server than it did there."""
    set_now = {name: f"${{env:{name}}}" for name in _ADDRESS_VARIABLES if os.environ.get(name)}
    places = [(config.get("apiHost"), True), (config.get("apiBaseUrl"), False)]
    for variables in (environment if isinstance(environment, dict) else {}, set_now):
        places += [(variables.get(name), name.endswith("HOST")) for name in _ADDRESS_VARIABLES]
    address, is_host = next((place for place in places if place[0]), ("api.openai.com", True))
    address = _ENVIRONMENT.sub(r"${env:\1}", as_text(address))
    return f"https://{address}/v1" if is_host else address


def _key(config: JsonObject) -> JsonObject:
    if key := config.get("apiKey"):
        if reference := _ENVIRONMENT.fullmatch(as_text(key)):
            return {"api_key_env": reference[1]}
        return {"api_key_env": _OWN_KEY}
    if config.get("apiKeyRequired") is False and not config.get("apiKeyEnvar"):
        return {}
    return {"api_key_env": config.get("apiKeyEnvar") or "OPENAI_API_KEY"}
