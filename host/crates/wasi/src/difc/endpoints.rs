//! `difc:host/endpoints`.

use difc_monitor::Endpoint;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi_http::p2::types::HostOutgoingRequest;

use super::fallible;
use super::wire::{Outcome, WireLabel};
use crate::Guest;

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> wasmtime::Result<()> {
    let mut endpoints = linker.instance(name)?;
    fallible!(
        endpoints,
        "label-descriptor",
        |guest, descriptor: Resource<Descriptor>, label: WireLabel| {
            let endpoint = guest.endpoint(&label, "a file or a folder")?;
            Ok(guest.label_descriptor(&descriptor, endpoint)?)
        }
    )?;
    fallible!(
        endpoints,
        "label-request",
        |guest, request: Resource<HostOutgoingRequest>, label: WireLabel| {
            let endpoint = guest.endpoint(&label, "a request")?;
            guest.http.endpoints.insert(request.rep(), endpoint);
            Ok(())
        }
    )
}

impl Guest {
    pub(super) fn endpoint(&self, label: &WireLabel, what: &'static str) -> Outcome<Endpoint> {
        let subject = self.subject();
        Ok(subject.endpoint(&label.parse(&subject)?, what)?)
    }
}
