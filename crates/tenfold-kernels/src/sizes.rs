//! Arithmetic on sizes that a bounds check or an allocation rests on. It never wraps, also in a release build.

/// Panics if the product is more than any slice could hold.
#[track_caller]
pub fn product(sizes: impl IntoIterator<Item = usize>) -> usize {
    let product = sizes.into_iter().fold(1, usize::saturating_mul);
    assert!(product <= isize::MAX as usize, "the sizes are too large");
    product
}

/// The strides of a row-major array.
pub fn dense_strides(shape: &[usize]) -> smallvec::SmallVec<[usize; 6]> {
    (0..shape.len())
        .map(|axis| product(shape[axis + 1..].iter().copied()))
        .collect()
}

/// How many elements a slice needs to hold an array with these sizes and strides.
pub fn reach(axes: impl IntoIterator<Item = (usize, usize)>) -> usize {
    let last = axes.into_iter().try_fold(0usize, |last, (size, stride)| {
        Some(last.saturating_add(size.checked_sub(1)?.saturating_mul(stride)))
    });
    last.map_or(0, |last| last.saturating_add(1))
}
