;; The fixed part of the accessor module. `accessor.rs` puts the imports before it, and after it
;; the functions that depend on them. Memory 0 is scratch space: a capture has read it before
;; `dump`, and a restore writes it after `load`.

;; Where the next list that the host passes in will land.
(global $landing (mut i32) (i32.const 0))
;; The eight bytes that a view borrows to return its list through.
(global $borrowed (mut i64) (i64.const 0))

(func (export "realloc") (param i32 i32 i32 i32) (result i32)
  (global.get $landing))

;; Passing the list is the write.
(func (export "write") (param $at i32) (param $length i32) (param $next i32)
  (global.set $landing (local.get $next)))

;; Lifted to return an owned handle, this takes one out of the guest's table.
(func (export "take") (param $index i32) (result i32)
  (local.get $index))

;; Lifted to accept an owned handle, this puts one in, and then holds the next places.
(func (export "put") (param $index i32) (param $fillers i32) (result i32)
  (call $fill (local.get $fillers))
  (local.get $index))

(func $fill (export "fill") (param $count i32)
  (loop $next
    (if (local.get $count)
      (then
        (drop (call $new_filler (i32.const 0)))
        (local.set $count (i32.sub (local.get $count) (i32.const 1)))
        (br $next)))))

;; Returns the globals, then each free index up to $highest in the order that they would be used.
(func (export "dump") (param $highest i32) (result i32)
  (local $end i32) (local $index i32)
  (call $store_globals)
  (local.set $end (i32.add (i32.const 8) (global.get $global_bytes)))
  (loop $next
    (local.set $index (call $new_filler (i32.const 0)))
    (if (i32.le_u (local.get $index) (local.get $highest))
      (then
        (i32.store (local.get $end) (local.get $index))
        (local.set $end (i32.add (local.get $end) (i32.const 4)))
        (br $next))))
  (i32.store (i32.const 0) (i32.const 8))
  (i32.store (i32.const 4) (i32.shr_u (i32.sub (local.get $end) (i32.const 8)) (i32.const 2)))
  (i32.const 0))

;; Takes what `dump` returned. The last index to be freed is the first to be used.
(func (export "load") (param $at i32) (param $words i32) (param $next i32)
  (local $end i32)
  (call $load_globals)
  (local.set $end (i32.shl (local.get $words) (i32.const 2)))
  (loop $previous
    (if (i32.gt_u (local.get $end) (global.get $global_bytes))
      (then
        (local.set $end (i32.sub (local.get $end) (i32.const 4)))
        (call $drop_filler (i32.load (local.get $end)))
        (br $previous))))
  (global.set $landing (local.get $next)))
