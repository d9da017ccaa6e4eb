#!/bin/sh
# Print the path of the Python that .python-version names, fetching it with uv if there is none.
set -eu
version=$(cat "$(dirname "$0")/../.python-version")

print_if_matching() {
    "$1" -c "import sys, ensurepip; assert sys.version.startswith('$version.'); print(sys.executable)" 2>/dev/null
}

for candidate in "python$version" python3 "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version"*/bin/python; do
    print_if_matching "$candidate" && exit
done

echo "Python $version is not on the PATH; trying to get it with uv." >&2
uv=$(command -v uv || true)
if [ -z "$uv" ]; then
    temporary_directory=$(mktemp -d)
    trap 'rm -rf "$temporary_directory"' EXIT
    python3 -m venv "$temporary_directory" >&2 && "$temporary_directory/bin/python" -m pip install --quiet uv >&2 && uv="$temporary_directory/bin/uv"
fi
if [ -n "$uv" ]; then
    "$uv" python find --system "$version" >/dev/null 2>&1 || "$uv" python install --no-bin "$version" >&2 || true
    print_if_matching "$("$uv" python find --system "$version" 2>/dev/null)" && exit
fi

cat >&2 <<END
boustro needs Python $version, as ONNX Runtime has no build for a later one, and could not find or fetch it.
Install it, with its venv module, from python.org or your package manager, so that "python$version" runs.
Then run this command again.
END
exit 1
