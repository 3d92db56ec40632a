//! Converts runs of `f16`. On x86 the `half` crate would look for the instruction again for every few numbers.

use half::f16;
use half::slice::HalfFloatSliceExt;

/// The slices are of one length.
pub fn widen(halves: &[f16], floats: &mut [f32]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("f16c") {
        // SAFETY: the processor has the instructions.
        return unsafe { x86::widen(halves, floats) };
    }
    halves.convert_to_f32_slice(floats);
}

/// The slices are of one length.
pub fn narrow(floats: &[f32], halves: &mut [f16]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("f16c") {
        // SAFETY: the processor has the instructions.
        return unsafe { x86::narrow(floats, halves) };
    }
    halves.convert_from_f32_slice(floats);
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};

    use bytemuck::cast;

    use super::{HalfFloatSliceExt, f16};

    const LANES: usize = 8;

    /// # Safety
    /// The processor must have this feature.
    #[target_feature(enable = "f16c")]
    pub fn widen(halves: &[f16], floats: &mut [f32]) {
        let (sources, last_halves) = halves.as_chunks::<LANES>();
        let (targets, last_floats) = floats.as_chunks_mut::<LANES>();
        for (target, &source) in targets.iter_mut().zip(sources) {
            *target = cast(_mm256_cvtph_ps(cast(source)));
        }
        last_halves.convert_to_f32_slice(last_floats);
    }

    /// # Safety
    /// The processor must have this feature.
    #[target_feature(enable = "f16c")]
    pub fn narrow(floats: &[f32], halves: &mut [f16]) {
        let (sources, last_floats) = floats.as_chunks::<LANES>();
        let (targets, last_halves) = halves.as_chunks_mut::<LANES>();
        for (target, &source) in targets.iter_mut().zip(sources) {
            *target = cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(source)));
        }
        last_halves.convert_from_f32_slice(last_floats);
    }
}
