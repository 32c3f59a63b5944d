//! Every interface that a guest may import, and its class. Nothing is linked but through this
//! table, and any other import must be wired to a domain or a function, or it is refused, at load
//! or by a [stub](crate::stubs) (rule 15).

use difc_audit::terminal::Stream;
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime::{Engine, Result};
use wasmtime_wasi::p2::bindings as wasi;

use crate::keyvalue;
use crate::p2::sockets::{self, Sockets};
use crate::p2::{http, io};
use crate::spin::{key_value, sqlite};
use crate::{Guest, config, difc, p3};
use Class::{Checked, Unchecked};

/// The version under which Wasmtime links WASI. It answers for every other 0.2.x.
const WASI: &str = "0.2.12";
/// It answers for every other 0.3.x, and for the last candidate, which has the same functions.
const WASI_3: &str = "0.3.0";
pub const WASI_3_CANDIDATE: &str = "0.3.0-rc-2026-03-15";
const DIFC: &str = "0.1.0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    /// Moves no data into or out of the instance, or only through a handle that was checked.
    Unchecked,
    /// Asks the monitor.
    Checked,
}

pub struct Interface {
    pub name: &'static str,
    version: &'static str,
    #[cfg_attr(not(test), expect(dead_code, reason = "a test holds the docs to it"))]
    class: Class,
    link: fn(&mut Linker<Guest>, &str) -> Result<()>,
    /// Not set for WASI 0.3, all of which counts as async.
    is_async: bool,
}

/// Implemented on [`Guest`] itself.
type Own = HasSelf<Guest>;
type Table = HasSelf<ResourceTable>;

