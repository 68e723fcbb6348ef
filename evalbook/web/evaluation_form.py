"""Reading the forms that start an evaluation."""

from datetime import timedelta

from flask import request
from marshmallow import fields, validate

from evalbook.evaluations.admission import Admission
from evalbook.evaluations.baselines import with_baseline
from evalbook.evaluations.schemas import AdmissionSchema
from evalbook.rules.refusal import invalid_field
from evalbook.rules.times import now
from evalbook.rules.validation import Whole
from evalbook.rules.values import JsonObject
from evalbook.suites.models import SuiteVersion
from evalbook.web.forms import load_form
from evalbook.web.outputs_upload import read_batch
from evalbook.web.shell import current_actor


class StartForm(AdmissionSchema):
    source = fields.String(validate=validate.OneOf(["dataset", "file", "later"]), load_default=None)
    deadline_hours = fields.Float(validate=validate.Range(0, 24 * 365, min_inclusive=False), load_default=None)
    baseline = Whole(load_default=None)

    class Meta:
        exclude = ("subject", "deadline", "execution_mode")


def read_admission(version: SuiteVersion) -> Admission:
    form = load_form(StartForm)
    source, hours, baseline = form.pop("source"), form.pop("deadline_hours"), form.pop("baseline")
    dataset = version.dataset_version
    if source == "dataset" and form["mode"] == "release_gate":
        raise invalid_field("source", "A release gate never scores the dataset's own outputs. Bring the subject's.")
    if source == "dataset" and not (dataset and dataset.output_count):
        raise invalid_field("source", "This dataset has no outputs of its own.")
    admission = Admission(
        version=version,
        subject=_read_subject(),
        deadline=now() + timedelta(hours=hours) if hours else None,
        outputs=read_batch() if source == "file" else None,
        more=source == "later",
        **form,
    )
    return with_baseline(current_actor(), admission, baseline)


def typed_subject() -> list[tuple[str, str]]:
    pairs = zip(request.form.getlist("subject_key"), request.form.getlist("subject_value"), strict=False)
    return [(key.strip(), value.strip()) for key, value in pairs if key.strip() or value.strip()]


def _read_subject() -> JsonObject:
    subject: JsonObject = {}
    for key, value in typed_subject():
        if not (key and value):
            raise invalid_field("subject", f"“{key or value}” needs both a name and a value.")
        if key in subject:
            raise invalid_field("subject", f"“{key}” is named twice.")
        subject[key] = value
    return subject
