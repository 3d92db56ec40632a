//! The kernels that all products and convolutions share.

use tenfold_lower::{Order, View};
use tenfold_runtime::Size;
use tenfold_tensor::DType;

use super::target::Builder;
use super::tiling::{Extents, Tiling};
use super::unfinished::Unfinished;
use crate::kernel::{Kernel, Sums};
use crate::shader::{QUAD, Shader, has_quads_along};

/// With fewer rows or columns, most of a tile would be empty.
const MIN_TILED: usize = 8;
/// The taps of the usual depthwise filter, which a thread loads at once.
const USUAL_TAPS: usize = 9;

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub view: &'a View,
    /// The axis along which neighbouring terms lie.
    pub terms: usize,
    /// The axis along which neighbouring rows, or neighbouring columns, lie.
    pub outputs: usize,
}

impl Operand<'_> {
    fn lies_along_terms(&self) -> bool {
        let [terms, outputs] = [self.terms, self.outputs].map(|axis| self.view.strides[axis]);
        terms > 0 && (outputs == 0 || terms < outputs)
    }
}

#[derive(Clone, Copy)]
pub struct Output<'a> {
    /// The type in which it sums.
    pub sums: DType,
    pub shape: &'a [Size],
    /// The order in which its axes lie in memory.
    pub order: &'a [usize],
}

pub struct Product<'a> {
    pub name: &'static str,
    pub left: Operand<'a>,
    pub right: Operand<'a>,
    pub extents: Extents,
    /// Whether the batches are a convolution's groups. Those lie side by side in the output, and are the right operand's
    /// first axis.
    pub has_groups: bool,
}

impl Product<'_> {
    /// Completes a shader that has the functions of `matrices.wgsl` or `windows.wgsl`.
    pub fn start(
        &self,
        builder: &mut Builder<'_>,
        mut shader: Shader,
        output: Output<'_>,
    ) -> Unfinished {
        let Extents {
            batches,
            rows,
            columns,
            depth,
        } = self.extents;
        shader.add(&format!("alias Sum = {};", output.sums));
        shader.set("batches", batches);
        shader.set("rows", rows);
        shader.set("columns", columns);
        let typed = |kernel| Kernel {
            dtype: output.sums,
            flops: self.extents.outputs() * depth * 2,
            ..kernel
        };
        if rows < MIN_TILED || columns < MIN_TILED {
            return Unfinished::after(typed(self.thin(shader)), output.shape, output.order);
        }

        let len: Size = output.shape.iter().product();
        let device = &builder.target.device;
        // The parts are added up in floats.
        let most_parts = if output.sums == DType::F32 {
            Size::new(device.max_len()) / len
        } else {
            1.into()
        };
        let tiling = Tiling::of(self.extents, device.workgroup_bytes, most_parts);
        let kernel = typed(self.tiled(shader, &tiling, len));
        if tiling.parts == 1 {
            return Unfinished::after(kernel, output.shape, output.order);
        }
        let order = Order::from_iter(
            [0].into_iter()
                .chain(output.order.iter().map(|axis| axis + 1)),
        );
        let stack = Unfinished::after(
            kernel,
            &[&[tiling.parts.into()], output.shape].concat(),
            &order,
        )
        .emit(builder);
        Unfinished::after(
            sum_of_parts(&stack, tiling.parts, len),
            output.shape,
            output.order,
        )
    }

    fn tiled(&self, mut shader: Shader, tiling: &Tiling, output_len: Size) -> Kernel {
        let Product {
            left,
            right,
            extents,
            ..
        } = *self;
        let channels = right.view.shape[right.terms];
        let left_in_quads = has_quads_along(left.view, left.terms) && channels % QUAD == 0;
        let right_in_quads = has_quads_along(right.view, right.outputs);
        shader.add_quad_reader("left_at", left.view, left_in_quads);
        shader.add_quad_reader("right_at", right.view, right_in_quads);
        shader.define("LEFT_IN_QUADS", left_in_quads);
        shader.define("RIGHT_IN_QUADS", right_in_quads);
        shader.define("LEFT_ALONG_TERMS", left.lies_along_terms());
        shader.define("RIGHT_ALONG_TERMS", right.lies_along_terms());

        let tile = tiling.tile;
        shader.set("tiles_down", extents.rows.div_ceil(tile.rows()));
        shader.set("tiles_across", extents.columns.div_ceil(tile.columns()));
        shader.set("parts", tiling.parts);
        shader.set("part_step", output_len);
        shader.set(
            "part_depth",
            extents.depth.div_ceil(tiling.parts * tile.terms) * tile.terms,
        );
        tile.add_to(&mut shader);
        Kernel {
            detail: format!(" in tiles of {}x{}", tile.rows(), tile.columns()),
            is_in_quads: extents.columns % QUAD == 0,
            ..Kernel::new(self.name, shader, tile.count(extents) * tiling.parts)
        }
    }

    fn thin(&self, mut shader: Shader) -> Kernel {
        let Product {
            left,
            right,
            has_groups,
            ..
        } = *self;
        let Extents {
            batches,
            rows,
            columns,
            depth,
        } = self.extents;
        // A depthwise convolution has one column, but takes four groups at a time.
        let is_depthwise = has_groups && columns == 1 && right.view.shape[right.terms] == 1;
        let left_in_quads = is_depthwise
            && has_quads_along(left.view, left.terms)
            && has_quads_along(right.view, 0);
        let is_in_quads = left_in_quads || has_quads_along(right.view, right.outputs);
        let width = if is_in_quads { QUAD } else { 1 };
        shader.add_quad_reader("left_at", left.view, left_in_quads);
        shader.add_quad_reader("right_at", right.view, is_in_quads);

        shader.set("batch_period", if has_groups { 1.into() } else { rows });
        shader.set("row_period", if has_groups { batches } else { 1.into() });
        // Loads that are issued together wait for memory once.
        let at_once = if is_depthwise && depth % USUAL_TAPS == 0 {
            USUAL_TAPS
        } else {
            QUAD
        };
        shader.define("WIDTH", width);
        shader.define("AT_ONCE", at_once);
        shader.add_unrolled(include_str!("../wgsl/thin.wgsl"), &[("$turn", at_once)]);
        let larger = if rows > columns { left } else { right };
        let are_terms_neighbours = !is_depthwise && larger.lies_along_terms();
        let sums = Sums {
            items: self.extents.outputs() / width,
            depth,
            are_terms_neighbours,
        };
        Kernel {
            is_in_quads,
            ..Kernel::shared(self.name, shader, sums)
        }
    }
}

fn sum_of_parts(stack: &View, parts: usize, len: Size) -> Kernel {
    let mut shader = Shader::default();
    shader.add_reader("part", stack);
    let terms = Vec::from_iter((0..parts).map(|index| format!("part(item + {index} * p.items)")));
    shader.add(&format!(
        "fn compute(item: i32) -> f32 {{ return {}; }}",
        terms.join(" + ")
    ));
    Kernel::for_each("sum_parts", shader, len)
}
