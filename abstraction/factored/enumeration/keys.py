"""States packed into keys of as many 64-bit words as they need, and an index of the keys seen so far."""

import numpy as np
from numpy.typing import NDArray

from abstraction.factored.modelling.space import LARGEST_NUMBER, Codes, Scope, Space
from abstraction.runtime import kernel


class Packing:
    """Consecutive features share a word. Keys are (states, words), and sort as the states do."""

    def __init__(self, space: Space) -> None:
        self._space = space
        words: list[Scope] = [()]
        for feature in space.everything:
            if space.count(words[-1]) * space.sizes[feature] > LARGEST_NUMBER:
                words.append(())
            words[-1] += (feature,)
        self.words = words
        self.places = {
            feature: (number, space.count(word[position + 1 :]))
            for number, word in enumerate(words)
            for position, feature in enumerate(word)
        }
        """The word and the stride of each feature."""

    def pack(self, codes: Codes) -> Codes:
        return np.stack([self._space.ravel(word, codes[list(word)]) for word in self.words], axis=1)

    def unpack(self, keys: Codes) -> Codes:
        return np.concatenate([self._space.unravel(word, keys[:, number]) for number, word in enumerate(self.words)])


class KeyIndex:
    """Numbers keys in the order in which they first appear."""

    def __init__(self, n_words: int) -> None:
        self._keys = np.empty((512, n_words), np.int64)
        self._slots = np.full(1024, -1, np.int32)
        self.count = 0

    @property
    def keys(self) -> Codes:
        return self._keys[: self.count]

    @property
    def n_seen(self) -> int:
        """The number of distinct keys that were added."""
        return self.count

    def emptied(self) -> "KeyIndex":
        """Returns a new index of the same kind, with no keys."""
        return KeyIndex(self._keys.shape[1])

    def find(self, keys: Codes) -> NDArray[np.int32]:
        """Returns the number of each key, or −1 if it was never added."""
        numbers = np.empty(len(keys), np.int32)
        _insert(keys, self._keys, self._slots, -1, numbers)
        return numbers

    def add(self, keys: Codes) -> NDArray[np.int32]:
        """The number of each key, new or not."""
        numbers, done = np.empty(len(keys), np.int32), 0
        while done < len(keys):
            if self.count == len(self._keys):
                self._grow()
            added, self.count = _insert(keys[done : done + 2**21], self._keys, self._slots, self.count, numbers[done:])
            done += added
        return numbers

    def _grow(self) -> None:
        old, self._keys = self._keys, np.empty((2 * self.count, self._keys.shape[1]), np.int64)
        self._slots, self.count = np.full(4 * self.count, -1, np.int32), 0
        self.add(old)


@kernel
def _insert(
    keys: Codes, known: Codes, slots: NDArray[np.int32], count: int, numbers: NDArray[np.int32]
) -> tuple[int, int]:
    """Look keys up by open addressing until `known` is full. Gives how many were done, and the new count.

    With a negative `count`, no key is added.
    """
    n_words, mask = keys.shape[1], len(slots) - 1
    for row in range(len(keys)):
        if count == len(known):
            return row, count
        mixed = 0
        for word in range(n_words):
            mixed ^= int(keys[row, word])
            mixed = ((mixed ^ (mixed >> 31)) * 0x1E3779B97F4A7C15) & 0x7FFFFFFFFFFFFFFF
            mixed ^= mixed >> 29
        slot = mixed & mask
        while slots[slot] >= 0:
            word = 0
            while word < n_words and known[slots[slot], word] == keys[row, word]:
                word += 1
            if word == n_words:
                break
            slot = (slot + 1) & mask
        if slots[slot] < 0 and count >= 0:
            slots[slot] = count
            for word in range(n_words):
                known[count, word] = keys[row, word]
            count += 1
        numbers[row] = slots[slot]
    return len(keys), count
