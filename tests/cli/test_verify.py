import subprocess
import zipfile

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from evalbook.rules import bundle
from evalbook.rules.signatures import public_pem
from tests.support.server import EVALBOOK

SAVE = ("--bundle", "bundle.zip", "--public-key", "key.pem")
WRONG = [{"input": "2+2", "expected": "4", "output": "five"}]


def rewrite_outputs(folder, change):
    with zipfile.ZipFile(folder / "bundle.zip") as old, zipfile.ZipFile(folder / "changed.zip", "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == bundle.OUTPUTS else old.read(name))
    return "changed.zip"


def test_a_failing_runs_bundle_is_intact_and_needs_no_server_code(run_on_both, suite, tmp_path):
    assert run_on_both(suite(WRONG), *SAVE).returncode == 1

    command, environment = [*EVALBOOK, "verify", "bundle.zip", "--key", "key.pem"], {"PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert result.returncode == 0
    assert result.stdout.startswith("The bundle is intact; 1 case scored again.\nFail: `answer` passed 0 of 1")
    for limit in ("0 of 1 (fail, reported)", "reported: EvalBook scored what it was handed", "outside the signature"):
        assert limit in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported & {"flask", "sqlalchemy", "requests", "cryptography"} == {"cryptography"}


def test_verify_tells_changed_from_erased_from_bad_usage(run_on_server, evalbook, suite, write, tmp_path):
    run_on_server(suite(WRONG), *SAVE)
    other_key = write("other.pem", public_pem(Ed25519PrivateKey.generate().public_key()))

    def verify(file, key="key.pem"):
        result = evalbook("verify", file, "--key", key)
        return result.returncode, result.stdout.partition("\n")[0]

    changed = verify(rewrite_outputs(tmp_path, lambda content: content.replace(b"five", b"4")))
    assert changed == (1, "Not intact: The output or reasons of case “1” were changed.")
    erased = verify(rewrite_outputs(tmp_path, lambda _: f"{bundle.ERASED}\n"))
    assert erased == (0, "The bundle is intact; 1 case not scored again.")
    assert [verify("bundle.zip", other_key)[0], verify("suite.yaml")[0]] == [1, 1]
    assert [verify("bundle.zip", "suite.yaml")[0], verify("absent.zip")[0]] == [2, 2]
    keyless = evalbook("verify", "bundle.zip")
    assert (keyless.returncode, keyless.stdout, "whoever runs that EvalBook" in keyless.stderr) == (2, "", True)
