"""A file or archive member, and its bytes or text."""

import gzip
import io
import json
import os
import posixpath
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl

from wayfare.core.errors import InputError, WayfareError
from wayfare.core.storage import scratch_folder
from wayfare.formats.files import limits

HEAD_BYTES = 64 << 10
ZIP_MAGIC, _GZIP_MAGIC = b"PK\x03\x04", b"\x1f\x8b"
# Given every code page to choose from, chardet takes a German heading over rows of numbers for Thai.
_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "cp1251",
    "cp1253",
    "cp932",
    "gb18030",
)
_UNREADABLE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError)
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, SyntaxError)


@dataclass(frozen=True)
class ReadOptions:
    tz: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    date_order: str | None = None


@dataclass(frozen=True)
class Source:
    """One file, or one member of an archive. Small, and safe to send to another process."""

    path: str
    members: tuple[str, ...] = ()  # the way down through archives
    size: int = 0
    person: str | None = None  # whose it is, if that is settled before it is read
    label: str = ""  # the person's name, should the file turn out to name nobody
    device: str | None = None  # what to call it, among several files that are one person's
    account: str | None = None  # the path of the export of one person's whole account, if it is part of one
    from_google: bool = False

    @property
    def name(self) -> str:
        return "/".join((self.path, *self.members))

    @property
    def parts(self) -> list[str]:
        """Its folders and its file name, through any archives."""
        return self.name.replace(os.sep, "/").split("/")

    @cached_property
    def ending(self) -> str:
        """Such as ".csv": in lower case, and without ".gz"."""
        return _split(self.parts[-1])[1].lower()

    @property
    def stem(self) -> str:
        return _split(self.parts[-1])[0]

    def beside(self, name: str) -> "Source | None":
        """The file at this path from its own folder, if there is one."""
        if not self.members:
            path = Path(self.path).parent / name
            return Source(str(path)) if path.is_file() else None
        member = posixpath.normpath(posixpath.join(self.members[-1], "..", name))
        return Source(self.path, (*self.members[:-1], member)) if member in self._holder().members else None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, unpacked if gzipped."""
        with self.explained(), ExitStack() as stack:
            holder = self._holder() if self.members else None
            file: Any = holder.zip.open(holder.members[self.members[-1]]) if holder else Path(self.path).open("rb")  # noqa: SIM115
            if stack.enter_context(file).peek(2)[:2] == _GZIP_MAGIC:
                file = stack.enter_context(io.BufferedReader(_Gunzipped(file, self)))
            yield file

    def read(self, size: int = -1) -> bytes:
        if not self.members:  # with thousands of small files, the layers of `open` cost as much as the reading
            with suppress(OSError), io.FileIO(self.path) as plain:
                if not (data := plain.read(size)).startswith(_GZIP_MAGIC):
                    return data
        with self.open() as file:
            return file.read(size)

    def head(self) -> str:
        """The start of its text, good enough to recognise it by."""
        head = self.read(HEAD_BYTES)
        return head.decode(json.detect_encoding(head), errors="replace")

    @contextmanager
    def text(self) -> Iterator[io.TextIOWrapper]:
        with self.open() as file:
            yield io.TextIOWrapper(file, encoding_of(self.read(4 * HEAD_BYTES)), errors="replace")

    def line_blocks(self, file: IO[Any]) -> Iterator[bytes]:
        """Whole lines of its open bytes or text, many at a time. Text comes as UTF-8."""
        while block := _whole_lines(file):
            limits.check_length(self.name, len(block) - block.rfind(b"\n", 0, -1))
            yield block

    @contextmanager
    def on_disk(self, *companions: str) -> Iterator[Path]:
        """A real file, for libraries that need one. An unpacked copy comes with the files of these other endings."""
        with self.explained():
            if not self.members and not self.path.lower().endswith(".gz"):
                yield Path(self.path).absolute()
                return
            with scratch_folder(Path(tempfile.gettempdir())) as folder:
                files = {
                    end: self.beside(self.stem + end) or self.beside(self.stem + end.upper()) for end in companions
                }
                for ending, source in {**files, self.ending: self}.items():
                    if source:
                        with source.open() as file, (folder / f"data{ending}").open("wb") as copy:
                            shutil.copyfileobj(file, copy)
                yield folder / f"data{self.ending}"

    def archive(self) -> "Archive":
        """Opened as a zip, and kept so: reading the index again for each member would take quadratic time."""
        with self.explained():
            status = Path(self.path).stat()
            return _archive(Source(self.path, self.members), os.getpid(), status.st_mtime_ns, status.st_size)

    def room(self) -> float:
        """The bytes that it may unpack to. Members share their archive's room, so packing twice gains none."""
        if not self.members:
            return max(limits.FREE_EXPANSION_BYTES, limits.MAX_EXPANSION * Path(self.path).stat().st_size)
        holder = self._holder()
        return holder.members[self.members[-1]].compress_size * holder.room_per_byte

    def _holder(self) -> "Archive":
        return Source(self.path, self.members[:-1]).archive()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Whatever a parser raises on this file's bytes becomes an InputError that names it."""
        try:
            yield
        except WayfareError:
            raise
        except _UNREADABLE as error:
            raise InputError(f"Cannot read {self.name}: {getattr(error, 'strerror', None) or error}.") from error
        except (*_MALFORMED, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            reason = str(error).partition("\n")[0][:300]
            raise InputError(f"{self.name} is damaged, or not laid out as its format should be: {reason}") from error


def _whole_lines(file: IO[Any]) -> bytes:
    if _is_plain(file) and file.seekable():  # finding the last line's end first spares a copy
        start = file.tell()
        file.seek(start + limits.CHUNK_BYTES)
        size = limits.CHUNK_BYTES + len(file.readline(limits.MAX_LINE_BYTES))
        file.seek(start)
        return bytes(file.read(size))
    block = file.read(limits.CHUNK_BYTES) + file.readline(limits.MAX_LINE_BYTES)
    return block.encode() if isinstance(block, str) else bytes(block)


def _is_plain(file: IO[Any]) -> bool:
    return isinstance(getattr(file, "raw", None), io.FileIO)


def encoding_of(data: bytes) -> str:
    if data.isascii() and b"\0" not in data:  # UTF-16 has zeros
        return "utf-8"
    import chardet

    return chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


@lru_cache(maxsize=64)
def _split(name: str) -> tuple[str, str]:
    return posixpath.splitext(name[:-3] if name.lower().endswith(".gz") else name)


class _Gunzipped(io.RawIOBase):
    def __init__(self, packed: IO[bytes], source: Source) -> None:
        self._file, self._name, self._room = gzip.GzipFile(fileobj=packed), source.name, source.room()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto1(memoryview(buffer)[: 1 << 20])
        limits.check_expansion(self._name, self._file.tell(), self._room)
        return size


class Archive(NamedTuple):
    zip: zipfile.ZipFile
    members: dict[str, zipfile.ZipInfo]
    room_per_byte: float


@lru_cache(maxsize=8)
def _archive(source: Source, *_version: int) -> Archive:
    with source.open() as file:
        is_plain = _is_plain(file)
    try:
        archive = zipfile.ZipFile(source.path if is_plain else io.BytesIO(source.read()))
    except zipfile.BadZipFile:
        raise InputError(f"{source.name} is cut short or is no zip archive: the index at its end is missing.") from None
    files = [member for member in archive.infolist() if not member.is_dir()]
    limits.check_expansion(source.name, sum(member.file_size for member in files), source.room())
    room_per_byte = source.room() / max(sum(member.compress_size for member in files), 1)
    return Archive(archive, {_member_name(member): member for member in files}, room_per_byte)


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without saying so, and PowerShell writes backslashes."""
    name = member.filename
    with suppress(UnicodeError):
        name = name.encode("cp437").decode()
    return name.replace("\\", "/")


@contextmanager
def closing_archives() -> Iterator[None]:
    """Windows will not replace or remove a file that is open."""
    try:
        yield
    finally:
        _archive.cache_clear()
