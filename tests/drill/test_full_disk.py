import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


@pytest.mark.slow
def test_a_full_disk_refuses_clearly_and_work_goes_on_once_there_is_room():
    # Not tmp_path: the server's Redis has its socket in here, and that path must be short.
    with TemporaryDirectory() as folder:
        mount = [*OWN_MOUNTS, "mount", "-t", "tmpfs", "tmpfs", folder]
        if not shutil.which("unshare") or subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("This machine does not let a test mount a tmpfs in a namespace of its own.")
        command = [*OWN_MOUNTS, sys.executable, "-m", "tests.drill.full_disk", folder]
        ran = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr + ran.stdout
