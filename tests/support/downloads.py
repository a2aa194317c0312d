"""What the editors' installers download, served from loopback and from files.

uv and the packages are the pinned ones. uv's archive is packed by scripts/test-downloads.sh and the
Python is conda-forge's, so the checksums of these two archives differ from the published ones.
"""

import contextlib
import functools
import hashlib
import json
import os
import platform
import shutil
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.scripted import call, say
from tests.support.user import REPO, program

PREPARED = REPO / ".tools" / "downloads"
PINS = REPO / "editors" / "pins"
WORKBOOK = """
import os, openpyxl, xlsxwriter
path = os.path.join(os.environ["OUTPUT_DIR"], "sums.xlsx")
with xlsxwriter.Workbook(path) as book:
    book.add_worksheet().write_column(0, 0, [1200, 34])
print("Total:", sum(cell.value for cell in openpyxl.load_workbook(path).active["A"]))
"""
SPREADSHEET_JOB = [
    call("load_skill", name="spreadsheets"),
    call("run_sandbox_code", language="python", code=WORKBOOK),
    say("The workbook adds up."),
]


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


class Downloads:
    """`env` points an installer here. Requests for uv wait while `released` is cleared."""

    def __init__(self, folder):
        self._folder = folder
        self.released = threading.Event()
        self.released.set()
        self.env = {
            "UV_PYTHON_DOWNLOADS_JSON_URL": str(folder / "pythons.json"),
            "UV_CACHE_DIR": str(PREPARED / "cache"),
            "UV_FIND_LINKS": str(PREPARED / "packages"),
            "UV_DEFAULT_INDEX": folder.as_uri(),  # it has no packages
        }

    @contextlib.contextmanager
    def serving(self):
        if not (PREPARED / "installed").exists():
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop("needs the downloads that scripts/test prepares with micromamba")
        self._folder.mkdir()
        pins = json.loads((PINS / "uv.json").read_text())
        for archive in pins["archives"].values():
            (self._folder / archive["name"]).symlink_to(PREPARED / "uv.tar.gz")
        self._list_python(pins["python"])
        released = self.released

        class Handler(SimpleHTTPRequestHandler):
            def do_GET(self):
                released.wait()
                super().do_GET()

        handler = functools.partial(Handler, directory=self._folder)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            self.env["UV_DOWNLOAD_URL"] = f"http://127.0.0.1:{server.server_port}"
            try:
                yield self
            finally:
                released.set()
                server.shutdown()

    def _list_python(self, version):
        archive = PREPARED / "python.tar.gz"
        major, minor = map(int, version.split("."))
        python = {
            "name": "cpython",
            "arch": {"family": platform.machine().replace("arm64", "aarch64"), "variant": None},
            "os": sys.platform,
            "libc": "gnu" if sys.platform == "linux" else "none",
            "major": major,
            "minor": minor,
            "patch": 0,
            "url": archive.as_uri(),
            "sha256": sha256(archive),
        }
        (self._folder / "pythons.json").write_text(json.dumps({"local": python}))


def link_programs(folder, *more):
    """Fill a folder for PATH with what Perch and its installer need, which is no Python."""
    folder.mkdir(exist_ok=True)
    checksum = "sha256sum" if shutil.which("sha256sum") else "shasum"
    for name in ("sh", "bash", "env", "git", "bwrap", "curl", "tar", "gzip", checksum, *more):
        (folder / name).symlink_to(program(name))


def pin_the_served_uv(file):
    """Put the served archive's checksum in a copy of uv.json."""
    pins, checksum = json.loads(file.read_text()), sha256(PREPARED / "uv.tar.gz")
    for archive in pins["archives"].values():
        archive["sha256"] = checksum
    file.write_text(json.dumps(pins))
