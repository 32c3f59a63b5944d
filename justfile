# List the recipes
default:
    @just --list

# Build and serve the notes demo
demo *arguments:
    scripts/demo {{ arguments }}

# Build and run an example
example name:
    scripts/example {{ name }}

# Run the tests
test *arguments:
    scripts/test {{ arguments }}

# Run many generated hostile programs, each with two inputs, for secrecy and for integrity
pairs count="50000":
    cargo build --locked --release --target-dir target
    DIFC_BINARY="$PWD/target/release/difc-host" DIFC_PAIRS={{ count }} scripts/test paired::no_ -- --nocapture

# Open many generated hostile replies in Chromium and Firefox, each with two secrets
browser-pairs count="500":
    DIFC_PAIRS={{ count }} scripts/test browser::paired

# Run a checkout of WebAssembly/wasi-testsuite
wasi-testsuite checkout *pattern:
    scripts/wasi-testsuite {{ quote(checkout) }} {{ pattern }}

# Run MCP's conformance suite against the gateway
mcp-conformance *revisions:
    scripts/mcp-conformance {{ revisions }}

# Fuzz each parser and decoder, or those named
fuzz seconds="60" *targets:
    scripts/fuzz {{ seconds }} {{ targets }}

# Disable each check of the monitor in turn, and see that a test fails
mutants *pattern:
    scripts/setup mutants
    python3 host/tests/mutants {{ pattern }}

# Run every linter
lint:
    scripts/lint

# Measure, and rewrite the figures in docs/reference/performance.md
bench *parts:
    scripts/bench {{ parts }}

# Put a mixed load, a hostile tenant (`tenants`) or `kills` on one server
soak *words:
    scripts/soak {{ words }}

# Build the wheels and the npm tarball
package:
    scripts/package

# Run all that CI runs
ci:
    .ci/run
