//! A TCP listener with a limit on its open connections.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use difc_error::Error;
use difc_runtime::Host;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::room::{Place, Room};
use crate::request::network_of;

const BACKLOG: u32 = 4096;
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub(super) struct Listener {
    socket: TcpListener,
    pub(super) address: SocketAddr,
    pub(super) room: Arc<Room>,
}

pub(super) fn bind(address: SocketAddr) -> Result<TcpSocket, Error> {
    let bind = || {
        let socket = match address {
            SocketAddr::V4(_) => TcpSocket::new_v4()?,
            SocketAddr::V6(_) => TcpSocket::new_v6()?,
        };
        socket.set_reuseaddr(true)?;
        socket.bind(address).map(|()| socket)
    };
    bind().map_err(|cause| cannot_listen(address, &cause))
}

impl Listener {
    pub(super) fn on(host: &Host, port: TcpSocket, max_connections: usize) -> Result<Self, Error> {
        let address = port.local_addr().map_err(Error::failed)?;
        let socket = (port.listen(BACKLOG)).map_err(|cause| cannot_listen(address, &cause))?;
        host.listens_on(address);
        Ok(Self {
            address,
            socket,
            room: Room::new(max_connections),
        })
    }

    /// The connection must wait for its place before it is served.
    pub(super) async fn accept(
        &self,
        host: &Host,
    ) -> (TcpStream, SocketAddr, impl Future<Output = Place> + use<>) {
        let mut was_failing = false;
        loop {
            match self.socket.accept().await {
                Ok((stream, peer)) => match self.room.enter(network_of(peer.ip().to_canonical())) {
                    Some(place) => return (stream, peer, place),
                    None => continue,
                },
                Err(_) if std::mem::replace(&mut was_failing, true) => {}
                Err(cause) => host
                    .deployment()
                    .audit
                    .terminal()
                    .warn(&format!("cannot accept a connection: {cause}")),
            }
            tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
        }
    }
}

fn cannot_listen(address: SocketAddr, cause: &std::io::Error) -> Error {
    Error::failed(match cause.kind() {
        std::io::ErrorKind::AddrInUse => format!(
            "cannot listen on {address}: the port is in use; stop the other program, or choose another port"
        ),
        _ => format!("cannot listen on {address}: {cause}"),
    })
}
