rm -rf "$state"
serve_policy "$@"
add_user alice
add_user bob
add_user maria --group managers

# Usage: ask USER METHOD PATH [JSON]
ask() {
  printf '\n%s: %s\n' "$1" "${*:2}"
  curl_as "$1" -X "$2" "$url$3" ${4:+-d "$4"}
}

ask maria POST /manager/projects '{"name": "Website"}'
ask maria POST /manager/projects '{"name": "Billing"}'
ask alice PUT /days/2026-03-02 '{"note": "Dentist", "entries": [{"projectId": 1, "hours": 4.5}]}'
ask bob PUT /days/2026-03-02 '{"entries": [{"projectId": 1, "hours": 6}, {"projectId": 2, "hours": 2}]}'
ask alice GET /days
ask bob GET /totals
ask maria GET /manager/totals
ask bob GET /manager/totals
keep_serving "Try: curl -H @policies/.difc/timesheet/bob.auth $url/days"