#[rustfmt::skip]
const INTERFACES: &[Interface] = &[
    row("difc:host/cells", DIFC, Checked, difc::cells::link),
    row("difc:host/checkpoint", DIFC, Checked, difc::checkpoint::link),
    row("difc:host/children", DIFC, Checked, difc::children::link),
    row("difc:host/endpoints", DIFC, Checked, difc::endpoints::link),
    row("difc:host/files", DIFC, Checked, difc::files::link),
    row("difc:host/labels", DIFC, Checked, difc::labels::link),
    row("difc:host/mailboxes", DIFC, Checked, difc::mailboxes::link),
    row("difc:host/pickles", DIFC, Checked, difc::stored_privileges::link),
    row("difc:host/seals", DIFC, Checked, difc::seals::link),
    row("fermyon:spin/key-value", "2.0.0", Checked, key_value::link_2),
    row("fermyon:spin/sqlite", "2.0.0", Checked, sqlite::link_2),
    row("fermyon:spin/variables", "2.0.0", Unchecked, config::link_variables_2),
    row("spin:key-value/key-value", "3.0.0", Checked, key_value::link_3).with_async_functions(),
    row("spin:sqlite/sqlite", "3.0.0", Checked, sqlite::link_3),
    row("spin:sqlite/sqlite", "3.1.0", Checked, sqlite::link_3_1).with_async_functions(),
    row("spin:variables/variables", "3.0.0", Unchecked, config::link_variables_3).with_async_functions(),
    row("wasi:cli/environment", WASI, Unchecked, |l, _| wasi::cli::environment::add_to_linker::<_, Own>(l, own)),
    row("wasi:cli/exit", WASI, Unchecked, |l, _| wasi::cli::exit::add_to_linker::<_, Own>(l, own)),
    row("wasi:cli/stdin", WASI, Checked, |l, _| wasi::cli::stdin::add_to_linker::<_, Own>(l, own)),
    row("wasi:cli/stdout", WASI, Checked, |l, _| wasi::cli::stdout::add_to_linker::<_, Own>(l, own)),
    row("wasi:cli/stderr", WASI, Checked, |l, _| wasi::cli::stderr::add_to_linker::<_, Own>(l, own)),
    row("wasi:cli/terminal-input", WASI, Unchecked, |l, _| wasi::cli::terminal_input::add_to_linker::<_, Own>(l, own)),
    row("wasi:cli/terminal-output", WASI, Unchecked, |l, _| wasi::cli::terminal_output::add_to_linker::<_, Own>(l, own)),
    row("wasi:cli/terminal-stdin", WASI, Unchecked, |l, _| wasi::cli::terminal_stdin::add_to_linker::<_, Own>(l, own)),
    row("wasi:cli/terminal-stdout", WASI, Unchecked, |l, _| wasi::cli::terminal_stdout::add_to_linker::<_, Own>(l, own)),
    row("wasi:cli/terminal-stderr", WASI, Unchecked, |l, _| wasi::cli::terminal_stderr::add_to_linker::<_, Own>(l, own)),
    row("wasi:clocks/monotonic-clock", WASI, Unchecked, |l, _| wasi::clocks::monotonic_clock::add_to_linker::<_, Own>(l, own)),
    row("wasi:clocks/wall-clock", WASI, Unchecked, |l, _| wasi::clocks::wall_clock::add_to_linker::<_, Own>(l, own)),
    row("wasi:config/store", "0.2.0-draft", Unchecked, config::link),
    row("wasi:config/store", "0.2.0-draft-2024-09-27", Unchecked, config::link),
    row("wasi:config/store", "0.2.0-rc.1", Unchecked, config::link),
    row("wasi:filesystem/preopens", WASI, Checked, |l, _| wasi::filesystem::preopens::add_to_linker::<_, Own>(l, own)),
    row("wasi:filesystem/types", WASI, Checked, |l, _| wasi::filesystem::types::add_to_linker::<_, Own>(l, own)),
    row("wasi:http/outgoing-handler", WASI, Checked, http::link_handler),
    row("wasi:http/types", WASI, Checked, http::link_types),
    row("wasi:io/error", WASI, Unchecked, |l, _| wasi::io::error::add_to_linker::<_, Table>(l, io::table)),
    row("wasi:io/poll", WASI, Unchecked, crate::p2::pollables::link_poll),
    row("wasi:io/streams", WASI, Unchecked, io::link_streams),
    row("wasi:keyvalue/atomics", "0.2.0-draft", Checked, keyvalue::link_atomics_1),
    row("wasi:keyvalue/atomics", "0.2.0-draft2", Checked, keyvalue::link_atomics_2),
    row("wasi:keyvalue/batch", "0.2.0-draft", Checked, keyvalue::link_batch_1),
    row("wasi:keyvalue/batch", "0.2.0-draft2", Checked, keyvalue::link_batch_2),
    row("wasi:keyvalue/store", "0.2.0-draft", Checked, keyvalue::link_store_1),
    row("wasi:keyvalue/store", "0.2.0-draft2", Checked, keyvalue::link_store_2),
    row("wasi:random/insecure", WASI, Unchecked, |l, _| wasi::random::insecure::add_to_linker::<_, Own>(l, own)),
    row("wasi:random/insecure-seed", WASI, Unchecked, |l, _| wasi::random::insecure_seed::add_to_linker::<_, Own>(l, own)),
    row("wasi:random/random", WASI, Unchecked, |l, _| wasi::random::random::add_to_linker::<_, Own>(l, own)),
    row("wasi:sockets/instance-network", WASI, Unchecked, |l, _| wasi::sockets::instance_network::add_to_linker::<_, Sockets>(l, sockets::view)),
    row("wasi:sockets/network", WASI, Unchecked, |l, _| wasi::sockets::network::add_to_linker::<_, Sockets>(l, &Default::default(), sockets::view)),
    row("wasi:sockets/ip-name-lookup", WASI, Checked, |l, _| wasi::sockets::ip_name_lookup::add_to_linker::<_, Sockets>(l, sockets::view)),
    row("wasi:sockets/tcp", WASI, Checked, |l, _| wasi::sockets::tcp::add_to_linker::<_, Sockets>(l, sockets::view)),
    row("wasi:sockets/tcp-create-socket", WASI, Unchecked, |l, _| wasi::sockets::tcp_create_socket::add_to_linker::<_, Sockets>(l, sockets::view)),
    row("wasi:sockets/udp", WASI, Checked, |l, _| wasi::sockets::udp::add_to_linker::<_, Sockets>(l, sockets::view)),
    row("wasi:sockets/udp-create-socket", WASI, Unchecked, |l, _| wasi::sockets::udp_create_socket::add_to_linker::<_, Sockets>(l, sockets::view)),
    row("wasi:cli/environment", WASI_3, Unchecked, p3::cli::link_environment),
    row("wasi:cli/exit", WASI_3, Unchecked, p3::cli::link_exit),
    row("wasi:cli/stdin", WASI_3, Checked, p3::cli::link_stdin),
    row("wasi:cli/stdout", WASI_3, Checked, |l, name| p3::cli::link_output(l, name, Stream::Stdout)),
    row("wasi:cli/stderr", WASI_3, Checked, |l, name| p3::cli::link_output(l, name, Stream::Stderr)),
    row("wasi:cli/terminal-input", WASI_3, Unchecked, p3::cli::link_terminal_input),
    row("wasi:cli/terminal-output", WASI_3, Unchecked, p3::cli::link_terminal_output),
    row("wasi:cli/terminal-stdin", WASI_3, Unchecked, p3::cli::link_terminal_stdin),
    row("wasi:cli/terminal-stdout", WASI_3, Unchecked, p3::cli::link_terminal_stdout),
    row("wasi:cli/terminal-stderr", WASI_3, Unchecked, p3::cli::link_terminal_stderr),
    row("wasi:clocks/monotonic-clock", WASI_3, Unchecked, p3::clocks::link_monotonic),
    row("wasi:clocks/system-clock", WASI_3, Unchecked, p3::clocks::link_system),
    row("wasi:filesystem/preopens", WASI_3, Checked, p3::filesystem::link_preopens),
    row("wasi:filesystem/types", WASI_3, Checked, p3::filesystem::link_types),
    row("wasi:http/client", WASI_3, Checked, p3::http::link_client),
    row("wasi:http/types", WASI_3, Unchecked, p3::http::link_types),
    row("wasi:random/insecure", WASI_3, Unchecked, |l, name| p3::random::link(l, name, "insecure-random")),
    row("wasi:random/insecure-seed", WASI_3, Unchecked, p3::random::link_seed),
    row("wasi:random/random", WASI_3, Unchecked, |l, name| p3::random::link(l, name, "random")),
    row("wasi:sockets/ip-name-lookup", WASI_3, Checked, p3::sockets::link_lookup),
    row("wasi:sockets/types", WASI_3, Checked, p3::sockets::link_types),
];

