#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    difc_host::fuzzing::libraries(input);
});
