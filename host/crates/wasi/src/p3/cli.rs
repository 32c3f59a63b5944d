//! `wasi:cli`.

use difc_audit::terminal::Stream;
use difc_resources::streams::StreamError;
use wasmtime::Result;
use wasmtime::component::{Linker, StreamReader};
use wasmtime_wasi::p2::bindings::cli::terminal_input::TerminalInput;
use wasmtime_wasi::p2::bindings::cli::terminal_output::TerminalOutput;
use wasmtime_wasi::p2::bindings::cli::{exit, terminal_stderr, terminal_stdin, terminal_stdout};
use wasmtime_wasi::p3::bindings::cli::types::ErrorCode;

use super::streams::{Ended, open, outcome, pipe};
use crate::Guest;
use crate::link::{function, resource};

pub(crate) fn link_environment(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut own = linker.instance(name)?;
    function!(own, "get-environment", |guest| guest.variables())?;
    function!(own, "get-arguments", |guest| guest.arguments())?;
    function!(own, "get-initial-cwd", |_guest| None::<String>)
}

pub(crate) fn link_exit(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut own = linker.instance(name)?;
    own.func_wrap("exit", |mut store, (status,)| {
        exit::Host::exit(store.data_mut(), status)
    })?;
    own.func_wrap("exit-with-code", |mut store, (status,)| {
        exit::Host::exit_with_code(store.data_mut(), status)
    })
}

pub(crate) fn link_stdin(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    (linker.instance(name)?).func_wrap("read-via-stream", |mut store, ()| {
        let (stream, ending) = match store.data().stdin() {
            Some(stdin) => open(&mut store, stdin)?,
            None => open(&mut store, Ended(None))?,
        };
        let code = |error| matches!(error, StreamError::Failed(_)).then_some(ErrorCode::Io);
        Ok(((stream, outcome(store, ending, code)?),))
    })
}

pub(crate) fn link_output(linker: &mut Linker<Guest>, name: &str, stream: Stream) -> Result<()> {
    let mut own = linker.instance(name)?;
    own.func_wrap(
        "write-via-stream",
        move |mut store, (data,): (StreamReader<u8>,)| {
            let output = store.data_mut().output(stream);
            let ending = pipe(&mut store, data, output)?;
            let code = |error| match error {
                StreamError::Closed => Some(ErrorCode::Pipe),
                _ => Some(ErrorCode::Io),
            };
            Ok((outcome(store, ending, code)?,))
        },
    )
}

pub(crate) fn link_terminal_input(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    resource::<TerminalInput>(&mut linker.instance(name)?, "terminal-input")
}

pub(crate) fn link_terminal_output(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    resource::<TerminalOutput>(&mut linker.instance(name)?, "terminal-output")
}

pub(crate) fn link_terminal_stdin(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    function!(linker.instance(name)?, "get-terminal-stdin", |guest| {
        terminal_stdin::Host::get_terminal_stdin(guest)?
    })
}

pub(crate) fn link_terminal_stdout(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    function!(linker.instance(name)?, "get-terminal-stdout", |guest| {
        terminal_stdout::Host::get_terminal_stdout(guest)?
    })
}

pub(crate) fn link_terminal_stderr(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    function!(linker.instance(name)?, "get-terminal-stderr", |guest| {
        terminal_stderr::Host::get_terminal_stderr(guest)?
    })
}