pub fn linker(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    // A checked function replaces Wasmtime's own in an interface that is otherwise Wasmtime's.
    linker.allow_shadowing(true);
    let is_usable = |own: &&Interface| engine.get_concurrency_support() || !own.is_concurrent();
    for interface in INTERFACES.iter().filter(is_usable) {
        (interface.link)(&mut linker, &interface.full_name())?;
        if interface.version == WASI_3 {
            (interface.link)(
                &mut linker,
                &format!("{}@{WASI_3_CANDIDATE}", interface.name),
            )?;
        }
    }
    Ok(linker)
}

/// The interface that answers for `import`, or else the versions of it that are offered.
pub fn classify(import: &str) -> Result<&'static Interface, Vec<&'static str>> {
    let (name, version) = import.split_once('@').unwrap_or((import, ""));
    let offered = INTERFACES.iter().filter(|interface| interface.name == name);
    (offered
        .clone()
        .find(|interface| interface.answers_for(version)))
    .ok_or_else(|| offered.map(Interface::versions).collect())
}

impl Interface {
    fn full_name(&self) -> String {
        format!("{}@{}", self.name, self.version)
    }

    /// Whether only an engine that runs tasks offers it.
    pub fn is_concurrent(&self) -> bool {
        self.is_async || self.version == WASI_3
    }

    const fn with_async_functions(mut self) -> Self {
        self.is_async = true;
        self
    }

    fn versions(&self) -> &'static str {
        match self.version {
            WASI => "0.2.x",
            WASI_3 => "0.3.x",
            exact => exact,
        }
    }

    fn answers_for(&self, version: &str) -> bool {
        let has_patch = |minor| {
            (version.strip_prefix(minor)).is_some_and(|patch: &str| patch.parse::<u64>().is_ok())
        };
        match self.version {
            WASI => has_patch("0.2."),
            WASI_3 => has_patch("0.3.") || version == WASI_3_CANDIDATE,
            exact => exact == version,
        }
    }
}

const fn row(
    name: &'static str,
    version: &'static str,
    class: Class,
    link: fn(&mut Linker<Guest>, &str) -> Result<()>,
) -> Interface {
    Interface {
        name,
        version,
        class,
        link,
        is_async: false,
    }
}

fn own(guest: &mut Guest) -> &mut Guest {
    guest
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The linker cannot be listed, but it refuses to define a name twice.
    fn defines(interface: &Interface, name: &str) -> bool {
        let mut linker = Linker::new(&Engine::default());
        linker.allow_shadowing(true);
        (interface.link)(&mut linker, "test:replaced/elsewhere").unwrap();
        linker.allow_shadowing(false);
        linker.root().func_wrap(name, |_, (): ()| Ok(())).is_err()
    }

    #[test]
    fn a_row_links_no_interface_but_its_own_and_at_the_version_that_it_names() {
        for interface in INTERFACES {
            for other in INTERFACES
                .iter()
                .filter(|other| other.name != interface.name)
            {
                assert!(!defines(interface, &other.full_name()), "{}", other.name);
            }
        }
        // A replacement made under another version would leave Wasmtime's own function in place.
        for name in ["wasi:http/types", "wasi:io/streams"] {
            let interface = classify(&format!("{name}@0.2.0")).ok().unwrap();
            assert!(defines(interface, &interface.full_name()), "{name}");
        }
    }

    #[test]
    fn the_docs_print_this_table() {
        let docs = concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../../../docs/reference/imports.md"
        );
        let docs = std::fs::read_to_string(docs).unwrap();
        let printed: Vec<_> = docs
            .lines()
            .filter(|line| {
                ["wasi", "difc", "fermyon", "spin"]
                    .iter()
                    .any(|space| line.starts_with(&format!("| `{space}:")))
            })
            .map(|line| {
                line.split('|')
                    .map(str::trim)
                    .skip(1)
                    .take(3)
                    .collect::<Vec<_>>()
                    .join(" ")
            })
            .collect();
        let linked: Vec<_> = INTERFACES
            .iter()
            .map(|row| format!("`{}` {} {:?}", row.name, row.versions(), row.class).to_lowercase())
            .collect();
        assert_eq!(printed, linked);
    }
}
