"""What Perch does for macOS and Windows, as far as Linux can show it."""

import os
import subprocess
import unicodedata
from pathlib import Path, PureWindowsPath

import pytest

from perch_lsp.errors import PerchError
from perch_lsp.permissions.protected import protected
from perch_lsp.permissions.rules import RuleSet
from perch_lsp.server.documents import windows_path
from perch_lsp.workspace import disk, names, programs
from perch_lsp.workspace.git.repository import Repository
from perch_lsp.workspace.git.stored import StoredFiles
from perch_lsp.workspace.roots import Root, Roots
from perch_lsp.workspace.secrets import is_secret
from tests.support.user import program


@pytest.fixture
def roots(user):
    return Roots([Root(user.project)])


@pytest.fixture
def macos_disk(user, monkeypatch):
    """Make lookups in the project ignore letter case and accent composition, as on macOS."""

    def key(name):
        return unicodedata.normalize("NFD", name).lower()

    def loosely(look):
        def looked(path, **options):
            place = user.folder
            if isinstance(path, int) or not Path(path).is_relative_to(place):
                return look(path, **options)
            for name in Path(path).relative_to(place).parts:
                place /= next((one for one in os.listdir(place) if key(one) == key(name)), name)
            return look(place, **options)

        return looked

    monkeypatch.setattr(os, "stat", loosely(os.stat))
    monkeypatch.setattr(os, "lstat", loosely(os.lstat))


def test_a_path_is_spelled_as_the_disk_has_it(user, roots, macos_disk):
    file = user.write("Src/cafe\u0301.py", "")
    assert roots.resolve("SRC/CAF\u00c9.py") == file
    assert roots.resolve("src/New/File.py") == user.project / "Src/New/File.py"
    (user.project / "Link").symlink_to(file)
    assert roots.resolve("LINK", follow=False) == user.project / "Link"


def test_ignore_files_go_by_the_disks_way_with_case(user, roots, request):
    user.write(".perchignore", "vault/\n")
    file = user.write("Vault/plans.txt", "")
    assert roots.resolve("Vault/plans.txt") == file
    request.getfixturevalue("macos_disk")
    with pytest.raises(PerchError, match="off limits"):
        roots.resolve("VAULT/plans.txt")


def test_two_files_that_differ_in_case_stay_two(user, roots):
    files = [user.write("ab", ""), user.write("AB", "")]
    assert [roots.resolve("ab"), roots.resolve("AB")] == files
    assert not names.ignores_case(files[0])


def test_a_link_after_a_missing_folder_is_still_not_followed(user, roots):
    (user.project / "link").symlink_to(user.write("file", ""))
    assert roots.resolve("missing/../link", follow=False) == user.project / "link"


@pytest.mark.parametrize("follow", [True, False])
@pytest.mark.parametrize("way", ["loop/../out", "missing/../loop/../out", "via", "far", "endless"])
def test_a_loop_of_links_hides_no_way_out(user, roots, way, follow):
    links = {"loop": "loop", "out": user.folder, "via": "loop/../out", "far": "loop/../via"}
    for name, target in (links | {"endless": "loop/../endless/a"}).items():
        (user.project / name).symlink_to(target)
    with pytest.raises(PerchError, match="outside the workspace"):
        roots.resolve(f"{way}/file", write=True, follow=follow)


@pytest.mark.parametrize("name", ["a\\b", "c:d", "end.", "end ", "nul", "caf\udce9", "\\\\a\\b"])
def test_a_name_that_only_windows_refuses_is_a_name(user, roots, name):
    file = user.write(name, "")
    assert roots.resolve(name, write=True) == file
    assert protected(file, roots) is None


def test_other_spellings_of_guarded_names_are_guarded(user, roots):
    for name in [
        ".GIT/config",
        ".git./config",
        ".git /config",
        "GIT~1/config",
        ".git::$INDEX_ALLOCATION/config",
        ".git:$I30:$INDEX_ALLOCATION/config",
        ".g\u200cit/config",
        "AGENT\u017f.md",
        "AGENTS.md::$DATA",
    ]:
        assert protected(user.project / name, roots), name
    assert not protected(user.project / ".github/a.yml", roots)
    assert all(is_secret(user.project / name) for name in (".ENV.", ".env::$DATA", "HEAD:.env"))


def test_a_rule_follows_a_link_at_the_top_of_the_disk(user, roots, monkeypatch):
    resolve = os.path.realpath
    monkeypatch.setattr(
        os.path, "realpath", lambda p, **_: "/private/etc" if p == "/etc" else resolve(p)
    )
    assert RuleSet(deny=["read(/etc/**)"]).hides(Path("/private/etc/hosts"), roots)


