"""Work that rules running side by side have in common."""

from collections.abc import Callable
from threading import RLock
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


def once(holder: object, name: str, work: Callable[[], Value]) -> Value:
    """The holder's attribute, worked out if it has none. A thread that asks meanwhile waits."""
    known = vars(holder)
    with known.setdefault(f"_{name}_lock", RLock()):
        if name not in known:
            known[name] = work()
    return known[name]


class computed_once(Generic[Value]):
    """As `cached_property`, but safe among threads."""

    def __init__(self, work: Callable[[Any], Value]) -> None:
        self._work, self.__doc__ = work, work.__doc__

    def __get__(self, holder: Any, _: type | None = None) -> Value:
        return once(holder, self._work.__name__, lambda: self._work(holder))
