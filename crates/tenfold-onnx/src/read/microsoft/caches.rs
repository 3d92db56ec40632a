//! A decoder's cache of keys or values, `[batch, heads, rows, depth]`.

use std::convert::Infallible;

use tenfold_ir::DType;
use tenfold_ir::expr::Expr;

use crate::error::refuse;
use crate::read::call::{Call, Outcome, Stop};

/// For each sample, the rows at its `[batch, count]` indices.
pub fn rows_at<'b>(cache: Expr<'b>, indices: Expr<'b>) -> Expr<'b> {
    let heads = cache.size(0) * cache.size(1);
    let starts = (heads.iota() * cache.size(2)).reshape_to(&[cache.sizes(0, 2), cache.integer(1)]);
    let rows = cache.reshape_to(&[heads * cache.size(2), cache.size(3)]);
    rows.gather(0, starts + indices.unsqueeze([1]))
}

/// A cache of `capacity` rows: the first `[batch, 1]` `kept` rows of the past, the new rows, and zeros.
fn rebuilt<'b>(
    past: Option<Expr<'b>>,
    new: Expr<'b>,
    kept: Expr<'b>,
    capacity: Expr<'b>,
) -> Expr<'b> {
    let blank = new.zeros(&[new.sizes(0, 2), new.integer(1), new.size(3)]);
    let all = past.map_or_else(
        || new.concat(2, &[blank]),
        |past| past.concat(2, &[new, blank]),
    );
    let rows = capacity.iota();
    let last = all.size(2) - 1.0;
    let sources = (rows - kept + (last - new.size(2)))
        .min(last)
        .unless(rows.less(kept), rows);
    rows_at(all, sources)
}

/// The same as [`rebuilt`]. Usually each sample keeps all of its past and there is no room to spare, and it is then a
/// `concat`, which a delegate can do in place.
pub fn appended<'b>(
    past: Option<Expr<'b>>,
    new: Expr<'b>,
    kept: Expr<'b>,
    capacity: Expr<'b>,
    even: Option<Even<'b>>,
) -> Expr<'b> {
    let general = || Ok::<_, Infallible>(rebuilt(past, new, kept, capacity));
    let (Some(past), Some(Even { holds, kept: each })) = (past, even) else {
        return rebuilt(past, new, kept, capacity);
    };
    let builder = new.builder();
    // The first condition is on the data, and the second on sizes. Apart, they cost a run one decision for all layers.
    let if_even = || {
        let is_full = past.size(2).equal(each);
        builder.either(is_full, || Ok(past.concat(2, &[new])), general)
    };
    let Ok(present) = builder.either(holds, if_even, general);
    present
}

/// That all samples keep the same number of rows.
#[derive(Clone, Copy)]
pub struct Even<'b> {
    pub holds: Expr<'b>,
    /// That number, which follows from sizes.
    pub kept: Expr<'b>,
}

/// How many of its first positions a sliding cache has dropped once it has seen this many. It drops all that its
/// window can spare whenever it is full.
pub fn dropped<'b>(seen: Expr<'b>, capacity: Expr<'b>, window: i64) -> Expr<'b> {
    let at_once = capacity - (window - 1);
    ((seen - capacity).max(0) + at_once - 1) / at_once * at_once
}

/// How a cache holds its numbers.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Floats,
    Bytes,
    /// Two to a byte, the first in the lower half, each 8 more than it stands for.
    Nibbles,
}

const NIBBLE_ZERO: f64 = 8.0;
const NIBBLE_LEVELS: f64 = 16.0;

impl Storage {
    /// `attribute` says whether the cache that is this operand is quantized.
    pub fn of(call: &mut Call<'_, '_>, attribute: &str, past: usize) -> Outcome<Storage> {
        let bits = call.attributes.or("kv_cache_bit_width", 0i64)?;
        match call.attributes.or(attribute, "NONE")? {
            "NONE" => return Ok(Storage::Floats),
            "PER_TENSOR" | "PER_CHANNEL" => {}
            other => refuse!("attribute {attribute:?} cannot be {other:?}"),
        }
        match (bits, call.ty(past).dtype()) {
            (8, Some(DType::I8) | None) => Ok(Storage::Bytes),
            (4, Some(DType::U8) | None) => Ok(Storage::Nibbles),
            (_, dtype) => {
                let dtype = dtype.map_or(String::new(), |dtype| format!(" in {dtype}"));
                Err(Stop::Variant(format!("with a cache of {bits} bits{dtype}")))
            }
        }
    }

    /// A cache without `scales` holds floats.
    pub fn encode<'b>(self, rows: Expr<'b>, scales: Option<Expr<'b>>) -> Expr<'b> {
        let Some(scales) = scales.filter(|_| self != Storage::Floats) else {
            return rows;
        };
        let levels = (rows.widened() / by_channel(scales, rows)).round();
        if self == Storage::Bytes {
            return levels
                .clip(f64::from(i8::MIN), f64::from(i8::MAX))
                .cast(DType::I8);
        }
        let codes = (levels + NIBBLE_ZERO).clip(0.0, NIBBLE_LEVELS - 1.0);
        let [lower, upper] = [0, 1].map(|first| codes.strided_slice(3, first, i64::MAX, 2));
        (upper * NIBBLE_LEVELS + lower).cast(DType::U8)
    }

    pub fn decode<'b>(self, rows: Expr<'b>, scales: Option<Expr<'b>>, to: DType) -> Expr<'b> {
        let Some(scales) = scales.filter(|_| self != Storage::Floats) else {
            return rows;
        };
        let mut levels = rows.widened();
        if self == Storage::Nibbles {
            let upper = (levels / NIBBLE_LEVELS).floor();
            let lower = levels - upper * NIBBLE_LEVELS;
            levels = rows.builder().stack(4, &[lower, upper]).merge_last_axes() - NIBBLE_ZERO;
        }
        (levels * by_channel(scales, rows)).cast(to)
    }
}

/// One scale, or one for each channel of each head, so that it broadcasts to the rows.
fn by_channel<'b>(scales: Expr<'b>, rows: Expr<'b>) -> Expr<'b> {
    let heads = rows.size(1).min(scales.flat().size(0));
    scales.reshape_to(&[heads, rows.integer(1), rows.integer(-1)])
}
