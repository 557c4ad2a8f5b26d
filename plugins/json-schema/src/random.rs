//! `jsonschema` seeds its hash tables through `getrandom`, which would import a JavaScript host.
//! A plugin has no randomness, so the seed is fixed; its time limit bounds any flood of collisions.

#[unsafe(no_mangle)]
unsafe extern "Rust" fn __getrandom_v03_custom(
    destination: *mut u8,
    length: usize,
) -> Result<(), getrandom::Error> {
    for place in 0..length {
        // SAFETY: `getrandom` passes a buffer of `length` bytes.
        unsafe {
            destination
                .add(place)
                .write((place as u8).wrapping_mul(157) ^ 0x5a)
        };
    }
    Ok(())
}