@pytest.mark.parametrize(
    ("path", "fault"),
    [
        ("src/a.py", None),
        (r"C:\a\..\.git\console.txt", None),
        (r"\\host\share\a", None),
        ("C:a", "needs a slash"),
        ("a.txt:stream", "can't hold ':'"),
        ("src/Nul.txt", "device"),
        ("COM1", "device"),
        (r".git.\config", "dot or a space"),
    ],
)
def test_paths_that_windows_would_misread(path, fault):
    found = names.windows_fault(path)
    assert fault in found if fault else found is None


def test_only_a_share_that_holds_a_root_is_looked_at():
    folders = [PureWindowsPath("C:/a"), PureWindowsPath("//host/work/a")]
    here = ["a", "C:/b", "D:/b", "/b", "//HOST/Work/b", r"\\host\work"]
    away = [
        "//host/work2/b",
        r"\\other\work\a",
        r"\\.\pipe\a",
        r"\\?\C:\a",
        r"\??\UNC\a\b",
        r"/\a\b",
    ]
    assert [one for one in here + away if names.is_elsewhere(one, folders)] == away


@pytest.mark.anyio
async def test_a_file_that_git_checked_out_with_crlf_is_known_as_gits(user):
    file = user.write("a", "one\n")
    user.commit()
    file.unlink()
    user.git("-c", "core.autocrlf=true", "checkout", "--", "a")
    assert user.read("a") == b"one\r\n"
    assert await StoredFiles().was_checked_out(Repository.at(user.project), file)


def test_git_bashs_drives():
    given = ["/c/a/b", "/d", "/cygdrive/e/a", "/code/a", "c/a"]
    assert list(map(names.from_bash, given)) == ["C:/a/b", "D:/", "E:/a", "/code/a", "c/a"]


@pytest.mark.parametrize(
    ("host", "path", "meant"),
    [
        ("", "/c%3A/a%20b/%C3%A9", "C:\\a b\\\u00e9"),
        ("", "/C:/a", r"C:\a"),
        ("c%3A", "/a", r"C:\a"),
        ("localhost", "/c:/a", r"C:\a"),
        ("wsl.localhost", "/Debian/a", r"\\wsl.localhost\Debian\a"),
        ("", "//host/c$/a", r"\\host\c$\a"),
    ],
)
def test_the_uris_of_windows(host, path, meant):
    assert str(windows_path(host, path)) == meant


def test_gits_bash_comes_first_and_wsls_never():
    path = r"C:\Windows\System32;.;C:\U\Microsoft\WindowsApps;C:\msys64\usr\bin"
    found = programs.windows_shells(r"D:\Git\cmd\git.exe", path, {"PROGRAMFILES": r"C:\P"})
    assert [one.as_posix() for one in found] == [
        "D:/Git/bin/bash.exe",
        "C:/P/Git/bin/bash.exe",
        "C:/msys64/usr/bin/bash.exe",
    ]


def test_on_windows_a_projects_file_is_never_taken_for_a_program(user, monkeypatch):
    monkeypatch.setattr(programs, "WINDOWS", True)
    monkeypatch.chdir(user.write("git.exe", "").parent)
    user.write("tools/git", "")
    wanted = user.write("tools/git.cmd", "")
    assert programs.which("git", os.pathsep.join(["", ".", str(wanted.parent)])) == str(wanted)


def test_a_command_means_the_same_as_it_is_given_to_windowss_bash():
    command = "printf '%s|' 'a\\\\b' \"\\\"$0\" \u00e9 'C:\\' $'\\ta'\ncat <<E\n\\\\\rf\nE\nexit 3"
    wrapped = programs.for_windows_bash(command)
    assert not any(odd in wrapped for odd in ("\\\\", '"', "\n"))
    runs = [
        subprocess.run([program("bash"), "-c", c], capture_output=True) for c in (command, wrapped)
    ]
    assert [(run.returncode, run.stdout) for run in runs] == [(3, runs[0].stdout)] * 2


@pytest.mark.parametrize(("refusals", "in_place"), [(1, False), (99, True)])
def test_a_file_that_windows_holds_open_is_still_written(user, monkeypatch, refusals, in_place):
    file, replace, left = user.write("a", "old"), os.replace, [None] * refusals

    def held(*paths):
        if left:
            left.pop()
            raise PermissionError(13, "Access is denied")
        replace(*paths)

    monkeypatch.setattr(os, "replace", held)
    monkeypatch.setattr(disk, "WINDOWS", True)
    monkeypatch.setattr(disk, "_RETRY_SECONDS", (0, 0))
    number = file.stat().st_ino
    disk.write_atomically(file, b"new")
    assert user.tree() == {"a": (b"new", False)}
    assert (file.stat().st_ino == number) == in_place


@pytest.mark.parametrize("top", ["/", "/a", "/a/b", "/a/bc", "/A"])
@pytest.mark.parametrize("path", ["/", "/a", "/a/b", "/a/bc/d", "/a/b c"])
def test_within_agrees_with_pathlib(path, top):
    assert names.within(Path(path), Path(top)) == Path(path).is_relative_to(top)
