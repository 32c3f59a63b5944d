use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};

use super::standard_3;
use crate::support::*;

fn granting(network: &str, domain: &str) -> Site {
    let site = Site::new(&format!(
        "{PREAMBLE}[[route]]\npath = '/...'\ndomain = 'app'\n[network.raw]\n{network}\n\
         [mount.salaries]\nhost = 'salaries'\nguest = '/salaries'\nsecrecy = ['payroll']\n\
         [domain.app]\ncomponent = 'tasks.wasm'\nclearance = ['payroll']\nmounts = ['salaries']\n\
         networks = ['raw']\n{domain}"
    ));
    site.write("salaries/ceo", SALARY);
    site
}

fn hear(mut stream: TcpStream) -> Result<String, ErrorKind> {
    let mut heard = String::new();
    (stream.read_to_string(&mut heard).map(|_| heard)).map_err(|error| error.kind())
}

#[test]
fn a_connection_carries_both_ways_until_a_rise_resets_it() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let at = listener.local_addr().unwrap();
    let server = granting(&format!("urls = ['tcp://{at}']"), "").serve();
    for (look, sent, heard) in [
        ("say two", "ok", Ok("two".to_owned())),
        (READ_SALARY, "!closed", Err(ErrorKind::ConnectionReset)),
    ] {
        let script = format!("tcp connect {at}; tcp receive; {look}; tcp send $; tcp finish");
        let mut client = server.connect();
        client.send_script(HANNAH, "/", &script);
        let mut peer = listener.accept().unwrap().0;
        peer.write_all(b"one").unwrap();
        let lines = client.response().lines();
        assert_eq!((&*lines[1], &*lines[3]), ("one", sent));
        assert_eq!(hear(peer), heard);
    }
}

#[test]
fn a_send_to_a_peer_that_does_not_read_can_be_cancelled() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let at = listener.local_addr().unwrap();
    let server = granting(&format!("urls = ['tcp://{at}']"), "").serve();
    let script = format!("tcp connect {at}; start [tcp flood]; sleep 500; cancel; say free");
    assert_eq!(server.script(BOB, "/", &script)[4], "free");
}

#[test]
fn an_address_or_a_name_that_is_not_granted_is_refused() {
    let (server, _) = standard_3(&[]);
    let at = free_address();
    let script = format!(
        "tcp connect {at}; udp bind 0.0.0.0:0; udp send {at} x; look-up localhost; tcp listen {at}"
    );
    let denied = "!access-denied";
    assert_eq!(
        server.script(BOB, "/public", &script),
        [denied, "ok", denied, denied, denied]
    );
    let server = granting(&format!("urls = ['tcp://localhost:{}']", at.port()), "").serve();
    assert_eq!(server.script(BOB, "/", "look-up localhost"), ["127.0.0.1"]);
}

#[test]
fn a_receive_that_began_before_the_send_gets_the_answer() {
    let peer = UdpSocket::bind("127.0.0.1:0").unwrap();
    let at = peer.local_addr().unwrap();
    let server = granting(&format!("urls = ['udp://{at}']"), "").serve();
    let mut client = server.connect();
    let script = format!(
        "udp bind 0.0.0.0:0; start [udp receive]; udp send {at} ping; join; {READ_SALARY}; udp send {at} $"
    );
    client.send_script(HANNAH, "/", &script);
    let mut bytes = [0; 16];
    let (length, from) = peer.recv_from(&mut bytes).unwrap();
    assert_eq!(&bytes[..length], b"ping");
    peer.send_to(b"pong", from).unwrap();
    assert_eq!(
        client.response().lines()[3..],
        ["pong", SALARY, "!access-denied"]
    );
}

#[test]
fn a_command_listens_and_answers_what_the_network_accepts() {
    for (accepts, answer) in [
        ("accepts = ['payroll']", Ok(SALARY.to_owned())),
        ("", Err(ErrorKind::ConnectionReset)),
    ] {
        let at = free_address();
        let script = format!(
            "tcp listen {at}; tcp accept; tcp receive; {READ_SALARY}; tcp send $; tcp finish"
        );
        let site = granting(
            &format!("listen = ['tcp://{at}']\n{accepts}"),
            &format!("start = true\nenv.SCRIPT = '{script}'"),
        );
        site.edit(
            "policy.toml",
            "[[route]]\npath = '/...'\ndomain = 'app'\n",
            "",
        );
        let _server = site.serve();
        let mut client = TcpStream::connect(at).unwrap();
        client.write_all(b"?").unwrap();
        assert_eq!(hear(client), answer);
    }
}

#[test]
fn a_made_up_local_address_is_one_that_a_machine_could_have() {
    let (server, _) = standard_3(&[]);
    let script = format!(
        "udp bind 192.0.2.1:0; udp bind 127.0.0.1:0; udp connect {}",
        free_address()
    );
    assert_eq!(
        server.script(BOB, "/public", &script),
        ["!address-not-bindable", "ok", "(127, 0, 0, 1)"]
    );
}
