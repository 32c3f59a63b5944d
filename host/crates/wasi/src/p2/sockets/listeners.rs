//! The sockets that commands listen on. The host opens them at its start and keeps them, so whether
//! a port is open never depends on a guest.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use difc_error::Error;
use difc_monitor::{Listen, Permit};
use difc_policy::{Policy, SocketUrl, Transport};
use parking_lot::Mutex;
use tokio::net::{TcpListener, UdpSocket};

use super::OwnAddresses;

#[derive(Default)]
pub(crate) struct Listeners {
    tcp: Open<TcpListener>,
    udp: Open<UdpSocket>,
}

type Open<T> = Mutex<HashMap<SocketAddr, Arc<T>>>;

impl Listeners {
    pub(crate) fn open(&self, policy: &Policy, own: &OwnAddresses) -> Result<(), Error> {
        for network in policy.commands().flat_map(|domain| &domain.networks) {
            for &(transport, address) in &network.listen {
                let opened = match transport {
                    Transport::Tcp => once(&self.tcp, address, || {
                        let listener = std::net::TcpListener::bind(address)?;
                        listener.set_nonblocking(true)?;
                        TcpListener::from_std(listener)
                    }),
                    Transport::Udp => once(&self.udp, address, || bind_udp(address)),
                };
                let url = SocketUrl::of(transport, address);
                opened.map_err(|cause| {
                    Error::failed(format!(
                        "cannot listen on {url} for {}: {cause}",
                        network.site
                    ))
                })?;
                let mut own = own.write();
                if !own.contains(&address) {
                    own.push(address);
                }
            }
        }
        Ok(())
    }

    pub(crate) fn close_all_but(&self, policy: &Policy) {
        let wanted: Vec<_> = policy
            .commands()
            .flat_map(|domain| &domain.networks)
            .flat_map(|network| &network.listen)
            .collect();
        self.tcp
            .lock()
            .retain(|address, _| wanted.contains(&&(Transport::Tcp, *address)));
        self.udp
            .lock()
            .retain(|address, _| wanted.contains(&&(Transport::Udp, *address)));
    }

    pub(super) fn tcp(&self, permit: Permit<Listen, SocketAddr>) -> Option<Arc<TcpListener>> {
        self.tcp.lock().get(permit.target()).cloned()
    }

    pub(super) fn udp(&self, permit: Permit<Listen, SocketAddr>) -> Option<Arc<UdpSocket>> {
        self.udp.lock().get(permit.target()).cloned()
    }
}

pub(super) fn bind_udp(address: SocketAddr) -> io::Result<UdpSocket> {
    let socket = std::net::UdpSocket::bind(address)?;
    socket.set_nonblocking(true)?;
    UdpSocket::from_std(socket)
}

fn once<T>(
    open: &Open<T>,
    address: SocketAddr,
    bind: impl FnOnce() -> io::Result<T>,
) -> io::Result<()> {
    if let std::collections::hash_map::Entry::Vacant(place) = open.lock().entry(address) {
        place.insert(Arc::new(bind()?));
    }
    Ok(())
}
