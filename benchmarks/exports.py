"""Exports and bundles of a report with three checks, and `evalbook verify`."""

from benchmarks.support.trial import Trial
from benchmarks.support.workload import CHECKS

ROWS = 100_000


def run(trial: Trial) -> None:
    workload, rows = trial.workload, trial.rows
    dataset_file = workload.write_suite(trial.folder).with_name("replies.jsonl")
    with trial.serving() as api:
        site, dataset = trial.site, api.import_dataset(dataset_file)
        report = trial.report(api.start(api.create_suite(dataset=dataset, checks=CHECKS)))
        workload.require_right(report)
        # Or the memory that scoring took would hide that of the exports.
        trial.restart()
        number, examples = report["body"]["evaluation_id"], f"datasets/{dataset['id']}/export"

        def download(work: str, api_path: str, page_path: str) -> bytes:
            with trial.timing(work, streams=True):
                content = api.request("GET", api_path).content
            with trial.timing(work, "page", streams=True):
                from_page = site.get(page_path).content
            assert len(from_page) == len(content)
            return content

        for kind, lines in (("csv", rows + 1), ("jsonl", rows)):
            for what, paths in {
                "dataset": [f"{examples}?format={kind}"] * 2,
                "cases": [f"evaluations/{number}/export?format={kind}", f"reports/{number}/cases.{kind}"],
            }.items():
                content = download(f"{what} as {kind}", *paths)
                assert content.count(b"\n") == lines
                assert workload.rows[-1]["output"].encode() in content[-5_000:]
        bundle = trial.folder / "bundle.zip"
        bundle.write_bytes(download("bundle", f"evaluations/{number}/bundle", f"reports/{number}/bundle.zip"))
        (trial.folder / "key.pem").write_bytes(api.request("GET", "signing-key").content)
        with trial.timing("a bundle as a baseline"):
            imported = api.upload("baselines", bundle).json()
        assert imported["report_digest"] == report["digest"]

    verified = trial.command("verify", "verify", bundle, "--key", "key.pem", streams=True)
    assert f"intact; {rows:,} case" in verified
    assert "not scored again" not in verified
