"""Putting a runner together, for `evalbook runner` or inside `evalbook run`."""

import os
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from evalbook.client.transport import Transport
from evalbook.rules.refusal import Refusal
from evalbook.rules.values import Json, JsonObject
from evalbook.runner.cgroups import claim_delegated_cgroup
from evalbook.runner.limits import Limits, Trouble
from evalbook.runner.loop import EXCHANGE_PATH, Runner
from evalbook.runner.perform import prove_sandbox
from evalbook.runner.sandbox import Bubblewrap, Unisolated

_ADVICE = (
    "Isolation takes Linux with user namespaces and bubblewrap 0.8 or newer. "
    "For code that you trust, --unisolated does without; its results cannot decide a gate."
)


class Workshop:
    """A sandbox in which a trial command has run, and a git cache."""

    def __init__(
        self,
        limits: Limits,
        *,
        unisolated: bool = False,
        rootfs: Path | None = None,
        mounts: Sequence[Path] = (),
        setup_network: bool = False,
        cache: Path | None = None,
        use_cgroup: bool = False,
    ) -> None:
        if unisolated and (rootfs or mounts):
            raise Refusal("INVALID", "--rootfs and --mount describe a sandbox, and --unisolated has none.")
        self.cache = (cache or user_cache_path("evalbook") / "git").absolute()
        self.cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        data_folder = Path(os.environ.get("EVALBOOK_DATA_DIR") or user_data_path("evalbook")).expanduser()
        self.sandbox = Unisolated(limits)
        try:
            if not unisolated:
                self.sandbox = Bubblewrap(
                    limits,
                    rootfs=rootfs,
                    mounts=[mount.absolute() for mount in mounts],
                    hidden=[self.cache, data_folder],
                    setup_network=setup_network,
                    cgroup=claim_delegated_cgroup() if use_cgroup else None,
                )
            prove_sandbox(self.sandbox)
        except Trouble as trouble:
            message = str(trouble) if unisolated else f"This machine cannot isolate commands. {trouble} {_ADVICE}"
            raise Refusal("CANNOT_ISOLATE", message) from None

    def runner(self, transport: Transport, *, slots: int | None = None, evaluation_id: int | None = None) -> Runner:
        """With `evaluation_id`, it takes no other work."""

        def exchange(message: JsonObject) -> Json:
            return transport.json("POST", EXCHANGE_PATH, message | {"evaluation_id": evaluation_id})

        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return Runner(exchange, self.sandbox, self.cache, slots or min(cores, 256))
