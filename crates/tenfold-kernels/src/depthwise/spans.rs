//! The innermost loops: a *span* of neighbouring outputs is summed in registers, one vector of channels after another.
//!
//! A dilated window is a dense one over every nth pixel, so the outputs of a span lie that far apart too.

use std::ops::Range;

use smallvec::SmallVec;

use super::Depthwise;
use crate::Axis;
use crate::chain::Fused;
use crate::encoding::Quantizer;
use crate::simd::{MAX_LANES, Vector, for_each_vector, inlined};

/// The outputs of a span.
pub fn span_for(across: &Axis) -> usize {
    let width = across.output.div_ceil(across.dilation);
    if across.stride > 4 {
        1
    } else if width.next_multiple_of(7) < width.next_multiple_of(8) {
        7
    } else {
        8
    }
}

/// The inputs that this many outputs of a span read.
pub fn extent(axis: &Axis, outputs: usize) -> usize {
    (outputs - 1) * axis.stride + axis.kernel
}

/// One span at an edge, or any number that are whole and read no padding.
pub struct Run {
    pub first: usize,
    pub outputs: usize,
    /// Those of its first span's inputs that lie in the image.
    pub inside: Range<usize>,
}

/// Covers some outputs of a row.
pub fn runs(across: &Axis, outputs: Range<usize>, span: usize) -> SmallVec<[Run; 4]> {
    let mut runs = SmallVec::<[Run; 4]>::new();
    let whole = 0..extent(across, span);
    for phase in outputs.clone().take(across.dilation) {
        for first in (phase..outputs.end).step_by(span * across.dilation) {
            let count = (outputs.end - first).div_ceil(across.dilation).min(span);
            let kernel = extent(across, count);
            let inside = Axis { kernel, ..*across }.taps_inside(first);
            match runs.last_mut() {
                Some(last) if first > phase && last.inside == whole && inside == whole => {
                    last.outputs += count
                }
                _ => runs.push(Run {
                    first,
                    outputs: count,
                    inside,
                }),
            }
        }
    }
    runs
}

/// Where the sums of a run come from, and where they go.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    /// The pixels that the first span reads, for each row of taps that lies in the image. They are moved along.
    pub pixels: *mut *const f32,
    /// The first tap of each such row.
    pub first_taps: &'a [usize],
    /// The floats between the pixels of a line.
    pub step: usize,
    pub outputs: usize,
    pub target: *mut u8,
    pub fused: Fused,
    /// Absent if the target takes floats.
    pub quantizer: Option<Quantizer>,
}

/// Narrower vectors are filled by a product's groups.
pub const LEAST_GROUPED_LANES: usize = 8;

/// How a lane finds a member of its group: it is the only one,
const ALONE: u8 = 0;
/// by a shuffle,
const SHUFFLED: u8 = 1;
/// or as all lanes do, since the group is the whole vector.
const SPLAT: u8 = 2;

/// Common widths get a kernel of their own. A wider window is summed a few taps at a time.
pub fn kernel<V: Vector>(
    across: &Axis,
    span: usize,
    members: usize,
) -> unsafe fn(&Depthwise, &Block<'_>) {
    macro_rules! by_span {
        ($taps:literal, $stride:literal, $is_wider:literal, $member:ident) => {
            match span {
                7 => multiply::<V, 7, $taps, $stride, $is_wider, $member>,
                _ => multiply::<V, 8, $taps, $stride, $is_wider, $member>,
            }
        };
    }
    if const { V::LANES >= LEAST_GROUPED_LANES } && members > 1 {
        return match (across.kernel, across.stride, members == V::LANES) {
            (3, 1, true) => by_span!(3, 1, false, SPLAT),
            (3, 2, true) => by_span!(3, 2, false, SPLAT),
            (_, _, true) => panic!("the window does not suit such groups"),
            _ if span == 1 => multiply::<V, 1, 1, 0, true, SHUFFLED>,
            (3, 1, false) => by_span!(3, 1, false, SHUFFLED),
            (3, 2, false) => by_span!(3, 2, false, SHUFFLED),
            _ => by_span!(1, 0, true, SHUFFLED),
        };
    }
    assert_eq!(members, 1, "the vectors do not suit groups");
    match (across.kernel, across.stride) {
        _ if span == 1 => multiply::<V, 1, 1, 0, true, ALONE>,
        (3, 1) => by_span!(3, 1, false, ALONE),
        (5, 1) => by_span!(5, 1, false, ALONE),
        (7, 1) => by_span!(7, 1, false, ALONE),
        (3, 2) => by_span!(3, 2, false, ALONE),
        (6.., 1) => by_span!(5, 1, true, ALONE),
        (5.., 2) => by_span!(5, 2, true, ALONE),
        _ => by_span!(1, 0, true, ALONE),
    }
}

