# Sourced by the other scripts: makes .venv and installs Perch in it, if that is out of date.
# The virtualenv is never activated, so that the user's own commands don't end up in it.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$repo/.venv

find_python() {
  local name
  for name in python3 python python3.14 python3.13 python3.12 python3.11; do
    if "$name" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$name"
      return
    fi
  done
  echo "Perch needs uv (https://docs.astral.sh/uv/) or Python 3.11 or later." >&2
  return 1
}

# Prints the requirement for the uv that the editors download.
pinned_uv() {
  sed -n 's/^  "version": "\(.*\)",$/uv==\1/p' "$repo/editors/pins/uv.json"
}

has_pip() {
  "$venv/bin/python" -I -m pip --version >/dev/null 2>&1
}

# uv downloads a Python if the machine has none. The virtualenv gets pip, for adding extras by hand.
install_with_uv() {
  has_pip || uv venv --quiet --no-project --clear --seed --python '>=3.11' "$venv" || return
  uv pip install --quiet --python "$venv" --constraint constraints.txt --editable "$@"
}

install_with_pip() {
  local python
  if ! has_pip; then
    python=$(find_python) || return
    if ! "$python" -I -m venv --clear "$venv"; then
      echo "Python can't make a virtualenv. On Debian or Ubuntu: apt install python3-venv"
      return 1
    fi
  fi
  "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check \
    --constraint constraints.txt --editable "$@"
}

# install_perch NAME REQUIREMENT [PIP OPTIONS]: NAME keeps the record of this kind of install apart.
install_perch() {
  local stamp=$venv/installed-$1 wanted
  wanted=$({ echo "$repo"; cat "$repo/pyproject.toml" "$repo/constraints.txt"; } | cksum)
  if [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && "$venv/bin/python" -I -c '' 2>/dev/null; then
    return
  fi
  echo "Setting up Perch in $venv; this takes a minute, once." >&2
  (
    cd "$repo"
    if command -v uv >/dev/null; then
      if install_with_uv "${@:2}"; then exit; fi
      echo "uv failed, so trying pip, which has its own settings for mirrors and certificates."
    fi
    install_with_pip "${@:2}"
  ) >&2 || return
  echo "$wanted" >"$stamp"
}
