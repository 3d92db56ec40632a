//! Makes constants of the values whose tracked elements are all known, such as the fixed part of a shape.

use tenfold_ir::{DType, NodeId, Op, RunContext, Tensor, ValueId};

use super::{Builtin, EXACT};
use crate::driver::{Rewriter, apply};

pub(super) const PASS: Builtin = Builtin {
    level: EXACT,
    description: "Turns shape arithmetic with a known result into constants",
    run: |module, context| apply(module, context, &mut rule),
};

fn rule(rw: &mut Rewriter<'_>, node: NodeId) -> Option<()> {
    for index in 0..rw.node(node).outputs().len() {
        let output = rw.node(node).outputs()[index];
        if let Some(tensor) = known_tensor(rw, output) {
            let constant = rw.add_constant(tensor);
            rw.take_over(output, constant);
            rw.release(vec![output]);
        }
    }
    Some(())
}

fn known_tensor(rw: &Rewriter<'_>, value: ValueId) -> Option<Tensor> {
    let ty = rw
        .ty(value)
        .as_tensor()
        .filter(|_| rw.value(value).uses().len() > 0)?;
    let integers = rw.ty(value).integers()?;
    let tensor = Tensor::new(&ty.static_shape()?, integers).ok()?;
    if ty.dtype == DType::I64 {
        return Some(tensor);
    }
    let cast = tenfold_ops::evaluate(
        &Op::Cast { to: ty.dtype },
        &[Some(tensor.into())],
        1,
        &RunContext::default(),
    );
    cast.ok()?.first()?.as_tensor().cloned()
}
