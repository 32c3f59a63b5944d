//! `wasi:sockets/ip-name-lookup`.

use std::task::Poll;

use difc_resources::sockets::Lookup;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::{self, ResolveAddressStream};
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddress};
use wasmtime_wasi::p2::{DynPollable, Network, Pollable, SocketResult, subscribe};

use super::{SocketsView, code};
use crate::link::retyped;

struct Addresses(Lookup);

type This = Resource<ResolveAddressStream>;

impl ip_name_lookup::Host for SocketsView<'_> {
    fn resolve_addresses(&mut self, _: Resource<Network>, name: String) -> SocketResult<This> {
        let lookup = Lookup::new(&mut self.context, &name).map_err(code)?;
        Ok(retyped(&self.table.push(Addresses(lookup))?))
    }
}

impl ip_name_lookup::HostResolveAddressStream for SocketsView<'_> {
    fn resolve_next_address(&mut self, this: This) -> SocketResult<Option<IpAddress>> {
        let Addresses(lookup) = self.table.get_mut(&retyped(&this))?;
        match lookup.next(self.context.resolved) {
            Poll::Ready(address) => Ok(address.map_err(code)?.map(Into::into)),
            Poll::Pending => Err(ErrorCode::WouldBlock.into()),
        }
    }

    fn subscribe(&mut self, this: This) -> wasmtime::Result<Resource<DynPollable>> {
        subscribe(self.table, retyped::<Addresses>(&this))
    }

    fn drop(&mut self, this: This) -> wasmtime::Result<()> {
        self.table.delete(retyped::<Addresses>(&this))?;
        Ok(())
    }
}

#[async_trait::async_trait]
impl Pollable for Addresses {
    async fn ready(&mut self) {
        self.0.ready().await;
    }
}
