//! Sequences, maps and optionals.

use tenfold_ir::{Datum, Op, Tensor, Type};

use super::movement::{concat, slice_at, split, stack};
use crate::arguments::{Arguments, as_tensor, resolve_axis, resolve_index};
use crate::error::{Result, fail};
use crate::number::collect;

/// The result of an operator that takes or gives more than tensors, or `None` for any other.
pub(super) fn apply(op: &Op, args: &Arguments<'_>) -> Result<Option<Datum>> {
    let items = || match args.datum(0)? {
        Datum::Sequence(items) => Ok(items),
        other => fail!("expected a sequence, found {}", Type::of_datum(other)),
    };
    let position = |len: usize| resolve_index(args.scalar(1)?.unwrap_or(-1), len);
    Ok(Some(match *op {
        Op::Identity => args.datum(0)?.clone(),
        Op::MakeSequence { .. } => Datum::Sequence(args.inputs.iter().flatten().cloned().collect()),
        Op::SequenceInsert => {
            let mut items = items()?.clone();
            let position = match args.scalar::<i64>(2)? {
                Some(index) if index != items.len() as i64 => resolve_index(index, items.len())?,
                _ => items.len(),
            };
            items.insert(position, args.datum(1)?.clone());
            Datum::Sequence(items)
        }
        Op::SequenceErase => {
            let mut items = items()?.clone();
            items.remove(position(items.len())?);
            Datum::Sequence(items)
        }
        Op::SequenceAt => items()?[position(items()?.len())?].clone(),
        Op::SequenceLength => Tensor::scalar(items()?.len() as i64).into(),
        Op::SplitToSequence { axis, keep_dims } => Datum::Sequence(
            split_to_sequence(args, axis, keep_dims)?
                .into_iter()
                .map(Datum::from)
                .collect(),
        ),
        Op::ConcatFromSequence { axis, new_axis } => {
            let parts = items()?.iter().map(as_tensor).collect::<Result<Vec<_>>>()?;
            match parts.first() {
                Some(first) if new_axis => {
                    let axis = resolve_axis(axis, first.rank() + 1)?;
                    stack(
                        &parts.into_iter().cloned().collect::<Vec<_>>(),
                        axis,
                        args.cx,
                    )?
                    .into()
                }
                _ => concat(&parts, axis, args.cx)?.into(),
            }
        }
        Op::MakeMaps => {
            let keys = args.tensor(0)?;
            let values = args.tensor(1)?;
            let mut maps = args.cx.vec_with_capacity(values.shape()[0])?;
            for row in 0..values.shape()[0] {
                maps.push(Datum::Map(Box::new([
                    keys.clone(),
                    slice_at(values, 0, row, args.cx)?,
                ])));
            }
            Datum::Sequence(maps)
        }
        Op::MakeOptional => Datum::Optional(args.optional_datum(0).cloned().map(Box::new)),
        Op::HasValue => Tensor::scalar(!matches!(
            args.optional_datum(0),
            None | Some(Datum::Optional(None))
        ))
        .into(),
        Op::Unwrap => match args.datum(0)? {
            Datum::Optional(Some(inner)) => (**inner).clone(),
            Datum::Optional(None) => fail!("the optional is empty"),
            other => other.clone(),
        },
        _ => return Ok(None),
    }))
}

fn split_to_sequence(args: &Arguments<'_>, axis: i64, keep_dims: bool) -> Result<Vec<Tensor>> {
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
        Some(&[size @ 1..=i64::MAX]) if args.tensor(1)?.rank() == 0 => collect(
            (0..total)
                .step_by(size as usize)
                .map(|start| (total - start).min(size as usize)),
            cx,
        )?,
        Some(sizes) => {
            let add = |sum: usize, &size: &i64| sum.checked_add(size.try_into().ok()?);
            if sizes.iter().try_fold(0, add) != Some(total) {
                fail!("cannot cut an axis of size {total} into {sizes:?}");
            }
            sizes.iter().map(|&size| size as usize).collect()
        }
    };
    split(x, axis, &sizes, cx)
}
