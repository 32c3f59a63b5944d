//! `wasi:cli`. Unless the guest runs as a program, it has no arguments and no stdin, and its output
//! goes to the terminal in lines.

use difc_audit::terminal::Stream;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::cli::WasiCliCtxView;
use wasmtime_wasi::p2::bindings::cli::terminal_input::TerminalInput;
use wasmtime_wasi::p2::bindings::cli::terminal_output::TerminalOutput;
use wasmtime_wasi::p2::bindings::cli::{
    environment, stderr, stdin, stdout, terminal_stderr, terminal_stdin, terminal_stdout,
};
use wasmtime_wasi::p2::pipe::ClosedInputStream;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream};

use crate::Guest;
use crate::console::{Console, ConsoleStream};
use crate::p2::io::Leads;
use crate::process::Direct;

/// Serves `exit`, and drops the handles that stand for a terminal.
pub(crate) fn inert(guest: &mut Guest) -> WasiCliCtxView<'_> {
    let (inert, table) = guest.inert();
    WasiCliCtxView {
        ctx: &mut inert.cli,
        table,
    }
}

impl environment::Host for Guest {
    fn get_environment(&mut self) -> Result<Vec<(String, String)>> {
        let mut variables = self.subject().domain().env.clone();
        let is_free = |(name, _): &&(String, String)| variables.iter().all(|(own, _)| own != name);
        let more = self.process.iter().flat_map(|process| &process.variables);
        let more: Vec<_> = more.filter(is_free).cloned().collect();
        variables.extend(more);
        Ok(variables)
    }

    fn get_arguments(&mut self) -> Result<Vec<String>> {
        Ok(match &self.process {
            Some(process) => process.arguments.clone(),
            // Programs expect their own name.
            None => vec![self.subject().domain().name.clone()],
        })
    }

    fn initial_cwd(&mut self) -> Result<Option<String>> {
        Ok(None)
    }
}

impl stdin::Host for Guest {
    fn get_stdin(&mut self) -> Result<Resource<DynInputStream>> {
        let stream = self.table.push::<DynInputStream>(match &self.process {
            Some(process) => Box::new(process.stdin.clone()),
            None => Box::new(ClosedInputStream),
        })?;
        self.streams.track(stream.rep(), Leads::FromStdin);
        Ok(stream)
    }
}

impl stdout::Host for Guest {
    fn get_stdout(&mut self) -> Result<Resource<DynOutputStream>> {
        self.console_stream(Stream::Stdout)
    }
}

impl stderr::Host for Guest {
    fn get_stderr(&mut self) -> Result<Resource<DynOutputStream>> {
        self.console_stream(Stream::Stderr)
    }
}

impl terminal_stdin::Host for Guest {
    fn get_terminal_stdin(&mut self) -> Result<Option<Resource<TerminalInput>>> {
        self.hand_out_terminal(None, TerminalInput)
    }
}

impl terminal_stdout::Host for Guest {
    fn get_terminal_stdout(&mut self) -> Result<Option<Resource<TerminalOutput>>> {
        self.hand_out_terminal(Some(Stream::Stdout), TerminalOutput)
    }
}

impl terminal_stderr::Host for Guest {
    fn get_terminal_stderr(&mut self) -> Result<Option<Resource<TerminalOutput>>> {
        self.hand_out_terminal(Some(Stream::Stderr), TerminalOutput)
    }
}

impl Guest {
    pub(crate) fn console_stream(&mut self, stream: Stream) -> Result<Resource<DynOutputStream>> {
        let reply = self.process.as_ref().map(|process| &process.reply);
        let output: DynOutputStream = match (reply, stream) {
            (Some(None), _) => Box::new(Direct::new(self.tracker.clone(), stream)),
            (Some(Some(reply)), Stream::Stdout) => super::io::output(reply.clone()),
            _ => {
                let open = || Console::open(self.host.terminal.clone(), &self.tracker);
                Box::new(ConsoleStream(
                    self.console.get_or_insert_with(open).clone(),
                    stream,
                ))
            }
        };
        let handle = self.table.push(output)?;
        self.streams.track(handle.rep(), Leads::ToConsole(stream));
        Ok(handle)
    }

    fn hand_out_terminal<T: Send + 'static>(
        &mut self,
        stream: Option<Stream>,
        terminal: T,
    ) -> Result<Option<Resource<T>>> {
        Ok(self
            .has_terminal(stream)
            .then(|| self.table.push(terminal))
            .transpose()?)
    }
}
