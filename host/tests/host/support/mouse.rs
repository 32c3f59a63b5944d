//! Chromium's mouse, moved through DevTools itself. Chromium never confirms an event that meets a
//! frame as it changes its document, and chromedriver would wait for that for ever.

use std::io::Read;
use std::time::Duration;

use serde_json::json;

use super::{ANONYMOUS, Connection};

const CONFIRMED_WITHIN: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(60);
const WEBSOCKET: &str = "host: localhost\r\nconnection: upgrade\r\nupgrade: websocket\r\n\
    sec-websocket-version: 13\r\nsec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";

pub(super) struct Mouse(Connection);

impl Mouse {
    pub(super) fn of(devtools: &str, tab: &str) -> Self {
        let mut socket = Connection::open(devtools);
        socket.send(
            ANONYMOUS,
            "GET",
            &format!("/devtools/page/{tab}"),
            WEBSOCKET,
        );
        assert_eq!(socket.response().status, 101);
        (socket.0.get_ref().set_read_timeout(Some(CONFIRMED_WITHIN))).unwrap();
        Self(socket)
    }

    /// `button` has WebDriver's number.
    pub(super) fn press(mut self, button: u8, times: usize) {
        self.dispatch("mouseMoved", 100, "none", 0);
        self.dispatch("mouseMoved", 120, "none", 0);
        std::thread::sleep(PAUSE);
        let button = ["left", "middle"][usize::from(button)];
        for count in 1..=times {
            self.dispatch("mousePressed", 120, button, count);
            self.dispatch("mouseReleased", 120, button, count);
            std::thread::sleep(PAUSE);
        }
    }

    fn dispatch(&mut self, kind: &str, x: u32, button: &str, count: usize) {
        let event =
            json!({ "type": kind, "x": x, "y": 120, "button": button, "clickCount": count });
        let command = json!({ "id": 1, "method": "Input.dispatchMouseEvent", "params": event });
        let text = format!("{command:<200}", command = command.to_string());
        // One text frame of 200 bytes, under a mask of zeroes.
        let head = [0x81, 0x80 | 126, 0, 200, 0, 0, 0, 0];
        self.0.send_raw([&head, text.as_bytes()].concat());
        let _ = self.0.0.read(&mut [0; 4096]);
    }
}
