//! A lowered partition as text, for `inspect --plan` and for snapshots.

use std::fmt::Write;

use tenfold_ir::Op;
use tenfold_ir::geometry::row_major;
use tenfold_runtime::{Numbers, Size, SizeNames};

use crate::{
    Action, Affine, BufferId, Direction, Element, Function, Kernel, Lowered, Operand, Place, Step,
    View,
};

impl<K: Kernel> Lowered<K> {
    /// A line for each step, and under it one for each function of its chain.
    pub fn describe(&self, names: &SizeNames<'_>) -> String {
        let mut printer = Printer {
            plan: self,
            names,
            scratch: Vec::new(),
            text: String::new(),
        };
        for (index, step) in self.steps.iter().enumerate() {
            let around = self.loops.iter().find(|own| own.steps.contains(&index));
            if let Some(own) = around.filter(|own| own.steps.start == index) {
                _ = writeln!(printer.text, "repeat {} times", names.of(own.turns));
            }
            printer.step(step, if around.is_some() { "  " } else { "" });
        }
        printer.text
    }
}

struct Printer<'a, K> {
    plan: &'a Lowered<K>,
    names: &'a SizeNames<'a>,
    /// In the order of their first mentions.
    scratch: Vec<BufferId>,
    text: String,
}

impl<K: Kernel> Printer<'_, K> {
    fn step(&mut self, step: &Step<K>, indent: &str) {
        let mut operands = Vec::from_iter(step.task.inputs.iter().map(|input| self.view(input)));
        if !step.task.sizes.is_empty() {
            operands.push(format!("sizes {}", self.names.list(&step.task.sizes)));
        }
        let output = self.view(&step.output);
        let line = format!(
            "{indent}{output} = {} {}",
            action_name(&step.task.action),
            operands.join(", ")
        );
        _ = writeln!(self.text, "{}", line.trim_end());
        for (index, link) in step.chain.iter().enumerate() {
            let operands = Vec::from_iter(link.operands.iter().map(|operand| match *operand {
                Operand::Source => "it".into(),
                Operand::Extra(extra) => self.view(&step.extras[extra]),
                Operand::Constant(number) => format!("{number:?}"),
                Operand::Result(link) => format!("r{link}"),
            }));
            _ = writeln!(
                self.text,
                "{indent}  r{index} = {} {}",
                function_name(link.function),
                operands.join(", ")
            );
        }
    }

    fn buffer(&mut self, buffer: BufferId) -> String {
        match self.plan.buffers[buffer.0].place {
            Place::Input(index) => format!("in{index}"),
            Place::Output(index) => format!("out{index}"),
            Place::Constant(index) => format!("c{index}"),
            Place::Scratch => {
                let known = self.scratch.iter().position(|&own| own == buffer);
                self.scratch.extend(known.is_none().then_some(buffer));
                format!("t{}", known.unwrap_or(self.scratch.len() - 1))
            }
        }
    }

    /// Strides, an offset and a type are shown only where they are not the usual ones.
    fn view(&mut self, view: &View) -> String {
        let mut text = self.buffer(view.buffer) + &self.names.list(&view.shape);
        if !was_row_major(view) {
            _ = write!(text, " by {}", self.names.list(&view.strides));
        }
        if view.offset.as_fixed() != Some(0) {
            _ = write!(text, " from {}", self.names.of(view.offset));
        }
        if view.element != Element::FLOAT {
            _ = write!(text, " as {}", view.element.dtype);
        }
        if let Some(Affine { scale, zero_point }) = view.element.affine {
            _ = write!(text, "({scale:?}, {zero_point})");
        }
        text
    }
}

/// Open sizes cannot be compared any more, so this looks at the run that was planned.
fn was_row_major(view: &View) -> bool {
    let traced = |sizes: &[Size]| Size::all(&Numbers::default().all(sizes));
    let view = View {
        shape: traced(&view.shape),
        strides: traced(&view.strides),
        ..*view
    };
    view.is_dense_in(&row_major(view.rank()))
}

fn action_name<K: Kernel>(action: &Action<K>) -> String {
    let backward = |direction| {
        if direction == Direction::Backward {
            "_backward"
        } else {
            ""
        }
    };
    match action {
        Action::Copy => "copy".into(),
        Action::Map => "elementwise".into(),
        Action::ReadTurn(direction) => format!("read_turn{}", backward(*direction)),
        Action::WriteTurn(direction) => format!("write_turn{}", backward(*direction)),
        Action::Kernel(kernel) => kernel.describe(),
    }
}

fn function_name(function: Function) -> String {
    let name = match function {
        Function::Unary(kind) => return Op::unary(kind).name().into(),
        Function::Binary(kind) => return Op::binary(kind).name().into(),
        Function::Compare(kind) => return Op::compare(kind).name().into(),
        Function::Copy => "copy",
        Function::Select => "select",
        Function::Clamp => "clamp",
        Function::MulAdd => "mul_add",
        Function::Elu => "elu",
        Function::PowHalf => "pow_half",
        Function::LogOnePlus => "log_one_plus",
        Function::IsNonZero => "is_non_zero",
        Function::RoundToHalf => "round_to_half",
        Function::Quantize => "quantize",
        Function::ScaleOfRange => "scale_of_range",
    };
    name.into()
}
