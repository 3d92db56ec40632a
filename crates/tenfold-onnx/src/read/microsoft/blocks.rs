//! Products and tables whose weights have a scale for each block.
//!
//! A product's body dequantizes its weights in one node, from which a delegate packs them without widening them.

use tenfold_ir::expr::Expr;
use tenfold_ir::{BinaryOp, DType, Op, Tensor};

use crate::error::refuse;
use crate::read::call::{Call, Outcome, only_if};
use crate::read::operators::conversions::spread;

/// The narrowest type that holds codes of so many bits.
fn unsigned(bits: i64) -> DType {
    match bits {
        2 => DType::U2,
        3 | 4 => DType::U4,
        _ => DType::U8,
    }
}

/// The first `len` codes that each row of bytes holds, from the lowest bit on.
pub fn unpacked(bytes: Expr<'_>, bits: i64, len: i64) -> Expr<'_> {
    let all = match bits {
        3 => return three_bit_codes(bytes, len),
        8 => bytes,
        _ => bytes.bitcast(unsigned(bits)).merge_last_axes(),
    };
    if all.known_size(-1) == Some(len) {
        all
    } else {
        all.slice(-1, 0, len)
    }
}

/// Such a code may start in one byte and end in the next.
fn three_bit_codes(bytes: Expr<'_>, len: i64) -> Expr<'_> {
    let first_bits = bytes.integer(len).iota() * 3;
    let shifts = first_bits.modulo(8).cast(DType::U8);
    let lower = bytes
        .gather(-1, first_bits / 8)
        .binary(BinaryOp::ShiftRight, shifts);
    let upper = bytes.gather(-1, (first_bits + 2) / 8);
    // A code that lies within one byte shifts its second copy out of the mask.
    let upper = upper.binary(BinaryOp::ShiftLeft, (shifts.number(8.0) - shifts).min(3));
    lower
        .binary(BinaryOp::BitOr, upper)
        .binary(BinaryOp::BitAnd, 0b111)
        .cast(DType::U4)
}

/// The zero point of codes that state none.
fn middle(bits: i64) -> f64 {
    f64::from(1 << (bits - 1))
}

/// Unsigned codes, whose last axis is cut into blocks.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub bits: i64,
    pub size: i64,
    /// Whether the file permits products in 8-bit integers.
    pub allows_rounding: bool,
}

impl Blocks {
    /// The weights. `scales` and `zero_points` have an element for each block.
    pub fn dequantized<'b>(
        self,
        codes: Expr<'b>,
        scales: Expr<'b>,
        zero_points: Option<Expr<'b>>,
        to: DType,
    ) -> Expr<'b> {
        let zero_points =
            zero_points.unwrap_or_else(|| codes.number(middle(self.bits)).expand(scales.shape()));
        let op = Op::Dequantize {
            to,
            axis: -1,
            block_size: self.size as usize,
            allows_rounding: self.allows_rounding,
        };
        codes.apply(op, &[scales, zero_points])
    }
}

/// Which block each term of a `MatMulNBits` lies in.
enum Grouping {
    InOrder,
    /// Taking the terms in this order fills the blocks in turn.
    Permuted(Vec<i64>),
    /// Each term has to look its scale up.
    Free,
}

impl Grouping {
    const OPERAND: usize = 4;

    fn of(call: &Call<'_, '_>, depth: i64, block: i64) -> Grouping {
        if call.input(Self::OPERAND).is_none() {
            return Grouping::InOrder;
        }
        let groups = call
            .constant(Self::OPERAND)
            .and_then(|groups| groups.to_i64s().ok());
        let Some(groups) = groups.filter(|groups| groups.len() as i64 == depth) else {
            return Grouping::Free;
        };
        let mut order: Vec<i64> = (0..depth).collect();
        order.sort_by_key(|&term| groups[term as usize]);
        let fills_blocks = (0..)
            .zip(&order)
            .all(|(place, &term)| groups[term as usize] == place / block);
        match (fills_blocks, order.is_sorted()) {
            (true, true) => Grouping::InOrder,
            (true, false) => Grouping::Permuted(order),
            (false, _) => Grouping::Free,
        }
    }
}

/// Whether a node's `accuracy_level` permits products in 8-bit integers. The lower levels permit only other floats.
fn allows_rounding(call: &mut Call<'_, '_>) -> Outcome<bool> {
    const INT8: i64 = 4;
    Ok(call.attributes.or("accuracy_level", 0i64)? == INT8)
}

