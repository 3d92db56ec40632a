//! Reductions over any axes.

use tenfold_ir::{Op, ReduceOp};
use tenfold_lower::operators::reductions::Reduction;
use tenfold_lower::{Expression, Function, Node, Operand, Result, View, row_major};
use tenfold_runtime::{Size, Sizes};
use tenfold_tensor::DType;

use super::rules::{NO_KERNEL, Rule, TOO_LONG, WRONG_TYPE, require};
use super::target::{Builder, Role, Tail};
use super::unfinished::Unfinished;
use crate::functions::substitute;
use crate::kernel::{Kernel, Sums};
use crate::shader::{QUAD, Shader};

/// Some drivers end a thread's loops in silence after 65,535 turns, and 256 threads share these terms.
pub const MAX_TERMS: usize = 1 << 23;

const LARGEST_BYTE: f32 = 255.0;

#[derive(Clone, Copy)]
pub enum Combine {
    Sum,
    Product,
    /// With the value to start from.
    Min(f32),
    Max(f32),
}

pub const LARGEST: Combine = Combine::Max(f32::NEG_INFINITY);

impl Combine {
    /// Adds the functions `neutral()` and `combine(a, b)`.
    pub fn add_to(self, shader: &mut Shader) {
        let (neutral, code) = match self {
            Combine::Sum => (0.0, "a + b"),
            Combine::Product => (1.0, "a * b"),
            Combine::Min(start) => (start, "smaller(a, b)"),
            Combine::Max(start) => (start, "larger(a, b)"),
        };
        let neutral = shader.real(neutral);
        shader.add(&format!("fn neutral() -> f32 {{ return {neutral}; }}\nfn combine(a: f32, b: f32) -> f32 {{ return {code}; }}"));
    }
}

/// A reduction, in expressions.
#[derive(Clone, Copy)]
pub struct Formula {
    /// Of the operands `$0`, `$1` and so on.
    pub term: &'static str,
    pub combine: Combine,
    /// Of the `total` of `p.depth` terms.
    pub result: &'static str,
}

impl Formula {
    pub const fn total(combine: Combine, term: &'static str) -> Formula {
        Formula {
            term,
            combine,
            result: "total",
        }
    }

    pub const fn mean(term: &'static str) -> Formula {
        Formula {
            term,
            combine: Combine::Sum,
            result: "divide(total, f32(p.depth))",
        }
    }

    fn of(kind: ReduceOp) -> Option<Formula> {
        let sum = |term| Formula::total(Combine::Sum, term);
        Some(match kind {
            ReduceOp::Sum => sum("$0"),
            ReduceOp::Mean => Formula::mean("$0"),
            ReduceOp::Min => Formula::total(Combine::Min(f32::INFINITY), "$0"),
            ReduceOp::Max => Formula::total(LARGEST, "$0"),
            ReduceOp::Prod => Formula::total(Combine::Product, "$0"),
            ReduceOp::L1 => sum("abs($0)"),
            ReduceOp::L2 => Formula {
                result: "sqrt(total)",
                ..sum("$0 * $0")
            },
            ReduceOp::SumSquare => sum("$0 * $0"),
            ReduceOp::LogSum => Formula {
                result: "logarithm(total)",
                ..sum("$0")
            },
            _ => return None,
        })
    }

