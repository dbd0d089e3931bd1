"""A queue of one, in which the newest item wins."""

import threading
from typing import Generic, TypeVar

T = TypeVar("T")


class Newest(Generic[T]):
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._item: T | None = None

    def put(self, item: T) -> bool:
        """Returns whether it displaced an item that nobody took."""
        with self._changed:
            displaced, self._item = self._item is not None, item
            self._changed.notify()
        return displaced

    def take(self, timeout_s: float) -> T | None:
        with self._changed:
            self._changed.wait_for(lambda: self._item is not None, timeout_s)
            item, self._item = self._item, None
        return item