/// Keeps `TAPS` weights in registers, and loads each of their inputs once. A `STRIDE` of 0 stands for any.
///
/// # Safety
/// The window must be `TAPS` wide unless it `IS_WIDER`. The block's pixels must be readable for all channels of its
/// spans, its weights must have all of its rows, and its target and its fused operands must be valid for its outputs.
#[allow(
    clippy::needless_range_loop,
    reason = "the indices are constants once the loops are unrolled"
)]
unsafe fn multiply<
    V: Vector,
    const SPAN: usize,
    const TAPS: usize,
    const STRIDE: usize,
    const IS_WIDER: bool,
    const MEMBER: u8,
>(
    depthwise: &Depthwise,
    block: &Block<'_>,
) {
    let across = depthwise.axes[3];
    let weights = depthwise.weights.buffer.floats().as_ptr();
    let (channels, all_taps) = (depthwise.weights.channels, depthwise.weights.taps);
    let Block {
        pixels,
        first_taps,
        step,
        outputs,
        target,
        fused,
        quantizer,
    } = *block;
    let bias = fused
        .bias
        .unwrap_or(depthwise.weights.zeros.floats().as_ptr());
    let output_step = across.dilation * channels;
    // SAFETY: the caller vouches for the block, and only its outputs are written.
    V::enable(inlined!(move || unsafe {
        let stride = if STRIDE == 0 { across.stride } else { STRIDE };
        let width = if IS_WIDER { across.kernel } else { TAPS };
        let pitch = (SPAN - 1) * stride + width;
        let members = if MEMBER == ALONE {
            1
        } else {
            depthwise.weights.members
        };
        let firsts = std::array::from_fn::<_, MAX_LANES, _>(|lane| {
            f32::from_bits((lane & !(members - 1)) as u32)
        });
        let firsts = V::read(&firsts);
        for x in (0..outputs).step_by(SPAN) {
            let count = outputs - x;
            let is_plain = count >= SPAN && fused.residual.is_none() && quantizer.is_none();
            for_each_vector::<V>(
                channels,
                inlined!(|channel, lanes| {
                    let load = inlined!(|start: *const f32| match lanes == V::LANES {
                        true => V::load(start.add(channel)),
                        false => V::load_first(start.add(channel), lanes),
                    });
                    let mut sums = [load(bias); SPAN];
                    let weights = weights.add(channel * members * all_taps);
                    for (row, first_tap) in first_taps.iter().enumerate() {
                        let line = pixels.add(row * pitch);
                        for member in 0..members {
                            let indices = firsts.map_bits(|first| first + member as u32);
                            let input = inlined!(|at: usize| match MEMBER {
                                ALONE => load(*line.add(at)),
                                SHUFFLED => load(*line.add(at)).shuffled(indices),
                                _ => V::splat(*(*line.add(at)).add(channel + member)),
                            });
                            let taps = weights.add((member * all_taps + first_tap) * V::LANES);
                            add_row::<V, SPAN, TAPS, STRIDE>(
                                &mut sums,
                                taps,
                                [width, stride],
                                input,
                            );
                        }
                    }

                    let first = x * output_step + channel;
                    if is_plain {
                        if let Some([low, high]) = fused.clamp {
                            for sum in &mut sums {
                                *sum = sum.at_least(V::splat(low)).at_most(V::splat(high));
                            }
                        }
                        for pixel in 0..SPAN {
                            sums[pixel].store_first(
                                target.cast::<f32>().add(first + pixel * output_step),
                                lanes,
                            );
                        }
                        return;
                    }
                    if let Some(quantizer) =
                        quantizer.filter(|_| count >= SPAN && fused.residual.is_none())
                    {
                        let inverse = V::splat(quantizer.inverse);
                        for pixel in 0..SPAN {
                            quantizer.store(
                                sums[pixel] * inverse,
                                target.add(first + pixel * output_step),
                                lanes,
                            );
                        }
                        return;
                    }
                    // A quantizer's bounds hold the clamp.
                    let fused = Fused {
                        clamp: fused.clamp.filter(|_| quantizer.is_none()),
                        ..fused
                    };
                    for pixel in 0..SPAN {
                        if pixel < count {
                            let sum = fused.finish(
                                sums[pixel],
                                [(x + pixel) * across.dilation, channel],
                                lanes,
                            );
                            let at = first + pixel * output_step;
                            match quantizer {
                                Some(quantizer) => quantizer.store(
                                    sum * V::splat(quantizer.inverse),
                                    target.add(at),
                                    lanes,
                                ),
                                None => sum.store_first(target.cast::<f32>().add(at), lanes),
                            }
                        }
                    }
                }),
            );
            for entry in 0..if count > SPAN {
                first_taps.len() * pitch
            } else {
                0
            } {
                *pixels.add(entry) =
                    (*pixels.add(entry)).add(SPAN * stride * across.dilation * step);
            }
        }
    }));
}

