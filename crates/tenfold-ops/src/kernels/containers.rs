//! Sequences, maps and optionals.

use tenfold_ir::{Datum, Op, RunContext, Tensor, Type};

use super::joining::{cut, join, slice_at, stack};
use crate::arguments::{Arguments, as_tensor, resolve_axis, resolve_index};
use crate::error::{Result, fail};
use crate::number::collect;

/// The items of the first operand.
pub(super) fn items<'a>(args: &Arguments<'a>) -> Result<&'a [Datum]> {
    match args.datum(0)? {
        Datum::Sequence(items) => Ok(items),
        other => fail!("expected a sequence, found {}", Type::of_datum(other)),
    }
}

/// The item that the second operand names, or else the last.
fn position(args: &Arguments<'_>) -> Result<usize> {
    resolve_index(args.scalar(1)?.unwrap_or(-1), items(args)?.len())
}

pub(super) fn make_sequence(args: &Arguments<'_>) -> Datum {
    Datum::Sequence(args.inputs.iter().flatten().cloned().collect())
}

/// A change to a sequence.
enum Edit {
    Insert(usize, Datum),
    Erase(usize),
}

impl Edit {
    fn of(op: &Op, args: &Arguments<'_>) -> Result<Edit> {
        if *op == Op::SequenceErase {
            return Ok(Edit::Erase(position(args)?));
        }
        let len = items(args)?.len();
        let position = match args.scalar::<i64>(2)? {
            Some(index) if index != len as i64 => resolve_index(index, len)?,
            _ => len,
        };
        Ok(Edit::Insert(position, args.datum(1)?.clone()))
    }

    fn apply(self, mut items: Vec<Datum>) -> Datum {
        match self {
            Edit::Insert(position, item) => items.insert(position, item),
            Edit::Erase(position) => drop(items.remove(position)),
        }
        Datum::Sequence(items)
    }
}

pub(super) fn edit_copy(op: &Op, args: &Arguments<'_>) -> Result<Datum> {
    Ok(Edit::of(op, args)?.apply(items(args)?.to_vec()))
}

/// A `sequence_insert` or `sequence_erase` that takes its sequence out of the operands, and so need not copy it.
pub fn edit_sequence(op: &Op, inputs: &mut [Option<Datum>], cx: &RunContext) -> Result<Datum> {
    let edit = Edit::of(op, &Arguments::check(op, inputs, 1, cx)?)?;
    match inputs[0].take() {
        Some(Datum::Sequence(items)) => Ok(edit.apply(items)),
        _ => fail!("expected a sequence"),
    }
}

pub(super) fn item_at(args: &Arguments<'_>) -> Result<Datum> {
    Ok(items(args)?[position(args)?].clone())
}

pub(super) fn split(args: &Arguments<'_>, axis: i64, keep_dims: bool) -> Result<Vec<Tensor>> {
    let x = args.tensor(0)?;
    let cx = args.cx;
    let axis = resolve_axis(axis, x.rank())?;
    let total = x.shape()[axis];
    let given = args.read_optional::<i64>(1)?;
    let sizes = match given.as_deref() {
        None if !keep_dims => {
            let mut parts = cx.vec_with_capacity(total)?;
            for position in 0..total {
                parts.push(slice_at(x, axis, position, cx)?);
            }
            return Ok(parts);
        }
        None => cx.filled_vec(total, 1)?,
        Some(&[size @ 1..=i64::MAX]) if args.tensor(1)?.rank() == 0 => {
            let size = usize::try_from(size).unwrap_or(usize::MAX);
            let starts = (0..total).step_by(size);
            collect(starts.map(|start| size.min(total - start)), cx)?
        }
        Some(sizes) => {
            let add = |sum: usize, &size: &i64| sum.checked_add(size.try_into().ok()?);
            if sizes.iter().try_fold(0, add) != Some(total) {
                fail!("cannot cut an axis of size {total} into {sizes:?}");
            }
            sizes.iter().map(|&size| size as usize).collect()
        }
    };
    cut(x, axis, &sizes, cx)
}

pub(super) fn concat(args: &Arguments<'_>, axis: i64, new_axis: bool) -> Result<Tensor> {
    let parts: Vec<_> = items(args)?.iter().map(as_tensor).collect::<Result<_>>()?;
    match parts.first() {
        Some(first) if new_axis => stack(&parts, resolve_axis(axis, first.rank() + 1)?, args.cx),
        _ => join(&parts, axis, args.cx),
    }
}

pub(super) fn make_maps(args: &Arguments<'_>) -> Result<Datum> {
    let keys = args.tensor(0)?;
    let values = args.tensor(1)?;
    let mut maps = args.cx.vec_with_capacity(values.shape()[0])?;
    for row in 0..values.shape()[0] {
        let row = slice_at(values, 0, row, args.cx)?;
        maps.push(Datum::Map(Box::new([keys.clone(), row])));
    }
    Ok(Datum::Sequence(maps))
}

pub(super) fn map_entries(args: &Arguments<'_>) -> Result<Vec<Tensor>> {
    match args.datum(0)? {
        Datum::Map(entries) => Ok(entries.to_vec()),
        _ => fail!("the operand is not a map"),
    }
}

pub(super) fn make_optional(args: &Arguments<'_>) -> Datum {
    Datum::Optional(args.optional_datum(0).cloned().map(Box::new))
}

pub(super) fn has_value(args: &Arguments<'_>) -> Tensor {
    let is_absent = matches!(args.optional_datum(0), None | Some(Datum::Optional(None)));
    Tensor::scalar(!is_absent)
}

pub(super) fn unwrap(args: &Arguments<'_>) -> Result<Datum> {
    match args.datum(0)? {
        Datum::Optional(Some(inner)) => Ok((**inner).clone()),
        Datum::Optional(None) => fail!("the optional is empty"),
        other => Ok(other.clone()),
    }
}
