"""Benchmark mvstudy and its peers: ``python -m benchmarks.run [SECTION ...] [--write]``.

``--write`` updates each section's table in the manual. The benchmarks need Linux.
"""

import os

# Set before numpy is imported: all sections except `commands` are measured on one thread.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from benchmarks.sections import SECTIONS, compile_kernels
from mvstudy.base.files import write_text

PAGES = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))


def format_markdown_table(table: pd.DataFrame) -> str:
    rows = [["", *table.columns], ["---"] * (table.shape[1] + 1), *table.fillna("–").itertuples()]
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in rows)


def run_section(name: str) -> pd.DataFrame:
    """Run a section in a forked process, so that its memory is not counted in later sections."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as executor:
        return executor.submit(SECTIONS[name]).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    compile_kernels()
    for name in options.sections or SECTIONS:
        text = format_markdown_table(run_section(name))
        print(f"\n## {name}\n\n{text}", flush=True)
        if options.write:
            start, end = f"<!-- {name} -->\n", "<!-- end -->"
            block = re.compile(f"{start}.*?{end}", re.DOTALL)
            for page in PAGES:
                content, count = block.subn(f"{start}\n{text}\n{end}", page.read_text("utf-8"))
                if count:
                    write_text(page, content)
