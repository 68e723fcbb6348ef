"""Where a script runs: in bubblewrap or, for development, in a temporary folder with no protection."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from evalbook.runner.cgroups import limited_cgroup
from evalbook.runner.limits import MB, Limits, Trouble

_NOBODY = 65534
_SYSTEM = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32")
# The rest of /etc may hold credentials.
_HARMLESS_IN_ETC = (
    *("alternatives", "ld.so.cache", "localtime", "os-release", "mime.types", "protocols", "services", "fonts"),
    *("ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust", "ca-certificates", "python3*", "java*"),
)
_MADE_FRESH = ("proc", "dev", "sys", "run", "tmp", "sandbox", "etc")
_ETC_FILES = {
    "passwd": f"check:x:{_NOBODY}:{_NOBODY}::/sandbox/home:/bin/sh\n",
    "group": f"check:x:{_NOBODY}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
}
_ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8", "CI": "true"}


class Unisolated:
    isolation = "development_unisolated"

    def __init__(self, limits: Limits) -> None:
        self.limits = limits

    def enforcement(self) -> dict[str, str]:
        """Each limit and how it is kept, for the result's record."""
        return {"memory": f"{self.limits.memory_mb:,} MB, by watchdog", "output": f"{self.limits.output_mb:,} MB"}

    @contextmanager
    def start(self, script: str, stdin: IO[bytes], *, name: str, is_setup: bool) -> Iterator[subprocess.Popen[bytes]]:
        """The script starts in an empty folder, whose path is the same for steps with the same `name`."""
        with TemporaryDirectory(ignore_cleanup_errors=True) as trash:
            folder = Path(trash).with_name(f"evalbook-check-{name}")
            folder.mkdir(mode=0o700)
            try:
                environment = _ENVIRONMENT | {"PATH": os.environ.get("PATH", os.defpath)}
                yield _spawn(["/bin/sh", "-c", script], stdin, cwd=folder, env=environment)
            finally:
                folder.rename(Path(trash) / name)


