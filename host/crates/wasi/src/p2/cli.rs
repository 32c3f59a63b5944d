//! `wasi:cli`.

use difc_audit::terminal::Stream;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::cli::terminal_input::{self, HostTerminalInput, TerminalInput};
use wasmtime_wasi::p2::bindings::cli::terminal_output::{self, HostTerminalOutput, TerminalOutput};
use wasmtime_wasi::p2::bindings::cli::{
    environment, exit, stderr, stdin, stdout, terminal_stderr, terminal_stdin, terminal_stdout,
};
use wasmtime_wasi::p2::pipe::ClosedInputStream;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream};

use super::io::{input, output};
use crate::Guest;
use crate::process::StandardStream;

pub(crate) fn hand_out_output(
    guest: &mut Guest,
    stream: Stream,
) -> Result<Resource<DynOutputStream>> {
    let sink = output(guest.output(stream));
    let handle = guest.table.push(sink)?;
    (guest.stdio.handles).insert(handle.rep(), StandardStream::Output(stream));
    Ok(handle)
}

impl environment::Host for Guest {
    fn get_environment(&mut self) -> Result<Vec<(String, String)>> {
        Ok(self.variables())
    }

    fn get_arguments(&mut self) -> Result<Vec<String>> {
        Ok(self.arguments())
    }

    fn initial_cwd(&mut self) -> Result<Option<String>> {
        Ok(None)
    }
}

impl exit::Host for Guest {
    fn exit(&mut self, status: Result<(), ()>) -> Result<()> {
        self.exit_with_code(status.is_err().into())
    }

    fn exit_with_code(&mut self, status: u8) -> Result<()> {
        Err(I32Exit(status.into()).into())
    }
}

impl stdin::Host for Guest {
    fn get_stdin(&mut self) -> Result<Resource<DynInputStream>> {
        let closed = || Box::new(ClosedInputStream) as DynInputStream;
        let handle = self.table.push(self.stdin().map_or_else(closed, input))?;
        self.stdio
            .handles
            .insert(handle.rep(), StandardStream::Stdin);
        Ok(handle)
    }
}

impl stdout::Host for Guest {
    fn get_stdout(&mut self) -> Result<Resource<DynOutputStream>> {
        hand_out_output(self, Stream::Stdout)
    }
}

impl stderr::Host for Guest {
    fn get_stderr(&mut self) -> Result<Resource<DynOutputStream>> {
        hand_out_output(self, Stream::Stderr)
    }
}

impl terminal_stdin::Host for Guest {
    fn get_terminal_stdin(&mut self) -> Result<Option<Resource<TerminalInput>>> {
        hand_out_terminal(self, None, TerminalInput)
    }
}

impl terminal_stdout::Host for Guest {
    fn get_terminal_stdout(&mut self) -> Result<Option<Resource<TerminalOutput>>> {
        hand_out_terminal(self, Some(Stream::Stdout), TerminalOutput)
    }
}

impl terminal_stderr::Host for Guest {
    fn get_terminal_stderr(&mut self) -> Result<Option<Resource<TerminalOutput>>> {
        hand_out_terminal(self, Some(Stream::Stderr), TerminalOutput)
    }
}

impl terminal_input::Host for Guest {}

impl HostTerminalInput for Guest {
    fn drop(&mut self, terminal: Resource<TerminalInput>) -> Result<()> {
        Ok(self.table.delete(terminal).map(drop)?)
    }
}

impl terminal_output::Host for Guest {}

impl HostTerminalOutput for Guest {
    fn drop(&mut self, terminal: Resource<TerminalOutput>) -> Result<()> {
        Ok(self.table.delete(terminal).map(drop)?)
    }
}

fn hand_out_terminal<T: Send + 'static>(
    guest: &mut Guest,
    stream: Option<Stream>,
    terminal: T,
) -> Result<Option<Resource<T>>> {
    let handle = (guest.has_terminal(stream)).then(|| guest.table.push(terminal));
    Ok(handle.transpose()?)
}
