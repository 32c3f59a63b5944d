;; A program and two libraries, which share its memory and its table.
(component
  (core module $main
    (type $get (func (result i32)))
    (memory (export "memory") 1)
    (table (export "table") 6 funcref)
    (global (export "table-base") i32 (i32.const 1))
    (global (export "memory-base") i32 (i32.const 16))
    (global (export "seen") (mut i32) (i32.const 0))
    (elem (i32.const 0) $own)
    (func $own (result i32) (i32.const 100))
    (func (export "call") (param i32) (result i32) (call_indirect (type $get) (local.get 0))))
  (core instance $main (instantiate $main))

  (core module $first
    (import "main" "memory" (memory 1))
    (import "main" "table" (table 6 funcref))
    (import "main" "table-base" (global $table-base i32))
    (import "main" "memory-base" (global $memory-base i32))
    (import "main" "seen" (global $seen (mut i32)))
    (import "main" "call" (func $call (param i32) (result i32)))
    (data (global.get $memory-base) "\07")
    (data $passive "\09")
    (elem (global.get $table-base) $placed $copied $fails)
    (func $placed (result i32) (i32.load8_u (global.get $memory-base)))
    (func $copied (result i32)
      (memory.init $passive (i32.const 32) (i32.const 0) (i32.const 1))
      (i32.load8_u (i32.const 32)))
    (func $fails (result i32) (unreachable))
    (func $referenced (export "referenced") (result i32) (global.get $seen))
    (func $start
      (global.set $seen (call $call (i32.const 1)))
      (table.set (i32.const 4) (ref.func $referenced)))
    (start $start))
  (core instance $first (instantiate $first (with "main" (instance $main))))

  (core module $second
    (import "main" "memory" (memory 1))
    (import "main" "table" (table 6 funcref))
    (import "main" "memory-base" (global $memory-base i32))
    (data (global.get $memory-base) "\08")
    (elem (i32.const 0) $replaces)
    (func $replaces (result i32) (i32.const 200)))
  (core instance $second (instantiate $second (with "main" (instance $main))))

  (func (export "call") (param "place" u32) (result u32) (canon lift (core func $main "call"))))