class Bubblewrap(Unisolated):
    isolation = "container"

    def __init__(
        self,
        limits: Limits,
        *,
        rootfs: Path | None = None,
        mounts: Sequence[Path] = (),
        hidden: Sequence[Path] = (),
        setup_network: bool = False,
        cgroup: Path | None = None,
    ) -> None:
        """`hidden` folders stay out of sight even where they lie inside one that is mounted."""
        super().__init__(limits)
        program = shutil.which("bwrap")
        if program is None:
            raise Trouble("bubblewrap (bwrap) is not installed.")
        self._program, self._setup_network, self._cgroup = program, setup_network, cgroup
        self._is_own_system = rootfs is None
        shown = _system(rootfs) | {mount: mount.resolve() for mount in mounts}
        self._file_system = [*_mounts(shown), *_covers(shown, hidden)]
        tools = [str(mount / "bin") for mount in mounts if (mount / "bin").is_dir()]
        self._environment = _ENVIRONMENT | {"PATH": ":".join([*tools, _ENVIRONMENT["PATH"]])}

    def enforcement(self) -> dict[str, str]:
        limits, cgroup = self.limits, "cgroup, " if self._cgroup else ""
        return {
            "memory": f"{limits.memory_mb:,} MB, by {cgroup}rlimit and watchdog",
            "processes": f"{limits.processes:,}, by {cgroup and 'cgroup and '}rlimit, as a non-root user",
            "disk": f"{limits.disk_mb:,} MB, by a sized tmpfs",
            "output": f"{limits.output_mb:,} MB",
            "network": "in the set-up only" if self._setup_network else "none",
            "system": "the runner's, read-only" if self._is_own_system else "a given root file system, read-only",
        }

    @contextmanager
    def start(self, script: str, stdin: IO[bytes], *, name: str, is_setup: bool) -> Iterator[subprocess.Popen[bytes]]:
        with ExitStack() as stack:
            cgroup = self._cgroup and stack.enter_context(limited_cgroup(self._cgroup, self.limits))
            with ExitStack() as until_started:
                options, descriptors = self._options(is_setup), []
                for file, text in _ETC_FILES.items():
                    reader, writer = _pipe(until_started)
                    writer.write(text.encode())
                    writer.close()
                    descriptors.append(reader.fileno())
                    options += ["--ro-bind-data", str(reader.fileno()), f"/etc/{file}"]
                if cgroup:
                    # The sandbox names its first process and waits until the second pipe closes.
                    (info, info_writer), (hold, _) = _pipe(until_started), _pipe(until_started)
                    descriptors += [info_writer.fileno(), hold.fileno()]
                    options += ["--info-fd", str(info_writer.fileno()), "--block-fd", str(hold.fileno())]
                options += ["--remount-ro", "/dev", "--remount-ro", "/", "/bin/sh", "-c", self._rlimits() + script]
                # Root is exempt from the limit on processes, and owns the system's files.
                user = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
                process = _spawn(options, stdin, cwd="/", env=self._environment, pass_fds=descriptors, **user)
                if cgroup:
                    info_writer.close()
                    _move_into(cgroup, process, info)
            yield process

    def _options(self, is_setup: bool) -> list[str]:
        disk = str(self.limits.disk_mb * MB)
        options = [self._program, "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
        options += ["--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "sandbox"]
        options += ["--uid", str(_NOBODY), "--gid", str(_NOBODY), "--proc", "/proc", "--dev", "/dev"]
        for folder in ("/sandbox", "/tmp", "/dev/shm"):
            options += ["--size", disk, "--tmpfs", folder]
        if is_setup and self._setup_network:
            options += ["--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]
        return [*options, *self._file_system, "--chdir", "/sandbox"]

    def _rlimits(self) -> str:
        # Set inside, where only the sandbox's own processes count. dash spells -u as -p.
        processes, kilobytes = self.limits.processes, self.limits.memory_mb * MB // 1024
        return f"{{ ulimit -u {processes} 2>/dev/null || ulimit -p {processes}; }} && ulimit -d {kilobytes} || exit\n"


def _spawn(arguments: list[str], stdin: IO[bytes], **options: Any) -> subprocess.Popen[bytes]:
    with ExitStack() as unless_started:
        log, writer = _pipe(unless_started)
        if "user" in options:
            # Before it starts, or a quick command could not open /dev/stdout.
            os.fchown(writer.fileno(), options["user"], -1)
        process = subprocess.Popen(
            arguments, stdin=stdin, stdout=subprocess.PIPE, stderr=writer, start_new_session=True, **options
        )
        unless_started.pop_all()
    writer.close()
    process.stderr = log
    return process


def _pipe(stack: ExitStack) -> tuple[IO[bytes], IO[bytes]]:
    reader, writer = os.pipe()
    return stack.enter_context(os.fdopen(reader, "rb")), stack.enter_context(os.fdopen(writer, "wb"))


def _move_into(cgroup: Path, process: subprocess.Popen[bytes], info: IO[bytes]) -> None:
    try:
        (cgroup / "cgroup.procs").write_text(str(json.load(info)["child-pid"]))
    except (OSError, ValueError) as error:
        with process:
            process.kill()
        raise Trouble(f"The sandbox could not be put in its cgroup: {error}.") from None


def _system(rootfs: Path | None) -> dict[Path, Path]:
    """Each path in the sandbox, and what is shown there."""
    root = rootfs.resolve() if rootfs else Path("/")
    if rootfs:
        own_files = (*_ETC_FILES, "resolv.conf")
        paths = [path for path in root.iterdir() if path.name not in _MADE_FRESH]
        paths += [path for path in root.glob("etc/*") if path.name not in own_files]
    else:
        paths = [root / name for name in _SYSTEM if (root / name).exists()]
        paths += [path.absolute() for pattern in _HARMLESS_IN_ETC for path in root.glob(f"etc/{pattern}")]
    return {"/" / path.relative_to(root): path for path in paths}


def _mounts(shown: dict[Path, Path]) -> Iterator[str]:
    for inside, outside in shown.items():
        # A link is made again, not followed: in a given root it may point at the runner's own files.
        link = outside.is_symlink()
        yield from ("--symlink" if link else "--ro-bind", str(outside.readlink() if link else outside), str(inside))


def _covers(shown: dict[Path, Path], hidden: Sequence[Path]) -> Iterator[str]:
    secrets = {path.resolve() for path in hidden if path.is_dir()}
    for secret in secrets:
        for inside, outside in shown.items():
            if secret.is_relative_to(outside) and secrets.isdisjoint(secret.parents):
                covered = str(inside / secret.relative_to(outside))
                yield from ("--tmpfs", covered, "--remount-ro", covered)
