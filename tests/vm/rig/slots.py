"""No more guests at once than there are cores, among all test runs that share the rig."""
import contextlib
import fcntl
import os
import time
from typing import Iterator

from . import cache


@contextlib.contextmanager
def guest_slot() -> Iterator[None]:
    while True:
        for slot in range(len(os.sched_getaffinity(0))):
            with open(cache.folder("locks") / f"guest-{slot}", "w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield
                return
        time.sleep(0.5)
