//! Outputs that look up in tables where they come from.

use std::fmt::Write;

use tenfold_lower::{Builder, Expression, Target, View};
use tenfold_runtime::Size;
use tenfold_tensor::Tensor;

use crate::kernel::Kernel;
use crate::shader::Shader;

/// A shader reads two neighbours along each axis that it blends, so it takes no more axes than this at once.
const MAX_AXES: usize = 3;

/// For each output along an axis: the input at or before it, or -1 for the filler, and the weight of the next.
pub struct Table {
    pub axis: usize,
    pub entries: Vec<[f32; 2]>,
}

impl Table {
    pub fn picking(axis: usize, sources: impl Iterator<Item = Option<usize>>) -> Table {
        Table {
            axis,
            entries: sources
                .map(|source| [source.map_or(-1.0, |source| source as f32), 0.0])
                .collect(),
        }
    }
}

pub fn remap<T: Target<Kernel = Kernel>>(
    builder: &mut Builder<'_, T>,
    name: &'static str,
    mut view: View,
    tables: &[Table],
    filler: Option<&View>,
) -> View {
    // Axes that shrink go first, so that no step's result is larger than both the input and the output.
    let mut tables = Vec::from_iter(tables);
    tables.sort_by_key(|table| view.shape[table.axis] < table.entries.len());
    for tables in tables.chunks(MAX_AXES) {
        let entries = tables
            .iter()
            .flat_map(|table| table.entries.as_flattened())
            .copied();
        let mut shader = Shader::default();
        shader.add_reader(
            "table",
            &builder.constant(Tensor::vector(entries.collect())),
        );
        shader.add_reader("source0", &view);
        let order = view.order();
        let mut unmoved = view.clone();
        for table in tables {
            unmoved.shape[table.axis] = table.entries.len().into();
            unmoved.strides[table.axis] = 0.into();
        }
        let is_outside = add_sources(&mut shader, &view, &unmoved.shape, tables);
        let mut value = format!(
            "source{}({})",
            tables.len(),
            shader.offset(unmoved.permuted(&order).axes(), "item")
        );
        if let Some(filler) = filler {
            value = format!(
                "select({value}, {}, {is_outside})",
                shader.load_at(filler, "0")
            );
        }
        shader.add(&format!("var<private> own_item: i32;\nfn compute(item: i32) -> f32 {{ own_item = item; return {value}; }}"));
        let task = Kernel::for_each(name, shader, unmoved.len()).into_task();
        view = Expression::new(&unmoved.shape).emit_after(builder, task, &order);
    }
    view
}

/// Adds `sourceN`, which resolves the first N tables. Gives the condition under which an output is the filler.
fn add_sources(shader: &mut Shader, view: &View, shape: &[Size], tables: &[&Table]) -> String {
    const ENTRY_LEN: usize = 2;
    let mut first = 0;
    let mut is_outside = String::from("false");
    for (depth, Table { axis, entries }) in tables.iter().enumerate() {
        let axes = view
            .order()
            .into_iter()
            .map(|own| [shape[own], Size::new(ENTRY_LEN * usize::from(own == *axis))]);
        let entry = format!(
            "{} + {}",
            shader.integer(first),
            shader.offset(axes, "own_item")
        );
        let stride = shader.integer(view.strides[*axis]);
        let mut value = format!("source{depth}(start)");
        if entries.iter().any(|entry| entry[1] != 0.0) {
            value = format!(
                "blend({value}, source{depth}(start + i32(weight != 0.0) * {stride}), weight)"
            );
        }
        shader.add(&format!(
            "fn source{}(offset: i32) -> f32 {{
                let weight = table({entry} + 1);
                let start = offset + max(i32(table({entry})), 0) * {stride};
                return {value};
            }}",
            depth + 1
        ));
        _ = write!(is_outside, " || table({entry}) < 0.0");
        first += ENTRY_LEN * entries.len();
    }
    is_outside
}
