#!/usr/bin/env bash
# Prepares what the editors' install tests use in place of the internet, in .tools/downloads:
# an archive of the pinned uv, an archive of a Python, and the pinned packages.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

command -v micromamba >/dev/null || exit 0
folder=$repo/.tools/downloads
pins=$repo/editors/pins
wanted=$(cat "$pins"/* "${BASH_SOURCE[0]}" | cksum)
if [ "$(cat "$folder/installed" 2>/dev/null)" = "$wanted" ]; then exit; fi

echo "Preparing the install tests' downloads in $folder." >&2
mkdir -p "$folder"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

version=$(sed -n 's/^  "python": "\(.*\)",$/\1/p' "$pins/uv.json")
micromamba create --yes --quiet --no-pyc --prefix "$scratch/python" --override-channels \
  --channel conda-forge "python=$version" pip >&2
tar -cf - --exclude '*.a' --exclude include --exclude share --exclude site-packages python |
  gzip -1 >"$folder/python.tar.gz"

python/bin/python -m pip install --quiet --root-user-action ignore --target uv "$(pinned_uv)" >&2
tar -cf - -C uv bin | gzip -1 >"$folder/uv.tar.gz" # as in a release, uv is one folder down

python/bin/python -m pip download --quiet --no-deps --dest "$folder/packages" \
  --requirement "$pins/requirements.txt" >&2
echo "$wanted" >"$folder/installed"
