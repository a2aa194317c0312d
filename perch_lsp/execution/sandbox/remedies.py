"""Says what to do where bubblewrap is missing or can't make a sandbox."""

import re
from pathlib import Path

_INSTALL = {
    "debian|ubuntu": "sudo apt install bubblewrap",
    "fedora|rhel": "sudo dnf install bubblewrap",
    "arch": "sudo pacman -S bubblewrap",
    "suse": "sudo zypper install bubblewrap",
    "alpine": "sudo apk add bubblewrap",
}
# Each with the value that forbids user namespaces, and one that allows them.
_SYSCTLS = {
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "10000"),
}
_APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"


def not_installed(top: Path = Path("/")) -> str:
    """`top` is where the system's files are."""
    ids = " ".join(re.findall(r"^ID(?:_LIKE)?=(.*)", _read(top / "etc/os-release"), re.MULTILINE))
    command = next((how for names, how in _INSTALL.items() if re.search(names, ids)), None)
    return (
        "The sandbox needs bwrap, which is not on PATH: install the bubblewrap package"
        f"{f', with `{command}`' if command else ''}. Then restart Perch."
    )


def not_working(program: Path, failure: str, top: Path = Path("/")) -> str:
    lead = f"bubblewrap is installed but can't make a sandbox ({failure})."
    return f"{lead} {_remedy(program, top)} Then restart Perch."


def _remedy(program: Path, top: Path) -> str:
    def sysctl(name: str) -> str:
        return _read(top / "proc/sys" / name.replace(".", "/"))

    if (top / ".dockerenv").exists() or (top / "run/.containerenv").exists():
        return (
            "This container forbids user namespaces. Start it with "
            "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined`."
        )
    if sysctl(_APPARMOR) == "1":
        profile = f'abi <abi/4.0>, profile perch-bwrap "{program}" flags=(unconfined) {{ userns, }}'
        return (
            "AppArmor gives user namespaces only to programs that have a profile. Add one with "
            f"`echo '{profile}' | sudo tee /etc/apparmor.d/perch-bwrap "
            "&& sudo apparmor_parser -r /etc/apparmor.d/perch-bwrap`."
        )
    for name, (forbids, allows) in _SYSCTLS.items():
        if sysctl(name) == forbids:
            return (
                f"The kernel forbids user namespaces. Allow them with `echo {name}={allows}"
                " | sudo tee /etc/sysctl.d/60-userns.conf && sudo sysctl --system`."
            )
    return "Allow it unprivileged user namespaces; `unshare --user --net true` shows if they work."


def _read(file: Path) -> str:
    try:
        return file.read_text("utf-8", "replace").strip()
    except OSError:
        return ""
