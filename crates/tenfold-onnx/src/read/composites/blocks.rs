//! `DequantizePacked`: weights in the block formats of GGUF files.

use tenfold_ir::expr::Expr;
use tenfold_ir::{BinaryOp, DType, Tensor};

use crate::names::find;
use crate::read::call::{Call, Outcome, Stop};

/// A matrix of bytes, with a block in each row.
#[derive(Clone, Copy)]
struct Blocks<'b>(Expr<'b>);

impl<'b> Blocks<'b> {
    fn bytes(self, start: i64, len: i64) -> Expr<'b> {
        self.0.slice(1, start, start + len)
    }

    /// A column of the numbers that start at this byte.
    fn number(self, start: i64, to: DType) -> Expr<'b> {
        self.bytes(start, to.bits() as i64 / 8)
            .bitcast(to)
            .cast(DType::F32)
            .unsqueeze([1])
    }

    fn half(self, start: i64) -> Expr<'b> {
        self.number(start, DType::F16)
    }

    fn signed(self, start: i64, len: i64) -> Expr<'b> {
        self.bytes(start, len).bitcast(DType::I8).cast(DType::F32)
    }

    /// Fields of `bits` bits. Each run of bytes gives the lowest field of all its bytes, then the next, and so on.
    fn fields(self, start: i64, len: i64, run: i64, bits: u8) -> Expr<'b> {
        let shifts = self
            .0
            .constant(Tensor::vector(
                (0..8).step_by(bits.into()).collect::<Vec<u8>>(),
            ))
            .unsqueeze([1]);
        let shifted = self
            .bytes(start, len)
            .split_last_axis(len / run)
            .unsqueeze([2])
            .binary(BinaryOp::ShiftRight, shifts);
        shifted
            .binary(BinaryOp::BitAnd, f64::from((1 << bits) - 1))
            .merge_last_axes()
            .merge_last_axes()
            .cast(DType::F32)
    }

    /// 32 halves of bytes.
    fn nibbles(self, start: i64) -> Expr<'b> {
        self.fields(start, 16, 16, 4)
    }

    /// The same after 32 fifth bits.
    fn five_bits(self, start: i64) -> Expr<'b> {
        self.nibbles(start + 4) + self.fields(start, 4, 1, 1) * 16.0
    }

    /// The `q4_k` and `q5_k` values of these codes. Eight scales and eight offsets of six bits share twelve bytes.
    fn with_six_bit_scales(self, codes: Expr<'b>) -> Expr<'b> {
        let [scales, offsets] = [0, 1].map(|which| {
            let own = self.bytes(4 + 4 * which, 4);
            let low = self.fields(12, 4, 4, 4).slice(1, 4 * which, 4 * which + 4);
            let later = own.binary(BinaryOp::ShiftRight, 6.0).cast(DType::F32) * 16.0 + low;
            self.half(2 * which)
                * own
                    .binary(BinaryOp::BitAnd, 63.0)
                    .cast(DType::F32)
                    .concat(1, &[later])
        });
        codes.split_last_axis(8) * scales.unsqueeze([2]) - offsets.unsqueeze([2])
    }
}

fn looked_up<'b>(codes: Expr<'b>, table: &[i8; 16]) -> Expr<'b> {
    codes
        .constant(Tensor::vector(table.map(f32::from).into()))
        .gather(0, codes.to_i64())
}

/// Multiplies each sixteenth of a block by its scale.
fn in_sixteenths<'b>(codes: Expr<'b>, scales: Expr<'b>) -> Expr<'b> {
    codes.split_last_axis(16) * scales.unsqueeze([2])
}

