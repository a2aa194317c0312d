import hashlib
import json
import os
import re
import socket
import sys
import venv

import pytest

from perch_lsp.tools import code, office
from tests.support.harness import ALLOW
from tests.support.scripted import call
from tests.support.user import program

pytestmark = pytest.mark.anyio
SUMS = {
    "python": "import glob\nprint(sum(map(int, open(glob.glob('*.csv')[0]))))",
    "node": "const fs = require('fs');\n"
    "const rows = fs.readFileSync(fs.readdirSync('.')[0], 'utf8').split('\\n');\n"
    "console.log(rows.reduce((sum, row) => sum + Number(row), 0))",
}


@pytest.fixture(autouse=True)
def sandbox():
    program("bwrap")


async def run(perch, text, language="python"):
    return await perch.tool("run_sandbox_code", language=language, code=text)


@pytest.mark.parametrize("language", SUMS)
async def test_a_number_leads_back_to_its_code_and_inputs(perch, user, language):
    if language == "node":
        os.environ["PATH"] += os.pathsep + os.path.dirname(program("node"))  # the harness's copy
    user.write("ledger.csv", "1200\n34\n")
    told = await run(perch, SUMS[language], language)
    run_id = re.fullmatch(r"1234\n\[Id (run-\w+)\. Exit code 0\.\]", told)[1]
    digest = hashlib.sha256(b"1200\n34\n").hexdigest()
    (card,) = perch.items("toolCall")
    assert (run_id in card["remark"], SUMS[language] in card["text"]) == (True, True)
    (found,) = json.loads(user.perch("traces", "--find", "1234", "--json").stdout)
    shown = user.perch("traces", found["id"]).stdout
    assert found["id"] == run_id
    assert (
        f"{SUMS[language]}\n--- Inputs (SHA-256)\n{digest}  ledger.csv\n--- Output\n1234" in shown
    )


@pytest.mark.parametrize("text", ["import {\n  sep,\n} from 'path'", "import 'fs'"])
async def test_node_code_may_import_in_any_form(perch, text):
    os.environ["PATH"] += os.pathsep + os.path.dirname(program("node"))
    assert "Exit code 0" in await run(perch, text, "node")


async def test_it_is_confined_even_when_nothing_else_is(perch, user):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        told = await run(
            perch, f"import socket; socket.create_connection({listener.getsockname()})"
        )
    assert "Connection refused" in told
    assert "Read-only file system" in await run(perch, "open('m', 'w')")
    assert user.tree() == {}


async def test_time_and_memory_are_limited(perch, monkeypatch):
    assert "MemoryError" in await run(perch, "bytearray(3 * 10**9)")
    monkeypatch.setattr(code, "SECONDS", 0.5)
    assert "Stopped after 0.5 s." in await run(perch, "while True: pass")


async def test_its_files_come_back_through_the_gate(perch, user):
    def bring(request):
        made = re.search(r"It made: (\S+)\]", request.results[0])[1]
        return call("copyLocalFile", source=made, destination="chart.bin")

    text = "import os; open(os.environ['OUTPUT_DIR'] + '/a.bin', 'wb').write(b'\\0\\1')"
    making = call("run_sandbox_code", language="python", code=text)
    await perch.turn(making, bring, answers=[ALLOW, ALLOW])
    assert [prompt["tool"] for prompt in perch.prompts] == ["run_sandbox_code", "copyLocalFile"]
    assert perch.prompts[0]["command"] == text
    assert user.read("chart.bin") == b"\0\1"


@pytest.fixture
def libraries(user):
    """The folder of libraries of a project's virtualenv, which has only `theirs`."""
    venv.create(user.project / ".venv", symlinks=True)
    (folder,) = user.project.glob(".venv/lib/*/site-packages")
    (folder / "theirs.py").touch()
    return folder


async def test_office_libraries_are_lent_only_where_the_project_lacks_them(perch, user, libraries):
    (libraries / "pypdf.py").write_text("whose = 'the project'")
    user.write("xlsxwriter/notes.txt", "A folder, and no package.")
    text = "import pypdf, theirs, xlsxwriter; print(pypdf.whose, xlsxwriter.Workbook.__name__)"
    assert (await run(perch, text)).startswith("the project Workbook\n")
    assert "No module named 'attrs'" in await run(perch, "import pypdf, attrs")
    told = await run(perch, "__import__('openpyxl')")
    assert "the code itself must import openpyxl" in told


async def test_a_python_of_another_version_hands_over_to_perchs(perch, libraries, monkeypatch):
    monkeypatch.setattr(office, "EXTENSION_SUFFIXES", [".cpython-399.so"])
    assert "Exit code 0" in await run(perch, "import theirs")
    told = await run(perch, "import sys, xlsxwriter; print(sys.prefix); import theirs")
    assert told.startswith(f"{sys.prefix}\nThis ran in Perch's Python")


async def test_a_missing_library_is_named_to_the_model_and_the_user(perch, libraries, monkeypatch):
    find_spec = office.find_spec
    monkeypatch.setattr(
        office, "find_spec", lambda name: None if name in ("docx", "pptx") else find_spec(name)
    )
    told = await run(perch, "from docx import Document")
    for text in (told, perch.items("toolCall")[0]["remark"]):
        assert "python-docx is not installed" in text
        assert f"`{sys.executable} -m pip install python-docx python-pptx`" in text
    assert "not installed" not in await run(perch, "import another")


@pytest.mark.parametrize(
    ("marker", "command"),
    [
        ("pipx_metadata.json", "pipx inject perch-lsp"),
        ("uv-receipt.toml", "uv pip install --python '/my tools/python'"),
        ("pyvenv.cfg", "'/my tools/python' -m ensurepip && '/my tools/python' -m pip install"),
    ],
)
def test_the_install_command_suits_how_perch_was_installed(tmp_path, monkeypatch, marker, command):
    (prefix := tmp_path / "perch-lsp").mkdir()
    (prefix / marker).touch()
    monkeypatch.setattr(sys, "prefix", str(prefix))
    monkeypatch.setattr(sys, "executable", "/my tools/python")
    monkeypatch.setattr(office, "find_spec", lambda name: None)
    monkeypatch.setenv("PATH", "")
    advice = office.advice("ModuleNotFoundError: No module named 'pptx'")
    assert f"`{command} duckdb matplotlib " in advice


async def test_libraries_are_lent_from_where_the_sandbox_would_hide_them(perch, user, monkeypatch):
    (folder := user.perch_home / "site-packages/pptx").mkdir(parents=True)
    (folder / "__init__.py").write_text("print('lent')")
    monkeypatch.setattr(office, "_installed", lambda: {"pptx": folder.parent})
    venv.create(user.project / ".venv", symlinks=True)
    told = await run(perch, f"import pptx; open('{user.perch_home}/config.toml')")
    assert told.startswith("lent\n")
    assert "FileNotFoundError" in told
