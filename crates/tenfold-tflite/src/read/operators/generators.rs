//! The generators of random bits that LiteRT has, as arithmetic: Philox and Threefry, by Salmon, Moraes, Dror and Shaw.
//! Each turns a key and a counter into a few words. A word has 32 bits, and lies in a `u64` so that products fit.

use tenfold_ir::{BinaryOp, DType};

use super::{Call, Definition, Expr, Result, composite_of_many};
use crate::error::refuse;
use crate::read::tensors;

pub fn definition(name: &str) -> Option<Definition> {
    (name == "STABLEHLO_RNG_BIT_GENERATOR").then(|| composite_of_many(bit_generator))
}

const WORD_BITS: i64 = 32;

/// Those of one block of each generator.
pub const PHILOX_WORDS: i64 = 4;
const THREEFRY_WORDS: i64 = 2;

fn low(x: Expr<'_>) -> Expr<'_> {
    x.binary(BinaryOp::BitAnd, i64::from(u32::MAX))
}

fn high(x: Expr<'_>) -> Expr<'_> {
    x.binary(BinaryOp::ShiftRight, WORD_BITS)
}

fn xor<'c>(a: Expr<'c>, b: Expr<'c>) -> Expr<'c> {
    a.binary(BinaryOp::BitXor, b)
}

/// The counters of so many blocks, from `first` on.
pub fn counters<'c>(first: Expr<'c>, blocks: Expr<'c>) -> Expr<'c> {
    first + blocks.iota().cast(DType::U64)
}

/// The words of Philox 4x32-10 as one list. `upper` is the upper half of every counter.
pub fn philox<'c>(key: Expr<'c>, counters: Expr<'c>, upper: Expr<'c>) -> Expr<'c> {
    const ROUNDS: i64 = 10;
    const MULTIPLIERS: [i64; 2] = [0xd251_1f53, 0xcd9e_8d57];
    const KEY_STEPS: [i64; 2] = [0x9e37_79b9, 0xbb67_ae85];
    let upper = upper.expand(counters.shape());
    let mut words = [low(counters), high(counters), low(upper), high(upper)];
    let keys = [low(key), high(key)];
    for round in 0..ROUNDS {
        let key = |half: usize| low(keys[half] + round * KEY_STEPS[half]);
        let first = words[0] * MULTIPLIERS[0];
        let second = words[2] * MULTIPLIERS[1];
        words = [
            xor(xor(high(second), words[1]), key(0)),
            low(second),
            xor(xor(high(first), words[3]), key(1)),
            low(first),
        ];
    }
    key.builder().stack(1, &words).flat()
}

/// The words of Threefry 2x32-20 as one list.
fn threefry<'c>(key: Expr<'c>, counters: Expr<'c>) -> Expr<'c> {
    const GROUPS_OF_ROUNDS: usize = 5;
    const ROTATIONS: [[i64; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    const PARITY: i64 = 0x1bd1_1bda;
    let third = xor(low(key), high(key)).binary(BinaryOp::BitXor, PARITY);
    let keys = [low(key), high(key), third];
    let mut first = low(low(counters) + keys[0]);
    let mut second = low(high(counters) + keys[1]);
    for group in 0..GROUPS_OF_ROUNDS {
        for bits in ROTATIONS[group % 2] {
            first = low(first + second);
            let shifted = second.binary(BinaryOp::ShiftLeft, bits);
            second = xor(low(shifted) + high(shifted), first);
        }
        first = low(first + keys[(group + 1) % 3]);
        second = low(second + keys[(group + 2) % 3] + (group as i64 + 1));
    }
    key.builder().stack(1, &[first, second]).flat()
}

/// Gives the next state, and then bits in the shape that their tensor states. A state holds a key, a counter, and for
/// Philox perhaps that counter's upper half.
fn bit_generator<'c>(call: &Call<'c>) -> Result<Vec<Expr<'c>>> {
    let state = call.stored(0)?;
    let dtype = call.output_dtype(1)?;
    let words_each = match dtype {
        DType::I32 | DType::U32 => 1,
        DType::I64 | DType::U64 => 2,
        other => refuse!("it gives {other}, expected integers of 32 or 64 bits"),
    };
    let shape = tensors::shape(&call.tensors[call.output(1)?])?;
    let shape = state.list(&Vec::from_iter(shape.iter().map(|&size| size as i64)));
    let count = shape.product() * words_each;
    let key = state.at(0, 0);
    let first = state.at(0, 1);
    let blocks_of = |words: i64| (count + (words - 1)) / words;
    let (blocks, words) = match (call.int("algorithm"), state.fixed_size(0)?) {
        (0 | 1, length @ (2 | 3)) => {
            let upper = if length == 3 { state.at(0, 2) } else { key };
            let blocks = blocks_of(PHILOX_WORDS);
            (blocks, philox(key, counters(first, blocks), upper))
        }
        (2, 2) => {
            let blocks = blocks_of(THREEFRY_WORDS);
            (blocks, threefry(key, counters(first, blocks)))
        }
        (algorithm, _) => refuse!("algorithm {algorithm} has no state of {}", state.ty()),
    };
    let mut words = words
        .slice_between(0, state.integer(0), count)
        .cast(DType::U32);
    if words_each > 1 {
        words = words.reshape(&[-1, words_each]);
    }
    let counter = (first + blocks.cast(DType::U64)).flat();
    let next = key.flat().concat(0, &[counter, state.slice(0, 2, 3)]);
    Ok(vec![next, words.bitcast(dtype).reshape_to(shape)])
}
