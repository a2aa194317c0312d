"""Imports slow libraries on first use, in worker threads, one thread at a time."""

import importlib
import threading

from anyio import to_thread

# Two threads inside one circular import can each get the other's half-initialized module.
IMPORT_LOCK = threading.RLock()
_imported: set[str] = set()


async def import_in_thread(module: str) -> None:
    """Import `module` without blocking the event loop. A later `import` of it is instant."""

    def work() -> None:
        with IMPORT_LOCK:
            importlib.import_module(module)
        _imported.add(module)

    if module not in _imported:
        await to_thread.run_sync(work, abandon_on_cancel=True)
