"""Streams a text file as UTF-8 lines, however it was saved: gzipped, in another encoding, with any line ending."""

import codecs
import gzip
import io
import itertools
import re
import statistics
import string
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from hackrun.errors import InputError

MAX_LINE_BYTES = 64 * 2**20
_CHUNK_BYTES = 2**18
_GZIP_MARK = b"\x1f\x8b"
_PARQUET_MARK = b"PAR1"

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252")
_HEAD_BYTES = 4096
_SAMPLED_CHUNKS = 4
_SAMPLED_RUNS = 1000
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
_SYMBOLS = f"{string.digits}{string.punctuation}{string.whitespace}\x1b".encode()
_SYMBOLS_AS_LETTERS = bytes.maketrans(_SYMBOLS, b"a" * len(_SYMBOLS))

Progress = Callable[[int], None]  # is told how many more bytes of the file were read


def lines(path: Path, progress: Progress | None = None, limit: int | None = MAX_LINE_BYTES) -> Iterator[bytes]:
    """The file's lines with their endings, in valid UTF-8. A damaged character becomes U+FFFD."""
    return itertools.chain.from_iterable(line_blocks(path, progress, limit))


def line_blocks(
    path: Path, progress: Progress | None = None, limit: int | None = MAX_LINE_BYTES
) -> Iterator[list[bytes]]:
    """The same lines, in lists of as many as were read at once."""
    return _split(_as_utf8(_chunks(path, progress), path), path, limit)


def raw_lines(path: Path, progress: Progress | None = None) -> Iterator[bytes]:
    """The lines of a file that hackrun wrote itself: its bytes as they are, and with no limit."""
    return itertools.chain.from_iterable(_split(_chunks(path, progress), path, limit=None))


def read_text(path: Path) -> str:
    """The whole of a small text file."""
    return b"".join(lines(path)).decode()


def first_text(path: Path) -> bytes:
    """The start of the file's text, in UTF-8."""
    return next(_as_utf8(_chunks(path, None), path), b"")


def first_bytes(path: Path) -> bytes:
    """The start of the file, unzipped but not decoded."""
    return next(_chunks(path, None), b"")


def is_parquet(path: Path) -> bool:
    """By content, whatever the file is called."""
    return _starts_with(path, _PARQUET_MARK)


def is_gzip(path: Path) -> bool:
    """By content, whatever the file is called."""
    return _starts_with(path, _GZIP_MARK)


def _starts_with(path: Path, mark: bytes) -> bool:
    with _open(path) as file:
        return file.read(len(mark)) == mark


def _open(path: Path) -> io.BufferedReader:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _chunks(path: Path, progress: Progress | None) -> Iterator[bytes]:
    with _open(path) as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(_GZIP_MARK) else raw
        position = 0
        try:
            while chunk := file.read1(_CHUNK_BYTES):
                if progress:
                    progress(raw.tell() - position)
                    position = raw.tell()
                yield chunk
        except EOFError:
            return  # a gzip stream whose writer was killed: what came before is good
        except (zlib.error, OSError) as error:
            raise InputError(f"Cannot read {path}: {error}.") from None


def _as_utf8(chunks: Iterator[bytes], path: Path) -> Iterator[bytes]:
    """chardet names the encoding, once, when the stream first holds something other than ASCII text."""
    for index, chunk in enumerate(chunks):
        head = chunk[:_HEAD_BYTES] if index == 0 else b""
        if chunk.isascii() and not _has_zeros(head):
            yield chunk
            continue
        import chardet

        ahead = b"".join([chunk, *itertools.islice(chunks, _SAMPLED_CHUNKS - 1)])
        encoding = chardet.detect(_sample(head, ahead), include_encodings=_ENCODINGS)["encoding"]
        if encoding is None:
            raise InputError(f"{path} is a binary file, not text.")
        try:
            for text in codecs.iterdecode(itertools.chain([ahead], chunks), encoding, errors="replace"):
                yield text.encode()
        except UnicodeError as error:
            raise InputError(f"Cannot read {path} as {encoding}: {error}.") from None


def _sample(head: bytes, ahead: bytes) -> bytes:
    """What chardet is shown. It is made for prose, and logs are mostly digits, punctuation and colour codes."""
    if _has_zeros(head):
        return ahead.translate(_SYMBOLS_AS_LETTERS)  # it takes the byte order that gives the most letters
    if opening := _NOT_ASCII.match(head):
        return opening[0]
    runs = itertools.islice(_NOT_ASCII.finditer(ahead), _SAMPLED_RUNS)
    return statistics.mode(run[0] for run in runs)  # shown them all, it rules out UTF-8 for one torn character


def _has_zeros(head: bytes) -> bool:
    """Zeros after the text do not count, since a crash can leave them."""
    return b"\0" in (head.rstrip(b"\0") or head)


def _split(chunks: Iterable[bytes], path: Path, limit: int | None) -> Iterator[list[bytes]]:
    held: list[bytes] = []
    size = 0
    for chunk in chunks:
        *whole, rest = (chunk + b".").splitlines(keepends=True)  # the dot makes the unfinished line always exist
        if limit and size + len(whole[0] if whole else rest) > limit:
            raise InputError(f"{path} has a line over the limit of {limit // 2**20} MB.")
        if whole:
            whole[0] = b"".join([*held, whole[0]])
            held, size = [], 0
            yield whole
        held.append(rest[:-1])
        size += len(rest)
    if last := b"".join(held):
        yield [last]
