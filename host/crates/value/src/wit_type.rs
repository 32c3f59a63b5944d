//! WIT value types, compared by structure and printed as WIT.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WitType {
    Bool,
    S8,
    U8,
    S16,
    U16,
    S32,
    U32,
    S64,
    U64,
    F32,
    F64,
    Char,
    String,
    List(Box<WitType>),
    Record(Vec<(String, WitType)>),
    Tuple(Vec<WitType>),
    Variant(Vec<(String, Option<WitType>)>),
    Enum(Vec<String>),
    Option(Box<WitType>),
    Result(Option<Box<WitType>>, Option<Box<WitType>>),
    Flags(Vec<String>),
    /// `stream<u8>`, which only an async call between two domains passes.
    Stream,
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub parameters: Vec<(String, WitType)>,
    pub result: Option<WitType>,
    pub is_async: bool,
    pub has_streams: bool,
}

impl WitType {
    /// How many core values a value of this type takes in the canonical ABI.
    pub fn width(&self) -> usize {
        match self {
            Self::String | Self::List(_) => 2,
            Self::Record(fields) => fields.iter().map(|(_, ty)| ty.width()).sum(),
            Self::Tuple(types) => types.iter().map(Self::width).sum(),
            Self::Variant(cases) => 1 + widest(cases.iter().flat_map(|(_, ty)| ty)),
            Self::Option(ty) => 1 + ty.width(),
            Self::Result(ok, err) => 1 + widest(ok.iter().chain(err).map(|ty| &**ty)),
            _ => 1,
        }
    }
}

impl Signature {
    pub fn parameter_types(&self) -> impl Iterator<Item = &WitType> {
        self.parameters.iter().map(|(_, ty)| ty)
    }

    /// The names of parameters do not count.
    pub fn matches(&self, other: &Self) -> bool {
        (self.is_async, &self.result) == (other.is_async, &other.result)
            && self.parameter_types().eq(other.parameter_types())
    }
}

fn widest<'a>(types: impl Iterator<Item = &'a WitType>) -> usize {
    types.map(WitType::width).max().unwrap_or_default()
}

impl fmt::Display for WitType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Record(fields) => write!(f, "record {{ {} }}", named(fields)),
            Self::Tuple(types) => write!(f, "tuple<{}>", joined(types.iter().map(Self::to_string))),
            Self::Variant(cases) => {
                let case = |(name, ty): &(String, Option<Self>)| match ty {
                    Some(ty) => format!("{name}({ty})"),
                    None => name.clone(),
                };
                write!(f, "variant {{ {} }}", joined(cases.iter().map(case)))
            }
            Self::Enum(names) => write!(f, "enum {{ {} }}", names.join(", ")),
            Self::Flags(names) => write!(f, "flags {{ {} }}", names.join(", ")),
            Self::Option(ty) => write!(f, "option<{ty}>"),
            Self::Result(None, None) => f.write_str("result"),
            Self::Result(Some(ok), None) => write!(f, "result<{ok}>"),
            Self::Result(None, Some(err)) => write!(f, "result<_, {err}>"),
            Self::Result(Some(ok), Some(err)) => write!(f, "result<{ok}, {err}>"),
            Self::Stream => f.write_str("stream<u8>"),
            plain => f.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if self.is_async { "async " } else { "" };
        write!(f, "{prefix}func({})", named(&self.parameters))?;
        self.result
            .iter()
            .try_for_each(|result| write!(f, " -> {result}"))
    }
}

fn named(fields: &[(String, WitType)]) -> String {
    joined(fields.iter().map(|(name, ty)| format!("{name}: {ty}")))
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
