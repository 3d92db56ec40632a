//! Scaled dot-product attention, a band of queries at a time, so that its scores never leave the cache.

mod hidden;
mod one_query;
mod softmax;

use std::cell::LazyCell;
use std::ops::Range;

use crate::Cpu;
use crate::cpu::{LONG_TASK_CYCLES, Shared, share};
use crate::product::{Block, Left, Panels, depth_part, pack_panel};
use crate::rows::update;
use crate::scratch::with_scratch;
use crate::simd::{MAX_LANES, Vector, dispatch, inlined};
use crate::sizes::{product, reach};

/// The queries whose scores exist at once.
const BAND: usize = 24;

/// The strides of an operand's batch, head, row and column.
pub type HeadStrides = [usize; 4];

/// `softmax(scale * query * key' + mask) * value`. The output is row-major `[batch, queries, heads, value_depth]`,
/// which is what merging the heads needs. No size is 0.
#[derive(Clone, Debug)]
pub struct Attention {
    /// The size of the batch.
    pub batch: usize,
    /// The query's heads.
    pub heads: usize,
    /// The heads of key and value, which divide those of the query.
    pub groups: usize,
    /// The query's rows.
    pub queries: usize,
    /// The rows of key and value.
    pub keys: usize,
    /// The columns of query and key.
    pub depth: usize,
    /// The value's columns.
    pub value_depth: usize,
    /// The factor of the scores.
    pub scale: f32,
    /// Whether a row whose weights are NaN gets weights of 0.
    pub zero_nans: bool,
    /// Those of query, key and value. The query's columns are next to each other.
    pub strides: [HeadStrides; 3],
    /// Those of the mask, if there is one. Its columns are next to each other.
    pub mask_strides: Option<HeadStrides>,
}

struct Operands<'a> {
    query: &'a [f32],
    key: &'a [f32],
    value: &'a [f32],
    mask: &'a [f32],
    output: Shared<f32>,
    key_panels: Panels,
    value_panels: Panels,
}

impl Attention {
    /// Fills `output`. Without mask strides, `mask` is not read.
    pub fn run(&self, cpu: &Cpu, [query, key, value, mask]: [&[f32]; 4], output: &mut [f32]) {
        let Attention {
            batch,
            heads,
            groups,
            queries,
            keys,
            depth,
            value_depth,
            strides,
            ..
        } = *self;
        let holds = |slice: &[f32], shape: [usize; 4], strides: HeadStrides| {
            (1..=slice.len()).contains(&reach(shape.into_iter().zip(strides)))
        };
        assert!(groups > 0 && heads.is_multiple_of(groups) && (strides[0][3] == 1 || depth == 1));
        assert!(
            holds(query, [batch, heads, queries, depth], strides[0])
                && holds(key, [batch, groups, keys, depth], strides[1])
        );
        assert!(holds(value, [batch, groups, keys, value_depth], strides[2]));
        assert!(
            [batch, heads, queries, value_depth]
                .into_iter()
                .fold(1, usize::saturating_mul)
                <= output.len()
        );

        let (key_panels, value_panels) = (Panels::new(cpu, keys), Panels::new(cpu, value_depth));
        let operands = Operands {
            query,
            key,
            value,
            mask,
            output: Shared::new(output),
            key_panels,
            value_panels,
        };
        let work = (batch * heads * (queries + 2))
            .saturating_mul(keys)
            .saturating_mul(depth + value_depth + 20);
        let threads = cpu.threads_for(work / cpu.lanes());
        if self.reads_in_place() {
            // SAFETY: the operands were checked.
            return unsafe { self.one_query(cpu, &operands, work / cpu.lanes() / 2) };
        }
        // Each part packs the keys again, so queries are only divided when the heads do not go round.
        let parts = if (batch * groups).is_multiple_of(threads) || batch * groups > 8 * threads {
            1
        } else {
            threads
        };
        let parts = parts
            .max(work / cpu.lanes() / (batch * groups).max(1) / LONG_TASK_CYCLES)
            .min(queries.div_ceil(BAND));
        let packed = product([depth, key_panels.padded_columns()])
            + product([keys, value_panels.padded_columns()]);
        let scratch = packed.saturating_add(product([BAND, self.score_stride()]));
        cpu.tasks(threads, batch * groups * parts, &|task| {
            let (head, rows) = (
                [task / parts / groups, task / parts % groups],
                share(queries, parts, task % parts),
            );
            // SAFETY: the slices were checked, the scratch has the size that `group` needs, and no other task has
            // these outputs.
            with_scratch(scratch, |scratch| unsafe {
                dispatch!(cpu, V => self.group::<V>(&operands, head, rows, scratch))
            });
        });
    }

    /// An odd number of cache lines, so that the rows of a tile do not compete for one cache set.
    fn score_stride(&self) -> usize {
        (self.keys.div_ceil(MAX_LANES) | 1) * MAX_LANES
    }

