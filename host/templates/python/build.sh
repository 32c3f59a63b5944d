#!/bin/sh
# Builds app.wasm. With --check, only says what is missing.
set -eu
lacks() { printf '%s is missing. To install it:\n\n  %s\n' "$1" "$2" >&2; exit 1; }

PATH=$PWD/.venv/bin:$PATH
python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
  lacks "Python 3.11 or later" "sudo apt-get install python3-venv"
python3 -c 'import sys, componentize_py; sys.exit(sys.prefix == sys.base_prefix)' 2>/dev/null ||
  lacks "A virtual environment" "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt"
[ "${1:-}" != --check ] || exit 0

# Any WSGI application in src will do: MODULE:NAME, or 'MODULE:FACTORY()'.
PYTHONPATH=sdk python3 -m difc_build app:app
