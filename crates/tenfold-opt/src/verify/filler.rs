//! Fills one input with seeded numbers that suit its role.

use fastrand::Rng;
use tenfold_ir::{DType, Datum, Dim, Op, RunContext, Tensor, Type};
use tenfold_ops::EvalError;

use super::roles::Role;
use super::sizes::{Sizes, size_of};

/// A file may declare any size, and generating an input takes several times its memory.
const MAX_ELEMENTS: usize = 1 << 27;
const ELEMENTS_PER_CHECK: usize = 1 << 16;
/// A sequence then has a first, a middle and a last item.
const SEQUENCE_LENGTH: usize = 3;
/// Up to this many integers are likely counts or sizes, and are kept small.
const MAX_SETTINGS: usize = 16;

/// How freely numbers without a known role are chosen. Later ones suit more graphs, and show fewer faults.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Numbers {
    Signed,
    Positive,
    ZeroIntegers,
}

pub(super) struct Filler<'a> {
    rng: Rng,
    sizes: &'a Sizes,
    numbers: Numbers,
    /// How many more elements may be generated.
    room: usize,
    cx: &'a RunContext,
}

impl<'a> Filler<'a> {
    pub fn new(seed: u64, sizes: &'a Sizes, numbers: Numbers, cx: &'a RunContext) -> Self {
        Filler {
            rng: Rng::with_seed(seed),
            sizes,
            numbers,
            room: MAX_ELEMENTS,
            cx,
        }
    }

    /// `earlier` is the same input in the first sample, if this is the second.
    pub fn datum(
        &mut self,
        ty: &Type,
        role: &Role,
        earlier: Option<&Datum>,
    ) -> Result<Datum, EvalError> {
        match (ty, ty.dtype().zip(ty.shape())) {
            (Type::Optional(inner), _) => {
                let value = self.datum(inner, role, None)?;
                Ok(Datum::Optional(Some(value.into())))
            }
            (Type::Sequence(inner), _) => {
                let items = (0..SEQUENCE_LENGTH).map(|_| self.datum(inner, role, None));
                Ok(Datum::Sequence(items.collect::<Result<_, _>>()?))
            }
            (Type::Map(key, values), _) => {
                let mut list = |dtype| {
                    let datum = self.tensor(dtype, &[SEQUENCE_LENGTH.into()], role, None)?;
                    Ok::<_, EvalError>(datum.as_tensor().expect("it is a tensor").clone())
                };
                let entries = [list(*key)?, list(values.dtype().unwrap_or(DType::F32))?];
                Ok(Datum::Map(Box::new(entries)))
            }
            (_, Some((dtype, dims))) => self.tensor(dtype, dims, role, earlier),
            _ => Err(EvalError::new(format!(
                "its type, {ty}, says too little to generate one"
            ))),
        }
    }

    fn tensor(
        &mut self,
        dtype: DType,
        dims: &[Dim],
        role: &Role,
        earlier: Option<&Datum>,
    ) -> Result<Datum, EvalError> {
        let size = |dim: &Dim| size_of(dim, self.sizes);
        let unnamed = self.sizes.values().copied().max().unwrap_or(2);
        let shape: Vec<_> = dims
            .iter()
            .map(|dim| size(dim).unwrap_or(unnamed))
            .collect();
        let len = shape.iter().copied().fold(1, usize::saturating_mul);
        if len > self.room {
            return Err(EvalError::new(format!(
                "{shape:?} is too large to generate"
            )));
        }
        self.room -= len;

        let width = shape.last().copied().unwrap_or(1);
        let tables = role.tables.iter().map(|dim| size(dim).unwrap_or(1).max(1));
        let table = tables.min();
        let length = role.length.as_ref().and_then(size);
        let switch = role.is_switch.then(|| switch_value(role, earlier));
        let cx = self.cx;
        let mut element = |index: usize| match (switch, length, table) {
            (Some(value), ..) => value as f64,
            // A second sample pads its last sequence, or nothing would show that a mask is ignored.
            _ if role.is_mask => f64::from(earlier.is_none() || width == 1 || index + 1 < len),
            (_, Some(length), _) => length.min(table.map_or(usize::MAX, |table| table - 1)) as f64,
            _ if role.is_positions => (index % width % table.unwrap_or(width)) as f64,
            (.., Some(table)) => self.rng.u64(0..table as u64) as f64,
            _ if role.is_reshape_target && index + 1 == len => -1.0,
            _ if role.is_reshape_target => 1.0,
            _ => self.number(dtype, len),
        };
        // An input does not count against the run's memory.
        let unlimited = RunContext::default();
        let mut elements = unlimited.vec_with_capacity(len)?;
        for start in (0..len).step_by(ELEMENTS_PER_CHECK) {
            cx.check()?;
            elements.extend((start..len.min(start + ELEMENTS_PER_CHECK)).map(&mut element));
        }
        let wide = [Some(Tensor::new(&shape, elements)?.into())];
        let mut cast = tenfold_ops::evaluate(&Op::Cast { to: dtype }, &wide, 1, &unlimited)?;
        Ok(cast.remove(0))
    }

    fn number(&mut self, dtype: DType, len: usize) -> f64 {
        match (dtype, self.numbers) {
            (DType::Bool, _) => self.rng.bool().into(),
            // From -2 to 2 reaches the bends of activations. From 0.1 to 0.9 suits any function.
            (_, Numbers::Signed) if dtype.is_float() => 4.0 * self.rng.f64() - 2.0,
            _ if dtype.is_float() => 0.1 + 0.8 * self.rng.f64(),
            (DType::U8 | DType::I8, Numbers::Signed) => self.rng.u8(..).into(),
            (_, Numbers::Signed) if len <= MAX_SETTINGS => self.rng.u8(1..=3).into(),
            (_, Numbers::Signed) => self.rng.u8(1..=100).into(),
            (_, Numbers::Positive) => 1.0,
            (_, Numbers::ZeroIntegers) => 0.0,
        }
    }
}

/// The value that a switch is tested for, or another if the first sample had that one.
fn switch_value(role: &Role, earlier: Option<&Datum>) -> i64 {
    let on = role.tested_for.unwrap_or(1);
    let was = earlier.and_then(|earlier| earlier.as_tensor()?.to_i64s().ok());
    match on {
        _ if was != Some(vec![on]) => on,
        0 => -1,
        _ => on / 2,
    }
}
