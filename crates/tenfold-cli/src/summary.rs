//! A few lines on a value: its type, its elements if they are few, and its extremes.

use std::io::Write;

use tenfold::ir::Type;
use tenfold::text::counted;
use tenfold::{DType, Datum, Tensor};

use crate::Result;
use crate::terminal::printable;

/// A tensor with more elements is shown by its first few.
const MAX_IN_FULL: usize = 32;
const FIRST_FEW: usize = 8;

pub fn write(out: &mut dyn Write, name: &str, datum: &Datum) -> Result {
    let name = printable(name);
    match datum {
        Datum::Tensor(tensor) => {
            writeln!(out, "{name}: {}", Type::of_datum(datum))?;
            for line in lines(tensor) {
                writeln!(out, "  {line}")?;
            }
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
    let elements = Elements {
        tensor,
        numbers: tensor.to_f64s().unwrap_or_default(),
        integers: tensor.to_i64s().unwrap_or_default(),
    };
    let Some(mut lines) = elements.rows() else {
        return Vec::new();
    };
    lines.extend(elements.extremes());
    let nans = elements.numbers.iter().filter(|x| x.is_nan()).count();
    if nans > 0 && tensor.len() > MAX_IN_FULL {
        lines.push(counted(nans, "NaN"));
    }
    lines
}

/// A tensor, with its elements as each kind of number that they can be.
struct Elements<'a> {
    tensor: &'a Tensor,
    numbers: Vec<f64>,
    integers: Vec<i64>,
}

impl Elements<'_> {
    fn text(&self, index: usize) -> Option<String> {
        let tensor = self.tensor;
        match tensor.dtype() {
            DType::Bool => Some((self.integers[index] != 0).to_string()),
            DType::U64 => Some(tensor.as_slice::<u64>().ok()?[index].to_string()),
            DType::String => Some(format!("{:?}", tensor.as_slice::<String>().ok()?[index])),
            dtype if dtype.is_integer() => Some(self.integers[index].to_string()),
            _ => self.numbers.get(index).copied().map(real),
        }
    }

    /// `None` if the elements have no text.
    fn rows(&self) -> Option<Vec<String>> {
        let first =
            |count| -> Option<Vec<_>> { (0..count).map(|index| self.text(index)).collect() };
        if self.tensor.len() > MAX_IN_FULL {
            return Some(vec![format!("[{}, …]", first(FIRST_FEW)?.join(", "))]);
        }
        let all = first(self.tensor.len())?;
        let Some(&width) = self.tensor.shape().last() else {
            return Some(all);
        };
        let rows = all.chunks(width.max(1));
        Some(rows.map(|row| format!("[{}]", row.join(", "))).collect())
    }

    /// The first greatest and least elements and the mean, without the NaNs.
    fn extremes(&self) -> Option<String> {
        if self.tensor.len() < 2 || self.tensor.dtype() == DType::Bool {
            return None;
        }
        let numbers = &self.numbers;
        let ordered = || (0..numbers.len()).filter(|&index| !numbers[index].is_nan());
        let mut least = ordered().next()?;
        let mut greatest = least;
        for index in ordered() {
            if numbers[index] < numbers[least] {
                least = index;
            }
            if numbers[index] > numbers[greatest] {
                greatest = index;
            }
        }
        let min = self.text(least)?;
        let max = self.text(greatest)?;
        let place = unravel(greatest, self.tensor.shape());
        let sum: f64 = ordered().map(|index| numbers[index]).sum();
        let mean = real(sum / ordered().count() as f64);
        Some(format!("max {max} at {place:?}, min {min}, mean {mean}"))
    }
}

/// About four significant digits.
fn real(x: f64) -> String {
    match x.abs() {
        size if size == 0.0 || (size < 1e6 && x.fract() == 0.0) || !x.is_finite() => x.to_string(),
        size @ 1e-3..1e6 => format!("{x:.*}", (3.0 - size.log10().floor()).max(0.0) as usize),
        _ => format!("{x:.3e}"),
    }
}

/// The index of the element at a row-major offset.
fn unravel(mut offset: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (position, size) in index.iter_mut().zip(shape).rev() {
        *position = offset % size;
        offset /= size;
    }
    index
}
