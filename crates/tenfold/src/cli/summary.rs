//! A few lines on a value: its type, its elements if they are few, and its extremes.

use std::io::Write;

use crate::ir::Type;
use crate::{DType, Datum, Tensor};

use crate::cli::{Result, counted, printable};

/// A tensor with more elements is shown by its first few.
const MAX_IN_FULL: usize = 32;
const FIRST_FEW: usize = 8;

pub fn write(out: &mut dyn Write, name: &str, datum: &Datum) -> Result {
    let name = printable(name);
    match datum {
        Datum::Tensor(tensor) => {
            writeln!(out, "{name}: {}", Type::of_datum(datum))?;
            lines(tensor)
                .iter()
                .try_for_each(|line| writeln!(out, "  {line}"))?;
        }
        Datum::Sequence(items) => {
            writeln!(
                out,
                "{name}: a sequence of {}",
                counted(items.len(), "item")
            )?;
            for (index, item) in items.iter().enumerate().take(FIRST_FEW) {
                write(out, &format!("{name}[{index}]"), item)?;
            }
        }
        Datum::Map(map) => {
            write(out, &format!("{name}.keys"), &map[0].clone().into())?;
            write(out, &format!("{name}.values"), &map[1].clone().into())?;
        }
        Datum::Optional(Some(inner)) => write(out, &name, inner)?,
        _ => writeln!(out, "{name}: no value")?,
    }
    Ok(())
}

fn lines(tensor: &Tensor) -> Vec<String> {
    let numbers = tensor.to_f64s().unwrap_or_default();
    let integers = tensor.to_i64s().unwrap_or_default();
    let element = |index: usize| match tensor.dtype() {
        DType::Bool => Some((integers[index] != 0).to_string()),
        DType::U64 => Some(tensor.as_slice::<u64>().ok()?[index].to_string()),
        DType::String => Some(format!("{:?}", tensor.as_slice::<String>().ok()?[index])),
        dtype if dtype.is_integer() => Some(integers[index].to_string()),
        _ => numbers.get(index).copied().map(real),
    };
    let shown = if tensor.len() <= MAX_IN_FULL {
        tensor.len()
    } else {
        FIRST_FEW
    };
    let Some(elements) = (0..shown).map(element).collect::<Option<Vec<_>>>() else {
        return Vec::new();
    };
    let mut lines = match tensor.shape().last() {
        None => elements,
        Some(_) if shown < tensor.len() => vec![format!("[{}, …]", elements.join(", "))],
        Some(&width) => elements
            .chunks(width.max(1))
            .map(|row| format!("[{}]", row.join(", ")))
            .collect(),
    };
    let ordered = || {
        numbers
            .iter()
            .copied()
            .enumerate()
            .filter(|(_, x)| !x.is_nan())
    };
    let least = ordered().reduce(|best, next| if next.1 < best.1 { next } else { best });
    let greatest = ordered().reduce(|best, next| if next.1 > best.1 { next } else { best });
    if let (Some(least), Some(greatest), 2.., false) =
        (least, greatest, tensor.len(), tensor.dtype() == DType::Bool)
    {
        let [min, max] = [least.0, greatest.0].map(|index| element(index).unwrap_or_default());
        let mean = real(ordered().map(|(_, x)| x).sum::<f64>() / ordered().count() as f64);
        lines.push(format!(
            "max {max} at {:?}, min {min}, mean {mean}",
            unravel(greatest.0, tensor.shape())
        ));
    }
    let nans = numbers.len() - ordered().count();
    lines.extend((nans > 0 && shown < tensor.len()).then(|| counted(nans, "NaN")));
    lines
}

/// About four significant digits.
fn real(x: f64) -> String {
    match x.abs() {
        size if size == 0.0 || (size < 1e6 && x.fract() == 0.0) || !x.is_finite() => x.to_string(),
        size @ 1e-3..1e6 => format!("{x:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{x:.3e}"),
    }
}

fn unravel(mut offset: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = shape.to_vec();
    for size in index.iter_mut().rev() {
        (*size, offset) = (offset % *size, offset / *size);
    }
    index
}
