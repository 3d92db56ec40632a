//! A plan as text.

use tenfold_ir::{Graph, ValueId};

use super::{Action, Binding, End, Export, Source};
use crate::SizeNames;
use crate::program::Shared;

fn name_of(graph: &Graph, value: ValueId) -> String {
    match graph.value(value).name() {
        Some(name) => name.escape_debug().to_string(),
        None => format!("v{}", value.index()),
    }
}

fn source_text(graph: &Graph, source: &Source) -> String {
    match source {
        Source::Outer(value) => name_of(graph, *value),
        Source::Slot(slot) => format!("%{slot}"),
        Source::Table(index) => format!("table{index}"),
        Source::Constant(tensor) => format!("{}{:?}", tensor.dtype(), tensor.shape()),
    }
}

fn listed(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

impl Binding {
    /// What its stage does, at all the sizes that it serves.
    pub fn describe(&self, program: &Shared, graph: &Graph) -> String {
        let name_value = |value| name_of(graph, value);
        let names = SizeNames::new(&self.stage.tape, &name_value);
        let mut lines = Vec::new();
        for step in &self.stage.steps {
            let outputs = listed(step.outputs.iter().map(|slot| format!("%{slot}")));
            match &step.action {
                Action::Delegated {
                    delegate,
                    plan,
                    inputs,
                } => {
                    let inputs = listed(inputs.iter().map(|input| source_text(graph, input)));
                    lines.push(format!(
                        "{outputs} = {} {inputs}",
                        program.delegates[*delegate].name()
                    ));
                    lines.extend(
                        self.plans[*plan]
                            .describe(&names)
                            .lines()
                            .map(|line| format!("  {line}")),
                    );
                }
                Action::Append { state, more, .. } => {
                    let inputs = listed(
                        [state, more]
                            .into_iter()
                            .map(|input| source_text(graph, input)),
                    );
                    lines.push(format!("{outputs} = append {inputs}"));
                }
                Action::Reference { op, inputs, .. } => {
                    let operand = |input: &Option<Source>| {
                        input
                            .as_ref()
                            .map_or("_".into(), |own| source_text(graph, own))
                    };
                    let inputs = listed(inputs.iter().map(operand));
                    lines.push(format!(
                        "{outputs} = reference {} {inputs}",
                        op.name().escape_debug()
                    ));
                }
            }
        }
        for (value, export) in &self.stage.exports {
            let source = match export {
                Export::Move(source) | Export::Share(source) => source_text(graph, source),
                Export::Weight(_) => "a weight".into(),
            };
            lines.push(format!("{} = {source}", name_of(graph, *value)));
        }
        lines.push(match &self.stage.end {
            End::Return => "return".into(),
            End::Sizes(node) => format!("bind the rest, from the {}", graph.describe(*node)),
            End::Control(control) => format!("run the {}", graph.describe(control.node)),
        });
        let lines = names.legend().into_iter().chain(lines);
        lines.map(|line| line + "\n").collect()
    }
}
