//! The fuzz targets still pass on their seeds, and those still reach past the first check.

use difc_host::fuzzing;

use crate::support::*;

#[test]
fn each_fuzz_target_takes_its_seeds_and_refuses_noise() {
    let targets = [
        ("archives", fuzzing::archives as fn(&[u8]) -> bool),
        ("cgi", fuzzing::cgi),
        ("checkpoints", fuzzing::checkpoints),
        ("cookies", fuzzing::cookies),
        ("forms", fuzzing::forms),
        ("libraries", fuzzing::libraries),
        ("links", fuzzing::links),
        ("migrations", fuzzing::migrations),
        ("pages", fuzzing::pages),
        ("placeholders", fuzzing::placeholders),
        ("policy", fuzzing::policy),
        ("routes", fuzzing::routes),
        ("statements", fuzzing::statements),
    ];
    for (name, target) in targets {
        let seeds = repository().join("fuzz/seeds").join(name).read_dir();
        for seed in seeds.unwrap().map(|entry| entry.unwrap().path()) {
            assert!(target(&std::fs::read(&seed).unwrap()), "{seed:?}");
        }
        assert!(!target(b"noise"), "{name}");
    }
}
