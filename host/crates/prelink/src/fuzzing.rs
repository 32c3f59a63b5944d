//! A fuzz target for the linker.

use wasmparser::{Validator, WasmFeatures};

/// A valid component, in binary or as text, is still valid once it is linked.
pub fn libraries(input: &[u8]) -> bool {
    let is_valid = |bytes: &[u8]| {
        (Validator::new_with_features(WasmFeatures::all()).validate_all(bytes)).is_ok()
    };
    let Ok(original) = wat::parse_bytes(input) else {
        return false;
    };
    let linked = crate::prelink(&original);
    linked
        .inspect(|linked| assert!(is_valid(linked) || !is_valid(&original)))
        .is_some()
}