    /// # Safety
    /// The operands must be checked, the image, the group and the rows must be among theirs, and no other task may have
    /// those outputs. `scratch` has the length that [`Attention::run`] gives it.
    unsafe fn group<V: Vector>(
        &self,
        operands: &Operands<'_>,
        [image, group]: [usize; 2],
        rows: Range<usize>,
        scratch: &mut [f32],
    ) {
        let Attention {
            heads,
            queries,
            keys,
            depth,
            value_depth,
            strides: [query, key, value],
            ..
        } = *self;
        let Operands {
            key_panels,
            value_panels,
            ..
        } = operands;
        let (scores, packed) = scratch.split_at_mut(BAND * self.score_stride());
        let (packed_keys, packed_values) = packed.split_at_mut(depth * key_panels.padded_columns());
        let start = |strides: HeadStrides, head: usize| image * strides[0] + head * strides[1];
        // SAFETY: the caller vouches for the operands, and each panel lies within its part of the scratch.
        unsafe {
            for own in (0..key_panels.count()).map(|panel| key_panels.columns(panel)) {
                let from = operands
                    .key
                    .as_ptr()
                    .add(start(key, group) + own.start * key[2]);
                pack_panel::<V>(
                    from,
                    [key[3], key[2]],
                    [depth, own.len()],
                    1,
                    packed_keys.as_mut_ptr().add(own.start * depth),
                );
            }
            for own in (0..value_panels.count()).map(|panel| value_panels.columns(panel)) {
                let from = operands
                    .value
                    .as_ptr()
                    .add(start(value, group) + own.start * value[3]);
                pack_panel::<V>(
                    from,
                    [value[2], value[3]],
                    [keys, own.len()],
                    1,
                    packed_values.as_mut_ptr().add(own.start * keys),
                );
            }
        }

        let largest_key = LazyCell::new(|| hidden::largest_key::<V>(packed_keys, packed_values));
        let (packed_keys, packed_values) = (packed_keys.as_ptr(), packed_values.as_ptr());

        let (stride, group_heads) = (self.score_stride(), heads / self.groups);
        // With one query, the heads of a group are the rows of one product.
        let (head_step, lines, row_stride) = if queries == 1 {
            (group_heads, 0..group_heads, query[1])
        } else {
            (1, rows, query[2])
        };
        for head in (group * group_heads..(group + 1) * group_heads).step_by(head_step) {
            for first in lines.clone().step_by(BAND) {
                let band = BAND.min(lines.end - first);
                let position = |line: usize| {
                    if queries == 1 {
                        (head + first + line, 0)
                    } else {
                        (head, first + line)
                    }
                };
                let mask = |line: usize| {
                    let (head, query) = position(line);
                    self.mask_strides.map(|strides| {
                        &operands.mask[start(strides, head) + query * strides[2]..][..keys]
                    })
                };
                let band_queries = &operands.query[start(query, head) + first * row_stride..];
                let score_bound = |line: usize| {
                    let query = &band_queries[line * row_stride..][..depth];
                    hidden::score_bound::<V>(query, *largest_key, self.scale)
                };
                let seen =
                    hidden::seen_keys::<V>(band, [keys, key_panels.width], mask, score_bound);

                let left = Left::Strided {
                    start: band_queries.as_ptr(),
                    stride: row_stride,
                };
                for key in seen.clone().step_by(key_panels.width) {
                    let own = key..keys.min(key + key_panels.width);
                    let target = (scores[own.start..].as_mut_ptr(), stride);
                    // SAFETY: the band's queries are within the operand, and its scores within the scratch.
                    unsafe {
                        Block::new(
                            left,
                            [band, depth, own.len()],
                            packed_keys.add(own.start * depth),
                            target,
                        )
                        .multiply::<V>(|_| {})
                    };
                }

                let totals =
                    self.exponentiate::<V>(&mut scores[..band * stride], seen.clone(), mask);

                let (head, query) = position(0);
                let output = operands
                    .output
                    .at(((image * queries + query) * heads + head) * value_depth);
                let output_stride = if queries == 1 {
                    value_depth
                } else {
                    heads * value_depth
                };
                for (panel, own) in
                    (0..value_panels.count()).map(|panel| (panel, value_panels.columns(panel)))
                {
                    // The parts end where they would if all keys were seen, so that the sums are the same to the bit.
                    let part = depth_part(keys);
                    for index in seen.start / part..seen.end.div_ceil(part) {
                        let key = seen.start.max(index * part);
                        let left = Left::Strided {
                            start: scores[key..].as_ptr(),
                            stride,
                        };
                        let sizes = [band, seen.end.min((index + 1) * part) - key, own.len()];
                        // SAFETY: as above, and the band's outputs are this task's.
                        unsafe {
                            let packed = packed_values
                                .add(own.start * keys + key * value_panels.row_len(panel));
                            let block = Block::new(
                                left,
                                sizes,
                                packed,
                                (output.add(own.start), output_stride),
                            );
                            Block {
                                accumulate: key > seen.start,
                                ..block
                            }
                            .multiply::<V>(|_| {});
                        }
                    }
                }
                V::enable(inlined!(|| {
                    for (line, total) in totals.iter().enumerate().take(band) {
                        // SAFETY: the band's outputs are this task's.
                        let row = unsafe {
                            std::slice::from_raw_parts_mut(
                                output.add(line * output_stride),
                                value_depth,
                            )
                        };
                        let inverse = V::splat(1.0 / total);
                        update(row, inlined!(|x: V, _: usize| x * inverse));
                    }
                }));
            }
        }
    }
}
