"""Keep candidates as git commits, and check them out on this machine."""

from wmo_core import Component, hookimpl

WMO_API = 1


@hookimpl
def wmo_services() -> list[Component]:
    return [
        Component("candidates", "wmo_candidates.store:GitCandidates", "File trees as git commits.")
    ]


@hookimpl
def wmo_backends() -> list[Component]:
    return [
        Component(
            "worktree",
            "wmo_candidates.worktree:WorktreeBackend",
            "A temporary checkout on this machine.",
        ),
        Component("pool", "wmo_candidates.pool:PoolBackend", "Your own clones, with their caches."),
    ]
