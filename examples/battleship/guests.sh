if is_stale battleship examples/battleship/{js,battleship.wit} guest-sdk/js; then
  assemble_wit examples/battleship/battleship.wit
  js_component battleship battleship examples/battleship/js
fi
