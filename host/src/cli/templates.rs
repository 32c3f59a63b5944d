//! The files that `difc-host new` writes.

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Language {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
    C,
    Go,
}

/// Each file's place in the project, and its text.
type Files = &'static [(&'static str, &'static str)];

/// Takes each file's place in the project, and its place in this crate or in one of its folders.
macro_rules! files {
    (in $folder:literal: $($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../", $folder, "/", $name)))),*]
    };
    ($($name:literal: $source:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../", $source)))),*]
    };
}

impl Language {
    pub(super) fn files(self) -> &'static [Files] {
        match self {
            Self::Rust => &[COMMON, PLAIN, RUST],
            Self::Python => &[COMMON, WEB, WIT, PYTHON],
            Self::Js => &[COMMON, WEB, WIT, JS],
            Self::C => &[COMMON, PLAIN, C],
            Self::Go => &[COMMON, PLAIN, GO],
        }
    }
}

const COMMON: Files = files! { ".gitignore": "templates/gitignore" };

/// For an app that answers in plain text, and keeps a file.
const PLAIN: Files = files! { in "templates": "README.md", "policy.toml" };

/// For an app that has pages, and keeps a database.
const WEB: Files = files! {
    in "templates/web": "migrations/1_notes.sql", "policy.toml", "static/style.css"
};

const WIT: Files = files! {
    "wit/deps/difc-host.wit": "wit/host.wit",
    "wit/deps/spin-sqlite.wit": "wit/deps/spin-sqlite.wit",
    "wit/deps/wasi-clocks.wit": "wit/deps/wasi-clocks.wit",
    "wit/deps/wasi-filesystem.wit": "wit/deps/wasi-filesystem.wit",
    "wit/deps/wasi-http.wit": "wit/deps/wasi-http.wit",
    "wit/deps/wasi-io.wit": "wit/deps/wasi-io.wit",
    "wit/deps/wasi-keyvalue.wit": "wit/deps/keyvalue-draft2.wit",
};

const RUST: Files = files! {
    "build.sh": "templates/rust/build.sh",
    "Cargo.toml": "templates/rust/Cargo.toml.in",
    "src/lib.rs": "templates/rust/lib.rs",
};

/// The project has a copy of the SDK, so that it builds with no registry of ours.
const PYTHON: Files = files! {
    in "templates/python":
    "README.md",
    "build.sh",
    "requirements.txt",
    "src/app.py",
    "src/templates/index.html",
    "wit/app.wit",
    "sdk/pyproject.toml",
    "sdk/difc/__init__.py",
    "sdk/difc/_cells.py",
    "sdk/difc/_children.py",
    "sdk/difc/_host.py",
    "sdk/difc/_instance.py",
    "sdk/difc/_labels.py",
    "sdk/difc/_mailboxes.py",
    "sdk/difc/_sealed.py",
    "sdk/difc/buckets.py",
    "sdk/difc/py.typed",
    "sdk/difc/wsgi.py",
    "sdk/difc/sql/__init__.py",
    "sdk/difc/sql/_connection.py",
    "sdk/difc/sql/_statements.py",
    "sdk/difc/sql/_values.py",
    "sdk/difc_build/__init__.py",
    "sdk/difc_build/__main__.py",
    "sdk/difc_build/application.py",
    "sdk/difc_build/draft.py",
    "sdk/difc_build/entry.py",
    "sdk/difc_build/files.py",
    "sdk/difc_build/temporary.py",
    "sdk/difc_build/warm_up.py",
};

const JS: Files = files! {
    in "templates/js":
    "README.md",
    "build.sh",
    "bundle.js",
    "package.json",
    "presize.js",
    "src/app.js",
    "src/main.js",
    "src/page.js",
    "wit/deps/fetch-event.wit",
    "wit/app.wit",
    "sdk/buckets.js",
    "sdk/difc.js",
    "sdk/package.json",
    "sdk/sql.js",
};

const C: Files = files! { in "templates/c": "app.c", "build.sh" };

const GO: Files = files! { in "templates/go": "build.sh", "go.mod", "main.go" };
