"""Opens a text file however it was saved: gzipped, with a BOM, in UTF-16, with any line ending."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from hackrun.errors import InputError

MAX_LINE_BYTES = 64 * 2**20
_CHUNK = 2**18
_BOMS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]

Progress = Callable[[int], None]  # is told how many more bytes of the file were read


def lines(path: Path, progress: Progress | None = None, limit: int | None = MAX_LINE_BYTES) -> Iterator[bytes]:
    """The file's lines with their endings, as UTF-8 or a legacy encoding that `decode` handles."""
    held: list[bytes] = []
    size = 0
    for chunk in _chunks(path, progress):
        *whole, rest = (chunk + b".").splitlines(keepends=True)  # the dot makes the unfinished line always exist
        if limit and size + len(whole[0] if whole else rest) > limit:
            raise InputError(f"{path} has a line over the limit of {limit // 2**20} MB.")
        if whole:
            whole[0] = b"".join([*held, whole[0]])
            held, size = [], 0
            yield from whole
        held.append(rest[:-1])
        size += len(rest)
    if last := b"".join(held):
        yield last


def decode(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")  # what spreadsheets on Windows write


def read_text(path: Path) -> str:
    return decode(b"".join(lines(path)))


def first_bytes(path: Path) -> bytes:
    """The start of the file's text."""
    return next(_chunks(path, None), b"")


def is_parquet(path: Path) -> bool:
    with _open(path) as file:
        return file.read(4) == b"PAR1"


def _open(path: Path) -> io.BufferedReader:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _chunks(path: Path, progress: Progress | None) -> Iterator[bytes]:
    chunks = _raw_chunks(path, progress)
    first = next(chunks, b"")
    encoding = _wide_encoding(first)
    if encoding is None:
        # Trailing zeros are what a crash can leave; zeros among the text mean that it is not text.
        if b"\0" in first[:4096].rstrip(b"\0") or (first and not first.strip(b"\0")):
            raise InputError(f"{path} is a binary file, not text.")
        yield first.removeprefix(codecs.BOM_UTF8)
        yield from chunks
        return
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    yield decoder.decode(first).encode()
    for chunk in chunks:
        yield decoder.decode(chunk).encode()


def _wide_encoding(head: bytes) -> str | None:
    for bom, encoding in _BOMS:
        if head.startswith(bom):
            return encoding
    even, odd = head[0:16:2], head[1:16:2]
    if len(odd) >= 2 and all(even) and not any(odd):
        return "utf-16-le"
    if len(odd) >= 2 and all(odd) and not any(even):
        return "utf-16-be"
    return None


def _raw_chunks(path: Path, progress: Progress | None) -> Iterator[bytes]:
    with _open(path) as raw:
        file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        position = 0
        try:
            while chunk := file.read1(_CHUNK):
                if progress:
                    progress(raw.tell() - position)
                    position = raw.tell()
                yield chunk
        except EOFError:
            return  # a gzip stream whose writer was killed: what came before is good
        except (zlib.error, OSError) as error:
            raise InputError(f"Cannot read {path}: {error}.") from None
