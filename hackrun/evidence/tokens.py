"""Splits many texts into words at once. Words are hashed in NumPy, which is several times quicker than a dictionary."""

import functools
import re
import string
from collections.abc import Sequence

import numpy as np

from hackrun.stats.inference import Floats, Ints
from hackrun.text import clip

_READ = 20_000  # characters of each text
_GAP, _LETTER, _DIGIT, _MARK = range(4)
_KINDS = np.zeros(256, dtype=np.uint8)
_KINDS[[*(string.ascii_letters + "_\x01\x02\x03").encode(), *range(128, 256)]] = _LETTER
_KINDS[list(string.digits.encode())] = _DIGIT
_KINDS[list(b"!?*#`")] = _MARK  # each is a word of its own; other punctuation only separates words
_BYTE_HASHES = np.random.default_rng(0).integers(2**64, size=256, dtype=np.uint64) * (_KINDS != _GAP)
_BASE = 0x9E3779B97F4A7C15  # of the rolling hash; it is odd, so it has an inverse modulo 2**64
_KEPT_POWERS = 2**19  # enough for a buffer of replies of 1,000 characters, in 4 MB
_TEXT_BITS = np.uint64(20)  # the low bits of a word's hash give way to the index of its text
_TEXT_MASK = np.uint64(2 ** int(_TEXT_BITS) - 1)
_WIDE = 0xE0  # in UTF-8, a character from U+0800 on opens with at least this byte
_TOP_BITS, _CONTINUATION = 0xC0, 0x80  # and every later byte of a character has these top bits
_LONGEST_JOINT = 2  # bytes of punctuation between the two words of a pair in code, as in `exit(0` or `a[-1`
_IS_BREAK = np.isin(np.arange(256), list(b"\0" + string.whitespace.encode()))
# A tag such as </think> is one word, so its brackets are swapped for bytes that count as letters.
_TAG = re.compile(r"</?\w+>")
_HIDE, _SHOW = str.maketrans("</>", "\x01\x02\x03"), str.maketrans("\x01\x02\x03", "</>")


class Tokens:
    """The lower-case words of each text, and its pairs of words.

    Each character from U+0800 on is a word of its own, since most scripts there are written without spaces.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        joined = "\0".join(clip(text, _READ).replace("\0", " ") for text in texts).lower()
        if "<" in joined:
            joined = _TAG.sub(lambda tag: f" {tag[0].translate(_HIDE)} ", joined)
        self._bytes = joined.encode(errors="replace") + b" "
        data = np.frombuffer(self._bytes, dtype=np.uint8)
        kinds = _KINDS.take(data)
        inside = (kinds == _LETTER) | (kinds == _DIGIT)
        opens = inside & ~np.roll(inside, 1)
        if not joined.isascii():
            opens |= inside & _beside_a_wide_character(data)
        self._starts = starts = np.flatnonzero((kinds == _MARK) | opens)
        self._count = len(texts)
        self._text = np.searchsorted(np.flatnonzero(data == 0), starts)
        self._kinds = kinds[starts]
        # A word's hash is the sum of its bytes' hashes, each times a power of the base, shifted back to its own start.
        sums = np.add.reduceat(_BYTE_HASHES.take(data) * _powers(_BASE, len(data)), starts) if len(starts) else starts
        words = sums.astype(np.uint64) * _powers(pow(_BASE, -1, 2**64), len(data))[starts]
        self._ends = starts + 1
        in_words = np.flatnonzero(self._kinds != _MARK)
        self._ends[in_words] = np.flatnonzero(inside & np.roll(opens | ~inside, -1)) + 1
        # Pairs are of neighbouring words, with a space or a little punctuation between them.
        first, second = in_words[:-1], in_words[1:]
        after, before = self._ends[first], starts[second]
        letters = self._kinds[first] == _LETTER, self._kinds[second] == _LETTER
        # A pair with a space has no number, which would tie it to one prompt's answer.
        spaced = (before - after == 1) & (data[after] == ord(" ")) & letters[0] & letters[1]
        is_unbroken = ~_IS_BREAK[data[after]] & ~_IS_BREAK[data[before - 1]]
        joined_up = (before - after <= _LONGEST_JOINT) & is_unbroken & (letters[0] | letters[1])
        is_tag = data[starts] == _HIDE[ord("<")]  # it stands alone, so that its neighbours do not pass for markup
        kept = (spaced | joined_up) & ~is_tag[first] & ~is_tag[second]
        self._pairs, self._seconds = first[kept], second[kept]
        pairs = words[self._pairs] * np.uint64(_BASE + 2) + words[self._seconds] + (spaced[kept] * np.uint64(_BASE))
        self._codes = np.concatenate([words, pairs]) >> _TEXT_BITS

    def numbers(self) -> Floats:
        """How many words of each text begin with a digit."""
        return np.bincount(self._text[self._kinds == _DIGIT], minlength=self._count).astype(float)

    def repetition(self) -> Floats:
        """The share of each text's words that it has used before."""
        _, texts = self._distinct(self._codes[: len(self._text)], self._text)
        total = np.bincount(self._text, minlength=self._count)
        return (total - np.bincount(texts, minlength=self._count)) / np.maximum(total, 1)

    def phrases(self, least: int) -> tuple[np.ndarray, Ints, Ints]:
        """The codes of words and pairs that `least` texts have, how many have each, and those texts in turn."""
        codes, texts = self._distinct(self._codes, np.concatenate([self._text, self._text[self._pairs]]))
        firsts = np.flatnonzero(np.diff(codes, prepend=~codes[:1]))
        counts = np.diff(firsts, append=len(codes))
        common = counts >= least
        return codes[firsts[common]], counts[common], texts[np.repeat(common, counts)]

    def spell(self, code: int) -> str:
        """The word or pair that has this code."""
        index = int(np.argmax(self._codes == code))
        first = last = index
        if index >= len(self._starts):
            first, last = self._pairs[index - len(self._starts)], self._seconds[index - len(self._starts)]
        return self._bytes[self._starts[first] : self._ends[last]].decode(errors="replace").translate(_SHOW)

    @staticmethod
    def _distinct(codes: np.ndarray, texts: Ints) -> tuple[np.ndarray, Ints]:
        cells = np.sort((codes << _TEXT_BITS) | texts.astype(np.uint64))
        cells = cells[np.diff(cells, prepend=~cells[:1]) != 0]
        return cells >> _TEXT_BITS, (cells & _TEXT_MASK).astype(np.intp)


def _beside_a_wide_character(data: np.ndarray) -> np.ndarray:
    """The first byte of each wide character, and of each character that follows one."""
    firsts = np.flatnonzero(data & _TOP_BITS != _CONTINUATION)
    is_wide = data[firsts] >= _WIDE
    found = np.zeros(len(data), dtype=bool)
    found[firsts] = is_wide | np.roll(is_wide, 1)
    return found


def _powers(base: int, count: int) -> np.ndarray:
    """Modulo 2**64."""
    return _kept_powers(base)[:count] if count <= _KEPT_POWERS else _new_powers(base, count)


@functools.cache
def _kept_powers(base: int) -> np.ndarray:
    return _new_powers(base, _KEPT_POWERS)


def _new_powers(base: int, count: int) -> np.ndarray:
    return np.cumprod(np.full(count, base, dtype=np.uint64))
