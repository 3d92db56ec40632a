//! The caller's kernels for operators that tenfold does not know.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use tenfold_ir::{Attribute, Datum, RunContext};

use crate::EvalError;

type Attributes = BTreeMap<String, Attribute>;
type Kernel = dyn Fn(&Attributes, &[Option<Datum>], &RunContext) -> Result<Vec<Datum>, EvalError>
    + Send
    + Sync;

/// Kernels for opaque operators, by domain and name.
#[derive(Clone, Default)]
pub struct CustomKernels(BTreeMap<String, BTreeMap<String, Arc<Kernel>>>);

impl CustomKernels {
    /// Adds or replaces a kernel. It gets the node's attributes and operands, and gives one value for each output.
    pub fn insert<F>(&mut self, domain: &str, name: &str, kernel: F)
    where
        F: Fn(&Attributes, &[Option<Datum>], &RunContext) -> Result<Vec<Datum>, EvalError>
            + Send
            + Sync
            + 'static,
    {
        self.0
            .entry(domain.into())
            .or_default()
            .insert(name.into(), Arc::new(kernel));
    }

    /// Whether this operator has a kernel.
    pub fn contains(&self, domain: &str, name: &str) -> bool {
        self.get(domain, name).is_some()
    }

    pub(crate) fn get(&self, domain: &str, name: &str) -> Option<&Kernel> {
        Some(&**self.0.get(domain)?.get(name)?)
    }
}

impl fmt::Debug for CustomKernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self
            .0
            .iter()
            .flat_map(|(domain, kernels)| kernels.keys().map(move |name| (domain, name)));
        f.debug_set().entries(names).finish()
    }
}
