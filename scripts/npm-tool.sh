#!/usr/bin/env bash
# npm-tool.sh FOLDER PACKAGE VERSION: installs a program that the tests need in .tools/FOLDER.
set -euo pipefail

folder=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.tools/$1
package=$2 version=$3

if ! command -v npm >/dev/null; then
  echo "There is no npm, so the tests that need $package are skipped." >&2
elif [ "$(cat "$folder/installed" 2>/dev/null)" != "$version" ]; then
  echo "Installing $package $version in $folder." >&2
  mkdir -p "$folder"
  npm install --prefix "$folder" --no-save --ignore-scripts --loglevel error \
    "$package@$version" >&2
  echo "$version" >"$folder/installed"
fi
