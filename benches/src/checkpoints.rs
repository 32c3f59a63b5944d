//! Capture and restore for each language, beside starting afresh.

use criterion::BatchSize;
use difc_host::{Host, Policy, TestInstance};
use tokio::runtime::Runtime;

use crate::report::{Report, count, time};
use crate::{Result, guest, micro};

const GUESTS: [(&str, &str); 4] = [
    ("Rust", "counter"),
    ("C", "counter-c"),
    ("Python", "counter-python"),
    ("JavaScript", "counter-js"),
];

pub fn measure(report: &mut Report) -> Result<()> {
    let runtime = Runtime::new()?;
    let rows = GUESTS.map(|(language, name)| row(&runtime, language, name));
    let heads = [
        "Guest",
        "Bytes",
        "Capture",
        "Restore",
        "Restore + request",
        "New instance + request",
        "Request, live",
    ];
    report.table(
        "Checkpoints",
        &heads,
        rows.into_iter().collect::<Result<_>>()?,
    );
    Ok(())
}

fn row(runtime: &Runtime, language: &str, name: &str) -> Result<Vec<String>> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("policy.toml");
    let component = guest(name);
    std::fs::write(
        &file,
        format!("version = 1\n[domain.app]\ncomponent = {component:?}"),
    )?;
    let host = runtime.block_on(Host::start(Policy::load(file)?))?;

    let make = |sealed: Option<&[u8]>| runtime.block_on(TestInstance::new(&host, sealed)).unwrap();
    let ask = |instance: &mut TestInstance| runtime.block_on(instance.get("/count")).unwrap();
    let mut first = make(None);
    assert_eq!(ask(&mut first), "1");
    let sealed = first.capture()?;
    let used = || {
        let mut instance = make(Some(&sealed));
        assert_eq!(ask(&mut instance), "2");
        instance
    };
    let mut live = used();
    let id = |step: &str| format!("{name}-{step}");
    let seconds = [
        micro::seconds(&id("capture"), |b| {
            b.iter_batched_ref(
                used,
                |instance| instance.capture().unwrap(),
                BatchSize::PerIteration,
            );
        })?,
        micro::seconds(&id("restore"), |b| b.iter(|| make(Some(&sealed))))?,
        micro::seconds(&id("restore-and-ask"), |b| b.iter(used))?,
        micro::seconds(&id("start-and-ask"), |b| b.iter(|| ask(&mut make(None))))?,
        micro::seconds(&id("ask"), |b| b.iter(|| ask(&mut live)))?,
    ];
    let start = [language.to_owned(), count(sealed.len() as f64)];
    Ok(start.into_iter().chain(seconds.map(time)).collect())
}
