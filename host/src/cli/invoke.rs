//! `difc-host run --invoke`.

use difc_audit::terminal::printable;
use difc_policy::Bindings;
use difc_runtime::{CommandExit, Export};
use serde_json::Value as Json;

use super::Var;
use crate::{Error, ErrorKind, Host, Label, Policy, Value};

/// Calls one export, as a command would run, and prints its result. `call` is `NAME(JSON, ...)`, or
/// `NAME` with one JSON object in `words`.
pub(super) async fn run(
    policy: Policy,
    call: &str,
    words: &[String],
    vars: &[Var],
) -> Result<CommandExit, Error> {
    let (policy, domain) = policy.for_one_call();
    let domain = domain.ok_or_else(|| Error::invalid("name the domain to run"))?;
    let (shown, values) = (
        policy.terminal_accepts(),
        policy.bind_vars(vars).map_err(Error::invalid)?,
    );
    let host = Host::builder(policy)
        .terminal(std::io::stderr(), std::io::stderr())
        .start()
        .await?;
    let called = async {
        let exports = host.deployment().exports_of(&domain)?;
        let (export, arguments) = parse(&exports, call, words)?;
        let call = host
            .call(&domain.name, &export.path)
            .label(vouched(&domain, &values))
            .accepts(shown);
        let call = vars
            .iter()
            .fold(call, |call, (name, value)| call.var(name, value));
        call.serialized(arguments).await
    };
    let result = called.await;
    host.shut_down().await;
    match result {
        Ok(Some(Value::Result(Ok(payload)))) => {
            print(payload.as_deref()).map(|()| CommandExit::Exited(0))
        }
        Ok(Some(Value::Result(Err(payload)))) => {
            let why = payload
                .as_deref()
                .map_or("the function has failed".to_owned(), text_of);
            difc_audit::terminal::say_now(&format!("error: {}", printable(&why)));
            Ok(CommandExit::Exited(1))
        }
        Ok(plain) => print(plain.as_ref()).map(|()| CommandExit::Exited(0)),
        // The terminal has been told.
        Err(error) if matches!(error.kind(), ErrorKind::Trapped | ErrorKind::TimedOut) => {
            Ok(CommandExit::Stopped)
        }
        Err(error) => Err(error),
    }
}

/// The operator's own arguments have the domain's integrity.
fn vouched(domain: &difc_policy::Domain, values: &Bindings) -> Label {
    Label::new(
        Default::default(),
        domain.own_label(values).integrity().clone(),
    )
}

fn parse<'a>(
    exports: &'a [Export],
    call: &str,
    words: &[String],
) -> Result<(&'a Export, Vec<Json>), Error> {
    let (name, listed) = call
        .trim()
        .strip_suffix(')')
        .and_then(|own| own.split_once('('))
        .unzip();
    let name = name.unwrap_or(call).trim();
    let is_it = |own: &&Export| {
        let short = own
            .interface
            .as_ref()
            .map(|interface| format!("{interface}#{}", own.tool.name));
        [Some(&own.path), short.as_ref(), Some(&own.tool.name)]
            .into_iter()
            .flatten()
            .any(|own| own == name)
    };
    let [export] = exports.iter().filter(is_it).collect::<Vec<_>>()[..] else {
        let all: String = exports
            .iter()
            .map(|own| {
                format!(
                    "\n  {}",
                    printable(&format!("{}: {}", own.path, own.signature))
                )
            })
            .collect();
        return Err(Error::invalid(format!(
            "`{name}` does not name one of the component's functions:{all}"
        )));
    };
    let not_json = |cause| format!("the arguments are not JSON: {cause}");
    let arguments = match (listed, words) {
        (Some(listed), []) => serde_json::from_str(&format!("[{listed}]")).map_err(not_json),
        (None, []) => export.signature.in_order(&Default::default()),
        (None, [object]) => (serde_json::from_str(object).map_err(not_json))
            .and_then(|own| export.signature.in_order(&own)),
        _ => Err("give the arguments either in brackets, or as one JSON object".to_owned()),
    };
    let unfit = |fault| {
        Error::invalid(format!(
            "cannot call `{name}`: {fault}; it is {}",
            export.signature
        ))
    };
    Ok((export, arguments.map_err(unfit)?))
}

fn print(value: Option<&Value>) -> Result<(), Error> {
    value.map_or(Ok(()), |value| super::print(&(text_of(value) + "\n")))
}

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => serde_json::to_string(other).unwrap_or_default(),
    }
}
