//! `difc:host/endpoints`.

use difc_monitor::Endpoint;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi_http::p2::types::HostOutgoingRequest;

use super::wire::{WireError, WireLabel};
use crate::Guest;
use crate::functions::{Outcome, functions};
use crate::link::retyped;

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut endpoints = linker.instance(name)?;
    functions! { endpoints, WireError;
        "label-descriptor" => |guest, descriptor: Resource<Descriptor>, label: WireLabel| {
            let endpoint = endpoint(guest, &label, "a file or a folder")?;
            let descriptor = retyped::<difc_resources::files::Descriptor>(&descriptor);
            guest.table.get_mut(&descriptor)?.set_endpoint(endpoint);
            Ok(())
        }
        "label-request" => |guest, request: Resource<HostOutgoingRequest>, label: WireLabel| {
            let endpoint = endpoint(guest, &label, "a request")?;
            guest.http.endpoints.insert(request.rep(), endpoint);
            Ok(())
        }
    }
    Ok(())
}

fn endpoint(guest: &Guest, label: &WireLabel, what: &'static str) -> Outcome<Endpoint> {
    let subject = guest.subject();
    Ok(subject.endpoint(&label.parse(&subject)?, what)?)
}
