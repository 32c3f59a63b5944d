//! Which components need the engine that runs tasks. All others stay clear of it, and of its cost.

use difc_wasi::imports::classify;
use wasmparser::{Parser, Validator, WasmFeatures};

use crate::load::imports;

/// Whether a component imports WASI 0.3, or has any async function, stream or future.
pub(crate) fn is_needed_by(component: &[u8]) -> bool {
    let is_concurrent = |name| classify(name).is_ok_and(|interface| interface.is_concurrent());
    imports::names(component).into_iter().any(is_concurrent)
        || (!is_valid(component, WasmFeatures::all() - WasmFeatures::CM_ASYNC)
            && is_valid(component, WasmFeatures::all()))
}

/// It skips the functions' bodies, which are nearly all of the file.
fn is_valid(component: &[u8], features: WasmFeatures) -> bool {
    let mut validator = Validator::new_with_features(features);
    (Parser::new(0).parse_all(component))
        .all(|payload| payload.is_ok_and(|payload| validator.payload(&payload).is_ok()))
}
