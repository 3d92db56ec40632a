//! Rules of the operators on strings and tokens.

use tenfold_tensor::DType;

use super::site::tensor;
use super::sizes::broadcast;
use super::{Result, Site};
use crate::op::Class;
use crate::{Dim, Type};

pub fn join(site: &Site<'_>) -> Result {
    Ok(tensor(
        site.common([0, 1], Class::Text)?,
        broadcast(site.shape(0), site.shape(1))?,
    ))
}

pub fn split(site: &Site<'_>) -> Result<Vec<Type>> {
    let parts = site.shape(0).map(|shape| [shape, &[Dim::UNKNOWN]].concat());
    Ok(vec![
        tensor(Some(DType::String), parts),
        each(site, DType::I64)?,
    ])
}

/// One element of this type for each string.
pub fn each(site: &Site<'_>, dtype: DType) -> Result {
    site.expect(0, Class::Text)?;
    Ok(site.shaped(0, Some(dtype)))
}

pub fn hash(site: &Site<'_>) -> Result {
    if site.dtype(0) != Some(DType::String) {
        site.expect(0, Class::Number)?;
    }
    Ok(site.shaped(0, Some(DType::U32)))
}

pub fn count_grams(site: &Site<'_>) -> Result {
    site.common([0, 1], Class::Index)?;
    let [rows, _] = site.ranked(0)?;
    let [grams, _] = site.ranked(1)?;
    Ok(Type::tensor(DType::F32, [rows, grams]))
}
