//! Names, numbers and attributes as text for people.

use tenfold_ir::{Attribute, DType, Tensor};
pub use tenfold_tensor::{is_unprintable, printable};

/// The most elements of a tensor, and items of a list, that are spelled out.
const MAX_LISTED: usize = 8;

/// A quantity to three digits, with an SI prefix before its unit: `8.18 GFLOP`.
pub fn with_prefix(mut quantity: f64, unit: &str) -> String {
    let mut prefix = "";
    for larger in ["k", "M", "G", "T", "P", "E"] {
        if quantity >= 999.5 {
            quantity /= 1000.0;
            prefix = larger;
        }
    }
    let decimals = if prefix.is_empty() {
        0
    } else {
        [9.995, 99.95]
            .iter()
            .filter(|&&limit| quantity < limit)
            .count()
    };
    format!("{quantity:.decimals$} {prefix}{unit}")
        .trim_end()
        .into()
}

/// Printable text of at most `limit` characters. A name differs from its neighbours at either end, so the middle goes.
pub(crate) fn shortened(text: &str, limit: usize) -> String {
    let chars: Vec<char> = printable(text).chars().collect();
    if chars.len() <= limit {
        return chars.into_iter().collect();
    }
    chars[..limit / 2]
        .iter()
        .chain(&['…'])
        .chain(&chars[chars.len() - (limit - 1) / 2..])
        .collect()
}

/// The elements of a scalar or a short vector.
pub(crate) fn elements(tensor: &Tensor) -> Option<String> {
    if tensor.rank() > 1 || tensor.len() > MAX_LISTED {
        return None;
    }
    let texts: Vec<String> = match tensor.dtype() {
        DType::Bool => tensor
            .to_i64s()
            .ok()?
            .iter()
            .map(|&x| (x != 0).to_string())
            .collect(),
        DType::U64 => tensor
            .as_slice::<u64>()
            .ok()?
            .iter()
            .map(u64::to_string)
            .collect(),
        DType::F64 => tensor
            .to_f64s()
            .ok()?
            .iter()
            .map(|x| format!("{x:?}"))
            .collect(),
        dtype if dtype.is_float() => tensor
            .to_f64s()
            .ok()?
            .iter()
            .map(|&x| format!("{:?}", x as f32))
            .collect(),
        _ => tensor.to_i64s().ok()?.iter().map(i64::to_string).collect(),
    };
    Some(if tensor.rank() == 0 {
        texts.concat()
    } else {
        format!("[{}]", texts.join(", "))
    })
}

pub(crate) fn attribute(value: &Attribute) -> String {
    match value {
        Attribute::Bool(flag) => flag.to_string(),
        Attribute::Int(integer) => integer.to_string(),
        Attribute::Float(float) => format!("{float:?}"),
        Attribute::Word(word) => word.clone(),
        Attribute::Text(text) => format!("{text:?}"),
        Attribute::Bytes(bytes) => format!("{} bytes", bytes.len()),
        Attribute::Tensor(tensor) => {
            elements(tensor).unwrap_or_else(|| format!("{}{:?}", tensor.dtype(), tensor.shape()))
        }
        Attribute::List(items) => {
            let rest = (items.len() > 4 * MAX_LISTED).then(|| "…".into());
            format!(
                "[{}]",
                items
                    .iter()
                    .take(4 * MAX_LISTED)
                    .map(attribute)
                    .chain(rest)
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        Attribute::Record(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|(key, value)| format!("{key}: {}", attribute(value)))
                .collect();
            format!("{{{}}}", fields.join(", "))
        }
        _ => "none".into(),
    }
}
