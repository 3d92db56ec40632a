//! Local response normalization, as chains over shifted views of the input.

use tenfold_ir::{BinaryOp, Op};
use tenfold_lower::operators::padding::{Margins, surround};
use tenfold_lower::{Expression, Function, Node, Operand, Result, View};
use tenfold_runtime::Size;
use tenfold_tensor::Tensor;

use super::target::{Builder, Role};

/// The neighbours whose squares one chain adds.
const NEIGHBOURS_OF_A_CHAIN: usize = 7;
const MAX_NEIGHBOURS: usize = 256;

pub fn role(node: Node<'_>) -> Option<Role> {
    matches!(
        node.op(),
        Op::Lrn {
            size: 1..=MAX_NEIGHBOURS,
            ..
        }
    )
    .then_some(Role::Single(lower))
}

fn lower(builder: &mut Builder<'_>, node: Node<'_>) -> Result<View> {
    let Op::Lrn {
        size,
        alpha,
        beta,
        bias,
    } = *node.op()
    else {
        unreachable!("the role is for local response norms")
    };
    let x = builder.input(node, 0)?;
    let squares = sums_of_squares(builder, &x, size);

    let mut y = Expression::new(&x.shape);
    let number = y.read(builder, &x);
    let sum = y.read(builder, &squares);
    let [factor, bias] = [alpha / size as f32, bias].map(Operand::Constant);
    let base = y.push(Function::MulAdd, &[sum, factor, bias]);
    // Nearly all models have one of two powers, for which roots are much faster.
    let divisor = match beta {
        0.5 => y.push(Function::PowHalf, &[base]),
        0.75 => {
            let root = y.push(Function::PowHalf, &[base]);
            let fourth_root = y.push(Function::SQRT, &[root]);
            y.push(Function::MUL, &[root, fourth_root])
        }
        _ => y.push(
            Function::Binary(BinaryOp::Pow),
            &[base, Operand::Constant(beta)],
        ),
    };
    y.push(Function::DIV, &[number, divisor]);
    Ok(y.emit(builder))
}

/// Over `size` channels around each.
fn sums_of_squares(builder: &mut Builder<'_>, x: &View, size: usize) -> View {
    let mut margins = vec![Margins::NONE; x.rank()];
    margins[1] = Margins {
        before: Size::new((size - 1) / 2),
        after: Size::new(size / 2),
    };
    let (zero, order) = (builder.constant(Tensor::scalar(0.0f32)), x.order());
    let padded = surround(builder, x, &margins, &zero, &order);
    let mut total = zero;
    for first in (0..size).step_by(NEIGHBOURS_OF_A_CHAIN) {
        let mut chain = Expression::new(&x.shape);
        let mut sum = chain.read(builder, &total);
        for shift in first..size.min(first + NEIGHBOURS_OF_A_CHAIN) {
            let neighbour = chain.read(builder, &padded.sliced(1, shift, x.shape[1]));
            sum = chain.push(Function::MulAdd, &[neighbour, neighbour, sum]);
        }
        total = chain.emit_in(builder, &order);
    }
    total
}
