//! A dispatch under construction: a kernel, and the elementwise chain that its results go through.

use std::fmt::Write;

use tenfold_ir::NodeId;
use tenfold_tensor::Shape;

use super::kernel::Kernel;
use crate::shader::{Binding, merged};
use crate::view::{BufferId, Element, View};

pub struct Step {
    pub kernel: Kernel,
    pub node: NodeId,
    pub shape: Shape,
    /// The order of the axes in which the kernel counts its elements.
    pub order: Shape,
    /// The buffer of each variable of the chain. Only those that something else reads are stored.
    pub values: Vec<(BufferId, Element)>,
    /// The part of a larger buffer that the step fills, in which case it has no chain.
    pub target: Option<View>,
    /// What the chain loads once for a whole quad.
    quad_loads: Vec<String>,
    chain: String,
}

impl Step {
    pub fn new(kernel: Kernel, node: NodeId, shape: &[usize], order: &[usize]) -> Step {
        let (values, quad_loads, chain) = Default::default();
        Step {
            kernel,
            node,
            shape: shape.into(),
            order: order.into(),
            values,
            target: None,
            quad_loads,
            chain,
        }
    }

    /// Adds a variable to the chain.
    pub fn push(&mut self, buffer: (BufferId, Element), code: &str) {
        _ = write!(self.chain, "let v{} = {code}; ", self.values.len());
        self.values.push(buffer);
    }

    /// How the chain names its element of a view that has the step's shape.
    pub fn operand(&mut self, view: &View) -> String {
        if let Some(variable) = self
            .values
            .iter()
            .position(|own| Some(own.0) == view.buffer())
        {
            return format!("v{variable}");
        }
        let shader = &mut self.kernel.shader;
        let axes = view.axes(self.order.iter().copied());
        let innermost_first = view.with_axes(merged(&axes));
        if self.kernel.is_in_quads && view.buffer().is_some() {
            let is_in_quads = innermost_first.has_quads_along(0);
            let is_repeated =
                innermost_first.strides[0] == 0 && innermost_first.shape[0].is_multiple_of(4);
            if is_in_quads || is_repeated {
                let offset = shader.offset(&axes, "first");
                self.quad_loads
                    .push(shader.quad_at(view, &offset, is_in_quads));
                return format!("q{}[$lane]", self.quad_loads.len() - 1);
            }
        }
        shader.load(view, &self.order, "i")
    }

    /// Completes the shader, and gives the buffers that it writes.
    pub fn close(&mut self, is_read: impl Fn(BufferId) -> bool) -> Vec<Binding> {
        let stored = self
            .values
            .iter()
            .enumerate()
            .filter(|(_, value)| is_read(value.0));
        let result = |(variable, &(buffer, element)): (usize, &(BufferId, Element))| {
            let value = if element == Element::Integer {
                "value".into()
            } else {
                format!("v{variable}")
            };
            (
                value,
                Binding {
                    buffer,
                    element,
                    is_in_quads: self.kernel.is_in_quads,
                },
            )
        };
        let (results, bindings): (Vec<_>, Vec<_>) = stored.map(result).unzip();
        let body = if self.kernel.is_in_quads {
            self.whole_quad(&results, &bindings)
        } else {
            self.singly(&results)
        };
        let ty = self.kernel.element.dtype();
        let code =
            format!("fn finish_quad(first: i32, values: vec4<{ty}>, count: i32) {{\n{body}}}");
        self.kernel.shader.add_unrolled(&code, &[("$lane", 4)]);
        bindings
    }

    /// Adds `finish`, and gives a body of `finish_quad` that calls it.
    fn singly(&mut self, results: &[String]) -> String {
        let shader = &mut self.kernel.shader;
        let place = self.target.as_ref().map_or("i".into(), |target| {
            let offset = shader.offset(&target.axes(self.order.iter().copied()), "i");
            format!("{} + {offset}", shader.integer(target.offset))
        });
        for (binding, result) in results.iter().enumerate() {
            _ = write!(self.chain, "out{binding}[{place}] = {result}; ");
        }
        shader.add(&format!(
            "fn finish(i: i32, value: {}) {{ {} }}",
            self.kernel.element.dtype(),
            self.chain
        ));
        "if $lane < count { finish(first + $lane, values[$lane]); }\n".into()
    }

    /// A body of `finish_quad` that loads and stores quads, with the chain four times between.
    fn whole_quad(&self, results: &[String], bindings: &[Binding]) -> String {
        let mut loads = String::new();
        for (number, load) in self.quad_loads.iter().enumerate() {
            _ = writeln!(loads, "let q{number} = {load};");
        }
        let (mut chain, mut stores) = (self.chain.clone(), String::new());
        for (number, (result, binding)) in results.iter().zip(bindings).enumerate() {
            _ = writeln!(
                loads,
                "var r{number} = vec4<{}>();",
                binding.element.dtype()
            );
            _ = write!(chain, "r{number}[$lane] = {result}; ");
            _ = writeln!(stores, "out{number}[u32(first) >> 2u] = r{number};");
        }
        format!(
            "if count <= 0 {{ return; }}\n{loads}{{ let i = first + $lane; let value = values[$lane]; {chain}}}\n{stores}"
        )
    }
}
