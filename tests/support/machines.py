"""The several-machine form on one machine: a Redis, a `web` and `worker`s that share no folder."""

import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.server import EVALBOOK, Server, wait_for


class SeveralMachines(Server):
    """Stands in for a Server, whose own process is the `web`. Add workers with `add_worker`."""

    command = (*EVALBOOK, "web")

    def __init__(self, folder, database_url, **environment):
        self.folder, self.workers, secret = folder, [], secrets.token_urlsafe(32)
        # A socket's path must be short.
        self._redis_socket = Path(tempfile.mkdtemp(prefix="evalbook-redis-")) / "redis.sock"
        self.redis_url = f"unix://{self._redis_socket}"
        self.start_redis()
        # For the application in this process. The others get the key from their environment.
        (folder / "data").mkdir(parents=True)
        (folder / "data" / "secret.key").write_text(secret)
        shared = {"EVALBOOK_REDIS_URL": self.redis_url, "EVALBOOK_SECRET_KEY": secret}
        try:
            super().__init__(
                folder, database_url=database_url, EVALBOOK_DATA_DIR=folder / "web", **shared | environment
            )
        except BaseException:
            self._stop_redis()
            raise

    def start_redis(self):
        self._redis_socket.unlink(missing_ok=True)
        command = ["redis-server", "--port", "0", "--unixsocket", self._redis_socket, "--save", ""]
        self.redis = subprocess.Popen(command, cwd=self._redis_socket.parent, stdout=subprocess.DEVNULL)
        wait_for(self._redis_socket.exists, "Redis")

    def add_worker(self):
        name = f"worker-{len(self.workers) + 1}"
        environment, log_path = (
            self.environment | {"EVALBOOK_DATA_DIR": str(self.folder / name)},
            self.folder / f"{name}.log",
        )
        with log_path.open("w") as log:
            command = [*EVALBOOK, "worker", "--workers", "1"]
            self.workers.append(subprocess.Popen(command, env=environment, stdout=log, stderr=log))
        wait_for(lambda: "workers are running" in log_path.read_text(), "the worker to start")

    def stop(self):
        for worker in self.workers:
            worker.terminate()
        super().stop()
        for worker in self.workers:
            worker.wait(30)
        self._stop_redis()

    def _stop_redis(self):
        self.redis.kill()
        self.redis.wait()
        shutil.rmtree(self._redis_socket.parent)
