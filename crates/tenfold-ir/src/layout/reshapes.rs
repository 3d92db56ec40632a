//! Between transposes and reshapes.

use super::{Moved, Site, inverse};
use crate::expr::{BuildError, Expr};
use crate::{Dim, Graph, NodeId, Op};

/// Stands for each symbol while axes are matched up. A match is then proven on the symbols themselves.
const STAND_IN: i64 = 1009;

/// Some neighbouring axes of a reshape's operand, and those of its result that hold the same elements.
#[derive(Default)]
struct Group {
    inputs: Vec<usize>,
    outputs: Vec<usize>,
}

impl<'b> Site<'_, 'b> {
    /// A reshape of a transpose, as a transpose of a reshape. Each group of axes goes where the source has it.
    pub(super) fn reshaped(&mut self, x: Expr<'b>) -> Option<Moved<'b>> {
        let perm = Moved::of(x)?.perm;
        let [from, to] = [x.ty(), self.results[0].ty()];
        let [from, to] = [from.shape()?, to.shape()?];
        let mut groups = groups(from, to).filter(|_| from.len() == perm.len())?;
        groups.sort_by_key(|group| group.inputs.iter().map(|&axis| perm[axis]).max());

        let units = (0..from.len()).filter(|&axis| is_one(&from[axis]));
        let inputs = groups.iter().flat_map(|group| group.inputs.iter().copied());
        let arranged = Moved::merged(x, &Vec::from_iter(units.chain(inputs)));
        let order = Vec::from_iter(
            groups
                .iter()
                .flat_map(|group| group.outputs.iter().copied()),
        );
        let is_worthwhile = if order.is_sorted() {
            arranged.is_idle()
        } else {
            self.pays
        };
        let target = target(order.iter().map(|&axis| &to[axis])).filter(|_| is_worthwhile)?;
        let arranged = if arranged.is_idle() {
            arranged.source
        } else {
            self.build(arranged)
        };
        Some(Moved {
            source: arranged.reshape(&target),
            perm: inverse(&order),
        })
    }
}

fn is_one(size: &Dim) -> bool {
    size.as_i64() == Some(1)
}

/// No group has an input of size 1. An output of that size stays behind the one before it.
fn groups(from: &[Dim], to: &[Dim]) -> Option<Vec<Group>> {
    let number = |size: &Dim| {
        size.substitute(&|_| STAND_IN.into())
            .as_i64()
            .filter(|&own| own > 0)
    };
    let product = |shape: &[Dim], axes: &[usize]| {
        axes.iter()
            .fold(Dim::from(1), |all, &axis| &all * &shape[axis])
    };
    let mut inputs = (0..from.len()).filter(|&axis| !is_one(&from[axis]));
    let mut groups = vec![Group::default()];
    for (axis, size) in to.iter().enumerate() {
        let last = groups.last()?;
        let is_whole = product(from, &last.inputs) == product(to, &last.outputs);
        if is_whole && !is_one(size) {
            groups.push(Group::default());
        }
        let last = groups.last_mut()?;
        last.outputs.push(axis);
        while number(&product(from, &last.inputs))? < number(&product(to, &last.outputs))? {
            last.inputs.push(inputs.next()?);
        }
    }
    let last = groups.last()?;
    let is_whole = product(from, &last.inputs) == product(to, &last.outputs);
    (is_whole && inputs.next().is_none()).then_some(groups)
}

/// A constant that gives this shape, which may have one dynamic size.
fn target<'a>(shape: impl Iterator<Item = &'a Dim>) -> Option<Vec<i64>> {
    let sizes = Vec::from_iter(shape.map(|size| size.as_i64().unwrap_or(-1)));
    let open = sizes.iter().filter(|&&size| size < 0).count();
    (open <= 1 && !sizes.contains(&0)).then_some(sizes)
}

/// Makes a reshape of a transpose that moves only axes of size 1.
pub(super) fn replace_idle_transpose(graph: &mut Graph, id: NodeId) -> Option<()> {
    let node = graph.node(id);
    let (Op::Transpose { perm: Some(perm) }, &[result]) = (node.op().clone(), node.outputs())
    else {
        return None;
    };
    let ty = graph.ty(result).clone();
    let name = graph.value(result).name().unwrap_or_default().to_owned();
    let target = target(ty.shape()?.iter())?;
    let new = graph.decompose::<BuildError>(id, |operands| {
        let is_idle = |&source: &Expr<'_>| Moved { source, perm }.is_idle();
        Ok(operands[0].filter(is_idle).map(|x| x.reshape(&target)))
    });
    let new = new.ok()??;
    graph.set_type(new, ty);
    graph.set_name(new, &name);
    Some(())
}
