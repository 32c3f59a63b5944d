//! A guest as a program: its arguments, its variables, and where its standard streams lead. Unless it
//! runs as one, it has no stdin, and its output goes to the terminal in lines.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::task::{Context, Poll};

use bytes::Bytes;
use difc_audit::terminal::Stream;
use difc_resources::http::CgiReply;
use difc_resources::stdio::{Console, ConsoleWriter, Passthrough, Stdin};
use difc_resources::streams::{Sink, StreamError};

use crate::Guest;

pub(crate) struct Process {
    pub(crate) arguments: Vec<String>,
    /// The domain's `env` overrides these.
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) stdin: Stdin,
    /// None if it has the host's own standard streams.
    pub(crate) reply: Option<CgiReply>,
}

/// The part of the standard streams that stays with a guest's handles while it is parked.
#[derive(Default)]
pub(crate) struct Stdio {
    console: Option<Console>,
    /// Which places in the table are standard streams, so that a checkpoint can describe them.
    pub(crate) handles: BTreeMap<u32, StandardStream>,
}

pub(crate) enum StandardStream {
    Stdin,
    Output(Stream),
}

/// A guest's stdout or stderr.
pub(crate) enum Output {
    Console(ConsoleWriter),
    Passthrough(Passthrough),
    Reply(CgiReply),
}

impl Guest {
    /// Gives it the host's own standard streams.
    pub fn attach_to_terminal(&mut self, arguments: Vec<String>) {
        self.process = Some(Box::new(Process {
            arguments,
            variables: Vec::new(),
            stdin: Stdin::of_host(&self.tracker),
            reply: None,
        }));
    }

    pub(crate) fn arguments(&self) -> Vec<String> {
        match &self.process {
            Some(process) => process.arguments.clone(),
            // Programs expect their own name.
            None => vec![self.subject().domain().name.clone()],
        }
    }

    pub(crate) fn variables(&self) -> Vec<(String, String)> {
        let subject = self.subject();
        let own = &subject.domain().env;
        let is_free = |(name, _): &&(String, String)| own.iter().all(|(taken, _)| taken != name);
        let more = self.process.iter().flat_map(|process| &process.variables);
        own.iter().chain(more.filter(is_free)).cloned().collect()
    }

    pub(crate) fn stdin(&self) -> Option<Stdin> {
        Some(self.process.as_ref()?.stdin.clone())
    }

    pub(crate) fn output(&mut self, stream: Stream) -> Output {
        match (self.process.as_ref().map(|process| &process.reply), stream) {
            (Some(None), _) => Output::Passthrough(Passthrough::new(&self.tracker, stream)),
            (Some(Some(reply)), Stream::Stdout) => Output::Reply(reply.clone()),
            _ => {
                let open = || {
                    Console::open(
                        self.host.terminal.clone(),
                        self.host.output.get().cloned(),
                        &self.tracker,
                    )
                };
                Output::Console(self.stdio.console.get_or_insert_with(open).writer(stream))
            }
        }
    }

    /// Whether it has the host's own stdin (None), stdout or stderr, and that is a terminal.
    pub(crate) fn has_terminal(&self, stream: Option<Stream>) -> bool {
        (self.process.as_ref()).is_some_and(|process| process.reply.is_none())
            && match stream {
                None => std::io::stdin().is_terminal(),
                Some(Stream::Stdout) => std::io::stdout().is_terminal(),
                Some(Stream::Stderr) => std::io::stderr().is_terminal(),
            }
    }
}

impl Stdio {
    pub(crate) fn flush(&self) {
        self.console.iter().for_each(Console::flush);
    }
}

impl Output {
    pub(crate) fn sink(&mut self) -> &mut dyn Sink {
        match self {
            Self::Console(sink) => sink,
            Self::Passthrough(sink) => sink,
            Self::Reply(sink) => sink,
        }
    }
}

impl Sink for Output {
    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.sink().poll_ready(context)
    }

    fn has_room(&mut self) -> Result<bool, StreamError> {
        self.sink().has_room()
    }

    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        self.sink().write(bytes)
    }
}
