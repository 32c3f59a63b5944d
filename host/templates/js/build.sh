#!/bin/sh
# Builds app.wasm. With --check, only says what is missing.
set -eu
lacks() { printf '%s is missing. To install it:\n\n  %s\n' "$1" "$2" >&2; exit 1; }

PATH=$PWD/node_modules/.bin:$PATH
command -v node >/dev/null || lacks "Node.js 20 or later" "sudo apt-get install nodejs npm"
command -v jco >/dev/null || lacks jco "npm install"
[ "${1:-}" != --check ] || exit 0

node --import ./presize.js "$(command -v jco)" componentize \
  src/main.js --bundle --bundle-config bundle.js --wit wit --out app.wasm
