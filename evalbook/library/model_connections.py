"""Making a suite file's models available where the run happens."""

from evalbook.library.environment import filled_url, with_environment
from evalbook.library.place import Place
from evalbook.rules.refusal import Refusal, invalid_field
from evalbook.rules.values import JsonObject
from evalbook.targets.secrets import hide_query


def provide_model(place: Place, name: str, model: JsonObject) -> str | None:
    """A connection that someone saved is never changed. Returns a note, if there is something to tell."""
    client, field = place.client, f"models.{name}"
    saved = client.find_model(name)
    if saved and not place.is_borrowed(saved["id"]):
        wanted = model | {"base_url": hide_query(filled_url(model["base_url"], field), {}, field)[0]}
        if differing := [key for key in ("base_url", "model", "parameters") if wanted[key] != saved.get(key)]:
            problem = f"The saved model of this name has another {' and '.join(differing)}. Use another name."
            raise invalid_field(field, problem, "MODEL_DIFFERS")
        return f"The model {name} is the project's saved one, with its key, prices and limits."
    settings = with_environment(model, field) | {"name": name}
    try:
        client.update_model(saved["id"], settings) if saved else client.create_model(settings)
    except Refusal as refusal:
        raise Refusal(refusal.code, f"{field}: {refusal.message}", status=refusal.status) from None
    return None if place.calls_targets else f"The model {name} was saved in the project, with its key encrypted."
