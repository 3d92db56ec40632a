//! Random numbers: uniform fractions from one of two generators, and the distributions made of them.

use tenfold_ir::{DType, Distribution, Tensor};

use super::twister::Twister;
use crate::arguments::Arguments;
use crate::error::Result;
use crate::number::collect;

pub(crate) enum Generator {
    /// SplitMix64, which any key starts at no cost.
    Keyed(u64),
    /// For a seed that the model states. ONNX defines its seeded operators by this generator's numbers.
    Seeded(Box<Twister>),
}

impl Generator {
    pub fn keyed(key: [u64; 3]) -> Self {
        key.into_iter()
            .fold(Generator::Keyed(0), |mut generator, part| {
                Generator::Keyed(generator.bits() ^ part)
            })
    }

    /// The generator of a node's tensor, after it has drawn so many.
    pub fn seeded(seed: f32, earlier_draws: u64) -> Self {
        let whole = if seed.fract() == 0.0 {
            seed as i64 as u32
        } else {
            seed.to_bits()
        };
        Generator::Seeded(Box::new(Twister::new(
            whole.wrapping_add((earlier_draws as u32).wrapping_mul(0x9e37_79b9)),
        )))
    }

    fn bits(&mut self) -> u64 {
        match self {
            Generator::Keyed(state) => {
                *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
                let x = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
                let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
                x ^ (x >> 31)
            }
            Generator::Seeded(twister) => {
                u64::from(twister.word() >> 5) << 37 | u64::from(twister.word() >> 6) << 11
            }
        }
    }

    /// From 0 up to 1, with this many significant bits.
    fn fraction(&mut self, precision: u32) -> f64 {
        (self.bits() >> (64 - precision)) as f64 / (1u64 << precision) as f64
    }
}

pub(crate) fn draw(
    args: &Arguments<'_>,
    mut source: Generator,
    from: Distribution,
    a: f64,
    b: f64,
) -> Result<Tensor> {
    let each = 0..args.shape()?.iter().product::<usize>();
    // No more bits than the type holds, or rounding would turn some fractions into 1.
    let precision = match args.dtype_of(0)? {
        DType::BF16 => 8,
        DType::F16 => 11,
        DType::F32 => 24,
        _ => 53,
    };
    let mut normal = || {
        let radius = (-2.0 * (1.0 - source.fraction(53)).ln()).sqrt();
        radius * (std::f64::consts::TAU * source.fraction(53)).cos()
    };
    args.finish(match from {
        Distribution::Uniform => collect(
            each.map(|_| a + (b - a) * source.fraction(precision)),
            args.cx,
        )?,
        Distribution::Normal => collect(each.map(|_| a + b * normal()), args.cx)?,
    })
}
