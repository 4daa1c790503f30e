"""The lowest cluster id that has never been used, kept with a labels table for the next run.

Parquet holds it in its metadata. A text table has no place for it, and gets a small file beside it.
"""

import json
import os
from pathlib import Path

from gpumod.io.arguments import refusal
from gpumod.io.source import FilePath

METADATA_KEY = b"gpumod"


def counter_path(table: FilePath) -> Path:
    return Path(f"{os.path.realpath(table)}.ids.json")


def counter_text(unused_id: int) -> str:
    return json.dumps({"unused_id": unused_id}) + "\n"


def parse_counter(text: bytes, where: object) -> int:
    try:
        unused_id = json.loads(text)["unused_id"]
    except (ValueError, TypeError, KeyError):
        unused_id = None
    if type(unused_id) is not int or unused_id < 0:
        remedy = f"make it {counter_text(100).strip()}, with a number above every id used so far"
        raise refusal(f"the id counter in {where} is damaged", remedy)
    return unused_id
