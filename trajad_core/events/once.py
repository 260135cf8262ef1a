"""Work that rules running side by side have in common."""

from collections.abc import Callable
from threading import RLock
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class computed_once(Generic[Value]):
    """As `cached_property`, but a thread that asks while another works it out waits for that answer."""

    def __init__(self, work: Callable[[Any], Value]) -> None:
        self._work, self.__doc__ = work, work.__doc__

    def __get__(self, holder: Any, _: type | None = None) -> Value:
        known, name = vars(holder), self._work.__name__
        with known.setdefault(f"_{name}_lock", RLock()):
            if name not in known:
                known[name] = self._work(holder)
        return known[name]
