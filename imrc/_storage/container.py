"""A file of JSON and raw arrays under a checksum. Reading one runs no code and inflates nothing."""

import hashlib
import json
import math
import os
import re
import stat
import struct
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from .._arrays import Array
from .._system import replacing

VERSION = 7
MOST_BYTES = 32 * 2**30  # of arrays: more than a model that can be refitted in memory holds
MOST_HEADER_BYTES = 64 * 2**20  # parsed JSON takes several times its size

_MAGIC = b"\x89IMRC\r\n\x1a"  # as PNG's, it shows a transfer as text to have changed the file
_PREFIX = struct.Struct("<8sIIQ")  # magic, version, bytes of JSON, bytes of arrays
_DIGEST_BYTES = 32  # SHA-256
_CHUNK_BYTES = 2**20
# Little-endian numbers, text and dates, as NumPy spells them. Objects would need pickle.
_PLAIN_TYPE = re.compile(r"[<|][biufUSMm][1-9]\d{0,6}(\[\w{1,8}\])?")


class Contents(NamedTuple):
    """What a file holds: one JSON object, and arrays by name."""

    content: dict[str, Any]
    arrays: dict[str, Array]


def write(path: str | os.PathLike[str], contents: Contents, version: int = VERSION) -> None:
    content, arrays = contents
    arrays = {n: np.ascontiguousarray(a, a.dtype.newbyteorder("<")) for n, a in arrays.items()}
    listing = [{"name": n, "dtype": a.dtype.str, "shape": a.shape} for n, a in arrays.items()]
    header = json.dumps({"model": content, "arrays": listing}).encode()
    size = sum(array.nbytes for array in arrays.values())
    if len(header) > MOST_HEADER_BYTES or size > MOST_BYTES:
        raise ValueError(
            f"a model file holds at most {MOST_BYTES >> 30} GiB of arrays and "
            f"{MOST_HEADER_BYTES >> 20} MiB of names and metadata; set max_tasks or trim metadata"
        )
    parts = [
        _PREFIX.pack(_MAGIC, version, len(header), size),
        header,
        *map(_bytes, arrays.values()),
    ]
    digest = hashlib.sha256()
    with replacing(path) as file:
        for part in parts:
            digest.update(part)
            file.write(part)
        file.write(digest.digest())


def read(path: Path) -> tuple[int, Contents]:
    """The format version and contents of a file; a ValueError says what is wrong with it."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise ValueError("it is not a regular file")
    with path.open("rb") as file:
        version, header_bytes, array_bytes = _checked_sizes(file)
        _verify(file, _PREFIX.size + header_bytes + array_bytes)
        file.seek(_PREFIX.size)
        header = json.loads(file.read(header_bytes))
        arrays = {}
        for entry in header["arrays"]:
            array = arrays[entry["name"]] = _allocated(entry["dtype"], entry["shape"], array_bytes)
            array_bytes -= file.readinto(_bytes(array))
    if array_bytes:
        raise ValueError("it holds bytes that belong to no array")
    return version, Contents(header["model"], arrays)


def _checked_sizes(file: BinaryIO) -> tuple[int, int, int]:
    """The version, and the bytes of JSON and of arrays."""
    prefix, actual = file.read(_PREFIX.size), os.fstat(file.fileno()).st_size
    if not _MAGIC.startswith(prefix[: len(_MAGIC)]):
        raise ValueError("it is not an imrc model file")
    if len(prefix) < _PREFIX.size:
        raise ValueError(f"it is truncated, at {actual} bytes")
    _, version, header_bytes, array_bytes = _PREFIX.unpack(prefix)
    if version > VERSION:
        raise ValueError(
            f"it has format version {version}, newer than this release's {VERSION}; upgrade imrc"
        )
    if not version or header_bytes > MOST_HEADER_BYTES or array_bytes > MOST_BYTES:
        raise ValueError(f"it is damaged, or too large: the limit is {MOST_BYTES >> 30} GiB")
    expected = _PREFIX.size + header_bytes + array_bytes + _DIGEST_BYTES
    if actual != expected:
        fault = "truncated" if actual < expected else "too large"
        raise ValueError(f"it is {fault}: it has {actual:,} bytes and should have {expected:,}")
    return version, header_bytes, array_bytes


def _verify(file: BinaryIO, size: int) -> None:
    digest = hashlib.sha256()
    file.seek(0)
    for start in range(0, size, _CHUNK_BYTES):
        digest.update(file.read(min(_CHUNK_BYTES, size - start)))
    if digest.digest() != file.read():
        raise ValueError("it is damaged or was altered: its checksum does not match")


def _allocated(dtype: str, shape: list[int], available: int) -> Array:
    sizes_fit = len(shape) <= 4 and all(type(n) is int and 0 <= n <= MOST_BYTES for n in shape)
    if not (_PLAIN_TYPE.fullmatch(dtype) and sizes_fit):
        raise ValueError("it lists an array of an unknown type or shape")
    if math.prod(shape) * np.dtype(dtype).itemsize > available:
        raise ValueError("it lists more data than it holds")
    return np.empty(shape, dtype)


def _bytes(array: Array) -> Any:
    return array.reshape(-1).view(np.uint8).data
