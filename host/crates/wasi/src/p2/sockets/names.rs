//! `ip-name-lookup`. A name is data, so only one that a grant spells is looked up.

use std::net::{IpAddr, ToSocketAddrs};
use std::task::{Context, Poll, Waker, ready};

use difc_monitor::{LookUp, Object, Permit, Read, Status};
use difc_policy::SocketUrl;
use tokio::task::JoinHandle;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::{self, ResolveAddressStream};
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddress};
use wasmtime_wasi::p2::{DynPollable, Network, Pollable, SocketResult, subscribe};

use crate::Guest;
use crate::link::retyped;
use difc_resources::memory::Charge;

const MAX_NAME_BYTES: usize = 1024;
/// What a lookup is charged until it ends, so that they cannot pile up.
const LOOKUP_BYTES: usize = 64 << 10;

struct Lookup {
    name: String,
    /// None for an address that was spelt out.
    answer: Option<Object<difc_policy::Network>>,
    pending: Option<JoinHandle<Vec<IpAddr>>>,
    /// None if there were none.
    addresses: Option<std::vec::IntoIter<IpAddr>>,
}

impl ip_name_lookup::Host for Guest {
    fn resolve_addresses(
        &mut self,
        _: Resource<Network>,
        name: String,
    ) -> SocketResult<Resource<ResolveAddressStream>> {
        let lookup = match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) => Lookup {
                name,
                answer: None,
                pending: None,
                addresses: Some(vec![ip.to_canonical()].into_iter()),
            },
            Err(_) => {
                let name = Some(name).filter(|name| name.len() <= MAX_NAME_BYTES);
                let name = name
                    .and_then(|name| SocketUrl::spell(&name))
                    .ok_or(ErrorCode::InvalidArgument)?;
                let (permit, answer) = self.subject().look_up(&name).map_err(super::denied)?;
                // At once, since the charge returns when the answer comes.
                let _looked = self
                    .tracker
                    .access::<Status>(&answer, &name)
                    .map_err(super::denied)?;
                let charge = self
                    .memory
                    .charge(LOOKUP_BYTES)
                    .ok_or(ErrorCode::OutOfMemory)?;
                Lookup {
                    pending: Some(self.ask_resolver(permit, name.clone(), charge)),
                    name,
                    answer: Some(answer),
                    addresses: None,
                }
            }
        };
        Ok(retyped(&self.table.push(lookup)?))
    }
}

impl ip_name_lookup::HostResolveAddressStream for Guest {
    fn resolve_next_address(
        &mut self,
        this: Resource<ResolveAddressStream>,
    ) -> SocketResult<Option<IpAddress>> {
        let lookup = self.table.get_mut(&retyped::<Lookup>(&this))?;
        if let Some(answer) = &lookup.answer {
            let _looked = self
                .tracker
                .access::<Read>(answer, &lookup.name)
                .map_err(super::denied)?;
        }
        if lookup
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
        {
            return Err(ErrorCode::WouldBlock.into());
        }
        let address = lookup
            .addresses
            .as_mut()
            .ok_or(ErrorCode::NameUnresolvable)?
            .next();
        if let (Some(address), Some(_)) = (address, &lookup.answer) {
            self.resolved.add(&lookup.name, address);
        }
        Ok(address.map(Into::into))
    }

    fn subscribe(
        &mut self,
        this: Resource<ResolveAddressStream>,
    ) -> wasmtime::Result<Resource<DynPollable>> {
        let this = retyped::<Lookup>(&this);
        let lookup = self.table.get_mut(&this)?;
        if (lookup.answer.as_ref())
            .is_some_and(|answer| self.tracker.access::<Status>(answer, &lookup.name).is_err())
        {
            lookup.pending = None;
        }
        subscribe(&mut self.table, this)
    }

    fn drop(&mut self, this: Resource<ResolveAddressStream>) -> wasmtime::Result<()> {
        self.table.delete(retyped::<Lookup>(&this))?;
        Ok(())
    }
}

impl Guest {
    /// It goes on whatever the guest does next, until the activation's time is up.
    fn ask_resolver(
        &self,
        _: Permit<LookUp, String>,
        name: String,
        charge: Charge,
    ) -> JoinHandle<Vec<IpAddr>> {
        let (host, deadline) = (self.host.clone(), self.deadline);
        tokio::spawn(async move {
            let turn =
                tokio::time::timeout_at(deadline.into(), host.lookups.clone().acquire_owned());
            let Ok(turn) = turn.await else {
                return Vec::new();
            };
            let ask = move || {
                let _held = (turn, charge);
                let found = (name, 0).to_socket_addrs().into_iter().flatten();
                found.map(|address| address.ip().to_canonical()).collect()
            };
            tokio::task::spawn_blocking(ask).await.unwrap_or_default()
        })
    }
}

impl Lookup {
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        if let Some(pending) = &mut self.pending {
            let found = ready!(std::pin::Pin::new(pending).poll(context)).unwrap_or_default();
            self.addresses = (!found.is_empty()).then(|| found.into_iter());
            self.pending = None;
        }
        Poll::Ready(())
    }
}

#[async_trait::async_trait]
impl Pollable for Lookup {
    async fn ready(&mut self) {
        std::future::poll_fn(|context| self.poll(context)).await;
    }
}
