"""Measures how many hunks stand alone, on the commits of real repositories.

    python -m benchmarks.hunks [--commits COUNT] [--failures] [REPOSITORY ...]

A hunk stands alone if the file parses with that hunk rejected and all others kept. The judges are
Python's `ast`, the TypeScript compiler (from editors/vscode/node_modules) and LuaJIT. A file counts
only if it parses before and after its commit. The default repository is this one.
"""

import argparse
import ast
import collections
import contextlib
import statistics
import subprocess
import time
import warnings
from pathlib import Path

from attrs import Factory, define

from perch_lsp.types.changes import Hunk
from perch_lsp.workspace.diff import hunks, units

ROOT = Path(__file__).parent.parent
LANGUAGES = {".py": "Python", ".ts": "TypeScript", ".tsx": "TypeScript", ".lua": "Lua"}
METHODS = {"Line diff": lambda old, new, name: hunks.between(old, new), "Units": units.between}

# Each reads a suffix and a text in hexadecimal from a line, and answers 1 if the text parses.
TYPESCRIPT = """
const ts = require("typescript");
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const [suffix, hex] = line.split(" ");
  const file = ts.createSourceFile("a" + suffix, Buffer.from(hex, "hex").toString(), 99);
  console.log(file.parseDiagnostics.length ? 0 : 1);
});
"""
LUA = """
local bytes = {}
for n = 0, 255 do bytes[("%02x"):format(n)] = string.char(n) end
for line in io.lines() do
  print(loadstring((line:match(" (.*)"):gsub("..", bytes))) and 1 or 0)
  io.flush()
end
"""


class Parsers(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self._processes = {
            "TypeScript": self._start("node", "-e", TYPESCRIPT),
            "Lua": self._start("luajit", "-e", LUA),
        }

    def _start(self, *command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return self.enter_context(subprocess.Popen(command, cwd=ROOT / "editors/vscode", **pipes))

    def parses(self, text, suffix):
        if process := self._processes.get(LANGUAGES[suffix]):
            print(suffix, text.encode().hex(), file=process.stdin, flush=True)
            return bool(int(process.stdout.readline()))
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(text)
        except SyntaxError:
            return False
        return True


@define
class Tally:
    sizes: list[int] = Factory(list)  # old lines plus new lines
    seconds: list[float] = Factory(list)
    broken: int = 0

    def row(self):
        count, size = len(self.sizes), statistics.quantiles(self.sizes, n=100)
        return (
            f"{len(self.seconds):,} | {count:,} | {self.broken:,} | {1 - self.broken / count:.2%} "
            f"| {size[49]:.0f}, {size[89]:.0f}, {size[98]:.0f} | {sum(self.sizes):,} "
            f"| {statistics.median(self.seconds) * 1e3:.2f}, "
            f"{statistics.mean(self.seconds) * 1e3:.2f}"
        )


def git(repository, *arguments):
    return subprocess.run(["git", "-C", repository, *arguments], capture_output=True, check=True)


def changed_files(repository, commits):
    """Yield the name and both texts of each source file that the last commits modified."""
    options = ["--no-merges", "--no-renames", "--diff-filter=M", "--raw", "--no-abbrev"]
    patterns = [f"*{suffix}" for suffix in LANGUAGES]
    log = git(repository, "log", f"-{commits}", "--format=", *options, "--", *patterns)
    for line in log.stdout.decode().splitlines():
        fields, name = line.split("\t")
        with contextlib.suppress(UnicodeDecodeError):
            blobs = [git(repository, "cat-file", "blob", id_) for id_ in fields.split()[2:4]]
            yield name.strip('"'), *(blob.stdout.decode() for blob in blobs)


def measure(repositories, commits, show_failures):
    tallies = collections.defaultdict(Tally)
    with Parsers() as parsers:
        for repository in repositories:
            for name, old, new in changed_files(repository, commits):
                suffix = Path(name).suffix
                if not (parsers.parses(old, suffix) and parsers.parses(new, suffix)):
                    continue
                verdicts: dict[Hunk, bool] = {}
                for method, between in METHODS.items():
                    tally, started = tallies[LANGUAGES[suffix], method], time.process_time()
                    found = between(old, new, name)
                    tally.seconds.append(time.process_time() - started)
                    assert hunks.apply(old, found) == new
                    for hunk in found:
                        if hunk not in verdicts:
                            rest = hunks.apply(old, [one for one in found if one is not hunk])
                            verdicts[hunk] = rest == old or parsers.parses(rest, suffix)
                        tally.sizes.append(len(hunk.old) + len(hunk.new))
                        tally.broken += not verdicts[hunk]
                        if show_failures and method == "Units" and not verdicts[hunk]:
                            print(f"=== {name}\n{hunks.unified(old, [hunk])}")
    return tallies


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repositories", nargs="*", default=[ROOT])
    parser.add_argument("--commits", type=int, default=300, help="of each repository")
    parser.add_argument("--failures", action="store_true", help="print each hunk that fails")
    arguments = parser.parse_args()
    tallies = measure(arguments.repositories, arguments.commits, arguments.failures)
    print(
        "| Language | Method | Files | Hunks | Broken | Stand alone | Lines: median, p90, p99 "
        "| All lines | ms a file: median, mean |"
    )
    for (language, method), tally in sorted(tallies.items()):
        print(f"| {language} | {method} | {tally.row()} |")


if __name__ == "__main__":
    main()
