"""Feed damaged files to gpumod's readers for a bounded time.

    python fuzz/parsers.py [SECONDS] [SEED]

A reader must return a valid result or raise InputError, within a second and a memory cap. Each
other outcome is shrunk and printed once; keep it as a test in tests/io with its fix.
"""

import gzip
import io
import random
import resource
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from scipy import sparse

import gpumod
from gpumod.io import read_data_matrix, read_labels
from gpumod.io.labels import match_labels

MEMORY_CAP = 2**31
TOKENS = b"""\x22 ' # % * , ; | { {' } - . 0 1 -1 007 1e999 nan 1,5 2000000000 99999999999999999999
source target weight node cluster *Edges *Vertices [ ] \xef\xbb\xbf \xc2\xb2 \xd9\xa3""".split()
TOKENS += [b"NULL", b"2E+00", b"::", b"\xff", b"\xc2\xa0", b"\xe2\x80\xa8"]
TOKENS += [b" ", b"\t", b"\n", b"\r", b"\r\n", b"\0", b"\x0c"]
OPTIONS = [{"header": True}, {"header": False}, {"delimiter": "space"}, {"delimiter": ","}]
OPTIONS += [{"weight": 3}, {"source": "b"}, {"ignore_weights": True}, {"log_weights": True}]
OPTIONS += [{"decimal": ","}, {"comments": ""}, {"skip_lines": 1}, {"ignore_quotes": True}]
OPTIONS += [{"bipartite": True}, {"bipartite": False}, {"ids": "integer"}, {"ids": "text"}]
GRAPH = gpumod.Graph.from_edges(["a", "b"], ["b", "=c"])


def written(write, *arguments):
    stream = io.BytesIO()
    write(stream, *arguments)
    return stream.getvalue()


def seeds():
    """(suffix, content) of a small, valid file of each kind."""
    matrix = sparse.csr_array([[0, 2.0], [2, 0]])
    table = pa.table({"source": ["a", "b"], "target": ["b", "c"], "weight": [1.0, 2]})
    banner = b"%%MatrixMarket matrix "
    yield ".csv", b'Title\n\nsource,target,weight\n"a,""b",b,1.5\nb,"c\nd",2\n'
    yield ".csv", b"a;b;1,5\r\nb;c;2\r\n"
    yield ".csv", b"node,cluster\na,0\nb,0\n'=c,1\n"
    yield ".csv", b",a,b\nx,1,2.5\ny,3,4\n"
    yield ".txt", b"% bip posweighted\n% 2 2 2\n1  2 3\n2 1  4\n"
    yield ".txt", b"#node1\tnode2\n1\t2\n#2\t3\n"
    yield ".txt", b"1 2 {'weight': 2}\n2 3 {}\n"
    yield ".gz", gzip.compress(b"1 2\n2 3\n", mtime=0)
    yield ".mtx", banner + b"coordinate real general\n% c\n3 3 2\n1 2 1\n3 1 2\n"
    yield ".mtx", banner + b"array real symmetric\n2 2\n0\n1\n0\n"
    yield ".graph", b"3 2 11 1\n1 2 5\n1 1 5 3 1\n1 2 1\n"
    yield ".graph", b"3 1\n2\n1\n\n"
    yield ".net", b'*Vertices 3\n1 "a b"\n2 c\n*Edges\n1 2 3\n*Arcslist\n3 1 2\n'
    yield ".gml", b'graph [ node [ id 1 label "a" ] node [ id 2 ] edge [ source 1 target 2 ] ]'
    yield ".graphml", b'<graphml><graph><edge source="a" target="b"/></graph></graphml>'
    yield ".gexf", b'<gexf><graph><edge source="a" target="b" weight="2"/></graph></gexf>'
    yield ".json", b'{"nodes": [{"id": "a"}, "b"], "links": [{"source": 0, "target": 1}]}'
    yield ".net", b"*Vertices 3 1\n*Matrix\n1 2\n"
    yield ".adjlist", b"1 2 3\n2 3\n4\n"
    yield ".sif", b"a\tpp\tb\tc\nd\n"
    yield ".lgl", b"# a\nb 2\n# b\nc\n"
    yield ".gr", b"c x\np sp 3 2\na 1 2 5\na 2 3 7\n"
    yield ".csv", b"user,movie,rating\n1,1,4\n1,2,3\n2,1,5\n"
    yield ".csv", b"0,1\n3,4\n4,5\n5,3\n"
    yield ".csv", b"a,b,c,\n0,1,0,a\n1,0,2,b\n0,2,0,c\n"
    yield ".dat", b"1::1::4::978300760\n1::2::3::978300761\n"
    yield ".npy", written(np.save, matrix.toarray())
    indexed = table.replace_schema_metadata({"pandas": '{"index_columns": ["weight"]}'})
    yield ".parquet", written(lambda stream: parquet.write_table(indexed, stream))
    yield ".parquet", written(lambda stream: parquet.write_table(table, stream))
    for kind in ("csr", "coo", "dia", "bsr"):
        yield ".npz", written(sparse.save_npz, matrix.asformat(kind))


