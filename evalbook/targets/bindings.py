"""Calling a customer's endpoint."""

from evalbook.rules.values import JsonObject, encode
from evalbook.scorers.selectors import NOTHING, find_path
from evalbook.targets.endpoints import Answer, Call, Endpoint, parse_reply
from evalbook.targets.models import Binding
from evalbook.targets.streams import BadReply, read_stream
from evalbook.targets.templates import render_value


class BindingEndpoint(Endpoint):
    kind = Binding

    def call_for(self, variables: JsonObject, request_id: str) -> Call:
        return Call(self, encode(render_value(self.settings["body"], variables)).encode(), request_id)

    def read(self, text: str, answer: Answer) -> None:
        settings = self.settings
        if settings["stream"]:
            answer.output, documents = read_stream(text, settings["stream"])
        else:
            documents = [parse_reply(text)]
            answer.output = find_path(settings["output_path"], documents[0])
            if answer.output is NOTHING or answer.output is None:
                raise BadReply(f"The reply has nothing at {settings['output_path']}.")
        answer.output_metadata = {
            name: found
            for name, path in settings["extract"].items()
            for document in documents
            if (found := find_path(path, document)) is not NOTHING and found is not None
        } or None