/// `MatMulNBits`: floats times `[N, K]` weights of 2, 4 or 8 bits.
pub fn matmul(call: &mut Call<'_, '_>) -> Outcome {
    let depth = call.count("K")?;
    let columns = call.count("N")?;
    let blocks = Blocks {
        bits: call.attributes.or("bits", 4)?,
        size: call.count("block_size")?,
        allows_rounding: allows_rounding(call)?,
    };
    call.only_default("weight_prepacked", 0i64)?;
    only_if(
        matches!(blocks.bits, 2 | 4 | 8),
        format_args!("with bits={}", blocks.bits),
    )?;
    let count = (depth + blocks.size - 1) / blocks.size;
    let grouping = Grouping::of(call, depth, blocks.size);
    // Weights without elements stand for a projection that is left out.
    let is_omitted = (0..3).any(|axis| matches!(call.size(1, axis), Ok(0)));
    call.composite(3, |[x, packed, scales], rest| {
        let [zero_points, groups, bias] = [rest[0], rest[1], rest[2]];
        if is_omitted {
            return vec![x.zeros(&[x.sizes(0, -1), x.integer(columns)]).plus(bias)];
        }
        let codes = unpacked(packed.reshape(&[columns, -1]), blocks.bits, depth);
        let scales = scales.reshape(&[columns, count]);
        let zero_points = zero_points.map(|all| match all.reshape(&[columns, -1]) {
            rows if rows.dtype() == DType::U8 => unpacked(rows, blocks.bits, count),
            rows => rows,
        });
        let y = match (&grouping, groups) {
            (Grouping::Permuted(order), _) => {
                let [x, codes] = [x, codes].map(|all| all.gather(-1, x.list(order)));
                blocked_product(x, codes, scales, zero_points, blocks)
            }
            (Grouping::Free, Some(groups)) => {
                let of_terms = |all| Expr::gather(all, 1, groups.slice(0, 0, depth));
                let single = Blocks { size: 1, ..blocks };
                blocked_product(
                    x,
                    codes,
                    of_terms(scales),
                    zero_points.map(of_terms),
                    single,
                )
            }
            _ => blocked_product(x, codes, scales, zero_points, blocks),
        };
        vec![y.plus(bias)]
    })
}

/// Zero points that are floats move all weights of a block alike, so they need only the sum of the block's terms.
fn blocked_product<'b>(
    x: Expr<'b>,
    codes: Expr<'b>,
    scales: Expr<'b>,
    zero_points: Option<Expr<'b>>,
    blocks: Blocks,
) -> Expr<'b> {
    let Some(real) = zero_points.filter(|all| all.dtype().is_float()) else {
        let weights = blocks.dequantized(codes, scales, zero_points, x.dtype());
        return x.matmul(weights.transpose(&[1, 0]));
    };
    let terms = x.widened();
    let offsets = (real.widened() - middle(blocks.bits)) * scales.widened();
    let count = scales.size(1);
    let padded = terms.pad_or_crop(-1, count * blocks.size);
    let sums = padded
        .reshape_to(&[x.sizes(0, -1), count, x.integer(blocks.size)])
        .sum(-1);
    let centered = blocked_product(terms, codes, scales, None, blocks);
    (centered - sums.matmul(offsets.transpose(&[1, 0]))).cast(x.dtype())
}

/// The 4-bit floats of bitsandbytes, in twelfths of a block's greatest magnitude. The other eight are their negatives.
const FP4_TWELFTHS: [f32; 8] = [0.0, 0.0625, 8.0, 12.0, 4.0, 6.0, 2.0, 3.0];

/// The quantiles of a normal distribution, from the QLoRA paper.
const NF4: [f32; 16] = [
    -1.0,
    -0.696_192_8,
    -0.525_073_05,
    -0.394_917_5,
    -0.284_441_38,
    -0.184_773_43,
    -0.091_050_036,
    0.0,
    0.079_580_3,
    0.160_930_2,
    0.246_112_3,
    0.337_915_24,
    0.440_709_83,
    0.562_617,
    0.722_956_84,
    1.0,
];

