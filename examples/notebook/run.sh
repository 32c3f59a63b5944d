serve_notes
scripts/add-example-users policies/notebook.toml alice bob
translator=$server
serve_policy "$@"
trap 'kill "$server" "$translator" 2>/dev/null || true; wait' EXIT
keep_serving "Open $url/, and log in as alice. The hostile twin is at $url/twin/mine."
