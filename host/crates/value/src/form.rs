//! WIT value types, compared by structure and printed as WIT.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form {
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
    List(Box<Form>),
    Record(Vec<(String, Form)>),
    Tuple(Vec<Form>),
    Variant(Vec<(String, Option<Form>)>),
    Enum(Vec<String>),
    Option(Box<Form>),
    Result(Option<Box<Form>>, Option<Box<Form>>),
    Flags(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct Signature {
    pub parameters: Vec<(String, Form)>,
    pub result: Option<Form>,
}

impl Form {
    /// How many core values a value of this type takes in the canonical ABI.
    pub fn width(&self) -> usize {
        match self {
            Self::String | Self::List(_) => 2,
            Self::Record(fields) => fields.iter().map(|(_, form)| form.width()).sum(),
            Self::Tuple(forms) => forms.iter().map(Self::width).sum(),
            Self::Variant(cases) => 1 + widest(cases.iter().flat_map(|(_, form)| form)),
            Self::Option(form) => 1 + form.width(),
            Self::Result(ok, err) => 1 + widest(ok.iter().chain(err).map(|form| &**form)),
            _ => 1,
        }
    }
}

impl Signature {
    pub fn parameter_forms(&self) -> impl Iterator<Item = &Form> {
        self.parameters.iter().map(|(_, form)| form)
    }

    /// The names of parameters do not count.
    pub fn matches(&self, other: &Self) -> bool {
        self.result == other.result && self.parameter_forms().eq(other.parameter_forms())
    }
}

fn widest<'a>(forms: impl Iterator<Item = &'a Form>) -> usize {
    forms.map(Form::width).max().unwrap_or_default()
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Record(fields) => write!(f, "record {{ {} }}", named(fields)),
            Self::Tuple(forms) => write!(f, "tuple<{}>", joined(forms.iter().map(Self::to_string))),
            Self::Variant(cases) => {
                let case = |(name, form): &(String, Option<Self>)| match form {
                    Some(form) => format!("{name}({form})"),
                    None => name.clone(),
                };
                write!(f, "variant {{ {} }}", joined(cases.iter().map(case)))
            }
            Self::Enum(names) => write!(f, "enum {{ {} }}", names.join(", ")),
            Self::Flags(names) => write!(f, "flags {{ {} }}", names.join(", ")),
            Self::Option(form) => write!(f, "option<{form}>"),
            Self::Result(None, None) => f.write_str("result"),
            Self::Result(Some(ok), None) => write!(f, "result<{ok}>"),
            Self::Result(None, Some(err)) => write!(f, "result<_, {err}>"),
            Self::Result(Some(ok), Some(err)) => write!(f, "result<{ok}, {err}>"),
            plain => f.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "func({})", named(&self.parameters))?;
        self.result
            .iter()
            .try_for_each(|result| write!(f, " -> {result}"))
    }
}

fn named(fields: &[(String, Form)]) -> String {
    joined(fields.iter().map(|(name, form)| format!("{name}: {form}")))
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
