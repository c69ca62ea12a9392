"""Finding, downloading and reading the files of data sets."""

import codecs
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import ijson
import platformdirs
from pydantic import BaseModel, ValidationError

from xmem.errors import InputError, explain

Shape = TypeVar("Shape", bound=BaseModel)


def cache_folder() -> Path:
    """The folder of all that the benchmark caches, made if need be."""
    folder = Path(os.environ.get("XMEM_CACHE") or platformdirs.user_cache_path("xmem")).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"The cache folder {folder} can't be made: {error.strerror}"
        raise InputError(f"{cause}. Set XMEM_CACHE to another.") from None
    return folder.absolute()


def existing(path: str | Path) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"{file} is {'a folder, not a file' if file.is_dir() else 'missing'}.")
    return file


def locate(path: str | None, name: str, fetch: Callable[[], Path] | None = None) -> Path:
    """The file at `path`, else `name` under $XMEM_DATA, else the one that `fetch` downloads."""
    if path is not None:
        return existing(path)
    if root := os.environ.get("XMEM_DATA"):
        file = Path(root).expanduser() / name
        if not file.is_file():
            raise InputError(f"XMEM_DATA is set, but {file} is missing.")
        return file
    if fetch is None:
        raise InputError(f"{name} has no download. Give its path, or set XMEM_DATA.")
    return fetch()


def download(url: str, sha256: str) -> Path:
    import pooch

    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", path=cache_folder() / "downloads"))
    except (OSError, ValueError) as error:
        wrong = "its SHA-256 is not the pinned one"
        cause = first_line(error) if isinstance(error, OSError) else wrong
        raise InputError(f"{url} can't be downloaded: {cause}. Give the file's path.") from None


def digest(file: Path) -> str:
    with _opened(file) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()  # type: ignore[arg-type]


def values(file: Path, prefix: str) -> Iterator[Any]:
    """Stream the JSON values at `prefix`: "item" for those of a list, "" for whole documents."""
    with _opened(file) as stream:
        if stream.read(3) != codecs.BOM_UTF8:
            stream.seek(0)
        try:
            yield from ijson.items(stream, prefix, use_float=True, multiple_values=True)
        except (ijson.JSONError, UnicodeDecodeError) as error:
            raise InputError(f"{file} is not valid JSON: {first_line(error)}.") from None


def records(file: Path, shape: type[Shape], kind: str) -> Iterator[Shape]:
    """Stream a JSON list of `shape`, so that another data set's file fails at its first record."""
    number = 0
    for number, value in enumerate(values(file, "item"), 1):
        yield checked(shape, value, f"{file} is not a {kind} file: record {number}")
    if not number:
        raise InputError(f"{file} is not a {kind} file: it holds no list of records.")


def checked(shape: type[Shape], value: Any, where: str) -> Shape:
    if not isinstance(value, dict):
        raise InputError(f"{where} must be an object, not {type(value).__name__}.")
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        raise InputError(f"{where}: {explain(error)}.") from None


def first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(". ")


@contextmanager
def _opened(file: Path) -> Iterator[BinaryIO]:
    try:
        with file.open("rb") as stream:
            yield stream
    except OSError as error:
        raise InputError(f"{file} can't be read: {error.strerror}.") from None
