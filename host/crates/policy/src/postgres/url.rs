//! Splits a `postgres://` URL into parameters. It is libpq's syntax, which is not quite a URL's:
//! it may list several hosts, or none.

use percent_encoding::percent_decode_str;

/// Each parameter's name and value. A later one replaces an earlier one of its name.
pub(super) fn split(url: &str) -> Result<Vec<(String, String)>, String> {
    let rest = (url.strip_prefix("postgres://"))
        .or_else(|| url.strip_prefix("postgresql://"))
        .ok_or("it must start with `postgres://`")?;
    // Generated passwords often have a bare `/` or `?`.
    let is_login = |(login, _): &(&str, &str)| !(login.contains('/') && login.contains('?'));
    let (login, rest) = rest.split_once('@').filter(is_login).unwrap_or(("", rest));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
    let servers = servers.split(',').map(host_and_port);
    let (hosts, ports): (Vec<_>, Vec<_>) = servers.collect::<Result<_, _>>()?;
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let mut pairs = vec![
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    pairs.retain(|(_, value)| !value.is_empty());
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(match pair.split_once('=') {
            None => return Err("a parameter after its `?` has no `=`".to_owned()),
            Some(("ssl", "true") | ("requiressl", "1")) => ("sslmode", "require"),
            Some(("requiressl", "0")) => ("sslmode", "prefer"),
            Some(pair) => pair,
        });
    }
    (pairs.into_iter())
        .map(|(name, value)| Ok((decode(name)?, decode(value)?)))
        .collect()
}

fn host_and_port(server: &str) -> Result<(&str, &str), &'static str> {
    let Some(bracketed) = server.strip_prefix('[') else {
        return Ok(server.split_once(':').unwrap_or((server, "")));
    };
    (bracketed.split_once("]:"))
        .or_else(|| Some((bracketed.strip_suffix(']')?, "")))
        .ok_or("an IPv6 address must be written `[ADDRESS]` or `[ADDRESS]:PORT`")
}

fn decode(text: &str) -> Result<String, String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(text) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err("it has a `%` escape that is not text; write a `%` itself as `%25`".to_owned()),
    }
}
