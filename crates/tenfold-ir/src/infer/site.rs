//! One use of an operator, and the questions that rules ask about its operands.

use std::borrow::Cow;

use tenfold_tensor::{DType, Tensor};

use super::{Operand, Result, ensure, fail};
use crate::op::Class;
use crate::{Dim, Op, Property, TensorType, Type};

/// A tensor type. Without an element type there is none.
pub fn tensor(dtype: Option<DType>, shape: Option<Vec<Dim>>) -> Type {
    dtype.map_or(Type::Unknown, |dtype| TensorType::new(dtype, shape).into())
}

/// A tensor type of rank 0.
pub fn scalar(dtype: DType) -> Type {
    TensorType::new(dtype, Some(Vec::new())).into()
}

fn is_optional(name: &str) -> bool {
    name.as_bytes().last() == Some(&b'?')
}

fn is_variadic(name: &str) -> bool {
    name.as_bytes().last() == Some(&b'*')
}

/// Whether the table's name for an input, output or body says that it must be there.
pub fn is_required(name: &str) -> bool {
    !is_optional(name) && !is_variadic(name)
}

/// Checks a number of inputs, outputs or bodies against their names in the table.
pub fn check_count(what: &str, names: &[&str], count: usize) -> Result<()> {
    if count == names.len() {
        return Ok(());
    }
    let least = names.iter().filter(|name| is_required(name)).count();
    ensure!(
        count >= least,
        "expected at least {least} {what}, found {count}"
    );
    let most = names.len();
    ensure!(
        count <= most || names.last().is_some_and(|name| is_variadic(name)),
        "expected at most {most} {what}, found {count}"
    );
    Ok(())
}

/// An operator with what is known of its operands.
pub struct Site<'a> {
    pub op: &'a Op,
    operands: &'a [Option<Operand<'a>>],
    pub outputs: usize,
    /// Whether the elements of small integer results are wanted.
    pub tracks_results: bool,
}

impl<'a> Site<'a> {
    /// Checks the numbers of inputs and outputs.
    pub fn new(op: &'a Op, operands: &'a [Option<Operand<'a>>], outputs: usize) -> Result<Self> {
        let site = Site {
            op,
            operands,
            outputs,
            tracks_results: true,
        };
        let def = op.def();
        check_count("inputs", def.inputs, operands.len())?;
        check_count("outputs", def.outputs, outputs)?;
        for index in (0..operands.len()).filter(|&index| !site.has(index)) {
            let may_be_absent = def.inputs.get(index).is_some_and(|name| is_optional(name))
                || op.has(Property::Foreign);
            ensure!(may_be_absent, "input {} is missing", site.name(index));
        }
        Ok(site)
    }

    pub fn len(&self) -> usize {
        self.operands.len()
    }

    pub fn name(&self, index: usize) -> String {
        match self.op.def().inputs.get(index) {
            Some(name) if !is_variadic(name) => format!("`{}`", name.trim_end_matches('?')),
            _ => format!("#{index}"),
        }
    }

    fn operand(&self, index: usize) -> Option<Operand<'a>> {
        self.operands.get(index).copied().flatten()
    }

    pub fn has(&self, index: usize) -> bool {
        self.operand(index).is_some()
    }

