"""The wheel, built from the sdist, works where there is no checkout."""

import json
import re
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest
import requests

from tests.support import server as server_support
from tests.support.runner import Repository
from tests.support.server import wait_for
from tests.support.visitor import Visitor, link_in

CHECKOUT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT], check=True)
    return folder


@pytest.fixture
def installed(dist, tmp_path):
    """A new environment with the wheel. It borrows these tests' libraries, but not their editable install."""
    environment = tmp_path / "environment"
    venv.create(environment, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
    subprocess.run([*pip, "install", "--no-deps", "--no-index", "--no-compile", *dist.glob("*.whl")], check=True)
    (packages,) = environment.glob("lib/python*/site-packages")
    # Python does not read the .pth files of a folder that a .pth file names.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return environment / "bin", packages / "evalbook"


@pytest.mark.slow
def test_the_wheel_serves_pages_and_runs_the_demo_suite(installed, start_server, tmp_path, monkeypatch):
    programs, package = installed
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    where = "import evalbook.jobs, sys; print(*evalbook.jobs.__path__); print(*sys.path, sep='\\n')"
    jobs, *searched = subprocess.check_output([programs / "python", "-c", where], text=True).splitlines()
    assert jobs == str(package / "jobs")
    assert str(CHECKOUT) not in searched

    monkeypatch.setattr(server_support, "EVALBOOK", [programs / "evalbook"])
    server = start_server("--demo", "--workers", "1")
    newcomer = Visitor(server)
    newcomer.join(link_in(server.log()), "first@example.com")
    wait_for(lambda: "support_assistant" in (server.data_dir / "demo.json").read_text(), "the demo")
    assets = re.findall(r'(?:href|src)="(/(?:static/|evalbook\.css)[^"]*)"', newcomer.text("/p/2/"))
    answers = [requests.get(server.url + asset) for asset in assets]
    assert all(answer.ok for answer in answers)
    assert any(".sidebar" in answer.text for answer in answers)

    command = [programs / "evalbook", "run", package / "examples/demo/support.yaml", "--json"]
    report = json.loads(subprocess.check_output(command, env=server.environment))["body"]
    assert (report["verdict"], report["evidence"]["cases"]) == ("pass", 40)


@pytest.mark.slow
def test_a_git_address_installs_the_files_of_the_wheel(dist, tmp_path):
    with tarfile.open(*dist.glob("*.tar.gz")) as sdist:
        sdist.extractall(tmp_path / "source", filter="data")
    repository, target = Repository(*(tmp_path / "source").iterdir()), tmp_path / "target"
    repository.commit()

    options = ["--no-deps", "--no-index", "--no-compile", "--no-build-isolation", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, f"git+file://{repository.folder}"], check=True)

    with zipfile.ZipFile(*dist.glob("*.whl")) as wheel:
        expected = {name for name in wheel.namelist() if name.startswith("evalbook/")}
    assert {str(path.relative_to(target)) for path in target.glob("evalbook/**/*") if path.is_file()} == expected
