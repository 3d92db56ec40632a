//! Completes a step's shader with its chain, and with the store of its result.

use std::fmt::Write;

use tenfold_lower::{Action, Operand, Step, View};

use crate::functions::{code, substitute};
use crate::kernel::Kernel;
use crate::shader::{QUAD, Shader, has_quads_along, merged};

/// The step's kernel, with `finish` and `finish_quad` in its shader.
pub fn complete(step: &Step<Kernel>) -> Kernel {
    let mut output = step.output.clone();
    let mut kernel = match &step.task.action {
        Action::Kernel(kernel) => kernel.clone(),
        Action::Map => {
            let mut shader = Shader::default();
            shader.add("fn compute(item: i32) -> f32 { return 0.0; }");
            Kernel::for_each_of(
                "elementwise",
                shader,
                output.len(),
                output.len() % QUAD == 0,
            )
        }
        Action::Copy => {
            let order = output.order();
            output = output.permuted(&order);
            copy(&step.task.inputs[0].permuted(&order))
        }
        Action::ReadTurn(_) | Action::WriteTurn(_) => {
            unreachable!("no loop is lowered for a device")
        }
    };
    kernel.flops = kernel.flops + output.len() * step.chain.len();

    let mut chain = ChainWriter {
        kernel: &mut kernel,
        quad_loads: String::new(),
    };
    let (lines, result) = chain.write(step);
    let quad_loads = chain.quad_loads;
    let body = if kernel.is_in_quads {
        format!(
            "if count <= 0 {{ return; }}
            {quad_loads}var results = vec4<{}>();
            {{ let i = first + $lane; let value = values[$lane]; {lines}results[$lane] = {result}; }}
            out0[u32(first) >> 2u] = results;",
            output.element.dtype
        )
    } else {
        let shader = &mut kernel.shader;
        let place = match step.task.action {
            Action::Copy => format!(
                "{} + {}",
                shader.integer(output.offset),
                shader.offset(output.axes(), "i")
            ),
            _ => "i".into(),
        };
        shader.add(&format!(
            "fn finish(i: i32, value: {}) {{ {lines}out0[{place}] = {result}; }}",
            kernel.dtype
        ));
        "if $lane < count { finish(first + $lane, values[$lane]); }".into()
    };
    let code = format!(
        "fn finish_quad(first: i32, values: vec4<{}>, count: i32) {{\n{body}\n}}",
        kernel.dtype
    );
    kernel.shader.add_unrolled(&code, &[("$lane", QUAD)]);
    kernel
}

fn copy(source: &View) -> Kernel {
    let dtype = source.element.dtype;
    let mut shader = Shader::default();
    let offset = shader.offset(source.axes(), "item");
    let value = shader.stored_at(source, &offset);
    shader.add(&format!(
        "fn compute(item: i32) -> {dtype} {{ return {value}; }}"
    ));
    Kernel {
        dtype,
        ..Kernel::for_each("copy", shader, source.len())
    }
}

struct ChainWriter<'a> {
    kernel: &'a mut Kernel,
    /// What the chain loads once for a whole quad.
    quad_loads: String,
}

impl ChainWriter<'_> {
    /// The statements for element `i`, whose kernel gave `value`, and the expression to store.
    fn write(&mut self, step: &Step<Kernel>) -> (String, String) {
        let mut lines = String::new();
        for (index, extra) in step.extras.iter().enumerate() {
            let load = self.load(index, extra);
            _ = write!(lines, "let x{index} = {load}; ");
        }
        for (index, link) in step.chain.iter().enumerate() {
            let names = link.operands.iter().map(|operand| match *operand {
                Operand::Source => "f32(value)".into(),
                Operand::Extra(extra) => format!("x{extra}"),
                Operand::Constant(number) => self.kernel.shader.real(number),
                Operand::Result(link) => format!("r{link}"),
            });
            let code =
                code(link.function).expect("lowering uses only the functions that a device has");
            _ = write!(lines, "let r{index} = {}; ", substitute(code, names));
        }
        let result = match step.chain.len() {
            0 => format!("{}(value)", step.output.element.dtype),
            links => format!("r{}", links - 1),
        };
        (lines, result)
    }

    fn load(&mut self, index: usize, view: &View) -> String {
        let shader = &mut self.kernel.shader;
        if self.kernel.is_in_quads {
            let innermost_first = view.with_axes(merged(view.axes()));
            let is_in_quads = has_quads_along(&innermost_first, 0);
            let is_repeated =
                innermost_first.strides[0] == 0 && innermost_first.shape[0] % QUAD == 0;
            if is_in_quads || is_repeated {
                let offset = shader.offset(view.axes(), "first");
                _ = writeln!(
                    self.quad_loads,
                    "let q{index} = {};",
                    shader.quad_at(view, &offset, is_in_quads)
                );
                return format!("q{index}[$lane]");
            }
        }
        shader.load(view, "i")
    }
}
