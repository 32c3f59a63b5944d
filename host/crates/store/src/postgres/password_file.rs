//! libpq's password file, whose lines are `host:port:database:user:password`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use difc_policy::PostgresServer;

/// The error says why the file gives no password. The server may need none.
pub(super) fn find(file: &Path, server: &PostgresServer) -> Result<Vec<u8>, String> {
    let unreadable = |cause| format!("cannot be read: {cause}");
    let metadata = file.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err("is not a plain file".to_owned());
    }
    if metadata.permissions().mode() & 0o077 != 0 {
        return Err("is ignored, since other users have access to it; `chmod 600` it".to_owned());
    }
    let wanted = [
        server.listed_as(),
        &server.port.to_string(),
        server.config.get_dbname().unwrap_or_default(),
        server.config.get_user().unwrap_or_default(),
    ];
    let text = std::fs::read(file).map_err(unreadable)?;
    (text.split(|byte| *byte == b'\n'))
        .filter(|line| !line.starts_with(b"#"))
        .find_map(|line| password_in(line.strip_suffix(b"\r").unwrap_or(line), &wanted))
        .ok_or_else(|| format!("has no line for `{}`", wanted.join(":")))
}

fn password_in(mut line: &[u8], wanted: &[&str; 4]) -> Option<Vec<u8>> {
    for value in wanted {
        let (text, rest) = first_field(line);
        if !line.starts_with(b"*:") && text != value.as_bytes() {
            return None;
        }
        line = rest?;
    }
    Some(first_field(line).0)
}

/// The field without its escapes, and what follows its `:`.
fn first_field(line: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let (mut field, mut bytes) = (Vec::new(), line.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b':' => return (field, Some(bytes.as_slice())),
            b'\\' => field.push(*bytes.next().unwrap_or(byte)),
            _ => field.push(*byte),
        }
    }
    (field, None)
}
