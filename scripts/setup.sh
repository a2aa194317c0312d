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
  echo "Perch needs Python 3.11 or later: https://www.python.org/downloads/" >&2
  return 1
}

# install_perch NAME REQUIREMENT [PIP OPTIONS]: NAME keeps the record of this kind of install apart.
install_perch() {
  local stamp=$venv/installed-$1 wanted python
  wanted=$({ echo "$repo"; cat "$repo/pyproject.toml" "$repo/constraints.txt"; } | cksum)
  if [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && "$venv/bin/python" -I -c '' 2>/dev/null; then
    return
  fi
  echo "Setting up Perch in $venv; this takes a minute, once." >&2
  if ! "$venv/bin/python" -I -m pip --version >/dev/null 2>&1; then
    python=$(find_python)
    if ! "$python" -I -m venv --clear "$venv" >&2; then
      echo "Python can't make a virtualenv. On Debian or Ubuntu: apt install python3-venv" >&2
      return 1
    fi
  fi
  (cd "$repo" && "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check \
    --constraint constraints.txt --editable "${@:2}") >&2
  echo "$wanted" >"$stamp"
}
