//! Components whose core modules the host links into one.

use difc_host::{Error, Table, fuzzing};

use crate::support::embedded::*;
use crate::support::*;

const TWO: &str = include_str!("../../../fuzz/seeds/libraries/two.wat");
const START: &str = "(start $start)";

/// What the function at each place of the shared table returns.
fn table_of(text: &str) -> Result<Vec<Result<u32, String>>, Error> {
    block_on(async {
        let (policy, _folder) = policy();
        let domain = Table::new().component_bytes(wat::parse_str(text).unwrap());
        let host = quietly(policy.named("domain", "d", domain)).start().await?;
        let mut results = Vec::new();
        for place in 0..6_u32 {
            let result = host.call("d", "call").typed::<u32>((place,)).await;
            results.push(result.map_err(|error| error.to_string()));
        }
        Ok(results)
    })
}

fn with_last(text: &str, item: &str) -> String {
    format!("{} {item})", text.trim_end().strip_suffix(')').unwrap())
}

#[test]
fn a_linked_component_does_what_the_original_does() {
    let nested = format!(
        r#"(component {TWO} (instance $inner (instantiate 0)) (export "call" (func $inner "call")))"#
    );
    let passes_module = with_last(TWO, r#"(export "second" (core module $second))"#);
    let second_twice = with_last(
        TWO,
        r#"(core instance (instantiate $second (with "main" (instance $main))))"#,
    );
    for (text, is_linked) in [
        (TWO, true),
        (&nested, true),
        (&passes_module, false),
        (&second_twice, false),
    ] {
        assert_eq!(fuzzing::libraries(text.as_bytes()), is_linked, "{text}");
        let results = table_of(text).unwrap().into_iter().map(Result::ok);
        // The first library's start saw its own 7, before the second wrote an 8.
        assert_eq!(
            Vec::from_iter(results),
            [Some(200), Some(8), Some(9), None, Some(7), None]
        );
    }
}

#[test]
fn with_no_start_function_later_libraries_still_fill_last() {
    let text = TWO.replace(START, "");
    assert!(fuzzing::libraries(text.as_bytes()));
    let results = table_of(&text).unwrap().into_iter().map(Result::ok);
    assert_eq!(
        Vec::from_iter(results),
        [Some(200), Some(8), Some(9), None, None, None]
    );
}

#[test]
fn a_trap_names_the_librarys_own_function() {
    assert_has(table_of(TWO).unwrap()[3].as_ref().unwrap_err(), "fails");
}

#[test]
fn linking_does_not_make_an_invalid_library_run() {
    let texts = [
        TWO.replace("(i32.const 200)", "(i64.const 200)"),
        // In the linked module, these would be the next library's.
        TWO.replace("(unreachable)", "(data.drop 2) (unreachable)"),
        TWO.replace("(unreachable)", "(call 6)"),
    ];
    for text in texts {
        let error = table_of(&text).unwrap_err().to_string();
        assert_has(&error, "Invalid input WebAssembly code");
    }
}
