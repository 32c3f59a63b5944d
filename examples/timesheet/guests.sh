if is_stale timesheet examples/timesheet/{js,timesheet.wit,package.json}; then
  need "$tools/node/node_modules/drizzle-orm"
  assemble_wit examples/timesheet/timesheet.wit
  mkdir -p "$out/js"
  ln -sfn "$tools/node/node_modules" "$out/js/node_modules"
  js_component timesheet timesheet examples/timesheet/js
fi
