//! Every type of value, between two guests and to and from the embedding program.

use difc_host::{Call, ErrorKind, Host, Value};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::support::embedded::*;
use crate::support::*;

#[derive(Serialize, Deserialize, Debug, PartialEq, Clone, Copy)]
enum Colour {
    Red,
    DarkGreen,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
enum Shape {
    Nothing,
    Small(i8),
    Wide(u64),
    Ratio(f32),
    Exact(f64),
    Named(String),
    Pair(f32, i16),
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Point {
    x: i16,
    y: f64,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Everything {
    is_set: bool,
    tiny: i8,
    byte: u8,
    short: i16,
    ushort: u16,
    int: i32,
    uint: u32,
    long: i64,
    ulong: u64,
    single: f32,
    double: f64,
    letter: char,
    text: String,
    bytes: Vec<u8>,
    points: Vec<Point>,
    nested: Vec<Vec<String>>,
    pair: (u8, String),
    colour: Colour,
    rights: Vec<String>,
    shapes: Vec<Shape>,
    maybe: Option<Option<u32>>,
    outcome: Result<String, Colour>,
    bare: Result<(), ()>,
}

fn sample() -> Everything {
    Everything {
        is_set: true,
        tiny: i8::MIN,
        byte: u8::MAX,
        short: -2,
        ushort: u16::MAX,
        int: i32::MIN,
        uint: u32::MAX,
        long: i64::MIN,
        ulong: u64::MAX,
        single: -1.5,
        double: 1e300,
        letter: '😀',
        text: "żółć".to_owned(),
        bytes: vec![0, 255],
        points: vec![Point { x: -1, y: 0.5 }, Point { x: 2, y: -4.0 }],
        nested: vec![Vec::new(), vec![String::new(), "b".to_owned()]],
        pair: (7, "seven".to_owned()),
        colour: Colour::DarkGreen,
        rights: vec!["read".to_owned(), "run-as-root".to_owned()],
        shapes: vec![
            Shape::Nothing,
            Shape::Small(-3),
            Shape::Named("n".to_owned()),
            Shape::Pair(0.25, -9),
        ],
        maybe: Some(None),
        outcome: Err(Colour::Red),
        bare: Ok(()),
    }
}

/// Runs `test` straight against the callee, and through a guest that passes each call on.
fn both_ways(test: impl AsyncFn(&dyn Fn(&str) -> Call)) {
    block_on(async {
        let (policy, _folder) = policy();
        let policy = policy
            .named(
                "domain",
                "echo",
                domain("echo")
                    .set("reuse", "label")
                    .table("limits", roomy()),
            )
            .named(
                "domain",
                "relay",
                domain("relay")
                    .set("calls", ["echo"])
                    .table("limits", roomy()),
            );
        let host = quietly(policy).start().await.unwrap();
        for name in ["echo", "relay"] {
            test(&|function| host.call(name, &format!("test:values/values#{function}"))).await;
        }
    });
}

fn roomy() -> difc_host::Table {
    difc_host::Table::new().set("memory", "512MiB")
}

#[test]
fn a_record_of_every_type_arrives_whole_in_both_directions() {
    both_ways(async |call| {
        assert_eq!(
            call("sample").typed::<Everything>(()).await.unwrap(),
            sample()
        );
        let shown: String = call("show").typed((sample(),)).await.unwrap();
        for part in [
            "is-set: true, tiny: -128, byte: 255, short: -2, ushort: 65535, int: -2147483648, uint: 4294967295",
            "long: -9223372036854775808, ulong: 18446744073709551615, single: -1.5, double: 1e300",
            r#"letter: '😀', text: "żółć", bytes: [0, 255], points: [Point { x: -1, y: 0.5 }, Point { x: 2, y: -4.0 }]"#,
            r#"nested: [[], ["", "b"]], pair: (7, "seven"), colour: Colour::DarkGreen, rights: Rights(READ | RUN_AS_ROOT)"#,
            r#"[Shape::Nothing, Shape::Small(-3), Shape::Named("n"), Shape::Pair((0.25, -9))]"#,
            "maybe: Some(None), outcome: Err(Colour::Red), bare: Ok(())",
        ] {
            assert_has(&shown, part);
        }
        let dynamic = call("sample").dynamic(Vec::new()).await.unwrap().unwrap();
        assert_eq!(
            call("show").dynamic(vec![dynamic]).await.unwrap(),
            Some(Value::String(shown))
        );
    });
}

#[test]
fn cases_that_share_core_values_keep_their_own() {
    both_ways(async |call| {
        for (shape, shown) in [
            (Shape::Nothing, "Nothing"),
            (Shape::Small(-128), "Small(-128)"),
            (Shape::Wide(u64::MAX), "Wide(18446744073709551615)"),
            (Shape::Ratio(-0.5), "Ratio(-0.5)"),
            (
                Shape::Exact(f64::MIN_POSITIVE),
                "Exact(2.2250738585072014e-308)",
            ),
            (Shape::Named("é".to_owned()), r#"Named("é")"#),
            (Shape::Pair(f32::INFINITY, -1), "Pair((inf, -1))"),
        ] {
            let answer: String = call("show-flat")
                .typed((shape, -7, ["write"], Some('ß'), true))
                .await
                .unwrap();
            assert_eq!(answer, format!("Shape::{shown} -7 2 Some('ß') true"));
        }
        assert_eq!(call("negate").typed::<i8>((5,)).await.unwrap(), -5);
        assert_eq!(call("halve").typed::<f64>((3,)).await.unwrap(), 1.5);
        let before: u32 = call("count").typed(()).await.unwrap();
        assert_eq!(call("nothing").dynamic(Vec::new()).await.unwrap(), None);
        assert_eq!(call("count").typed::<u32>(()).await.unwrap(), before + 1);
    });
}

#[test]
fn bytes_pass_up_to_the_limit_of_a_message() {
    both_ways(async |call| {
        let mut bytes = vec![0; 60 << 20];
        bytes[0] = 1;
        let mirrored: ByteBuf = call("mirror").typed((ByteBuf::from(bytes),)).await.unwrap();
        assert_eq!((mirrored.len(), mirrored.last()), (60 << 20, Some(&1)));
        let refused = call("length")
            .dynamic(vec![vec![0; 65 << 20].into()])
            .await
            .unwrap_err();
        assert_has(
            &refused.to_string(),
            "larger than the limit of 67108864 bytes",
        );
    });
}

#[test]
fn an_argument_or_a_result_that_does_not_fit_is_named() {
    both_ways(async |call| {
        let fault = |error: difc_host::Error| {
            assert_eq!(error.kind(), ErrorKind::Invalid);
            error.to_string()
        };
        assert_has(
            &fault(call("negate").typed::<i8>((300,)).await.unwrap_err()),
            "in `tiny`: expected s8; it is func(tiny: s8) -> s8",
        );
        assert_has(
            &fault(call("negate").typed::<i8>((1, 2)).await.unwrap_err()),
            "it takes 1 argument(s), and 2 were given",
        );
        assert_has(
            &fault(call("negate").typed::<i8>(1).await.unwrap_err()),
            "must be a tuple",
        );
        assert_has(
            &fault(call("negate").typed::<String>((1,)).await.unwrap_err()),
            "cannot read the result",
        );
        assert_has(
            &fault(
                call("show")
                    .typed::<String>((Point { x: 0, y: 0.0 },))
                    .await
                    .unwrap_err(),
            ),
            "the field `is-set` is missing",
        );
        assert_has(
            &fault(call("absent").typed::<()>(()).await.unwrap_err()),
            "no such export",
        );
    });
}

/// Calls a function whose result is `ty`, at the start of a page of memory that holds `words`.
async fn result_of(ty: &str, words: &[u32]) -> Result<Option<Value>, difc_host::Error> {
    let data: String = words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .map(|byte| format!("\\{byte:02x}"))
        .collect();
    let component = format!(
        r#"(component
          (core module $m (memory (export "m") 1) (data (i32.const 0) "{data}") (func (export "f") (result i32) i32.const 0))
          (core instance $m (instantiate $m))
          (func (export "f") (result {ty}) (canon lift (core func $m "f") (memory (core memory $m "m")))))"#
    );
    let (policy, _folder) = policy();
    let table = difc_host::Table::new().component_bytes(wat::parse_str(component).unwrap());
    let host: Host = quietly(policy.named("domain", "d", table))
        .start()
        .await
        .unwrap();
    host.call("d", "f").dynamic(Vec::new()).await
}

#[test]
fn a_guest_that_returns_nonsense_traps() {
    block_on(async {
        assert_eq!(
            result_of("(list u8)", &[8, 1, 42]).await.unwrap(),
            Some(Value::Bytes(vec![42]))
        );
        let overlapping: Vec<_> = [8, 8000]
            .into_iter()
            .chain([0, 65536].repeat(8000))
            .collect();
        for (ty, words, cause) in [
            (
                "(list u8)",
                &[8, u32::MAX][..],
                "outside the guest's memory",
            ),
            (
                "(list u64)",
                &[u32::MAX - 7, 1],
                "outside the guest's memory",
            ),
            ("(list u32)", &[9, 1], "not aligned"),
            ("string", &[8, 1, 0xff], "utf-8"),
            ("(option u32)", &[2, 0], "a case that its type lacks"),
            (
                "(tuple char u8)",
                &[0xd800, 0],
                "not a Unicode scalar value",
            ),
            (
                "(list (list u8))",
                &overlapping,
                "over the limit of 67108864 bytes",
            ),
        ] {
            let error = result_of(ty, words).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Trapped);
            assert_has(&error.to_string(), cause);
        }
    });
}

#[test]
fn an_import_that_passes_a_resource_is_refused_at_load() {
    let import = r#"(import "my:pkg/things" (instance (export "thing" (type $t (sub resource))) (export "make" (func (result (own $t))))))"#;
    let site = lone_site("app.wasm", "functions = ['make']\n[function.make]");
    site.write("app.wasm", silent_component(import, "", "", "0.2.0"));
    assert_has(
        &site.check().stderr,
        "`make` passes a resource, which cannot leave its instance",
    );
}