/// The indices that swap each pair of neighbours along an axis of this size.
fn swapped_pairs(size: Expr<'_>) -> Expr<'_> {
    size.iota().binary(BinaryOp::BitXor, 1)
}

/// `MatMulBnb4`. Its blocks run on from one row of `[N, K]` into the next, and a byte's first code is its upper half.
pub fn matmul_levels(call: &mut Call<'_, '_>) -> Outcome {
    let depth = call.count("K")?;
    let columns = call.count("N")?;
    let block = call.count("block_size")?;
    let levels: Vec<f32> = match call.attributes.required::<i64>("quant_type")? {
        0 => [12.0, -12.0]
            .iter()
            .flat_map(|whole| FP4_TWELFTHS.map(|part| part / whole))
            .collect(),
        1 => NF4.into(),
        other => refuse!("attribute \"quant_type\" cannot be {other}"),
    };
    let is_transposed = call.attributes.or("transB", true)?;
    // It only keeps an engine from packing the weights.
    call.attributes.optional::<i64>("training_mode")?;
    if !(block as u64).is_power_of_two() || block == 1 {
        refuse!("attribute \"block_size\" cannot be {block}");
    }
    // The longest runs that lie within one block and one row.
    let run = block.min(1 << depth.trailing_zeros());
    call.composite(0, |[x, packed, scales], _| {
        let levels = x.constant(Tensor::vector(levels));
        let codes = packed.bitcast(DType::U4);
        let scales = scales.cast(DType::F32).flat();
        let dequantize = |size: i64| Op::DequantizeLevels {
            block_size: size as usize,
        };
        let terms = x.cast(DType::F32);
        let y = if is_transposed && run > 1 {
            let blocks = x.integer(columns * depth / run).iota() / (block / run);
            let scales = if run == block {
                scales
            } else {
                scales.gather(0, blocks)
            };
            let weights = codes
                .reshape(&[columns, depth])
                .apply(dequantize(run), &[scales.reshape(&[columns, -1]), levels]);
            // Swapping the terms spares a copy of the weights.
            terms
                .gather(-1, swapped_pairs(x.size(-1)))
                .matmul(weights.transpose(&[1, 0]))
        } else {
            let all = codes.flat().apply(dequantize(block), &[scales, levels]);
            let weights = all
                .gather(0, swapped_pairs(x.integer(columns * depth)))
                .reshape(&[columns, depth]);
            terms.matmul(if is_transposed {
                weights.transpose(&[1, 0])
            } else {
                weights
            })
        };
        vec![y.cast(x.dtype())]
    })
}

/// `GatherBlockQuantized`. Only the rows that are asked for are dequantized, and an index out of range gives zeros.
pub fn gather(call: &mut Call<'_, '_>) -> Outcome {
    let gathered = call.axis("gather_axis", 0)? as i64;
    let blocked = call.axis("quantize_axis", 1)? as i64;
    let bits = call.attributes.or("bits", 4)?;
    // With 0, the whole axis is one block.
    let block = match call.attributes.or("block_size", 128usize)? {
        0 => i64::MAX,
        size => size as i64,
    };
    let rank = call.rank(0)? as i64;
    let is_packed = call.dtype(0)? == DType::U8;
    if is_packed {
        only_if(matches!(bits, 2 | 4 | 8), format_args!("with bits={bits}"))?;
        let has_usual_axes = gathered == 0 && blocked == rank - 1 && rank > 1;
        only_if(
            has_usual_axes,
            "of bytes whose blocks do not lie along the last axis",
        )?;
    }
    call.composite(1, |[table, indices, scales], zero_points| {
        let widened = |x| match Expr::dtype(x) {
            DType::U8 if bits < 8 => x.bitcast(unsigned(bits)).merge_last_axes().widened(),
            _ => x.widened(),
        };
        let size = table.size(gathered);
        let indices = indices.to_i64();
        let is_outside = indices.greater_equal(size).or(indices.less(size.negated()));
        let indices = indices.modulo(size);
        let rows = widened(table.gather(gathered, indices));
        let of_rows = |parameter| {
            if gathered == blocked {
                return widened(Expr::gather(parameter, gathered, indices / block));
            }
            // One scale may serve all rows.
            let own = parameter.gather(gathered, indices.min(parameter.size(gathered) - 1));
            let axis = if blocked < gathered {
                blocked
            } else {
                blocked - rank
            };
            spread(widened(own), rows, axis, block)
        };
        let centered = match zero_points[0] {
            Some(zero_points) => rows - of_rows(zero_points),
            None if is_packed => rows - middle(bits),
            None => rows,
        };
        let later_axes = (gathered + 1 - rank)..0;
        let y = (centered * of_rows(scales)).unless(is_outside.unsqueeze(later_axes), 0.0);
        vec![y.cast(scales.dtype())]
    })
}
