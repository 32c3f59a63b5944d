//! Running a command, of any version of WASI, to answer one request.

use difc_resources::http::{CgiRequest, ReplyTo};
use http::Request;
use wasmtime_wasi_http::WasiBody;

use crate::Guest;
use crate::process::Process;

pub async fn begin(
    guest: &mut Guest,
    request: Request<Option<WasiBody>>,
    reply_to: ReplyTo,
) -> wasmtime::Result<()> {
    let request = CgiRequest::new(&guest.tracker, request, reply_to).await;
    let request = request.map_err(wasmtime::Error::msg)?;
    guest.process = Some(Box::new(Process {
        arguments: vec![guest.subject().domain().name.clone()],
        variables: request.variables,
        stdin: request.stdin,
        reply: Some(request.stdout),
    }));
    Ok(())
}

/// The command has ended of its own accord. The error says what its reply lacks.
pub fn finish(guest: &Guest) -> Result<(), &'static str> {
    let reply = guest.process.as_ref().and_then(|own| own.reply.as_ref());
    reply.map_or(Ok(()), |reply| reply.finish())
}
