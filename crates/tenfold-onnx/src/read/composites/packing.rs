//! Small codes packed into words. Both ways go through single bits.

use tenfold_ir::DType;
use tenfold_ir::expr::Expr;

use crate::error::refuse;
use crate::read::call::{Call, Outcome};

/// So many digits of a radix make one number, the least significant first.
#[derive(Clone, Copy)]
struct Digits {
    radix: i64,
    count: u32,
}

impl Digits {
    fn bits(count: u32) -> Digits {
        Digits { radix: 2, count }
    }

    fn powers(self, beside: Expr<'_>) -> Expr<'_> {
        beside.list(
            &(0..self.count)
                .map(|place| self.radix.pow(place))
                .collect::<Vec<_>>(),
        )
    }

    /// How many numbers so many digits fill.
    fn numbers(self, digits: Expr<'_>) -> Expr<'_> {
        (digits + f64::from(self.count - 1)) / f64::from(self.count)
    }

    /// The numbers that the last axis spells, when padded with zeros.
    fn join(self, digits: Expr<'_>) -> Expr<'_> {
        let numbers = self.numbers(digits.size(-1));
        let count = digits.integer(self.count.into());
        (digits
            .pad_or_crop(-1, numbers * count)
            .reshape_to(&[digits.sizes(0, -1), numbers, count])
            * self.powers(digits))
        .sum(-1)
    }

    fn split(self, numbers: Expr<'_>) -> Expr<'_> {
        (numbers.unsqueeze([-1]) / self.powers(numbers))
            .modulo(numbers.integer(self.radix))
            .merge_last_axes()
    }
}

/// A group's digits, its bits, and the permutation that swaps the packed axis with the last.
fn layout(call: &mut Call<'_, '_>) -> Outcome<(Digits, Digits, Vec<usize>)> {
    let mut number = |name| call.attributes.optional::<i64>(name);
    let group = match (number("bits")?, number("radix")?, number("group_size")?) {
        (Some(bits @ 1..=8), None, None) => Digits {
            radix: 1 << bits,
            count: 1,
        },
        (None, Some(radix @ 2..=256), Some(count @ 1..=63))
            if radix.checked_pow(count as u32).is_some() =>
        {
            Digits {
                radix,
                count: count as u32,
            }
        }
        _ => refuse!(
            "it needs either 1 to 8 \"bits\", or a \"radix\" and a \"group_size\" whose power fits 63 bits"
        ),
    };
    let axis = call.axis("axis", -1)?;
    let rank = call.rank(0)?;
    let mut swap: Vec<_> = (0..rank).collect();
    swap.swap(axis, rank - 1);
    Ok((
        group,
        Digits::bits((group.radix.pow(group.count) - 1).ilog2() + 1),
        swap,
    ))
}

fn word(dtype: DType) -> Outcome<Digits> {
    if !matches!(dtype, DType::U8 | DType::U32) {
        refuse!("words cannot be {dtype}");
    }
    Ok(Digits::bits(dtype.bits() as u32))
}

pub fn pack(call: &mut Call<'_, '_>) -> Outcome {
    let to = call.attributes.dtype("output_type")?.unwrap_or(DType::U8);
    let word = word(to)?;
    let (group, bits, swap) = layout(call)?;
    call.function(|x| {
        word.join(bits.split(group.join(x.transpose(&swap).to_i64())))
            .cast(to)
            .transpose(&swap)
    })
}

pub fn unpack(call: &mut Call<'_, '_>) -> Outcome {
    let word = word(call.dtype(0)?)?;
    let (group, bits, swap) = layout(call)?;
    call.composite(0, |[x, count], _| {
        let codes = group.split(bits.join(word.split(x.transpose(&swap).to_i64())));
        vec![
            codes
                .gather(-1, count.iota())
                .cast(DType::U8)
                .transpose(&swap),
        ]
    })
}
