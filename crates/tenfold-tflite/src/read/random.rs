//! The random operators. One with a seed draws LiteRT's very numbers, and a variable counts how many it has drawn.

use std::f64::consts::TAU;

use tenfold_ir::expr::Expr;
use tenfold_ir::{BinaryOp, DType, Distribution, Op, ReduceOp, Tensor, Type, UnaryOp, Variable};

use super::Result;
use super::call::Call;
use super::operators::generators::{PHILOX_WORDS, counters, philox};
use super::subgraphs::Reader;
use crate::file::Options;

/// How the name of such a variable starts. The operator implies it, so it is not written.
pub const COUNTER_PREFIX: &str = "random/";

/// LiteRT keeps the logarithm of a normal number's radius finite by this bound.
const LEAST_FRACTION: f64 = 1e-7;

/// For each sample of a row, with their count rounded up to whole blocks, `MULTINOMIAL` moves on by this many blocks.
const BLOCKS_PER_SAMPLE: i64 = 512;

/// The lowest bits of some words, as a fraction of the next power of two.
fn fraction(words: Expr<'_>, bits: u32, dtype: DType) -> Expr<'_> {
    let limit = 1i64 << bits;
    words.binary(BinaryOp::BitAnd, limit - 1).cast(dtype) / limit
}

/// The blocks that hold so many words.
fn blocks_for(words: Expr<'_>) -> Expr<'_> {
    (words + (PHILOX_WORDS - 1)) / PHILOX_WORDS
}

impl Reader<'_> {
    /// The outputs of an operator, if it is one of these. `place` tells it from the others of its file.
    pub fn random<'c>(&mut self, call: &Call<'c>, place: usize) -> Result<Option<Vec<Expr<'c>>>> {
        let distribution = match call.operator.code.builtin_name() {
            Some("RANDOM_UNIFORM") => Some(Distribution::Uniform),
            Some("RANDOM_STANDARD_NORMAL") => Some(Distribution::Normal),
            Some("MULTINOMIAL") => None,
            _ => return Ok(None),
        };
        let counter = format!("{COUNTER_PREFIX}{place}/{}", call.output(0)?);
        let results = call.composite(Options::new(), |call| {
            Ok(vec![match distribution {
                Some(distribution) => self.numbers(call, counter, distribution)?,
                None => self.classes(call, counter)?,
            }])
        })?;
        Ok(Some(results))
    }

    /// Numbers for an operator without a seed, which differ in each run.
    fn unseeded<'c>(
        &mut self,
        shape: Expr<'c>,
        distribution: Distribution,
        dtype: DType,
    ) -> Expr<'c> {
        self.random_streams += 1;
        let op = Op::Random {
            distribution,
            dtype,
            a: 0.0,
            b: 1.0,
            stream: self.random_streams - 1,
            seed: None,
        };
        shape.apply(op, &[])
    }

    /// The words of the next blocks of a seeded operator, whose counter then moves on by `step`.
    fn words<'c>(
        &mut self,
        call: &Call<'c>,
        counter: String,
        blocks: Expr<'c>,
        step: Expr<'c>,
    ) -> Result<Expr<'c>> {
        let start = Tensor::scalar(0u64);
        let variable = Variable::new(&counter, Type::tensor(DType::U64, [0; 0]), Some(start));
        self.variables.entry(counter.clone()).or_insert(variable);
        let first = self.load(call.builder, counter.clone());
        self.assign(call.builder, counter, first + step.cast(DType::U64))?;
        let [key, upper] = seeds(call).map(|seed| first.constant(Tensor::scalar(seed)));
        Ok(philox(key, counters(first, blocks), upper))
    }

    fn numbers<'c>(
        &mut self,
        call: &Call<'c>,
        counter: String,
        distribution: Distribution,
    ) -> Result<Expr<'c>> {
        let shape = call.index(0)?;
        if !is_seeded(call) {
            return Ok(self.unseeded(shape, distribution, DType::F32));
        }
        let count = shape.product();
        let blocks = blocks_for(count);
        let words = self.words(call, counter, blocks, blocks)?;
        let mut numbers = fraction(words, f32::MANTISSA_DIGITS - 1, DType::F32);
        if distribution == Distribution::Normal {
            // The Box-Muller transform makes two of each pair.
            let pairs = numbers.reshape(&[-1, 2]);
            let radius = (pairs.at(1, 0).max(LEAST_FRACTION).log() * -2.0).sqrt();
            let angle = pairs.at(1, 1) * TAU;
            let both = [UnaryOp::Sin, UnaryOp::Cos].map(|wave| angle.unary(wave) * radius);
            numbers = call.builder.stack(1, &both).flat();
        }
        let numbers = numbers.slice_between(0, shape.integer(0), count);
        Ok(numbers.reshape_to(shape))
    }

    /// Samples of each row of logits. One that is not finite is never drawn.
    fn classes<'c>(&mut self, call: &Call<'c>, counter: String) -> Result<Expr<'c>> {
        let logits = call.input(0)?;
        let rows = logits.size(0);
        let samples = call.index(1)?.scalar();
        let shape = rows.flat().concat(0, &[samples.flat()]);
        let draws = if is_seeded(call) {
            // A draw takes two words.
            let count = rows * samples * 2;
            let step = rows * blocks_for(samples) * (PHILOX_WORDS * BLOCKS_PER_SAMPLE);
            let words = self.words(call, counter, blocks_for(count), step)?;
            let pairs = words
                .slice_between(0, rows.integer(0), count)
                .reshape(&[-1, 2]);
            let bits = pairs.at(1, 0).binary(BinaryOp::ShiftLeft, 32) + pairs.at(1, 1);
            fraction(bits, f64::MANTISSA_DIGITS - 1, DType::F64).reshape_to(shape)
        } else {
            self.unseeded(shape, Distribution::Uniform, DType::F64)
        };
        let is_finite = logits.abs().less(f64::INFINITY);
        let logits = logits
            .only_where(is_finite, f64::from(f32::MIN))
            .cast(DType::F64);
        let odds = (logits - logits.reduce_keepdims(ReduceOp::Max, &[1])).exp();
        let running = odds.only_where(is_finite, 0.0).cumsum(1);
        let targets = draws * running.slice(1, -1, i64::MAX);
        let is_passed = running.unsqueeze([1]).less_equal(targets.unsqueeze([2]));
        Ok(is_passed.cast(call.output_dtype(0)?).sum(2))
    }
}

/// LiteRT cuts each down to 32 bits, and extends its sign again.
fn seeds(call: &Call<'_>) -> [u64; 2] {
    ["seed", "seed2"].map(|name| i64::from(call.int(name) as i32).cast_unsigned())
}

fn is_seeded(call: &Call<'_>) -> bool {
    seeds(call) != [0; 2]
}
