from marshmallow import Schema, fields

from evalbook.accounts.access import Actor
from evalbook.api.routing import route
from evalbook.api.suites import SuiteAnswer
from evalbook.files.fields import EXAMPLE_FIELDS, FieldMapField
from evalbook.platform.serving import uploaded
from evalbook.rules.refusal import invalid_field
from evalbook.rules.validation import Name, StrictSchema
from evalbook.rules.values import JsonObject
lazy from evalbook.suites.importing.convert import convert
lazy from evalbook.suites.importing.publish import publish_conversion

_FILES = {"file": "promptfoo's tests or config, or any data file."}


class NewImport(StrictSchema):
    name = Name(required=True, metadata={"description": "Of both the dataset and the suite."})
    judge_model = Name(load_default=None, metadata={"description": "The model that judges promptfoo's rubrics."})
    field_map = FieldMapField(EXAMPLE_FIELDS, data_key="fields", load_default=dict)
    sheet = Name(load_default=None)
    encoding = Name(load_default=None)


class NotesAnswer(Schema):
    notes = fields.List(fields.String())


class ImportedCheck(Schema):
    id = fields.String()
    examples = fields.Integer()
    supported = fields.Boolean(attribute="is_supported")
    summary = fields.String()


class ImportedSuiteAnswer(NotesAnswer):
    suite = fields.Nested(SuiteAnswer)
    checks = fields.List(fields.Nested(ImportedCheck))


@route("POST", "/imports", body=NewImport, files=_FILES, answer=ImportedSuiteAnswer, status=201, once="repeatable")
def import_suite(actor: Actor, body: JsonObject) -> JsonObject:
    """Make a dataset and a suite from another tool's file."""
    if not (source := uploaded("file", sheet=body["sheet"], encoding=body["encoding"])):
        raise invalid_field("file", "Send the file as multipart/form-data.")
    conversion = convert(source, fields=body["field_map"], judge_model=body["judge_model"])
    suite = publish_conversion(actor, body["name"], conversion)
    answer: JsonObject = ImportedSuiteAnswer().dump(
        {"suite": suite, "checks": conversion.checks, "notes": conversion.notes}
    )
    return answer
