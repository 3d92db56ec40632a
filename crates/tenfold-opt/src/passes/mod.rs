//! The passes, one to a file, and the order in which they run.

mod fix_reshape_targets;
mod fold_affine;
mod fold_constants;
mod fold_dequantize;
mod fold_input_affine;
mod fold_norm_affine;
mod fold_padding;
mod fold_shapes;
mod fold_sparse_to_dense;
mod fuse_attention;
mod fuse_gelu;
mod fuse_gemm;
mod fuse_group_norm;
mod fuse_layer_norm;
mod fuse_lookup;
mod fuse_rectifiers;
mod fuse_rms_norm;
mod fuse_softmax;
mod fuse_split;
mod fuse_swish;
mod inline_branches;
mod inline_calls;
mod merge_branches;
mod merge_constants;
mod merge_duplicates;
mod merge_pairs;
mod merge_reductions;
mod merge_reshapes;
mod merge_slices;
mod merge_transposes;
mod open_composites;
mod rejoin_splits;
mod remove_dead;
mod remove_no_ops;
mod share_shapes;
mod sink_transposes;

use std::sync::Arc;

use tenfold_ir::{Module, Pass, PassContext, PassError, RunContext, Sequential};

use crate::settings::Growth;
pub use fold_sparse_to_dense::FoldSparseToDensePass;

macro_rules! in_order {
    ($($pass:ident $(= $public:expr)?),* $(,)?) => {
        /// The built-in passes, in the order in which the pipeline runs them.
        pub fn passes() -> Vec<Arc<dyn Pass>> {
            vec![$(Arc::new(in_order!(@one $pass $($public)?)),)*]
        }
    };
    (@one $pass:ident) => { Named(stringify!($pass), $pass::PASS) };
    (@one $pass:ident $public:expr) => { $public };
}

in_order![
    remove_dead,
    inline_calls,
    open_composites,
    inline_branches,
    fold_shapes,
    remove_no_ops,
    fold_sparse_to_dense = FoldSparseToDensePass,
    fold_constants,
    fold_dequantize,
    fix_reshape_targets,
    share_shapes,
    merge_constants,
    merge_duplicates,
    merge_reshapes,
    merge_transposes,
    merge_slices,
    rejoin_splits,
    merge_pairs,
    fuse_gelu,
    fuse_swish,
    fuse_rectifiers,
    fuse_layer_norm,
    fuse_rms_norm,
    fuse_group_norm,
    fuse_softmax,
    fuse_lookup,
    fuse_attention,
    merge_reductions,
    sink_transposes,
    fold_norm_affine,
    fuse_gemm,
    fold_padding,
    fold_affine,
    fold_input_affine,
    merge_branches,
    fuse_split,
];

/// Real models settle in about four.
const MAX_ROUNDS: usize = 16;

/// The [`passes`], run in rounds until nothing changes. The limits of a [`RunContext`] among the context's settings
/// count from the start of each run.
pub fn pipeline() -> Sequential {
    let start = |context: PassContext| {
        let growth = Growth::new(&context);
        let limits = context.config().map(RunContext::renewed);
        context
            .with_config(growth)
            .with_config(limits.unwrap_or_default())
    };
    Sequential::new(passes())
        .named("pipeline")
        .until_stable(MAX_ROUNDS)
        .extending_context(start)
}

/// Runs the [`pipeline`] under [`PassContext::current`], and says whether the module changed. The module must be well
/// formed.
pub fn optimize(module: &mut Module) -> Result<bool, PassError> {
    PassContext::current().run(&pipeline(), module)
}

/// Keeps every bit of the results.
const EXACT: u8 = 1;
/// May round floats differently.
const ROUNDING: u8 = 2;

struct Builtin {
    level: u8,
    description: &'static str,
    run: fn(&mut Module, &PassContext) -> bool,
}

/// A pass is named after its file.
struct Named(&'static str, Builtin);

impl Pass for Named {
    fn name(&self) -> &str {
        self.0
    }

    fn description(&self) -> &str {
        self.1.description
    }

    fn level(&self) -> u8 {
        self.1.level
    }

    fn run(&self, module: &mut Module, context: &PassContext) -> Result<bool, PassError> {
        Ok((self.1.run)(module, context))
    }
}
