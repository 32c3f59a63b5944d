//! `wasi:config/store` and Spin's `variables`: the domain's `config`.

use wasmtime::component::{ComponentType, Linker, Lower};
use wasmtime::{Result, StoreContextMut};

use crate::Guest;
use crate::link::{function, held};

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(
    dead_code,
    reason = "the interface has these errors, but a policy's table cannot fail"
)]
enum ConfigError {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(
    dead_code,
    reason = "any name can be looked up, and a policy's table cannot fail"
)]
enum VariableError {
    #[component(name = "invalid-name")]
    InvalidName(String),
    #[component(name = "undefined")]
    Undefined(String),
    #[component(name = "provider")]
    Provider(String),
    #[component(name = "other")]
    Other(String),
}

pub(crate) fn link_variables_2(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut variables = linker.instance(name)?;
    function!(variables, "get", |guest, key: String| variable(guest, key))
}

pub(crate) fn link_variables_3(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut variables = linker.instance(name)?;
    held!(variables, "get", async |guest, key: String| variable(
        guest, key
    ))
}

pub(crate) fn link(linker: &mut Linker<Guest>, name: &str) -> Result<()> {
    let mut store = linker.instance(name)?;
    store.func_wrap(
        "get",
        |guest: StoreContextMut<'_, Guest>, (key,): (String,)| {
            Ok((Ok::<_, ConfigError>(value_of(guest.data(), &key)),))
        },
    )?;
    store.func_wrap("get-all", |guest: StoreContextMut<'_, Guest>, (): ()| {
        Ok((Ok::<_, ConfigError>(
            guest.data().subject().domain().config.clone(),
        ),))
    })
}

fn variable(guest: &Guest, key: String) -> Result<String, VariableError> {
    value_of(guest, &key).ok_or(VariableError::Undefined(key))
}

fn value_of(guest: &Guest, key: &str) -> Option<String> {
    let subject = guest.subject();
    let found = subject.domain().config.iter().find(|(name, _)| name == key);
    found.map(|(_, value)| value.clone())
}
