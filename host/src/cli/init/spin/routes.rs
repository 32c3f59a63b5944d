//! A manifest's triggers, as routes.

use std::collections::HashSet;

use difc_policy::{OWN_SEGMENT, route_fault};
use toml::Value;

use super::manifest::{Manifest, Trigger};

/// Each route's path, and the name of its component. `losses` is told of every other trigger.
pub(super) fn of(manifest: &Manifest, losses: &mut Vec<String>) -> Vec<(String, String)> {
    for kind in manifest.trigger.keys().filter(|kind| *kind != "http") {
        losses.push(format!("the `{kind}` triggers: this host has only HTTP's"));
    }
    let base = (manifest.application.get("trigger"))
        .and_then(|settings| settings.get("http")?.get("base")?.as_str());
    let (mut routes, mut shapes) = (Vec::new(), HashSet::new());
    // Of two routes that are the same, Spin keeps the later.
    for trigger in manifest.trigger.get("http").into_iter().flatten().rev() {
        let written = match &trigger.route {
            Some(Value::String(written)) => written,
            Some(private) if private.get("private") == Some(&Value::Boolean(true)) => continue,
            _ => {
                losses.push("an HTTP trigger: it has no `route`".to_owned());
                continue;
            }
        };
        let route = path(base.unwrap_or_default(), written).and_then(|path| {
            let component = component(trigger)?;
            match shapes.insert(shape(&path)) {
                true => Ok((path, component)),
                false => Err("a later route matches the same requests"),
            }
        });
        let mut lose = |what: &str| losses.push(format!("the route `{written}`: {what}"));
        match route {
            Ok(route) => routes.push(route),
            Err(why) => {
                lose(why);
                continue;
            }
        }
        let executor = trigger.rest.get("executor").and_then(Value::as_table);
        let keys = (trigger.rest.keys()).chain(executor.into_iter().flat_map(|own| own.keys()));
        for key in keys.filter(|key| !["id", "executor", "type"].contains(&key.as_str())) {
            lose(&format!("its `{key}`"));
        }
    }
    routes.reverse();
    routes
}

/// Whether Spin would run `component` as CGI.
pub(super) fn is_wagi(manifest: &Manifest, component: &str) -> bool {
    manifest.trigger.values().flatten().any(|trigger| {
        let executor = trigger.rest.get("executor");
        trigger.component.as_ref().and_then(Value::as_str) == Some(component)
            && executor.and_then(|own| own.get("type")?.as_str()) == Some("wagi")
    })
}

fn component(trigger: &Trigger) -> Result<String, &'static str> {
    // Middleware often checks a login, so the route must not go on without it.
    if ["dependencies", "components"]
        .iter()
        .any(|key| trigger.rest.contains_key(*key))
    {
        return Err("it has middleware, which this host does not run");
    }
    let name = trigger.component.as_ref().and_then(Value::as_str);
    name.map(str::to_owned)
        .ok_or("it has no `component`, and this host has no `static_response`")
}

fn path(base: &str, route: &str) -> Result<String, &'static str> {
    let segments = base.split('/').chain(route.split('/'));
    let mut path = String::new();
    for segment in segments.filter(|segment| !segment.is_empty()) {
        match segment.strip_prefix(':') {
            _ if path.is_empty() && segment == OWN_SEGMENT => {
                return Err("that path is the host's own");
            }
            _ if segment.contains(['{', '}']) => return Err("a path here cannot have braces"),
            Some(name) => path.extend(["/{", name, "}"]),
            None if segment == "*" => path.push_str("/..."),
            None => path.extend(["/", segment]),
        }
    }
    let path = if path.is_empty() {
        "/".to_owned()
    } else {
        path
    };
    route_fault(&path).map_or(Ok(path), Err)
}

/// The path without the names of its segments.
fn shape(path: &str) -> Vec<String> {
    let unnamed = |part: &str| if part.starts_with('{') { "{}" } else { part }.to_owned();
    path.split('/').map(unnamed).collect()
}
