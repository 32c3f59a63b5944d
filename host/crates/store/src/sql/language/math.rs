//! SQLite's math functions, which the bundled SQLite is built without.

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Result};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

const UNARY: [(&str, Unary); 20] = [
    ("acos", f64::acos),
    ("acosh", f64::acosh),
    ("asin", f64::asin),
    ("asinh", f64::asinh),
    ("atan", f64::atan),
    ("atanh", f64::atanh),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", f64::to_degrees),
    ("exp", f64::exp),
    ("ln", |x| positive(x).ln()),
    ("log", |x| positive(x).log10()),
    ("log10", |x| positive(x).log10()),
    ("log2", |x| positive(x).log2()),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];
/// These give an integer back as it is.
const ROUNDING: [(&str, Unary); 4] = [
    ("ceil", f64::ceil),
    ("ceiling", f64::ceil),
    ("floor", f64::floor),
    ("trunc", f64::trunc),
];
const BINARY: [(&str, Binary); 5] = [
    ("atan2", f64::atan2),
    ("log", logarithm),
    ("mod", |x, y| x % y),
    ("pow", f64::powf),
    ("power", f64::powf),
];

/// An argument that is no number gives null, and so does a result that is none.
pub(crate) fn install(database: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8
        | FunctionFlags::SQLITE_DETERMINISTIC
        | FunctionFlags::SQLITE_INNOCUOUS;
    for (name, function) in UNARY {
        database
            .create_scalar_function(name, 1, flags, move |call| Ok(real(call, 0).map(function)))?;
    }
    for (name, function) in ROUNDING {
        database.create_scalar_function(name, 1, flags, move |call| {
            Ok(match number(call, 0) {
                Value::Real(real) => Value::Real(function(real)),
                other => other,
            })
        })?;
    }
    for (name, function) in BINARY {
        database.create_scalar_function(name, 2, flags, move |call| {
            Ok(real(call, 0)
                .zip(real(call, 1))
                .map(|(x, y)| function(x, y)))
        })?;
    }
    database.create_scalar_function("pi", 0, flags, |_| Ok(std::f64::consts::PI))
}

fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

fn logarithm(base: f64, x: f64) -> f64 {
    match positive(base).ln() {
        0.0 => f64::NAN,
        divisor => positive(x).ln() / divisor,
    }
}

fn real(call: &Context<'_>, at: usize) -> Option<f64> {
    match number(call, at) {
        Value::Integer(integer) => Some(integer as f64),
        Value::Real(real) => Some(real),
        _ => None,
    }
}

/// Text counts if all of it is a number.
fn number(call: &Context<'_>, at: usize) -> Value {
    let parse = |text: &[u8]| {
        let text = str::from_utf8(text.trim_ascii()).ok()?;
        // Rust would also take `inf` and `nan`.
        let real = || {
            text.parse()
                .ok()
                .filter(|_| text.contains(|c: char| c.is_ascii_digit()))
        };
        (text.parse().ok().map(Value::Integer)).or_else(|| real().map(Value::Real))
    };
    match call.get_raw(at) {
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Text(text) => parse(text).unwrap_or(Value::Null),
        _ => Value::Null,
    }
}