const NONLINEAR: [i8; 16] = [
    -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113,
];
const DOUBLED_F4E2M1: [i8; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

/// The bytes of a block, and its values in any shape.
type Format = (i64, for<'b> fn(Blocks<'b>) -> Expr<'b>);

const FORMATS: crate::names::Table<Format> = &[
    ("gguf:q4_0", (18, |x| (x.nibbles(2) - 8.0) * x.half(0))),
    ("gguf:q4_1", (20, |x| x.nibbles(4) * x.half(0) + x.half(2))),
    ("gguf:q5_0", (22, |x| (x.five_bits(2) - 16.0) * x.half(0))),
    (
        "gguf:q5_1",
        (24, |x| x.five_bits(4) * x.half(0) + x.half(2)),
    ),
    ("gguf:q8_0", (34, |x| x.signed(2, 32) * x.half(0))),
    ("gguf:q8_1", (36, |x| x.signed(4, 32) * x.half(0))),
    (
        "gguf:q2_k",
        (84, |x| {
            let both = x.fields(0, 16, 16, 4).split_last_axis(2);
            in_sixteenths(x.fields(16, 64, 32, 2), x.half(80) * both.at(1, 0))
                - (x.half(82) * both.at(1, 1)).unsqueeze([2])
        }),
    ),
    (
        "gguf:q3_k",
        (110, |x| {
            let scales = x.fields(96, 8, 8, 4) + x.fields(104, 4, 4, 2) * 16.0 - 32.0;
            in_sixteenths(
                x.fields(32, 64, 32, 2) + x.fields(0, 32, 32, 1) * 4.0 - 4.0,
                x.half(108) * scales,
            )
        }),
    ),
    (
        "gguf:q4_k",
        (144, |x| x.with_six_bit_scales(x.fields(16, 128, 32, 4))),
    ),
    (
        "gguf:q5_k",
        (176, |x| {
            x.with_six_bit_scales(x.fields(48, 128, 32, 4) + x.fields(16, 32, 32, 1) * 16.0)
        }),
    ),
    (
        "gguf:q6_k",
        (210, |x| {
            in_sixteenths(
                x.fields(0, 128, 64, 4) + x.fields(128, 64, 32, 2) * 16.0 - 32.0,
                x.half(208) * x.signed(192, 16),
            )
        }),
    ),
    (
        "gguf:q8_k",
        (292, |x| x.signed(4, 256) * x.number(0, DType::F32)),
    ),
    (
        "gguf:iq4_nl",
        (18, |x| looked_up(x.nibbles(2), &NONLINEAR) * x.half(0)),
    ),
    (
        "gguf:iq4_xs",
        (136, |x| {
            let scales = x.half(0) * (x.fields(4, 4, 1, 4) + x.fields(2, 2, 1, 2) * 16.0 - 32.0);
            looked_up(x.fields(8, 128, 16, 4), &NONLINEAR).split_last_axis(8)
                * scales.unsqueeze([2])
        }),
    ),
    (
        "gguf:tq2_0",
        (66, |x| (x.fields(0, 64, 32, 2) - 1.0) * x.half(64)),
    ),
    (
        "gguf:mxfp4",
        (17, |x| {
            let exponents = x.bytes(0, 1).cast(DType::F64) - 128.0;
            looked_up(x.nibbles(1), &DOUBLED_F4E2M1)
                * exponents.number(2.0).pow(exponents).cast(DType::F32)
        }),
    ),
];

pub fn dequantize(call: &mut Call<'_, '_>) -> Outcome {
    let format = call.attributes.required("format")?;
    let (block_bytes, decode) =
        find(FORMATS, format).ok_or_else(|| Stop::Variant(format!("of the format {format}")))?;
    let shape: Vec<i64> = call
        .attributes
        .required::<Vec<usize>>("shape")?
        .into_iter()
        .map(|size| size as i64)
        .collect();
    let to = call.attributes.dtype("output_dtype")?.unwrap_or(DType::F32);
    call.function(|x| {
        let block_bytes = x.integer(block_bytes);
        decode(Blocks(
            x.reshape_to(&[x.size(0) / block_bytes, block_bytes]),
        ))
        .reshape_to(x.list(&shape))
        .cast(to)
    })
}
