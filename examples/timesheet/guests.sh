if is_stale timesheet examples/timesheet/{js,timesheet.wit,package.json}; then
  need "$tools/node/node_modules/drizzle-orm"
  assemble_wit examples/timesheet/timesheet.wit
  mkdir -p "$out/js"
  # scripts/lint reads this copy too.
  cp "$(crate_folder spin-sdk)/wit/deps/spin-sqlite@3.0.0/sqlite.wit" "$out/js/spin-sqlite.wit"
  cp "$out/js/spin-sqlite.wit" "$out/wit/deps/"
  cp examples/timesheet/js/*.js "$out/js/"
  ln -sfn "$tools/node/node_modules" "$out/js/node_modules"
  js_component timesheet timesheet examples/timesheet/js
fi
