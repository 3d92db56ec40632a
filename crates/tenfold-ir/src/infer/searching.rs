//! Rules of the operators that search: for distinct elements, for keys and for the best boxes.

use tenfold_tensor::DType;

use super::site::tensor;
use super::sizes::{self, unify};
use super::{Result, Site, ensure};
use crate::op::Class;
use crate::{Dim, Type};

pub fn unique(site: &Site<'_>, axis: Option<i64>) -> Result<Vec<Type>> {
    if site.dtype(0) != Some(DType::String) {
        site.expect(0, Class::Ordered)?;
    }
    let (shape, positions) = match (axis, site.shape(0)) {
        (None, Some([size])) => (Some(vec![Dim::UNKNOWN]), size.clone()),
        (None, _) => (
            Some(vec![Dim::UNKNOWN]),
            site.count(0).map_or(Dim::UNKNOWN, Dim::from),
        ),
        (Some(_), None) => (None, Dim::UNKNOWN),
        (Some(axis), Some(x)) => {
            let mut shape = x.to_vec();
            let size = std::mem::replace(&mut shape[sizes::axis(axis, x.len())?], Dim::UNKNOWN);
            (Some(shape), size)
        }
    };
    let list = |len: Dim| Type::tensor(DType::I64, [len]);
    Ok(vec![
        site.like(0, shape),
        list(Dim::UNKNOWN),
        list(positions),
        list(Dim::UNKNOWN),
    ])
}

pub fn lookup(site: &Site<'_>) -> Result<Vec<Type>> {
    let key = site.common([0, 2], Class::Any)?;
    ensure!(
        key.is_none_or(|key| key.is_integer() || key == DType::String),
        "keys are neither integers nor strings"
    );
    site.expect_single(3)?;
    let [count] = site.ranked(0)?;
    let values = site.at_least(1, 1)?;
    values
        .map(|values| unify(&count, &values[0], "the numbers of keys and values"))
        .transpose()?;
    let shape = site
        .shape(2)
        .zip(values)
        .map(|(queries, values)| [queries, &values[1..]].concat());
    Ok(vec![
        tensor(site.common([1, 3], Class::Any)?, shape),
        site.shaped(2, Some(DType::Bool)),
    ])
}

pub fn non_max_suppression(site: &Site<'_>) -> Result<Vec<Type>> {
    let dtype = site.common([0, 1, 3, 4, 5], Class::Float)?;
    let count = match site.ty(1).rank() {
        Some(2) => site.ranked::<2>(1).map(|[_, count]| count),
        _ => site.ranked(1).map(|[count]| count),
    }?;
    site.expect_shape(0, &[count, 4.into()])?;
    site.scalar(2)?;
    (3..6).try_for_each(|index| site.expect_single(index))?;
    Ok(vec![
        Type::tensor(DType::I64, [Dim::UNKNOWN]),
        tensor(dtype, Some(vec![Dim::UNKNOWN])),
    ])
}

pub fn forest(site: &Site<'_>, targets: usize) -> Result {
    site.common([1, 2, 4, 5], Class::Index)?;
    site.common([3, 6], Class::Float)?;
    let [rows, _] = site.ranked(0)?;
    let [branches] = site.ranked(3)?;
    let [votes] = site.ranked(5)?;
    site.expect_shape(2, &[branches, 4.into()])?;
    site.expect_shape(6, &[votes])?;
    sizes::attribute("`targets`", targets, 1)?;
    Ok(tensor(
        site.expect(0, Class::Float)?,
        Some(vec![rows, targets.into()]),
    ))
}
