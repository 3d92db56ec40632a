//! Products and polynomials of floats, whichever way an exporter associated them.

use smallvec::SmallVec;
use tenfold_ir::{BinaryOp, DType, NodeId, Op, UnaryOp, ValueId};

use crate::driver::Rewriter;
use crate::queries::require;

/// No pattern is deeper, and the bound keeps matching in constant time.
const MAX_DEPTH: usize = 5;

/// Whether a constant is `wanted`, but for the rounding of its type and of the digits that exporters write.
pub fn is_close(found: f64, wanted: f64, dtype: DType) -> bool {
    let tolerance = match dtype {
        DType::F16 => 1e-3,
        DType::BF16 => 8e-3,
        DType::F32 => 4e-6,
        _ => 1e-14,
    };
    (found - wanted).abs() <= tolerance * wanted.abs()
}

/// A number as an `f32` attribute, if a computation in `dtype` loses nothing by that.
pub fn as_attribute(number: f64, dtype: DType) -> Option<f32> {
    let narrow = number as f32;
    (narrow.is_finite() && is_close(narrow.into(), number, dtype.max(DType::F32))).then_some(narrow)
}

/// `coefficient * factors / divisors`.
pub struct Product {
    pub dtype: DType,
    pub coefficient: f64,
    pub factors: SmallVec<[ValueId; 4]>,
    pub divisors: SmallVec<[ValueId; 2]>,
}

impl Product {
    /// What a `mul` or `div` of floats computes, with the products that only it reads multiplied out.
    pub fn at(rw: &Rewriter<'_>, node: NodeId) -> Option<Product> {
        require(matches!(
            rw.binary_kind(node)?,
            BinaryOp::Mul | BinaryOp::Div
        ))?;
        let dtype = rw
            .ty(rw.output(node)?)
            .dtype()
            .filter(|dtype| dtype.is_float())?;
        let mut product = Product {
            dtype,
            coefficient: 1.0,
            factors: SmallVec::new(),
            divisors: SmallVec::new(),
        };
        product.multiply_out(rw, node, false, 0)?;
        Some(product)
    }

    fn multiply_out(
        &mut self,
        rw: &Rewriter<'_>,
        node: NodeId,
        is_inverted: bool,
        depth: usize,
    ) -> Option<()> {
        if let Some(x) = rw.unary(node, UnaryOp::Reciprocal) {
            self.include(rw, x, !is_inverted, depth);
            return Some(());
        }
        let quotient = rw.binary(node, BinaryOp::Div);
        let [a, b] = quotient.or(rw.binary(node, BinaryOp::Mul))?;
        for (operand, other, is_inverted) in [
            (a, b, is_inverted),
            (b, a, is_inverted != quotient.is_some()),
        ] {
            match rw.scalar_beside(operand, other) {
                Some(scalar) if is_inverted => self.coefficient /= scalar,
                Some(scalar) => self.coefficient *= scalar,
                None => self.include(rw, operand, is_inverted, depth),
            }
        }
        Some(())
    }

    fn include(&mut self, rw: &Rewriter<'_>, value: ValueId, is_inverted: bool, depth: usize) {
        let inner = rw.private_producer(value).filter(|_| depth < MAX_DEPTH);
        match inner.and_then(|inner| self.multiply_out(rw, inner, is_inverted, depth + 1)) {
            Some(()) => {}
            None if is_inverted => self.divisors.push(value),
            None => self.factors.push(value),
        }
    }

    /// The factors in both orders, if there are just two.
    pub fn pairs(&self) -> impl Iterator<Item = (ValueId, ValueId)> + use<> {
        let pair = <[_; 2]>::try_from(&self.factors[..])
            .ok()
            .filter(|_| self.divisors.is_empty());
        pair.into_iter().flat_map(|[a, b]| [(a, b), (b, a)])
    }
}

/// `x` and `s`, if the node computes `x * s` for a constant `s` of one element.
pub fn scaling(rw: &Rewriter<'_>, node: NodeId) -> Option<(ValueId, f64)> {
    if let Some([x, divisor]) = rw.binary(node, BinaryOp::Div) {
        return Some((x, rw.scalar_beside(divisor, x)?.recip()));
    }
    rw.either_way(node, BinaryOp::Mul)
        .find_map(|(x, scale)| Some((x, rw.scalar_beside(scale, x)?)))
}

