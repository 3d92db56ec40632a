//! Strings and tokens.

use tenfold_ir::Tensor;
use tenfold_tensor::element_count;

use super::pattern::Pattern;
use super::searching::index;
use crate::arguments::Arguments;
use crate::error::Result;
use crate::number::collect;
use crate::strides::{Pace, shaped, zip_broadcast};

pub(super) fn join(args: &Arguments<'_>) -> Result<Tensor> {
    let shape = args.shape()?;
    let strings = |index| {
        let operand = args.tensor(index)?;
        Result::Ok(shaped(operand.as_slice::<String>()?, operand.shape()))
    };
    // Broadcasting can make far more text than it is given, so that is measured first.
    let length = |a: &String, b: &String| a.len() + b.len();
    let lengths = zip_broadcast(strings(0)?, strings(1)?, shape, args.cx, length)?;
    let total = lengths.into_iter().fold(0, usize::saturating_add);
    let _held = args.cx.reserve(total)?;
    let join = |a: &String, b: &String| [a.as_str(), b].concat();
    let joined = zip_broadcast(strings(0)?, strings(1)?, shape, args.cx, join)?;
    Ok(Tensor::new(shape, joined)?)
}

fn cut<'t>(text: &'t str, delimiter: &str, max_cuts: usize) -> Vec<&'t str> {
    if !delimiter.is_empty() && !text.is_empty() {
        return text.splitn(max_cuts.saturating_add(1), delimiter).collect();
    }
    let mut parts = Vec::new();
    let mut rest = text.trim_matches(' ');
    while !rest.is_empty() {
        let (part, after) = rest
            .split_once(' ')
            .filter(|_| parts.len() < max_cuts)
            .unwrap_or((rest, ""));
        parts.push(part);
        rest = after.trim_start_matches(' ');
    }
    parts
}

pub(super) fn split(
    args: &Arguments<'_>,
    delimiter: &str,
    max_cuts: Option<usize>,
) -> Result<Vec<Tensor>> {
    let x = args.tensor(0)?;
    let rows = x
        .as_slice::<String>()?
        .iter()
        .map(|text| cut(text, delimiter, max_cuts.unwrap_or(usize::MAX)));
    padded_rows(args, &collect(rows, args.cx)?, "")
}

/// The parts of each string of the operand along a new last axis, and their numbers.
pub(super) fn padded_rows(
    args: &Arguments<'_>,
    rows: &[Vec<&str>],
    padding: &str,
) -> Result<Vec<Tensor>> {
    let x = args.tensor(0)?;
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let shape = [x.shape(), &[width]].concat();
    let len = element_count(&shape)?;
    let _held = args.cx.reserve(len.saturating_mul(padding.len()))?;
    let mut parts = args.cx.vec_with_capacity(len)?;
    for row in rows {
        let padded = row.iter().copied().chain(std::iter::repeat(padding));
        parts.extend(padded.take(width).map(String::from));
    }
    let counts = collect(rows.iter().map(|row| row.len() as i64), args.cx)?;
    Ok(vec![
        Tensor::new(&shape, parts)?,
        Tensor::new(x.shape(), counts)?,
    ])
}

/// Each character is changed by itself and stays one character, as in C: `ß` has no upper case.
pub(super) fn change_case(args: &Arguments<'_>, upper: bool) -> Result<Tensor> {
    let change = |letter: char| {
        let changed = match upper {
            true => Some(letter.to_uppercase())
                .filter(|all| all.len() == 1)
                .and_then(|mut all| all.next()),
            false => letter.to_lowercase().next(),
        };
        changed.unwrap_or(letter)
    };
    let x = args.tensor(0)?;
    let texts = x
        .as_slice::<String>()?
        .iter()
        .map(|text| text.chars().map(change).collect::<String>());
    Ok(Tensor::new(x.shape(), collect(texts, args.cx)?)?)
}

pub(super) fn matches(args: &Arguments<'_>, pattern: &str) -> Result<Tensor> {
    let pattern = args.table(|| Pattern::new(pattern))?;
    let mut matcher = pattern.matcher();
    let mut y = args.buffer()?;
    for text in args.tensor(0)?.as_slice::<String>()? {
        args.cx.check()?;
        y.push(matcher.matches_whole(text));
    }
    Ok(Tensor::new(args.shape()?, y)?)
}

pub(super) fn count_grams(args: &Arguments<'_>, max_skip: usize) -> Result<Tensor> {
    let tokens = args.read::<i64>(0)?;

    let shape = args.shape()?;
    let row_len = args.tensor(0)?.shape()[1].max(1);
    let len = args.tensor(1)?.shape()[1].max(1);
    let columns = args.table(|| {
        index(
            args.read::<i64>(1)?.chunks(len).map(Box::<[i64]>::from),
            args.cx,
        )
    })?;
    let mut y = args.filled(0f32)?;
    let mut pace = Pace::new(args.cx);
    let mut gram = Vec::new();
    for (row, counts) in tokens.chunks(row_len).zip(y.chunks_mut(shape[1])) {
        let longest_step = (row_len - 1)
            .checked_div(len - 1)
            .unwrap_or(1)
            .min(max_skip.saturating_add(1));
        for step in 1..=longest_step {
            for window in row.windows((len - 1) * step + 1) {
                gram.clear();
                gram.extend(window.iter().step_by(step));
                if let Some(&column) = columns.get(gram.as_slice()) {
                    counts[column] += 1.0;
                }
                pace.tick(len)?;
            }
        }
    }
    args.finish(y)
}
