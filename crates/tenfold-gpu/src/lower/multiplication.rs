//! The kernels that all products and convolutions share.

use tenfold_tensor::Shape;

use super::Builder;
use super::kernel::{Kernel, Sums};
use super::tiling::Tiling;
use crate::shader::Shader;
use crate::view::{Element, View};

/// With fewer rows or columns, most of a tile would be empty.
const MIN_TILED: usize = 8;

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
        terms > 0 && (terms < outputs || outputs == 0)
    }
}

#[derive(Clone, Copy)]
pub struct Output<'a> {
    pub sums: Element,
    pub shape: &'a [usize],
    /// The order in which its axes lie in memory.
    pub order: &'a [usize],
}

pub struct Product<'a> {
    pub name: &'static str,
    pub left: Operand<'a>,
    pub right: Operand<'a>,
    pub batches: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    /// Those of a convolution. They are batches, lie side by side in the output, and are the right operand's first axis.
    pub groups: Option<usize>,
}

impl Product<'_> {
    /// Completes a shader that has the functions of `matrices.wgsl` or `windows.wgsl`, and adds its steps.
    pub fn emit(&self, builder: &mut Builder<'_>, mut shader: Shader, output: Output<'_>) -> View {
        let Product {
            batches,
            rows,
            columns,
            depth,
            ..
        } = *self;
        shader.add(&format!("alias Sum = {};", output.sums.dtype()));
        shader.set([("batches", batches), ("rows", rows), ("columns", columns)]);
        let flops = (batches * rows * columns).saturating_mul(2 * depth);
        let typed = |kernel| Kernel {
            element: output.sums,
            flops,
            ..kernel
        };
        if rows.min(columns) < MIN_TILED {
            return builder.emit(typed(self.thin(shader)), output.shape, output.order);
        }

        let len = output.shape.iter().product();
        // A chain adds the parts up, and it computes in floats.
        let most_parts = if output.sums == Element::Float {
            builder.device.max_len() / len
        } else {
            1
        };
        let tiling = Tiling::of(self, builder.device.workgroup_bytes, most_parts);
        let kernel = typed(self.tiled(shader, &tiling, len));
        if tiling.parts == 1 {
            return builder.emit(kernel, output.shape, output.order);
        }
        let order = Shape::from_iter(
            [0].into_iter()
                .chain(output.order.iter().map(|axis| axis + 1)),
        );
        let stack = builder.emit(kernel, &[&[tiling.parts], output.shape].concat(), &order);
        let part = |index| {
            stack
                .sliced(0, index, 1, 1)
                .with_axes(stack.axes(1..stack.rank()))
        };
        let parts = Vec::from_iter((0..tiling.parts).map(part));
        builder.map(output.shape, &Vec::from_iter(&parts), |names| {
            names.join(" + ")
        })
    }

    fn tiled(&self, mut shader: Shader, tiling: &Tiling, output_len: usize) -> Kernel {
        let Product { left, right, .. } = *self;
        let channels = right.view.shape[right.terms];
        let left_in_quads = left.view.has_quads_along(left.terms) && channels.is_multiple_of(4);
        let right_in_quads = right.view.has_quads_along(right.outputs);
        shader.add_quad_reader("left_at", left.view, left_in_quads);
        shader.add_quad_reader("right_at", right.view, right_in_quads);
        shader.define("LEFT_IN_QUADS", left_in_quads);
        shader.define("RIGHT_IN_QUADS", right_in_quads);
        shader.define("LEFT_ALONG_TERMS", left.lies_along_terms());
        shader.define("RIGHT_ALONG_TERMS", right.lies_along_terms());

        let tile = tiling.tile;
        let tiles_down = self.rows.div_ceil(tile.rows());
        let tiles_across = self.columns.div_ceil(tile.columns());
        shader.set([("tiles_down", tiles_down), ("tiles_across", tiles_across)]);
        shader.set([("parts", tiling.parts), ("part_step", output_len)]);
        shader.set([(
            "part_depth",
            self.depth
                .div_ceil(tiling.parts)
                .next_multiple_of(tile.terms),
        )]);
        tile.add_to(&mut shader);
        Kernel {
            detail: format!(" in tiles of {}x{}", tile.rows(), tile.columns()),
            is_in_quads: self.columns.is_multiple_of(4),
            ..Kernel::new(
                self.name,
                shader,
                self.batches * tiling.parts * tiles_down * tiles_across,
            )
        }
    }

    fn thin(&self, mut shader: Shader) -> Kernel {
        let Product {
            left,
            right,
            batches,
            rows,
            columns,
            depth,
            ..
        } = *self;
        // A depthwise convolution has one column, but takes four groups at a time.
        let is_depthwise =
            self.groups.is_some() && columns == 1 && right.view.shape[right.terms] == 1;
        let left_in_quads =
            is_depthwise && left.view.has_quads_along(left.terms) && right.view.has_quads_along(0);
        let is_in_quads = left_in_quads || right.view.has_quads_along(right.outputs);
        let width = if is_in_quads { 4 } else { 1 };
        shader.add_quad_reader("left_at", left.view, left_in_quads);
        shader.add_quad_reader("right_at", right.view, is_in_quads);

        let [batch_period, row_period] = if self.groups.is_some() {
            [1, batches]
        } else {
            [rows, 1]
        };
        shader.set([("batch_period", batch_period), ("row_period", row_period)]);
        // Loads that are issued together wait for memory once.
        let at_once = if depth.is_multiple_of(9) && is_depthwise {
            9
        } else {
            4
        };
        shader.define("WIDTH", width);
        shader.define("AT_ONCE", at_once);
        shader.add_unrolled(include_str!("../wgsl/thin.wgsl"), &[("$turn", at_once)]);
        let larger = if rows > columns { left } else { right };
        let are_terms_neighbours = !is_depthwise && larger.lies_along_terms();
        let sums = Sums {
            items: batches * rows * columns / width,
            depth,
            are_terms_neighbours,
        };
        Kernel {
            is_in_quads,
            ..Kernel::shared(self.name, shader, sums)
        }
    }
}
