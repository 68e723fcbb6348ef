"""The datasets pages. Uploading and editing have modules of their own."""

from flask import render_template
from flask.typing import ResponseReturnValue

from evalbook.datasets.export import export_dataset
from evalbook.datasets.models import Dataset
from evalbook.datasets.read import get_dataset_version, page_datasets, page_examples, page_versions
from evalbook.datasets.schemas import ExportQuery, SearchQuery
from evalbook.platform.serving import download
from evalbook.web.dataset_examples import edit_example, remove_example
from evalbook.web.dataset_upload import upload_dataset
from evalbook.web.forms import load_query, page_after
from evalbook.web.shell import Link, current_actor, project_blueprint

blueprint = project_blueprint("datasets")
NAVIGATION = [Link("main", 20, "Datasets", "datasets.index")]

blueprint.add_url_rule("/datasets/new", "new", upload_dataset, methods=["GET", "POST"])
blueprint.add_url_rule("/datasets/<id:dataset_id>/example", "example", edit_example, methods=["GET", "POST"])
blueprint.add_url_rule("/datasets/<id:dataset_id>/example/remove", "remove", remove_example, methods=["POST"])


@blueprint.get("/datasets")
def index() -> ResponseReturnValue:
    page = page_datasets(current_actor(), after=page_after(), newest_first=True)
    return render_template("datasets/index.html", page=page)


@blueprint.get("/datasets/<id:dataset_id>")
def show(dataset_id: int) -> ResponseReturnValue:
    query = load_query(SearchQuery)
    version = get_dataset_version(current_actor(), dataset_id, query["version"])
    page = page_examples(version, after=page_after(), search=query["search"])
    return render_template("datasets/show.html", version=version, page=page, search=query["search"])


@blueprint.get("/datasets/<id:dataset_id>/versions")
def versions(dataset_id: int) -> ResponseReturnValue:
    dataset = current_actor().get(Dataset, dataset_id)
    return render_template("datasets/versions.html", dataset=dataset, page=page_versions(dataset, after=page_after()))


@blueprint.get("/datasets/<id:dataset_id>/export")
def export(dataset_id: int) -> ResponseReturnValue:
    query = load_query(ExportQuery)
    return download(
        *export_dataset(get_dataset_version(current_actor(), dataset_id, query["version"]), query["format"])
    )