    /// An absent operand's type is unknown, so it passes every check.
    pub fn ty(&self, index: usize) -> &'a Type {
        self.operand(index)
            .map_or(&Type::Unknown, |operand| operand.ty)
    }

    pub fn constant(&self, index: usize) -> Option<&'a Tensor> {
        self.operand(index)?.constant
    }

    pub fn dtype(&self, index: usize) -> Option<DType> {
        self.ty(index).dtype()
    }

    pub fn shape(&self, index: usize) -> Option<&'a [Dim]> {
        self.ty(index).shape()
    }

    /// The number of elements, if it is a constant.
    pub fn count(&self, index: usize) -> Option<usize> {
        self.shape(index)?
            .iter()
            .try_fold(1usize, |count, dim| count.checked_mul(dim.as_usize()?))
    }

    /// A tensor with an operand's element type.
    pub fn like(&self, index: usize, shape: Option<Vec<Dim>>) -> Type {
        tensor(self.dtype(index), shape)
    }

    /// A tensor with an operand's shape.
    pub fn shaped(&self, index: usize, dtype: Option<DType>) -> Type {
        tensor(dtype, self.shape(index).map(<[Dim]>::to_vec))
    }

    pub fn expect_tensor(&self, index: usize) -> Result<()> {
        let ty = self.ty(index);
        ensure!(
            matches!(ty, Type::Tensor(_) | Type::Unknown),
            "input {} is {ty}, expected a tensor",
            self.name(index)
        );
        Ok(())
    }

    pub fn expect_tensors(&self) -> Result<()> {
        (0..self.len()).try_for_each(|index| self.expect_tensor(index))
    }

    /// The element type that these operands share.
    pub fn common(
        &self,
        indices: impl IntoIterator<Item = usize>,
        class: Class,
    ) -> Result<Option<DType>> {
        let mut known = indices
            .into_iter()
            .filter_map(|index| Some((index, self.dtype(index)?)));
        let Some((first, dtype)) = known.next() else {
            return Ok(None);
        };
        ensure!(
            class.contains(dtype),
            "input {} is {dtype}, expected {}",
            self.name(first),
            class.description()
        );
        if let Some((index, other)) = known.find(|&(_, other)| other != dtype) {
            fail!(
                "input {} is {other}, but input {} is {dtype}",
                self.name(index),
                self.name(first)
            );
        }
        Ok(Some(dtype))
    }

    pub fn expect(&self, index: usize, class: Class) -> Result<Option<DType>> {
        self.common([index], class)
    }

    /// The shape of an operand that must have at least this rank.
    pub fn at_least(&self, index: usize, rank: usize) -> Result<Option<&'a [Dim]>> {
        let fits = self.shape(index).is_none_or(|shape| shape.len() >= rank);
        ensure!(
            fits,
            "input {} is {}, expected rank {rank} or more",
            self.name(index),
            self.ty(index)
        );
        Ok(self.shape(index))
    }

    /// The dimensions of an operand that must have rank `N`.
    pub fn ranked<const N: usize>(&self, index: usize) -> Result<[Dim; N]> {
        let Some(shape) = self.shape(index) else {
            return Ok([Dim::UNKNOWN; N]);
        };
        ensure!(
            shape.len() == N,
            "input {} is {}, expected rank {N}",
            self.name(index),
            self.ty(index)
        );
        Ok(std::array::from_fn(|axis| shape[axis].clone()))
    }

    pub fn expect_shape(&self, index: usize, wanted: &[Dim]) -> Result<()> {
        let fits = self
            .shape(index)
            .is_none_or(|shape| !super::lattice::shapes_conflict(shape, wanted));
        ensure!(
            fits,
            "input {} is {}, expected shape {wanted:?}",
            self.name(index),
            self.ty(index)
        );
        Ok(())
    }

    /// Checks that an operand can be stretched to a shape.
    pub fn expect_broadcast(&self, index: usize, target: Option<&[Dim]>) -> Result<()> {
        let Some((shape, target)) = self.shape(index).zip(target) else {
            return Ok(());
        };
        let clashes = |(dim, wanted): (&Dim, &Dim)| {
            dim.provably_differs(&1.into()) && dim.provably_differs(wanted)
        };
        let fits = shape.len() <= target.len()
            && !shape.iter().rev().zip(target.iter().rev()).any(clashes);
        ensure!(
            fits,
            "input {} is {}, which does not broadcast to {target:?}",
            self.name(index),
            self.ty(index)
        );
        Ok(())
    }

    pub fn expect_single(&self, index: usize) -> Result<()> {
        let fits = self
            .shape(index)
            .is_none_or(|shape| !shape.iter().any(|dim| dim.provably_differs(&1.into())));
        ensure!(
            fits,
            "input {} is {}, expected one element",
            self.name(index),
            self.ty(index)
        );
        Ok(())
    }

    /// The elements of a small integer operand, when something is known of them.
    pub fn tracked(&self, index: usize) -> Option<Cow<'a, [Dim]>> {
        let count = self
            .count(index)
            .filter(|&count| count <= TensorType::MAX_TRACKED_ELEMENTS)?;
        match self.ty(index).elements() {
            Some(elements) if elements.len() == count => Some(elements.into()),
            _ => constant_elements(
                self.constant(index)
                    .filter(|tensor| tensor.dtype() != DType::U64)?,
            ),
        }
    }

    /// The elements of a small operand, known or not.
    pub fn elements(&self, index: usize) -> Option<Cow<'a, [Dim]>> {
        let count = self
            .count(index)
            .filter(|&count| count <= TensorType::MAX_TRACKED_ELEMENTS)?;
        self.tracked(index)
            .or_else(|| Some(vec![Dim::UNKNOWN; count].into()))
    }

    /// An operand that lists integers, if its length is known.
    pub fn list(&self, index: usize) -> Result<Option<Cow<'a, [Dim]>>> {
        self.expect(index, Class::Index)?;
        let fits = self.shape(index).is_none_or(|shape| shape.len() <= 1);
        ensure!(
            fits,
            "input {} is {}, expected a list",
            self.name(index),
            self.ty(index)
        );
        Ok(self
            .constant(index)
            .and_then(constant_elements)
            .or_else(|| self.elements(index)))
    }

    /// An operand that lists integers, if all of them are constants.
    pub fn integers(&self, index: usize) -> Result<Option<Vec<i64>>> {
        Ok(self
            .list(index)?
            .and_then(|list| list.iter().map(Dim::as_i64).collect()))
    }

    /// An operand that is one integer.
    pub fn scalar(&self, index: usize) -> Result<Dim> {
        self.expect(index, Class::Integer)?;
        self.expect_single(index)?;
        Ok(self
            .tracked(index)
            .and_then(|elements| elements.first().cloned())
            .unwrap_or(Dim::UNKNOWN))
    }
}

fn constant_elements(tensor: &Tensor) -> Option<Cow<'static, [Dim]>> {
    Some(tensor.to_i64s().ok()?.into_iter().map(Dim::from).collect())
}
