//! A value that is kept in another layout has its old name, and after an `@` the old axes in their new order.

pub(super) fn with_order(name: &str, order: &[usize]) -> String {
    if order.is_sorted() {
        return name.into();
    }
    let axes = Vec::from_iter(order.iter().map(usize::to_string));
    format!("{name}@{}", axes.join("."))
}

/// The name that a moved value had, and the permutation that brings it back. `relu@0.2.3.1` has its channels last.
pub fn moved_name(name: &str) -> Option<(&str, Vec<usize>)> {
    let (own, axes) = name.rsplit_once('@')?;
    let order: Option<Vec<usize>> = axes.split('.').map(|axis| axis.parse().ok()).collect();
    Some((own, super::inverse(&order?)))
}
