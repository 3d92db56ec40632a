//! Where a run's time goes, by step and by kernel.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};
use tenfold::runtime::{Profile, Refusal, StepProfile};
use tenfold::text::milliseconds;

use super::{first_word, refusal_table};
use crate::measure::median;
use crate::table::Table;

/// The steps of one run, each with its median time.
pub struct Breakdown {
    steps: Vec<StepProfile>,
    refusals: Vec<Refusal>,
    total: Duration,
}

/// What one step took, or all steps of one kernel.
#[derive(Default)]
struct Cost<'a> {
    delegate: &'a str,
    kernel: &'a str,
    steps: usize,
    time: Duration,
    flops: f64,
    bytes: f64,
}

/// A cost as it is shown.
struct Figures {
    ms: f64,
    percent: f64,
    gflop_per_s: f64,
    gb_per_s: f64,
}

impl<'a> Cost<'a> {
    fn of(step: &'a StepProfile) -> Self {
        let mut cost = Cost::of_kernel(&step.delegate, &step.kernel);
        cost.add(step);
        cost
    }

    fn of_kernel(delegate: &'a str, kernel: &'a str) -> Self {
        Cost {
            delegate,
            kernel,
            ..Cost::default()
        }
    }

    fn add(&mut self, step: &StepProfile) {
        self.steps += 1;
        self.time += step.time;
        self.flops += step.work.flops as f64;
        self.bytes += step.work.bytes as f64;
    }
}

impl Breakdown {
    pub fn of(runs: &[Profile]) -> Breakdown {
        let Profile {
            mut steps,
            refusals,
            ..
        } = runs.first().cloned().unwrap_or_default();
        for (index, step) in steps.iter_mut().enumerate() {
            // A run may take another path than the first one did.
            let mut times: Vec<_> = runs
                .iter()
                .filter_map(|run| run.steps.get(index))
                .filter(|other| other.node == step.node)
                .map(|other| other.time)
                .collect();
            step.time = median(&mut times);
        }
        Breakdown {
            total: steps.iter().map(|step| step.time).sum(),
            steps,
            refusals,
        }
    }

    pub fn to_json(&self) -> Value {
        let step = |step: &StepProfile| self.entry(&Cost::of(step), "node", json!(step.node));
        let kernel = |cost: &Cost<'_>| self.entry(cost, "steps", json!(cost.steps));
        let refusal = |own: &Refusal| json!({ "delegate": own.delegate, "node": own.node, "reason": own.reason });
        json!({
            "refusals": Value::from_iter(self.refusals.iter().map(refusal)),
            "steps": Value::from_iter(self.steps.iter().map(step)),
            "kernels": Value::from_iter(self.kernels().iter().map(kernel)),
        })
    }

    /// The cost of each delegate's kernels, whatever their details, from the greatest down.
    fn kernels(&self) -> Vec<Cost<'_>> {
        let mut kernels = BTreeMap::new();
        for step in &self.steps {
            let kernel = first_word(&step.kernel);
            kernels
                .entry((&step.delegate, kernel))
                .or_insert_with(|| Cost::of_kernel(&step.delegate, kernel))
                .add(step);
        }
        let mut kernels: Vec<_> = kernels.into_values().collect();
        kernels.sort_by_key(|cost| Reverse(cost.time));
        kernels
    }

    fn figures(&self, cost: &Cost<'_>) -> Figures {
        // One in a nanosecond is a billion in a second.
        let nanoseconds = |time: Duration| time.as_nanos().max(1) as f64;
        let time = nanoseconds(cost.time);
        Figures {
            ms: milliseconds(cost.time),
            percent: 100.0 * time / nanoseconds(self.total),
            gflop_per_s: cost.flops / time,
            gb_per_s: cost.bytes / time,
        }
    }

    /// A cost's JSON object, with one more key.
    fn entry(&self, cost: &Cost<'_>, key: &str, value: Value) -> Value {
        let figures = self.figures(cost);
        json!({
            "delegate": cost.delegate,
            "kernel": cost.kernel,
            "ms": figures.ms,
            "percent": figures.percent,
            "gflop_per_s": figures.gflop_per_s,
            "gb_per_s": figures.gb_per_s,
            key: value,
        })
    }

    /// A cost's row, with one more cell.
    fn row(&self, cost: &Cost<'_>, last: String) -> [String; 7] {
        let figures = self.figures(cost);
        let rate = |rate: f64| match rate {
            0.0 => "-".into(),
            _ => format!("{rate:.1}"),
        };
        [
            format!("{:.4}", figures.ms),
            format!("{:.1}%", figures.percent),
            rate(figures.gflop_per_s),
            rate(figures.gb_per_s),
            cost.delegate.into(),
            cost.kernel.into(),
            last,
        ]
    }
}

fn table(last_heading: &str) -> Table<7> {
    Table::new([
        ">ms",
        ">share",
        ">GFLOP/s",
        ">GB/s",
        "<delegate",
        "<kernel",
        last_heading,
    ])
}

impl fmt::Display for Breakdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut steps = table("<node");
        for step in &self.steps {
            steps.row(self.row(&Cost::of(step), step.node.clone()));
        }
        let mut kernels = table(">steps");
        for cost in self.kernels() {
            kernels.row(self.row(&cost, cost.steps.to_string()));
        }
        write!(f, "{steps}\n{kernels}")?;
        if !self.refusals.is_empty() {
            write!(f, "\n{}", refusal_table(&self.refusals))?;
        }
        Ok(())
    }
}
