"""Working quickly: each thing once, loops compiled, and all cores busy."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from itertools import chain, islice
from threading import Lock, RLock
from typing import Any, Generic, TypeVar, cast

Value = TypeVar("Value")
Item = TypeVar("Item")
_WORKERS = min(os.cpu_count() or 1, 8)


class computed_once(Generic[Value]):
    """As `cached_property`, but threads that ask at once wait for one result, and share it.

    That one makes all objects wait for each other in Python 3.11, and lets none wait in later versions.
    """

    def __init__(self, work: Callable[[Any], Value]) -> None:
        self._work, self.__doc__ = work, work.__doc__

    def __get__(self, holder: Any, _: type | None = None) -> Value:
        if holder is None:  # asked of the class, as `help` does
            return cast(Value, self)
        known, name = vars(holder), self._work.__name__
        try:
            with known.setdefault(f"_{name}_lock", RLock()):
                if name not in known:
                    known[name] = self._work(holder)
        finally:
            known.pop(f"_{name}_lock", None)  # or the holder could not be copied to another process
        return known[name]


class Results:
    """The latest results of some work, by key."""

    def __init__(self, most: int) -> None:
        self._lock = Lock()
        self._slot: Callable[..., tuple[Lock, list]] = lru_cache(most)(lambda *key: (Lock(), []))

    def get(self, key: tuple, work: Callable[[], Any]) -> Any:
        with self._lock:
            lock, result = self._slot(*key)
        with lock:
            if not result:
                result.append(work())
            return result[0]


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """With Numba, releasing the GIL. The machine code is kept, where a folder can be written."""
    import numba  # takes a third of a second

    try:
        return numba.njit(function, cache=True, nogil=True, **options)
    except RuntimeError:  # neither beside the code nor in the user's cache folder
        return numba.njit(function, nogil=True, **options)


def in_threads(work: Callable[[Item], Value], items: Iterable[Item]) -> Iterator[Value]:
    """As `map`, in order. `Executor.map` would take every item at once, and so hold a whole file."""
    items = iter(items)
    if len(first := list(islice(items, 2))) < 2:  # a thread would cost more than small work does
        yield from map(work, first)
        return
    items = chain((first.pop(0) for _ in range(2)), items)  # and they are not held to the end
    with ThreadPoolExecutor(_WORKERS) as pool:
        running: deque[Future[Value]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > _WORKERS:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
