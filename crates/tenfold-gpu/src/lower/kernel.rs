//! What a shader does before its chain, and the plain ways to spread that over threads.

use crate::shader::{Shader, THREADS};
use crate::view::Element;

/// About this many threads keep a large device busy.
const BUSY_THREADS: usize = 1 << 16;

/// Some drivers end a thread's loops in silence after 65,535 turns.
const MAX_TERMS_OF_A_LANE: usize = 1 << 15;

/// It hands each element of its result to the chain once, by `finish(index, value)`, or up to four neighbours at a time,
/// by `finish_quad(index, values, count)`.
pub struct Kernel {
    pub name: &'static str,
    /// What a profile adds to the name.
    pub detail: String,
    pub shader: Shader,
    pub workgroups: usize,
    /// The type of its values.
    pub element: Element,
    /// Whether it only finishes whole, aligned quads.
    pub is_in_quads: bool,
    pub flops: usize,
}

/// Sums of equal length.
#[derive(Clone, Copy)]
pub struct Sums {
    pub items: usize,
    pub depth: usize,
    /// Whether the terms of one sum lie together in memory. If not, the same term of neighbouring sums does.
    pub are_terms_neighbours: bool,
}

impl Sums {
    /// The threads that share one sum.
    fn lanes(self) -> usize {
        // Threads that read side by side should fill a line of the cache, or at least a sector.
        let (least, most) = if self.are_terms_neighbours {
            (32, THREADS)
        } else {
            (1, THREADS / 4)
        };
        let wanted = (BUSY_THREADS / self.items)
            .clamp(least, most)
            .min(self.depth / 8);
        wanted
            .max(self.depth.div_ceil(MAX_TERMS_OF_A_LANE))
            .next_power_of_two()
    }
}

impl Kernel {
    pub fn new(name: &'static str, shader: Shader, workgroups: usize) -> Kernel {
        Kernel {
            name,
            detail: String::new(),
            shader,
            workgroups,
            element: Element::Float,
            is_in_quads: false,
            flops: 0,
        }
    }

    /// A thread for each of `items` values, which the shader's `compute(item)` gives.
    pub fn for_each(name: &'static str, shader: Shader, items: usize) -> Kernel {
        Kernel::for_each_of(name, shader, items, false)
    }

    /// The same, or a thread for each quad, whose four values are `compute` of its first.
    pub fn for_each_of(
        name: &'static str,
        mut shader: Shader,
        items: usize,
        is_in_quads: bool,
    ) -> Kernel {
        let width = if is_in_quads { 4 } else { 1 };
        shader.set([("items", items)]);
        shader.define("WIDTH", width);
        shader.add(include_str!("../wgsl/each.wgsl"));
        Kernel {
            is_in_quads,
            ..Kernel::new(name, shader, items.div_ceil(width * THREADS))
        }
    }

    /// Threads that share the terms of each sum, as `shared.wgsl` describes.
    pub fn shared(name: &'static str, mut shader: Shader, sums: Sums) -> Kernel {
        let lanes = sums.lanes();
        shader.set([("items", sums.items)]);
        shader.define("LANES", lanes);
        shader.define("LANES_ARE_NEIGHBOURS", sums.are_terms_neighbours);
        shader.add(include_str!("../wgsl/shared.wgsl"));
        Kernel::new(name, shader, sums.items.div_ceil(THREADS / lanes))
    }
}