/// Adds a row of `width` taps to the sums.
///
/// # Safety
/// `taps` must be readable for so many vectors.
#[inline(always)]
unsafe fn add_row<V: Vector, const SPAN: usize, const TAPS: usize, const STRIDE: usize>(
    sums: &mut [V; SPAN],
    taps: *const f32,
    [width, stride]: [usize; 2],
    input: impl Fn(usize) -> V,
) {
    let mut tap = 0;
    // SAFETY: the caller vouches for the taps.
    unsafe {
        while TAPS > 1 && tap + TAPS <= width {
            slide::<V, SPAN, TAPS, STRIDE>(
                sums,
                taps.add(tap * V::LANES),
                inlined!(|at| input(tap + at)),
            );
            tap += TAPS;
        }
        for tap in tap..width {
            let weight = V::load(taps.add(tap * V::LANES));
            for (pixel, sum) in sums.iter_mut().enumerate() {
                *sum = input(tap + pixel * stride).mul_add(weight, *sum);
            }
        }
    }
}

/// Adds `TAPS` neighbouring taps to the sums.
///
/// # Safety
/// `taps` must be readable for so many vectors.
#[inline(always)]
unsafe fn slide<V: Vector, const SPAN: usize, const TAPS: usize, const STRIDE: usize>(
    sums: &mut [V; SPAN],
    taps: *const f32,
    input: impl Fn(usize) -> V,
) {
    let mut weights = [V::zero(); TAPS];
    for (tap, weight) in weights.iter_mut().enumerate() {
        // SAFETY: the caller vouches for the taps.
        *weight = unsafe { V::load(taps.add(tap * V::LANES)) };
    }
    // Written out, because the sums stay in registers only if every index is a constant.
    macro_rules! inputs {
        ($($offset:literal)*) => {$(
            if $offset < (SPAN - 1) * STRIDE + TAPS {
                let value = input($offset);
                for (pixel, sum) in sums.iter_mut().enumerate() {
                    if let Some(&weight) = weights.get(usize::wrapping_sub($offset, pixel * STRIDE)) {
                        *sum = value.mul_add(weight, *sum);
                    }
                }
            }
        )*};
    }
    inputs!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18);
}