    /// Reduces some axes, which keep size 1. The other operands broadcast to the first.
    pub fn over(self, axes: &[usize], operands: &[&View]) -> Unfinished {
        let whole = &operands[0].shape;
        let order = operands[0].order();
        let (reduced, kept): (Vec<usize>, Vec<usize>) =
            order.iter().partition(|axis| axes.contains(axis));
        let mut shader = Shader::default();
        let load = |operand: &&View| {
            let operand = operand.broadcast(whole);
            let item = shader.offset(operand.permuted(&kept).axes(), "item");
            let term = shader.offset(operand.permuted(&reduced).axes(), "k");
            shader.load_at(&operand, &format!("{item} + {term}"))
        };
        let term = substitute(self.term, operands.iter().map(load));
        let [items, depth]: [Size; 2] =
            [&kept, &reduced].map(|axes| axes.iter().map(|&axis| whole[axis]).product());
        shader.set("depth", depth);
        self.combine.add_to(&mut shader);
        shader.add(&format!(
            "fn term(item: i32, k: i32) -> f32 {{ return {term}; }}"
        ));
        shader.add(&format!(
            "fn result(total: f32) -> f32 {{ return {}; }}",
            self.result
        ));
        shader.add_unrolled(include_str!("../wgsl/reduce.wgsl"), &[("$turn", QUAD)]);
        let sums = Sums {
            items,
            depth,
            are_terms_neighbours: are_innermost(operands[0], axes),
        };
        let shape: Sizes = (0..whole.len())
            .map(|axis| {
                if axes.contains(&axis) {
                    1.into()
                } else {
                    whole[axis]
                }
            })
            .collect();
        Unfinished::after(
            Kernel {
                flops: items * depth,
                ..Kernel::shared("reduce", shader, sums)
            },
            &shape,
            &order,
        )
    }
}

pub fn rule(node: Node<'_>) -> Option<Rule> {
    let input = node.input(0);
    if *node.op() == Op::DynamicQuantize {
        let rule = require(input.dtype() == DType::F32, WRONG_TYPE)
            .and(require(input.len() <= MAX_TERMS, TOO_LONG));
        return Some(rule.map(|()| Role::Multiple(dynamic_quantize)));
    }
    let rule = require(Formula::of(Reduction::of(node)?.kind).is_some(), NO_KERNEL)
        .and(require(input.is_real(), WRONG_TYPE))
        .and(require(
            input.len() / node.output().len() <= MAX_TERMS,
            TOO_LONG,
        ));
    Some(rule.map(|()| Role::Anchor(reduction)))
}

/// Whether these axes come after all others in memory.
pub fn are_innermost(view: &View, axes: &[usize]) -> bool {
    view.order()
        .into_iter()
        .filter(|&axis| view.shape[axis] > 1)
        .map(|axis| axes.contains(&axis))
        .is_sorted()
}

fn reduction(builder: &mut Builder<'_>, node: Node<'_>, tail: Tail<'_>) -> Result<View> {
    let Reduction { kind, axes } = Reduction::of(node).expect("the rule is for reductions");
    let x = builder.input(node, 0)?;
    Formula::of(kind)
        .expect("the rule checked the kind")
        .over(&axes, &[&x])
        .finish_as(builder, tail, node.shape())
}

fn dynamic_quantize(builder: &mut Builder<'_>, node: Node<'_>) -> Result<Vec<View>> {
    let x = builder.input(node, 0)?;
    let [min, max] = [Combine::Min(0.0), Combine::Max(0.0)].map(|combine| {
        let extreme = Formula::total(combine, "select($0, 0.0, is_nan($0))")
            .over(&row_major(x.rank()), &[&x]);
        extreme.emit(builder).with_axes([])
    });
    let [zero, top] = [0.0, LARGEST_BYTE].map(Operand::Constant);

    let mut scale = Expression::new(&[]);
    let [lowest, highest] = [&min, &max].map(|view| scale.read(builder, view));
    scale.push(Function::ScaleOfRange, &[lowest, highest, top]);
    let scale = scale.emit(builder);

    let mut zero_point = Expression::new(&[]);
    let depth = zero_point.apply(builder, Function::SUB, zero, &min);
    let step = zero_point.read(builder, &scale);
    zero_point.push(Function::Quantize, &[depth, step, zero, zero, top]);
    let zero_point = zero_point.emit(builder);

    let mut y = Expression::new(&x.shape);
    let [number, step, offset] = [&x, &scale, &zero_point].map(|view| y.read(builder, view));
    y.push(Function::Quantize, &[number, step, offset, zero, top]);
    Ok(vec![y.emit(builder), scale, zero_point])
}
