//! Among many rules, nearly every look-up is a wait for main memory. Asked for early, the memory
//! comes while other work is done.

/// How many values to ask for together.
pub const PREFETCHED: usize = 32;

const CACHE_LINE: usize = 64;
/// The processor finds the rest of a longer value by itself.
const MAX_BYTES: usize = 1024;
const NEAREST_CACHE: i32 = 0;

/// Has the processor start to load `value`. It still waits to find the page, so ask for values that
/// lie far apart in one tight loop, where those waits overlap.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    let (start, length) = ((&raw const *value).cast::<u8>(), size_of_val(value));
    let last = length.min(MAX_BYTES).saturating_sub(align_of_val(value));
    for line in 0..=last.div_ceil(CACHE_LINE) {
        let offset = last.min(line * CACHE_LINE);
        branches::prefetch_read_data::<_, NEAREST_CACHE>(start.wrapping_add(offset));
    }
}
