"""Putting a runner together, for `evalbook runner` or inside another command."""

import os
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from evalbook.client.transport import Transport
from evalbook.rules.refusal import Refusal
from evalbook.runner.cgroups import claim_delegated_cgroup
from evalbook.runner.limits import Limits, Trouble
from evalbook.runner.loop import EXCHANGE_PATH, Runner
from evalbook.runner.perform import prove_sandbox
from evalbook.runner.sandbox import Bubblewrap, Unisolated


def build_runner(
    transport: Transport,
    limits: Limits,
    *,
    unisolated: bool = False,
    slots: int | None = None,
    rootfs: Path | None = None,
    mounts: Sequence[Path] = (),
    setup_network: bool = False,
    cache: Path | None = None,
    use_cgroup: bool = False,
) -> Runner:
    """Refuses unless a trial command runs in the sandbox."""
    if unisolated and (rootfs or mounts):
        raise Refusal("INVALID", "--rootfs and --mount describe a sandbox, and --unisolated has none.")
    cache = (cache or user_cache_path("evalbook") / "git").absolute()
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    data_folder = Path(os.environ.get("EVALBOOK_DATA_DIR") or user_data_path("evalbook")).expanduser()
    try:
        sandbox = Unisolated(limits)
        if not unisolated:
            sandbox = Bubblewrap(
                limits,
                rootfs=rootfs,
                mounts=[mount.absolute() for mount in mounts],
                hidden=[cache, data_folder],
                setup_network=setup_network,
                cgroup=claim_delegated_cgroup() if use_cgroup else None,
            )
        prove_sandbox(sandbox)
    except Trouble as trouble:
        advice = (
            "Isolation takes Linux with user namespaces and bubblewrap 0.8 or newer. "
            "For code that you trust, --unisolated does without; its results cannot decide a gate."
        )
        raise Refusal("CANNOT_ISOLATE", f"This machine cannot isolate commands. {trouble} {advice}") from None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return Runner(
        lambda message: transport.json("POST", EXCHANGE_PATH, message), sandbox, cache, slots or min(cores, 256)
    )
