#!/usr/bin/env bash
# Installs the last commit from git and as a wheel, and runs each from outside the checkout.
# It needs the package index, which is why it is not part of `make test`.
set -euo pipefail
root=$PWD
scratch=$(mktemp -d)
daemon=
trap '[ -z "$daemon" ] || kill "$daemon"; rm -rf "$scratch"' EXIT
cd "$scratch"
"${PYTHON:-python3}" -m venv venv
pip() { venv/bin/pip --quiet --disable-pip-version-check "$@"; }
export NIGHTDESK_HOME=$scratch/home NIGHTDESK_SERVER__PORT=0 NIGHTDESK_DEVELOPMENT=true

try() {
    venv/bin/nightdesk run >/dev/null &
    daemon=$!
    for _ in $(seq 100); do venv/bin/nightdesk status >/dev/null 2>&1 && break || sleep 0.2; done
    venv/bin/nightdesk flags --json >flags.json
    if grep -q '"failed"' flags.json; then cat flags.json; exit 1; fi
    venv/bin/nightdesk policy check 'git status'
    kill "$daemon"
    wait "$daemon"
    daemon=
}

pip install -c "$root/constraints.txt" "git+file://$root"
try
pip wheel --no-deps "git+file://$root"
pip install --force-reinstall --no-deps nightdesk-*.whl
try
