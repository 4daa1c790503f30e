"""Telling which format a file has."""

import re

from gpumod.io.source import BYTE_ORDER_MARK, HEAD_BYTES, Source

FORMATS: tuple[str, ...] = ("edges", "parquet", "mtx", "npz", "metis", "gml", "graphml", "pajek")
FORMATS += ("gexf", "json", "adjlist", "sif", "lgl", "dimacs")

# How each format begins, after any byte-order mark. The others have no such sign.
_SIGNATURES = {
    "parquet": rb"PAR1[\x00-\x08\x0e-\x1f]",
    "npz": rb"PK\x03\x04|\x93NUMPY",
    "mtx": rb"(?i)\s*%%?MatrixMarket",
    "gexf": rb"(?s)\s*(<[?!].*)?<gexf",
    "graphml": rb"\s*<(\?xml|graphml)",
    "json": rb'\s*(\[\s*)?\{\s*"',
    "pajek": rb"(?i)(\s|%.*+)*+\*(vertices|network)\s",
    "gml": rb"(\s|#.*+|(Creator|Version)\s.*+)*+graph\s*\[",
    "dimacs": rb"(\s|c\b.*+)*+p +[a-z]+ +\d+ +\d+",
}
_SUFFIXES = {f".{name}": name for name in FORMATS}
_SUFFIXES |= {".graph": "metis", ".npy": "npz", ".pq": "parquet"}

# What would otherwise pass for an edge list.
_FOREIGN = {
    "a JSON array": rb'\s*\[\s*\[\s*["\d]',
    "a Python value, which is not JSON": rb"\s*(\[?\s*\{\s*('[^']*'|\w+)\s*:|\[\s*[\[(]['\d])",
    "DOT": rb"\s*(strict\s+)?(di)?graph(\s+\S+)?\s*\{",
    "word2vec's vectors, which --points reads": rb"\d+ \d+\s*\n\S+( -?\d\.\d\S*){3}",
    "a web page": rb"(?i)\s*<(!doctype|html)",
    "a Git LFS pointer": rb"version https://git-lfs",
    "LGL": rb"(# \S+\n+)++([^\s#,;]++( [-+.\deE]+)?\n+)++# \S+\n",
}


def _first_match(patterns: dict[str, bytes], source: Source) -> str | None:
    head = source.head.removeprefix(BYTE_ORDER_MARK).replace(b"\r", b"\n")
    return next((name for name, pattern in patterns.items() if re.match(pattern, head)), None)


def format_of(source: Source) -> str:
    """The format by the content, or else by the suffix; "edges" for any other text."""
    return _first_match(_SIGNATURES, source) or _SUFFIXES.get(source.suffix, "edges")


def may_be_metis(source: Source) -> bool:
    """Whether its first lines are a METIS header, and then nodes that list each other."""
    lines = source.head.splitlines()[: None if len(source.head) < HEAD_BYTES else -1]
    top, *rows = [line.split() for line in lines if not line.startswith(b"%")] or [[]]
    header = re.fullmatch(rb"(\d{1,18}) \d+(?: ([01]{1,3})(?: (\d{1,3}))?)?", b" ".join(top))
    if not header or not all(word.isdigit() and len(word) < 19 for row in rows for word in row):
        return False
    code = int(header[2] or 0)
    lead = code // 100 + code // 10 % 10 * int(header[3] or 1)
    links = {(at, int(x)) for at, row in enumerate(rows, 1) for x in row[lead :: 1 + code % 10]}
    nodes = range(1, int(header[1]) + 1)
    if not links or any(at == to or at not in nodes or to not in nodes for at, to in links):
        return False
    return all(to > len(rows) or (to, at) in links for at, to in links)


def foreign_format(source: Source) -> str | None:
    """What a text is, if it only looks like an edge list."""
    return _first_match(_FOREIGN, source)
