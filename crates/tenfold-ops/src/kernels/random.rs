//! Random numbers: uniform fractions from one of two generators, and the distributions made of them.

use rand_mt::Mt;
use tenfold_ir::{DType, Distribution, Tensor};
use tenfold_tensor::{bf16, f16};

use crate::arguments::Arguments;
use crate::error::Result;
use crate::number::collect;

/// 2⁶⁴ over the golden ratio. Its multiples spread evenly, in 64 bits and in the upper 32.
const GOLDEN_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

pub(crate) enum Generator {
    /// SplitMix64, which any key starts at no cost.
    Keyed(u64),
    /// For a seed that the model states. ONNX defines its seeded operators by the numbers of MT19937.
    Seeded(Box<Mt>),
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
        let offset = (earlier_draws as u32).wrapping_mul((GOLDEN_STEP >> 32) as u32);
        Generator::Seeded(Box::new(Mt::new(whole.wrapping_add(offset))))
    }

    fn bits(&mut self) -> u64 {
        match self {
            Generator::Keyed(state) => {
                *state = state.wrapping_add(GOLDEN_STEP);
                let x = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
                let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
                x ^ (x >> 31)
            }
            Generator::Seeded(twister) => {
                // NumPy makes a fraction of 27 bits of one word and 26 of the next.
                let high = u64::from(twister.next_u32() >> 5);
                let low = u64::from(twister.next_u32() >> 6);
                (high << 26 | low) << (u64::BITS - f64::MANTISSA_DIGITS)
            }
        }
    }

    /// From 0 up to 1, with this many significant bits.
    fn fraction(&mut self, precision: u32) -> f64 {
        (self.bits() >> (64 - precision)) as f64 / (1u64 << precision) as f64
    }

    /// By the Box-Muller transform.
    fn standard_normal(&mut self) -> f64 {
        let radius = (-2.0 * (1.0 - self.fraction(f64::MANTISSA_DIGITS)).ln()).sqrt();
        let angle = std::f64::consts::TAU * self.fraction(f64::MANTISSA_DIGITS);
        radius * angle.cos()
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
        DType::BF16 => bf16::MANTISSA_DIGITS,
        DType::F16 => f16::MANTISSA_DIGITS,
        DType::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    let number = |_| match from {
        Distribution::Uniform => a + (b - a) * source.fraction(precision),
        Distribution::Normal => a + b * source.standard_normal(),
    };
    args.finish(collect(each.map(number), args.cx)?)
}