def mutated(data, rng):
    if data.startswith(b"PK") and rng.random() < 0.8:  # damage a member, and not its checksum
        stream, source = io.BytesIO(), zipfile.ZipFile(io.BytesIO(data))
        victim = rng.choice(source.namelist())
        with zipfile.ZipFile(stream, "w") as archive:
            for name in source.namelist():
                member = source.read(name)
                archive.writestr(name, mutated(member, rng) if name == victim else member)
        return stream.getvalue()
    for _ in range(rng.choice([1, 1, 2, 4, 8])):
        start = rng.randrange(len(data) + 1)
        new = rng.choice([b"", rng.choice(TOKENS), rng.choice(TOKENS), rng.randbytes(1)])
        data = data[:start] + new + data[start + rng.choice([0, len(new), len(new), 4, 12]) :]
    return data if rng.random() < 0.9 else data[: rng.randrange(len(data) + 1)]


def check_graph(path, options):
    graph = gpumod.read_graph(path, **options)
    matrix = graph.to_scipy()
    matrix.check_format(full_check=True)
    assert len(set(graph.nodes.tolist())) == graph.n_nodes
    assert (matrix != matrix.T).nnz == 0 and not matrix.diagonal().any()
    assert graph.n_edges and (matrix.data > 0).all()


def check_labels(path, options):
    assert match_labels(path, GRAPH).known.shape == read_labels(path, GRAPH).shape == (3,)


def check_data(path, options):
    data = read_data_matrix(path)
    assert data.values.shape[1] == len(data.columns)


def fault(check, path, data, options):
    """The kind of fault that a file brings out, or None."""
    path.write_bytes(data)
    start = time.process_time()
    try:
        check(path, options)
    except gpumod.InputError as error:
        if not str(error).isprintable():
            return "a message with a control character"
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = [frame for frame in frames if "gpumod" in frame.filename or frame is frames[1]][-1]
        return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
    return "slow" if time.process_time() - start > 1 else None


def shrunk(data, fails):
    for size in (64, 8, 1):
        for start in reversed(range(0, len(data), size)):
            if fails(smaller := data[:start] + data[start + size :]):
                data = smaller
    return data


def main(seconds=60.0, seed=0.0):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("ignore", UserWarning)
    rng, corpus, found, runs = random.Random(seed), list(seeds()), set(), 0
    with tempfile.TemporaryDirectory() as folder:
        while time.process_time() < seconds:
            suffix, data = rng.choice(corpus)
            check = rng.choice([check_graph] * 4 + [check_labels, check_data])
            options = rng.choice(OPTIONS) if rng.random() < 0.3 else {}
            path, data, runs = Path(folder, f"file{suffix}"), mutated(data, rng), runs + 1

            def outcome(content, case=(check, path, options)):
                return fault(*case[:2], content, case[2])

            if (kind := outcome(data)) and kind not in found:
                found.add(kind)
                if kind != "slow":
                    data = shrunk(data, lambda content, kind=kind: outcome(content) == kind)
                print(f"{kind}: {check.__name__} {suffix} {options} {data!r}", flush=True)
    print(f"{runs:,} files, {len(found)} kinds of fault")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(*map(float, sys.argv[1:])))
