"""python -m benches.peers [MODULE ...]"""

import sys
from importlib import import_module
from pathlib import Path

from .table import HEADER

if __name__ == "__main__":
    modules = sorted({p.stem for p in Path(__file__).parent.glob("[a-z]*.py")} - {"table"})
    print(HEADER)
    for name in sys.argv[1:] or modules:
        for row in import_module(f".{name}", __package__).rows():
            print(row, flush=True)
