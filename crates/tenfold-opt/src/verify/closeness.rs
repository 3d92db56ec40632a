//! How far one answer lies from another, and how far it may.

use tenfold_ir::{DType, Datum, Tensor, Type};

/// Larger values stand for minus infinity in masks, and say nothing of a tensor's scale.
const SENTINEL: f64 = 1e9;

/// How far an element may be off, as a share of its own size plus its tensor's root mean square.
fn tolerance(dtype: DType) -> f64 {
    match dtype {
        DType::F64 => 1e-9,
        DType::F32 => 1e-4,
        DType::F16 => 4e-3,
        DType::BF16 => 3e-2,
        _ => 0.0,
    }
}

/// The gap between two values of one shape.
#[derive(Clone, Debug, Default)]
pub(super) struct Gap {
    /// The largest difference of two elements.
    pub largest: f64,
    /// The sum of the squared differences.
    pub energy: f64,
    /// Describes an element that is out of tolerance: the worst of the first tensor that has one.
    pub excess: Option<String>,
}

impl Gap {
    /// The gap between two lists that go on with another pair of values.
    fn and(self, next: Gap) -> Gap {
        Gap {
            largest: self.largest.max(next.largest),
            energy: self.energy + next.energy,
            excess: self.excess.or(next.excess),
        }
    }
}

/// Fails on what rounding cannot explain: another kind, type or shape, or a NaN or an infinity in another place.
pub(super) fn gap(expected: &Datum, found: &Datum) -> Result<Gap, String> {
    match (expected, found) {
        _ if expected == found => Ok(Gap::default()),
        (Datum::Tensor(a), Datum::Tensor(b))
            if (a.dtype(), a.shape()) == (b.dtype(), b.shape()) =>
        {
            tensor_gap(a, b)
        }
        (Datum::Map(a), Datum::Map(b)) if a[0] == b[0] => {
            gap(&a[1].clone().into(), &b[1].clone().into())
        }
        (Datum::Optional(Some(a)), Datum::Optional(Some(b))) => gap(a, b),
        (Datum::Optional(_), Datum::Optional(_)) => Err("only one of the two is empty".into()),
        (Datum::Sequence(a), Datum::Sequence(b)) if a.len() != b.len() => {
            Err(format!("{} items became {}", a.len(), b.len()))
        }
        (Datum::Sequence(a), Datum::Sequence(b)) => {
            let mut total = Gap::default();
            for (a, b) in a.iter().zip(b) {
                total = total.and(gap(a, b)?);
            }
            Ok(total)
        }
        _ => Err(format!(
            "{} became {}",
            Type::of_datum(expected),
            Type::of_datum(found)
        )),
    }
}

fn tensor_gap(expected: &Tensor, found: &Tensor) -> Result<Gap, String> {
    let (Ok(a), Ok(b)) = (expected.to_f64s(), found.to_f64s()) else {
        return Err("the elements differ".into());
    };
    let describe = |index: usize| {
        format!(
            "element {index} is {}, not {}",
            shown(b[index], found),
            shown(a[index], found)
        )
    };
    let scale = scale(&a);
    let mut gap = Gap::default();
    let mut worst = None;
    let mut worst_excess = 0.0;
    for (index, (&a, &b)) in a.iter().zip(&b).enumerate() {
        if a == b || (a.is_nan() && b.is_nan()) {
            continue;
        }
        if !(a.is_finite() && b.is_finite()) {
            return Err(describe(index));
        }
        let difference = (a - b).abs();
        gap.largest = gap.largest.max(difference);
        gap.energy += difference * difference;
        let excess = difference - tolerance(expected.dtype()) * (a.abs() + scale);
        if excess > worst_excess {
            worst = Some(index);
            worst_excess = excess;
        }
    }
    if worst.is_none() && !expected.dtype().is_float() {
        return Err("integers differ in digits that an f64 does not hold".into());
    }
    Ok(Gap {
        excess: worst.map(describe),
        ..gap
    })
}

pub(super) fn is_ordinary(element: f64) -> bool {
    element.abs() < SENTINEL
}

/// The root mean square.
pub(super) fn scale(elements: &[f64]) -> f64 {
    let ordinary = || elements.iter().filter(|x| is_ordinary(**x));
    (ordinary().map(|x| x * x).sum::<f64>() / ordinary().count().max(1) as f64).sqrt()
}

/// The numbers that [`gap`] compares.
pub(super) fn elements(datum: &Datum) -> Vec<f64> {
    match datum {
        Datum::Tensor(tensor) => tensor.to_f64s().unwrap_or_default(),
        Datum::Map(map) => map[1].to_f64s().unwrap_or_default(),
        Datum::Sequence(items) => items.iter().flat_map(elements).collect(),
        Datum::Optional(Some(inner)) => elements(inner),
        _ => Vec::new(),
    }
}

fn shown(element: f64, tensor: &Tensor) -> String {
    if tensor.dtype().is_float() && tensor.dtype() != DType::F64 {
        format!("{:?}", element as f32)
    } else {
        element.to_string()
    }
}

/// How many of some answers' elements are NaN.
#[derive(Clone, Copy, Default)]
pub(super) struct NanCount {
    pub nans: usize,
    pub elements: usize,
}

impl NanCount {
    pub fn of<'a>(answers: impl IntoIterator<Item = &'a Datum>) -> NanCount {
        let mut count = NanCount::default();
        for answer in answers {
            count.add(answer);
        }
        count
    }

    fn add(&mut self, datum: &Datum) {
        match datum {
            Datum::Tensor(tensor) => {
                let numbers = tensor.to_f64s().unwrap_or_default();
                self.nans += numbers.iter().filter(|x| x.is_nan()).count();
                self.elements += tensor.len();
            }
            Datum::Sequence(items) => items.iter().for_each(|item| self.add(item)),
            Datum::Optional(Some(inner)) => self.add(inner),
            _ => {}
        }
    }

    /// Whether the answers are empty or all NaN, and so show nothing.
    pub fn is_blank(self) -> bool {
        self.nans == self.elements
    }
}
