"""Working a thing out once, also when several threads ask for it: the others wait, and share it."""

from collections.abc import Callable
from functools import lru_cache
from threading import Lock, RLock
from typing import Any, Generic, TypeVar, cast

Value = TypeVar("Value")


class computed_once(Generic[Value]):
    """As `cached_property`, which in Python 3.11 makes all objects wait for one, and later lets none wait."""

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
