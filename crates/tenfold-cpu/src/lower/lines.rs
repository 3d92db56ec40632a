//! Running totals, the places of extremes, and the reductions that are not those of `f32` sums or extremes.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use tenfold_ir::{ArgOp, Op, ReduceOp};
use tenfold_kernels::{Extremes, Fold, Running};
use tenfold_lower::operators::reductions::Reduction;
use tenfold_lower::{Element, Node, Result, Task, View};
use tenfold_runtime::Size;
use tenfold_tensor::DType;

use super::split::Split;
use super::target::{Builder, Role};
use super::typed::{computed_as, rounded_input};
use crate::method::{LineFunction, Method};
use crate::number::Number;
use crate::typed_functions::with_number;

pub fn role(node: Node<'_>) -> Option<Role> {
    let is_taken = match node.op() {
        Op::ArgReduce { .. } => extremes(node).is_some(),
        Op::CumSum { .. } | Op::Cumulate { .. } => {
            running_axis(node).is_some() && running_totals(node).is_some()
        }
        _ => return fold(node).map(|_| Role::Single(reduce)),
    };
    let lower = if matches!(node.op(), Op::ArgReduce { .. }) {
        arg_reduce
    } else {
        accumulate
    };
    is_taken.then_some(Role::Single(lower))
}

/// A type whose sums and products are kept in one that may be wider, as in the reference kernels.
trait Summed: Number + Into<Self::Wide> {
    type Wide: Number;

    fn narrow(wide: Self::Wide) -> Self;
}

macro_rules! summed {
    ($($ty:ty: $wide:ty),*) => {$(
        impl Summed for $ty {
            type Wide = $wide;

            #[inline(always)]
            fn narrow(wide: $wide) -> Self {
                wide as Self
            }
        }
    )*};
}

summed!(u8: i64, i32: i64, i64: i64, f32: f64, f64: f64);

/// The kernel of a `reduce` or a `global_pool`.
fn fold(node: Node<'_>) -> Option<LineFunction> {
    fn of<T: Summed>(kind: ReduceOp) -> Option<LineFunction> {
        macro_rules! by {
            ($identity:expr, $combine:expr, |$total:ident, $count:pat_param| $finish:expr) => {
                Arc::new(|cpu, shape, input, output| {
                    let $count = shape.size;
                    let fold = Fold {
                        identity: $identity,
                        combine: $combine,
                        finish: move |$total| $finish,
                    };
                    fold.reduce::<T>(cpu, shape, cast_slice(input), cast_slice_mut(output));
                })
            };
        }
        Some(match kind {
            ReduceOp::Sum => by!(T::Wide::ZERO, T::Wide::add, |sum, _| T::narrow(sum)),
            ReduceOp::Mean => by!(T::Wide::ZERO, T::Wide::add, |sum, count| T::narrow(
                T::Wide::div(sum, T::Wide::from_count(count))
            )),
            ReduceOp::Prod => by!(T::Wide::ONE, T::Wide::mul, |product, _| T::narrow(product)),
            ReduceOp::Min => by!(T::GREATEST, T::lesser, |least, _| least),
            ReduceOp::Max => by!(T::LEAST, T::greater, |greatest, _| greatest),
            _ => return None,
        })
    }
    let kind = Reduction::of(node)?.kind;
    match computed_as(node.input(0)) {
        DType::Bool if matches!(kind, ReduceOp::Min | ReduceOp::Max) => of::<u8>(kind),
        dtype => {
            with_number!(@among dtype, T, of::<T>(kind), U8 u8, I32 i32, I64 i64, F32 f32, F64 f64)
        }
    }
}

