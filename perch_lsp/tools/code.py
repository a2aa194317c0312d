"""The tool that runs Python or Node code in the sandbox, and records the run for citation."""

import contextlib
import enum
import hashlib
import os
import re
import shlex
import shutil
import sys
import time
import uuid
from pathlib import Path

from anyio import to_thread
from attrs import frozen

from perch_lsp.errors import PerchError
from perch_lsp.execution.output import Output
from perch_lsp.store.traces import SANDBOX_RUN
from perch_lsp.tools import office
from perch_lsp.tools.base import Context, Result, ShellJob, Tool
from perch_lsp.tools.shell import command_facts
from perch_lsp.types.changes import Intent, ToolKind
from perch_lsp.workspace import disk
from perch_lsp.workspace.names import real
from perch_lsp.workspace.programs import which
from perch_lsp.workspace.roots import Roots

SECONDS = 120
MEMORY_KB = 2_000_000
_FILE_KB = 100_000
_CODE_CHARACTERS = 200_000
_LISTED = 200
_RUNNERS = Path(__file__).with_name("runners")
_LIBRARIES = {"site-packages", "node_modules", "__pycache__"}
_QUOTED = re.compile(r"""(?<=['"])[^'"\n\0]{1,250}(?=['"])""")
_ES_MODULE = re.compile(
    r"""^[ \t]*(import\s.*\bfrom\b|import\b *(\w+, *)?[{'"]|export\s)|^(\S.*)?\bawait\s""",
    re.MULTILINE,
)


class Language(enum.StrEnum):
    PYTHON = "python"
    NODE = "node"
    JAVASCRIPT = "javascript"  # models often use this name for Node


@frozen
class RunSandboxCode(Tool):
    """Run code to calculate or to make a file, with no network and the workspace read-only. Print
    the results, and cite the run's id with any figure from it. Write files in the folder named by
    the OUTPUT_DIR variable, then bring them in with copyLocalFile.
    """

    name = "run_sandbox_code"
    kind = ToolKind.CODE

    language: Language
    code: str

    @property
    def title(self) -> str:
        return f"Run {self.language.capitalize()} code in the sandbox"

    async def assess(self, context: Context) -> Intent:
        if problem := await context.shell.sandbox_problem():
            raise PerchError(f"Code runs only in the sandbox, and there is none. {problem}")
        if len(self.code) > _CODE_CHARACTERS:
            raise PerchError(f"The code is over {_CODE_CHARACTERS:,} characters.")
        self._interpreter(context)
        return Intent(code=self.code)

    def _interpreter(self, context: Context) -> str:
        path = context.shell.environment()["PATH"]
        if self.language is Language.PYTHON:
            return which("python3", path=path) or sys.executable
        if node := which("node", path=path):
            return node
        raise PerchError("Node is not installed. Use python.")

    async def run(self, context: Context, intent: Intent) -> Result:
        run_id, started = f"run-{uuid.uuid4().hex[:8]}", time.time()
        folder = context.output_file.with_name(run_id)
        made, opened = folder / "out", folder / "opened"
        command = await to_thread.run_sync(self._prepare, context, folder, made, opened)
        output = Output(context.output_file)
        lent = await to_thread.run_sync(office.places) if self.language is Language.PYTHON else []
        lent += map(Path, {sys.prefix, sys.base_prefix})  # Perch's Python may be in the home folder
        job = ShellJob(command, output, SECONDS, also_write=[made, opened], also_read=lent)
        ran = await context.shell.run(job)
        text, code = output.text().rstrip(), ran.ended.exit_code
        inputs = await to_thread.run_sync(
            self._inputs, context.roots, opened, abandon_on_cancel=True
        )
        files = [str(path) for path in await to_thread.run_sync(disk.members, made)][:_LISTED]
        record = {"id": run_id, "language": self.language, "code": self.code, "inputs": inputs}
        context.trace(SANDBOX_RUN, started, **record, output=text, exitCode=code, files=files)
        facts, remarks = command_facts(context, ran)
        status = f"Stopped after {SECONDS} s." if code is None else ran.ended.describe()
        if code and (advice := await to_thread.run_sync(office.advice, text)):
            facts.append(advice)
            remarks.append(advice)
        facts += [f"It made: {', '.join(files)}"] if files else []
        read = [f"{name} (SHA-256 {digest[:12]}…)" for name, digest in inputs.items()]
        shown = [self.code.strip(), *(f"Read {one}" for one in read), "Output:", text, status]
        return Result(
            f"{text or '(no output)'}\n[{' '.join([f'Id {run_id}.', status, *facts])}]",
            failed=code != 0,
            shown="\n".join(filter(None, shown)),
            remark=" ".join([f"Id {run_id}.", *remarks]),
        )

    def _prepare(self, context: Context, folder: Path, made: Path, opened: Path) -> str:
        """Write the script and its runner to `folder`, and return the command that runs them."""
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # `mode` skips the parents
        made.mkdir(parents=True)
        opened.touch()
        is_python = self.language is Language.PYTHON
        suffix = "py" if is_python else "mjs" if _ES_MODULE.search(self.code) else "cjs"
        script = folder / f"{folder.name}.{suffix}"
        script.write_text(self.code, "utf-8")
        # A copy, since the sandbox may hide the folder that Perch is installed in.
        watch = shutil.copy(_RUNNERS / ("watch.py" if is_python else "watch.cjs"), folder)
        arguments = ["--require", watch, script]
        if is_python:
            arguments = ["-B", watch, script, opened, office.offer()]
        variables = {
            "OUTPUT_DIR": made,
            "PERCH_OPENED": opened,
            "NODE_PATH": context.roots.first / "node_modules",
            "OPENBLAS_NUM_THREADS": 2,  # each thread reserves memory
            "MPLBACKEND": "agg",  # there is no screen
        }
        words = [f"{name}={value}" for name, value in variables.items()]
        words += map(str, [self._interpreter(context), *arguments])
        # `-v` covers shared memory, which `-d` misses. Node reserves too many addresses for `-v`.
        addresses = f"ulimit -v {MEMORY_KB * 4}; " if is_python else ""
        limits = f"{addresses}ulimit -d {MEMORY_KB}; ulimit -f {_FILE_KB}"
        return f"{limits}; exec env {shlex.join(words)}"

    def _inputs(self, roots: Roots, opened: Path) -> dict[str, str]:
        """Hash the files that the code opened or names. Opens by native libraries aren't seen."""
        with opened.open("rb") as listing:
            names = os.fsdecode(listing.read(disk.MAX_FILE_BYTES)).split("\0")
        names += _QUOTED.findall(self.code)
        paths = dict.fromkeys(real(roots.first / name) for name in set(names))
        hashes = {}
        for path in sorted(roots.visible([p for p in paths if not _LIBRARIES & set(p.parts)])):
            with contextlib.suppress(OSError):
                if path.is_file() and not path.is_relative_to(opened.parent):
                    with path.open("rb") as file:
                        hashes[roots.show(path)] = hashlib.file_digest(file, "sha256").hexdigest()
        return hashes
