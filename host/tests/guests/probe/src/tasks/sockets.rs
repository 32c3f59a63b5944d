//! `tcp ...`, `udp ...` and `look-up`.

use std::cell::RefCell;
use std::net::SocketAddrV4;
use std::rc::Rc;

use wasip3::sockets::ip_name_lookup::resolve_addresses;
use wasip3::sockets::types::IpAddressFamily::Ipv4;
use wasip3::sockets::types::{IpAddress, IpSocketAddress, Ipv4SocketAddress, TcpSocket, UdpSocket};
use wasip3::wit_bindgen::{StreamReader, StreamWriter};
use wasip3::wit_stream;

use super::{name, read_chunk, take, write};
use crate::{Outcome, number, text, unknown};

thread_local! {
    static SENDING: RefCell<Option<StreamWriter<u8>>> = const { RefCell::new(None) };
    static RECEIVING: RefCell<Option<StreamReader<u8>>> = const { RefCell::new(None) };
    static CLIENTS: RefCell<Option<StreamReader<TcpSocket>>> = const { RefCell::new(None) };
    static DATAGRAMS: RefCell<Option<Rc<UdpSocket>>> = const { RefCell::new(None) };
}

pub async fn run(words: &[&str]) -> Outcome {
    let datagrams = || DATAGRAMS.with_borrow(Clone::clone).ok_or("not bound");
    match *words {
        ["tcp", "connect", to] => {
            let socket = TcpSocket::create(Ipv4).map_err(name)?;
            socket.connect(address(to)).await.map_err(name)?;
            hold(&socket);
        }
        ["tcp", "listen", at] => {
            let socket = TcpSocket::create(Ipv4).map_err(name)?;
            let clients = socket.bind(address(at)).and_then(|()| socket.listen());
            CLIENTS.set(Some(clients.map_err(name)?));
        }
        ["tcp", "accept"] => hold(&take(&CLIENTS)?.next().await.ok_or("closed")?),
        ["tcp", "send", word] => {
            let mut stream = take(&SENDING)?;
            let written = write(&mut stream, word).await;
            SENDING.set(Some(stream));
            return written;
        }
        ["tcp", "flood"] => drop(take(&SENDING)?.write_all(vec![b'x'; 32 << 20]).await),
        ["tcp", "finish"] => SENDING.set(None),
        ["tcp", "receive"] => {
            let mut stream = take(&RECEIVING)?;
            let chunk = read_chunk(&mut stream).await.ok_or("closed")?;
            RECEIVING.set(Some(stream));
            return Ok(text(chunk));
        }
        ["udp", "bind", at] => {
            let socket = UdpSocket::create(Ipv4).map_err(name)?;
            socket.bind(address(at)).map_err(name)?;
            DATAGRAMS.set(Some(socket.into()));
        }
        ["udp", "connect", to] => {
            let socket = UdpSocket::create(Ipv4).map_err(name)?;
            socket.connect(address(to)).map_err(name)?;
            if let IpSocketAddress::Ipv4(own) = socket.get_local_address().map_err(name)? {
                return Ok(Some(format!("{:?}", own.address)));
            }
        }
        ["udp", "send", to, word] => {
            (datagrams()?.send(word.into(), Some(address(to))).await).map_err(name)?;
        }
        ["udp", "receive"] => return Ok(text(datagrams()?.receive().await.map_err(name)?.0)),
        ["look-up", host] => {
            let found = resolve_addresses(host.into()).await.map_err(name)?;
            return Ok(found.into_iter().find_map(|ip| match ip {
                IpAddress::Ipv4(octets) => {
                    Some(std::net::Ipv4Addr::from(<[u8; 4]>::from(octets)).to_string())
                }
                IpAddress::Ipv6(_) => None,
            }));
        }
        _ => unknown(words),
    }
    Ok(None)
}

/// The streams outlast the socket's own handle.
fn hold(socket: &TcpSocket) {
    let (writer, reader) = wit_stream::new();
    drop(socket.send(reader));
    SENDING.set(Some(writer));
    RECEIVING.set(Some(socket.receive().0));
}

fn address(text: &str) -> IpSocketAddress {
    let at: SocketAddrV4 = number(text);
    let (port, address) = (at.port(), at.ip().octets().into());
    IpSocketAddress::Ipv4(Ipv4SocketAddress { port, address })
}
