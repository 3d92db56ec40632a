//! Turns each step whose bytes follow from one array of bytes into a lookup.
//!
//! A quantized activation is often several steps, such as a sigmoid and a product, each rounded to bytes. Their own kernels
//! fill the table, so its results are theirs to the bit.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenfold_kernels::{ByteTable, Cpu, Elementwise};
use tenfold_lower::{Action, BufferId, Lowered, Place, Step, Task, View};

use crate::functions::{encoding, kernel_chain};
use crate::method::Method;

const BYTES: usize = 256;

/// Bytes that are `results[byte]` for each byte of `source`.
#[derive(Clone)]
struct Lookup {
    source: View,
    results: [u8; BYTES],
}

impl Lookup {
    /// What a view holds, in terms of the earliest bytes that it is known to follow from.
    fn behind(view: &View, known: &HashMap<BufferId, Lookup>) -> Lookup {
        match known.get(&view.buffer) {
            Some(Lookup { source, results }) => Lookup {
                source: View {
                    buffer: source.buffer,
                    offset: source.offset + view.offset,
                    element: source.element,
                    ..view.clone()
                },
                results: *results,
            },
            None => Lookup {
                source: view.clone(),
                results: std::array::from_fn(|byte| byte as u8),
            },
        }
    }

    fn has_source_of(&self, other: &Lookup) -> bool {
        let [own, other] = [&self.source, &other.source];
        own.buffer == other.buffer && own.offset == other.offset && own.strides == other.strides
    }

    fn of(step: &Step<Method>, known: &HashMap<BufferId, Lookup>, cpu: &Cpu) -> Option<Lookup> {
        let mut views = step.extras.iter().chain([&step.output]);
        if !matches!(step.task.action, Action::Map)
            || views.any(|view| view.element.affine.is_none())
        {
            return None;
        }
        let operands = Vec::from_iter(step.extras.iter().map(|extra| Lookup::behind(extra, known)));
        let (first, others) = operands.split_first()?;
        if !others.iter().all(|other| other.has_source_of(first)) {
            return None;
        }
        let layouts = Vec::from_iter(
            step.extras
                .iter()
                .map(|extra| (encoding(extra.element), &[1][..])),
        );
        let kernel = Elementwise::new(
            &kernel_chain(&step.chain),
            &[BYTES],
            &layouts,
            encoding(step.output.element),
        );
        let inputs = Vec::from_iter(operands.iter().map(|operand| &operand.results[..]));
        let mut results = [0; BYTES];
        kernel.run(cpu, &inputs, &mut results);
        Some(Lookup {
            source: first.source.clone(),
            results,
        })
    }
}

pub fn use_tables(plan: &mut Lowered<Method>, cpu: &Cpu) {
    // Only a loop writes over a buffer, which a later step then cannot read in place of what was made from it.
    let can_skip_steps = plan.loops.is_empty();
    let mut known = HashMap::new();
    for step in &mut plan.steps {
        let Some(lookup) = Lookup::of(step, &known, cpu) else {
            continue;
        };
        let table = Arc::new(ByteTable::new(lookup.results));
        step.task = Task::new(Method::Lookup(table)).reading([&lookup.source]);
        step.chain.clear();
        step.extras.clear();
        if can_skip_steps && lookup.source.strides == step.output.strides {
            known.insert(step.output.buffer, lookup);
        }
    }
    if known.is_empty() {
        return;
    }
    let read: HashSet<_> = plan
        .steps
        .iter()
        .flat_map(Step::reads)
        .map(|view| view.buffer)
        .collect();
    plan.steps.retain(|step| {
        let buffer = step.output.buffer;
        !known.contains_key(&buffer)
            || read.contains(&buffer)
            || plan.buffers[buffer.0].place != Place::Scratch
    });
}
