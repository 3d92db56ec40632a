//! What a shader does before its chain, and the plain ways to spread that over threads.

use tenfold_lower::Task;
use tenfold_runtime::Size;
use tenfold_tensor::DType;

use crate::shader::{QUAD, Shader, THREADS};

/// About this many threads keep a large device busy.
const BUSY_THREADS: usize = 1 << 16;

/// Some drivers end a thread's loops in silence after 65,535 turns.
const MAX_TERMS_OF_A_LANE: usize = 1 << 15;
/// Fewer are not worth a thread.
const MIN_TERMS_OF_A_LANE: usize = 8;
/// So many threads that read side by side fill a line of the cache.
const LANES_OF_A_LINE: usize = 32;

/// It hands each element of its result to the chain once, by `finish(index, value)`, or up to four neighbours at a time,
/// by `finish_quad(index, values, count)`.
#[derive(Clone)]
pub struct Kernel {
    pub name: &'static str,
    /// What a profile adds to the name.
    pub detail: String,
    pub shader: Shader,
    pub workgroups: Size,
    /// The type of its values.
    pub dtype: DType,
    /// Whether it only finishes whole, aligned quads.
    pub is_in_quads: bool,
    pub flops: Size,
}

impl tenfold_lower::Kernel for Kernel {
    fn describe(&self) -> String {
        format!("{}{}", self.name, self.detail)
    }
}

/// Sums of equal length.
#[derive(Clone, Copy)]
pub struct Sums {
    pub items: Size,
    pub depth: Size,
    /// Whether the terms of one sum lie together in memory. If not, the same term of neighbouring sums does.
    pub are_terms_neighbours: bool,
}

/// The least power of two that is not below a size. Only that number limits the sizes that the plan serves.
pub fn power_of_two_above(size: Size) -> usize {
    Size::apply("next_power_of_two", &[size], |n| {
        n[0].checked_next_power_of_two().unwrap_or(usize::MAX)
    })
    .pinned()
}

impl Sums {
    /// The threads that share one sum.
    fn lanes(self) -> usize {
        let for_busy_device = Size::new(BUSY_THREADS) / self.items;
        let wanted = match self.are_terms_neighbours {
            true => for_busy_device.at_least(LANES_OF_A_LINE).at_most(THREADS),
            false => for_busy_device.at_least(1).at_most(THREADS / QUAD),
        };
        let needed = self.depth.div_ceil(MAX_TERMS_OF_A_LANE);
        power_of_two_above(
            wanted
                .at_most(self.depth / MIN_TERMS_OF_A_LANE)
                .at_least(needed),
        )
    }
}

impl Kernel {
    pub fn new(name: &'static str, shader: Shader, workgroups: Size) -> Kernel {
        Kernel {
            name,
            detail: String::new(),
            shader,
            workgroups,
            dtype: DType::F32,
            is_in_quads: false,
            flops: 0.into(),
        }
    }

    /// A thread for each of `items` values, which the shader's `compute(item)` gives.
    pub fn for_each(name: &'static str, shader: Shader, items: Size) -> Kernel {
        Kernel::for_each_of(name, shader, items, false)
    }

    /// The same, or a thread for each quad, whose four values are `compute` of its first.
    pub fn for_each_of(
        name: &'static str,
        mut shader: Shader,
        items: Size,
        is_in_quads: bool,
    ) -> Kernel {
        let width = if is_in_quads { QUAD } else { 1 };
        shader.set("items", items);
        shader.define("WIDTH", width);
        shader.add(include_str!("wgsl/each.wgsl"));
        Kernel {
            is_in_quads,
            ..Kernel::new(name, shader, items.div_ceil(width * THREADS))
        }
    }

    /// Threads that share the terms of each sum, as `shared.wgsl` describes.
    pub fn shared(name: &'static str, mut shader: Shader, sums: Sums) -> Kernel {
        let lanes = sums.lanes();
        shader.set("items", sums.items);
        shader.define("LANES", lanes);
        shader.define("LANES_ARE_NEIGHBOURS", sums.are_terms_neighbours);
        shader.add(include_str!("wgsl/shared.wgsl"));
        Kernel::new(name, shader, sums.items.div_ceil(THREADS / lanes))
    }

    pub fn into_task(self) -> Task<Kernel> {
        let inputs = self.shader.views.clone();
        Task::new(self).reading(&inputs)
    }
}
