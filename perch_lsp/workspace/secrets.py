"""Guesses which files and environment variables hold secrets."""

import re
from pathlib import Path

from perch_lsp.workspace.names import folded

# Relative to the user's home folder.
CREDENTIAL_PATHS = (
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".password-store",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/op",
    ".config/rclone",
    ".local/share/keyrings",
    "Library/Keychains",
    "AppData/Roaming/gcloud",
    "AppData/Roaming/GitHub CLI",
    "AppData/Roaming/gnupg",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".cache/huggingface/token",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
)

_SECRET_NAME = re.compile(
    r"\.env(\..+)?|.+\.env|\.envrc|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(p12|pfx|jks|ppk|tfstate)"
    r"|[._]netrc|\.pgpass|\.pypirc|\.git-credentials|credentials(\.json)?|secrets\.(json|ya?ml|toml)"
)
_SAMPLE = re.compile(r"(^|[._-])(example|sample|template|dist|defaults)($|[._-])")
# Often harmless (a certificate, a Keynote file, a registry's address), so the content decides.
_AMBIGUOUS_NAME = re.compile(r".+\.(pem|key)|\.npmrc")
_SECRET_CONTENT = re.compile(rb"PRIVATE KEY|_auth(Token)?\s*=\s*[^$\s]|^[0-9a-f]{32,}\s*$")
_SECRET_VARIABLE = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|(TOKEN|APIKEY)(_|$)|_PWD$"
    r"|(^|_)(KEYS?|PASS|PAT|AUTH|COOKIE|DSN|JWT|WEBHOOK)(_|$)"
)
_SECRET_VALUE = re.compile(r"://[^/\s:@]*:[^/\s@]+@|PRIVATE KEY-----")


def is_secret_variable(name: str, value: str) -> bool:
    """Whether the name suggests a secret, or the value holds a URL's password or a private key."""
    if name.startswith("GIT_CONFIG_"):  # these are numbered, and git fails if one is missing
        return False
    return bool(_SECRET_VARIABLE.search(name.upper()) or _SECRET_VALUE.search(value))


def may_be_secret(name: str) -> bool:
    """Whether a file of this name could pass `is_secret`. It does not touch the disk."""
    name = folded(name)
    return bool(_SECRET_NAME.fullmatch(name) or _AMBIGUOUS_NAME.fullmatch(name))


def is_secret_text(name: str, text: str) -> bool:
    """Do as `is_secret` does, for a version of a file that is not the one on disk."""
    name = folded(name)
    if _SECRET_NAME.fullmatch(name):
        return not _SAMPLE.search(name)
    data = text.encode(errors="replace")
    return bool(_AMBIGUOUS_NAME.fullmatch(name) and _SECRET_CONTENT.search(data))


def is_secret(path: Path) -> bool:
    """Whether the file likely holds a secret: by its name, and for a few names by its content."""
    name = folded(path.name)
    if _SECRET_NAME.fullmatch(name):
        return not _SAMPLE.search(name) and not path.is_dir()  # `.env` may be a virtualenv
    if not _AMBIGUOUS_NAME.fullmatch(name) or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return _SECRET_CONTENT.search(file.read(65536)) is not None
    except OSError:
        return True
