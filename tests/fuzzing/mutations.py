"""Ways to damage a file. Containers are opened first, so that checksums do not hide the damage."""

import gzip
import json
import math
import re
import tomllib
import zipfile
from contextlib import suppress
from io import BytesIO

import h5py
import numpy as np
from scipy.io import loadmat, savemat

LONG = 200_000  # bytes; work that grows as the square of a length takes many seconds on this
NUMBERS = [
    *b"0 1 2 3 4 5 8 10 -1 -2 -0 0.5 255 256 65536 -9999 -10000 1e-320 1e-30 1e9 1e29 1e39".split(),
    *b"1e154 1e308 -1e308 1e999 nan inf -inf 1,234 1,5 0x10 1_0 . - 999999999".split(),
    *(b"%d" % n for n in (2**31 - 1, 2**31, -(2**31), 2**32, 2**63 - 1, 2**63, 10**18 - 1)),
    *(digit.encode() for digit in "²٣"),
    b"9" * 400,
    b"9" * 5000,
    b"",
]
MARKS = [bytes([byte]) for byte in b"\0\t\n\r\f \x1b\"#$%&'(),-./:;<=>[\\]_{|}\x85\xff"]
MARKS += [b"\r\n", b"\xef\xbb\xbf", b"\xff\xfe", b"\xe2\x80\xa8", b"\xed\xa0\x80"]
INTEGERS = [0, 1, 2, 3, 4, 7, 8, 127, 255, -1, -2, 2**15, 2**24, 2**31 - 1, 2**31, 2**32, 2**62]
REALS = [0.0, -1.0, 0.5, 1e-320, 1e-30, 1e9, 1e29, 3e38, 1e200, 1e308, math.inf, math.nan]
TYPES = ["?", "u1", "i8", "u8", "f2", "f4", ">f8", "g", "c16", "U8", "S8", "V8", "M8[s]"]
LEAVES = [*REALS, *INTEGERS, 10**400, True, "", " ", "a", "\0", "\x1b[2J", ".", "a" * 5000, [], {}]
_NUMBER = re.compile(rb"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_WORD = re.compile(rb"[A-Za-z_]\w*")
_LINE = re.compile(rb"[^\n]*\n")
_TOKEN = re.compile(rb"(?s)\w+|.")


_scrambled = set()  # the hashes of files on which SciPy or HDF5 might crash the fuzzer itself


def mutate(name, data, rng, stretch=False):
    """`data` with one fault, of a kind that suits the file's name."""
    suffix = name.rpartition(".")[2]
    if stretch:
        return _stretched(data, rng)
    if suffix in _OPENED and hash(data) not in _scrambled and rng.random() < 0.8:
        # An earlier fault may have closed the way in, and not every change suits every array.
        with suppress(Exception):
            return _OPENED[suffix](data, rng)
    kinds = _BINARY if b"\0" in data[:2000] and rng.random() < 0.7 else _TEXT
    data = rng.choices(list(kinds), list(kinds.values()))[0](data, rng)
    if suffix in ("mat", "nc"):
        _scrambled.add(hash(data))
    return data


def _place(data, rng):
    """Headers come first, and matter most."""
    return int(len(data) * rng.random() ** rng.choice([1, 1, 3]))


def _span(pattern, data, rng):
    at = _place(data, rng)
    spans = [found.span() for found in pattern.finditer(data[max(at - 200, 0) : at + 200])]
    return [end + max(at - 200, 0) for end in rng.choice(spans)] if spans else (at, at)


def _replacing(pattern, new):
    def mutation(data, rng):
        start, end = _span(pattern, data, rng)
        return data[:start] + new(data[start:end], data, rng) + data[end:]

    return mutation


def _another(pattern):
    return lambda old, data, rng: data[slice(*_span(pattern, data, rng))]


def _neighbour(old, data, rng):
    return b"%d" % (int(old) + rng.choice([-1, 1])) if old.isdigit() else b"-" + old


def _every(data, rng):
    """One word or number replaced everywhere, which keeps a count in step with its echoes."""
    pattern = rng.choice([_NUMBER, _NUMBER, _WORD])
    old, new = data[slice(*_span(pattern, data, rng))], rng.choice(NUMBERS[:-3])
    return pattern.sub(lambda found: new if found[0] == old else found[0], data[:LONG])


def _column(data, rng):
    """The same number in one place on a run of lines."""
    lines, place, new = data[:LONG].split(b"\n"), rng.randrange(14), rng.choice(NUMBERS[:-3])
    first = rng.choice([1, rng.randrange(len(lines))])
    for row in range(first, min(first + 30, len(lines))):
        for found in list(_NUMBER.finditer(lines[row]))[place : place + 1]:
            lines[row] = lines[row][: found.start()] + new + lines[row][found.end() :]
    return b"\n".join(lines)


def _emptied(data, rng):
    """A count set to zero, and lines after it removed."""
    start, end = _span(_NUMBER, data, rng)
    rest, *lines = data[end:].split(b"\n")
    count = int(data[start:end]) if data[start:end].isdigit() else 1
    return b"\n".join([data[:start] + b"0" + rest, *lines[count:]])


def _stretched(data, rng):
    start, end = _span(rng.choice([_TOKEN, _TOKEN, _LINE]), data, rng)
    end += rng.choice([0, 0, 1, 2, rng.randrange(40)])
    piece = data[start:end] if data[start:end] and rng.random() < 0.8 else rng.choice(MARKS)
    # A search that fails after the long run is the likeliest to start again within it.
    rest = rng.choice([b"", b"!"]) + data[rng.choice([start, end, end, len(data)]) :]
    return data[:start] + piece * (LONG // len(piece)) + rest


def _overwritten(data, rng):
    size, order = rng.choice([1, 2, 4, 4, 8]), rng.choice("<<<>")
    with np.errstate(over="ignore"):
        value = rng.choice(REALS if size > 2 and rng.random() < 0.3 else INTEGERS)
        new = np.array(value).astype(f"{order}{'f' if isinstance(value, float) else 'i'}{size}")
    at = _place(data, rng)
    at -= at % rng.choice([1, size])
    return data[:at] + new.tobytes() + data[at + size :]


def _flipped(data, rng):
    at = _place(data, rng)
    return data[:at] + bytes(b ^ 1 << rng.randrange(8) for b in data[at : at + 1]) + data[at + 1 :]


def _cut(data, rng):
    start = _place(data, rng)
    return data[:start] + data[rng.choice([len(data), start + rng.randrange(200)]) :]


# Each with its weight.
_BINARY = {_overwritten: 12, _flipped: 5, _cut: 2}
_TEXT = {
    _replacing(_NUMBER, lambda old, data, rng: rng.choice(NUMBERS)): 20,
    _replacing(_NUMBER, _neighbour): 8,
    _replacing(_NUMBER, _another(_NUMBER)): 4,
    _replacing(_WORD, _another(_WORD)): 6,
    _replacing(_TOKEN, lambda old, data, rng: rng.choice([b"", old]) + rng.choice(MARKS)): 8,
    _replacing(_TOKEN, lambda old, data, rng: b""): 4,
    _replacing(_LINE, lambda old, data, rng: old * rng.choice([0, 0, 2])): 8,
    _replacing(_LINE, _another(_LINE)): 4,
    _every: 5,
    _column: 5,
    _emptied: 4,
    _stretched: 1,
    _flipped: 2,
    _cut: 4,
}


def _array(array, rng):
    array = np.array(array)
    if array.dtype.kind == "U" and str(array).startswith("{") and rng.random() < 0.8:
        return np.array(_json(str(array), rng).decode())
    with np.errstate(all="ignore"):
        match rng.randrange(8):
            case 0 | 1:
                array = array.astype(rng.choice([float, array.dtype]))
                where = rng.choice([slice(None), rng.randrange(array.size)])
                array.flat[where] = rng.choice(REALS + INTEGERS)
            case 2:
                return array.astype(rng.choice(TYPES))
            case 3:
                return rng.choice([array.T, array.ravel(), array[None], array[..., None]])
            case 4:
                return array.take(range(rng.choice([0, 1, 2])), rng.randrange(array.ndim))
            case 5:
                return np.delete(array, 0, rng.randrange(array.ndim))
            case 6:
                return np.array(rng.choice([*REALS, *INTEGERS, "", "a", [], [1, 2]]))
            case 7:
                return array * rng.choice([-1, 0, 1000, 1e-6, 1e300])
    return array


def _tree(node, rng):
    """A document of dictionaries and lists, with one part removed, repeated or replaced."""
    if isinstance(node, np.ndarray):
        return _array(node, rng)
    if not isinstance(node, dict | list) or not node or rng.random() < 0.08:
        return rng.choice([rng.choice(LEAVES), rng.choice(LEAVES), [node], {"a": node}])
    node = node.copy()
    key, other = rng.choices(list(node) if isinstance(node, dict) else range(len(node)), k=2)
    match rng.randrange(16):
        case 0:
            del node[key]
        case 1:
            node[key] = node[other]
        case 2 if isinstance(node, dict):
            node[str(rng.choice(LEAVES))] = node.pop(key)
        case 2:
            node *= rng.choice([2, 300])
        case _:
            node[key] = _tree(node[key], rng)
    return node


def _json(data, rng):
    return json.dumps(_tree(json.loads(data), rng)).encode()


def _toml(data, rng):
    def spelt(node):
        if isinstance(node, dict):
            return f"{{{', '.join(pairs(node))}}}"
        if isinstance(node, list):
            return f"[{', '.join(map(spelt, node))}]"
        return repr(node) if isinstance(node, float) else json.dumps(node)

    def pairs(table):
        return (f"{json.dumps(key)} = {spelt(value)}" for key, value in table.items())

    return "\n".join(pairs(_tree(tomllib.loads(data.decode()), rng))).encode()


def written(write):
    """The bytes that `write` puts in the file that it is given."""
    write(file := BytesIO())
    return file.getvalue()


def zipped(members):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in members.items():
                archive.writestr(zipfile.ZipInfo(name), data)  # undated, so that runs repeat

    return written(write)


def _zip(data, rng):
    with zipfile.ZipFile(BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return zipped(mutate_one(members, rng))


def _npy(data, rng):
    return written(lambda file: np.save(file, _array(np.load(BytesIO(data)), rng)))


def _mat(data, rng):
    if data.startswith(b"MATLAB 7.3"):
        return _hdf5(data, rng)

    def plain(node):
        return {k: plain(node[k][0, 0]) for k in node.dtype.names} if node.dtype.names else node

    tree = {name: plain(node) for name, node in loadmat(BytesIO(data)).items() if name[0] != "_"}
    return written(lambda file: savemat(file, _tree(tree, rng)))


def _hdf5(data, rng):
    with h5py.File(buffer := BytesIO(data), "r+") as file:
        names = []
        file.visit(names.append)
        old = file.pop(name := rng.choice(names))
        if isinstance(old, h5py.Dataset) and old.size < LONG and rng.random() < 0.9:
            file[name] = _array(old, rng)
        elif rng.random() < 0.7:  # declared, and not stored
            file.create_dataset(name, rng.choice([(3, 2), (3, 10**7), (10**8, 4)]), "f8")
    return buffer.getvalue()


_OPENED = {
    **dict.fromkeys(("zip", "xlsx", "npz"), _zip),
    "gz": lambda data, rng: gzip.compress(mutate("", gzip.decompress(data), rng), 1, mtime=0),
    "npy": _npy,
    "mat": _mat,
    "nc": _hdf5,
    "json": _json,
    "toml": _toml,
}


def mutate_one(files, rng, stretch=False):
    """A set of files, of which one is damaged or gone."""
    files = dict(files)
    name = rng.choice(list(files))
    if len(files) > 1 and rng.random() < 0.03:
        del files[name]
    else:
        files[name] = mutate(name, files[name], rng, stretch)
    return files
