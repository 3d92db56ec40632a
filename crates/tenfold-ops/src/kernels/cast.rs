//! Conversions between element types.

use tenfold_ir::{DType, RunContext, Tensor};

use crate::error::{Result, fail};
use crate::number::{Number, collect, read, read_owned, with_number, write};

pub(super) fn cast(x: &Tensor, to: DType, cx: &RunContext) -> Result<Tensor> {
    fn through<T: Number>(x: &Tensor, to: DType, cx: &RunContext) -> Result<Tensor> {
        write(to, x.shape(), read_owned::<T>(x, cx)?, cx)
    }
    match (x.dtype(), to) {
        (from, _) if from == to => Ok(x.clone()),
        (DType::String, _) => {
            with_number!(to, T => write(to, x.shape(), parse::<T>(x.as_slice()?, to, cx)?, cx))
        }
        (_, DType::String) => Ok(Tensor::new(x.shape(), print(x, cx)?)?),
        (_, DType::F32 | DType::F64 | DType::I64 | DType::U64) => {
            with_number!(to, T => through::<T>(x, to, cx))
        }
        (from, _) => with_number!(from, T => through::<T>(x, to, cx)),
    }
}

fn parse<T: Number>(texts: &[String], to: DType, cx: &RunContext) -> Result<Vec<T>> {
    let mut numbers = cx.vec_with_capacity(texts.len())?;
    for text in texts {
        numbers.push(parse_number(text.trim(), to)?);
    }
    Ok(numbers)
}

fn parse_number<T: Number>(text: &str, to: DType) -> Result<T> {
    // Integers are tried first, since an `f64` does not hold them all.
    if to.is_integer() {
        if let Ok(signed) = text.parse::<i64>() {
            return Ok(signed.to());
        }
        if let Ok(unsigned) = text.parse::<u64>() {
            return Ok(unsigned.to());
        }
    }
    match text.parse::<f64>() {
        Ok(real) if to == DType::Bool => Ok(T::from_i64((real != 0.0).into())),
        Ok(real) => Ok(real.to()),
        Err(_) => fail!("{text:?} is not a number"),
    }
}

fn print(x: &Tensor, cx: &RunContext) -> Result<Vec<String>> {
    if x.dtype().is_float() || x.dtype().is_minifloat() {
        return collect(read::<f64>(x, cx)?.iter().map(|&real| print_real(real)), cx);
    }
    with_number!(x.dtype(), T => collect(read::<T>(x, cx)?.iter().map(ToString::to_string), cx))
}

/// Eight significant digits, as C's `%.8g` gives them.
fn print_real(real: f64) -> String {
    const DIGITS: i32 = 8;
    let trimmed = |digits: &str| match digits.contains('.') {
        true => digits
            .trim_end_matches('0')
            .trim_end_matches('.')
            .to_owned(),
        false => digits.to_owned(),
    };
    let scientific = format!("{real:.*e}", DIGITS as usize - 1);
    match scientific
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((_, exponent @ -4..DIGITS)) => {
            trimmed(&format!("{real:.*}", (DIGITS - 1 - exponent) as usize))
        }
        Some((digits, exponent)) => format!("{}e{exponent:+03}", trimmed(digits)),
        None => scientific.replace("inf", "INF"),
    }
}