/// `x`, if the value is its square.
pub fn square_root_of(rw: &Rewriter<'_>, value: ValueId) -> Option<ValueId> {
    let node = rw.producer(value)?;
    if let Some([a, b]) = rw.binary(node, BinaryOp::Mul) {
        return (a == b).then_some(a);
    }
    let [x, exponent] = rw.binary(node, BinaryOp::Pow)?;
    (rw.scalar_beside(exponent, x)? == 2.0).then_some(x)
}

/// The coefficients of a polynomial of degree 3 at most, the constant first.
pub type Cubic = [f64; 4];

pub fn are_close(found: Cubic, wanted: Cubic, dtype: DType) -> bool {
    found
        .into_iter()
        .zip(wanted)
        .all(|(found, wanted)| is_close(found, wanted, dtype))
}

/// A value as a polynomial in `x`, through nodes that nothing else reads.
pub fn polynomial_in(rw: &Rewriter<'_>, x: ValueId, value: ValueId) -> Option<Cubic> {
    polynomial(rw, x, value, MAX_DEPTH + 1)
}

fn polynomial(rw: &Rewriter<'_>, x: ValueId, value: ValueId, depth: usize) -> Option<Cubic> {
    if value == x {
        return Some([0.0, 1.0, 0.0, 0.0]);
    }
    if let Some(constant) = rw.scalar_beside(value, x) {
        return Some([constant, 0.0, 0.0, 0.0]);
    }
    let node = rw.private_producer(value)?;
    let depth = depth.checked_sub(1)?;
    let operand = |index| polynomial(rw, x, rw.input(node, index)?, depth);
    let &Op::Binary { kind } = rw.op(node) else {
        return Some(polynomial(rw, x, rw.unary(node, UnaryOp::Neg)?, depth)?.map(|term| -term));
    };
    let a = operand(0)?;
    let b = operand(1)?;
    match (kind, b) {
        (BinaryOp::Add, _) => Some(std::array::from_fn(|power| a[power] + b[power])),
        (BinaryOp::Sub, _) => Some(std::array::from_fn(|power| a[power] - b[power])),
        (BinaryOp::Mul, _) => multiply(a, b),
        (BinaryOp::Div, [divisor, 0.0, 0.0, 0.0]) => Some(a.map(|term| term / divisor)),
        (BinaryOp::Pow, [2.0, 0.0, 0.0, 0.0]) => multiply(a, a),
        (BinaryOp::Pow, [3.0, 0.0, 0.0, 0.0]) => multiply(multiply(a, a)?, a),
        _ => None,
    }
}

fn multiply(a: Cubic, b: Cubic) -> Option<Cubic> {
    let mut product = [0.0; 4];
    for (i, a) in a.into_iter().enumerate() {
        for (j, b) in b.into_iter().enumerate() {
            if a != 0.0 && b != 0.0 {
                *product.get_mut(i + j)? += a * b;
            }
        }
    }
    Some(product)
}

/// `x * (offset + slope * gate)`, where `gate` is a node that nothing else reads.
pub struct Gated {
    pub dtype: DType,
    pub x: ValueId,
    pub offset: f64,
    pub slope: f64,
    pub gate: NodeId,
}

impl Gated {
    /// The ways to read a node's result as gated.
    pub fn at<'a>(rw: &'a Rewriter<'_>, node: NodeId) -> impl Iterator<Item = Gated> + 'a {
        Product::at(rw, node).into_iter().flat_map(move |product| {
            product.pairs().filter_map(move |(x, factor)| {
                let gate = gate_under(rw, factor)?;
                let [offset, slope, 0.0, 0.0] = polynomial_in(rw, rw.output(gate)?, factor)? else {
                    return None;
                };
                let Product {
                    dtype, coefficient, ..
                } = product;
                Some(Gated {
                    dtype,
                    x,
                    offset: coefficient * offset,
                    slope: coefficient * slope,
                    gate,
                })
            })
        })
    }

    pub fn has_line(&self, offset: f64, slope: f64) -> bool {
        is_close(self.offset, offset, self.dtype) && is_close(self.slope, slope, self.dtype)
    }

    /// The gate's first operand, as a polynomial in `x`.
    pub fn argument(&self, rw: &Rewriter<'_>) -> Option<Cubic> {
        polynomial_in(rw, self.x, rw.input(self.gate, 0)?)
    }
}

/// The first node under some arithmetic with constants.
fn gate_under(rw: &Rewriter<'_>, mut value: ValueId) -> Option<NodeId> {
    for _ in 0..MAX_DEPTH {
        let node = rw.private_producer(value)?;
        if !matches!(rw.op(node), Op::Binary { .. }) {
            return Some(node);
        }
        value = rw
            .operands(node)
            .find(|&operand| rw.constant(operand).is_none())?;
    }
    None
}