/// All axes go in one step, since a mean of integer means would be rounded twice.
fn reduce(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Reduction { axes, .. } = Reduction::of(node).expect("the role is for reductions");
    let input = builder.input(node, 0)?;
    let order = input.order();
    let last = order.iter().rposition(|axis| axes.contains(axis));
    let (before, inner) = order.split_at(last.map_or(0, |last| last + 1));
    let (reduced, outer): (Vec<usize>, Vec<usize>) =
        before.iter().partition(|axis| axes.contains(axis));
    let parts = [&outer[..], &reduced, inner];
    let order = parts.concat();
    let input = builder.dense(&input, &order);
    let sizes = parts.map(|own| own.iter().map(|&axis| input.shape[axis]).product::<Size>());
    let mut shape = input.shape.clone();
    for &axis in &reduced {
        shape[axis] = 1.into();
    }
    let output = builder.allocate(input.element, &shape, &order);
    let method = Method::Lines("reduce", fold(node).expect("the role checked the type"));
    builder.emit(
        Task::new(method).reading([&input]).with_sizes(sizes),
        &output,
    );
    Ok(builder.reshape(&output, node.shape()))
}

fn running_axis(node: Node<'_>) -> Option<usize> {
    let [axis] = node.optional(1)?.pinned()?.to_i64s().ok()?[..] else {
        return None;
    };
    tenfold_ir::geometry::axis_index(axis, node.input(0).rank())
}

fn running_totals(node: Node<'_>) -> Option<LineFunction> {
    fn of<T: Summed>(
        identity: T::Wide,
        combine: impl Fn(T::Wide, T::Wide) -> T::Wide + Send + Sync + 'static,
        running: Running,
    ) -> LineFunction {
        let fold = Fold {
            identity,
            combine,
            finish: T::narrow,
        };
        Arc::new(move |cpu, shape, input, output| {
            fold.accumulate::<T>(
                cpu,
                shape,
                running,
                (cast_slice(input), cast_slice_mut(output)),
            );
        })
    }
    let dtype = computed_as(node.input(0));
    Some(match *node.op() {
        Op::CumSum { exclusive, reverse } => {
            let running = Running { exclusive, reverse };
            with_number!(@among dtype, T, of::<T>(Number::ZERO, Number::add, running), I32 i32, I64 i64, F32 f32, F64 f64)
        }
        Op::Cumulate {
            kind: ReduceOp::Prod,
            exclusive,
            reverse,
        } => {
            let running = Running { exclusive, reverse };
            with_number!(@among dtype, T, of::<T>(Number::ONE, Number::mul, running), I64 i64, F32 f32)
        }
        _ => return None,
    })
}

fn accumulate(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let axis = running_axis(node).expect("the role checked the axis");
    let function = running_totals(node).expect("the role checked the type");
    let input = builder.input(node, 0)?;
    let split = Split::new(builder, &input, &input.order(), axis);
    let task = split.task(Method::Lines("accumulate", function));
    Ok(split.emit(builder, task, input.shape[axis]))
}

fn extremes(node: Node<'_>) -> Option<LineFunction> {
    fn of<T: Number>(
        beats: impl Fn(T, T) -> bool + Send + Sync + 'static,
        last: bool,
    ) -> LineFunction {
        Arc::new(move |cpu, shape, input, output| {
            Extremes { shape, last }.run(cpu, cast_slice(input), &beats, cast_slice_mut(output));
        })
    }
    fn on<T: Number>(kind: ArgOp, last: bool) -> LineFunction {
        match kind {
            ArgOp::Max => of::<T>(|new, old| new > old, last),
            ArgOp::Min => of::<T>(|new, old| new < old, last),
        }
    }
    let Op::ArgReduce { kind, last, .. } = *node.op() else {
        return None;
    };
    Some(with_number!(computed_as(node.input(0)), T => on::<T>(kind, last)))
}

fn arg_reduce(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::ArgReduce { axis, .. } = *node.op() else {
        unreachable!("the role is for it")
    };
    let axis = node.axis(axis);
    let function = extremes(node).expect("the role checked the type");
    let input = rounded_input(builder, node, 0)?;
    let order = input.order();
    let task =
        Split::new(builder, &input, &order, axis).task(Method::Lines("arg_reduce", function));
    let mut shape = input.shape.clone();
    shape[axis] = 1.into();
    let output = builder.allocate(Element::plain(DType::I64), &shape, &order);
    builder.emit(task, &output);
    Ok(builder.reshape(&output, node.shape()))
}
