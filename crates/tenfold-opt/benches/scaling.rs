//! The pipeline's time on 10,000 and on 100,000 nodes. The second should be at most 15 times the first.

#![allow(missing_docs, reason = "criterion's macros make public functions")]

use criterion::{
    BatchSize, BenchmarkId, Criterion, SamplingMode, Throughput, criterion_group, criterion_main,
};
use tenfold_ir::Module;

/// A transformer layer as an exporter spells it out, from `X` to `Y`, with `#` in each of its own names.
const LAYER: &str = "
    m# = reduce_mean X, [-1]; d# = sub X, m#; p# = pow d#, 2.0; v# = reduce_mean p#, [-1]; e# = add v#, 1e-5
    r# = sqrt e#; n# = div d#, r#; g# = mul n#, [1.0, 2.0, 3.0, 4.0]; b# = add g#, [4.0, 3.0, 2.0, 1.0]
    s# = shape b#; s0# = gather s#, 0; s1# = gather s#, 1; u0# = unsqueeze s0#, [0]; u1# = unsqueeze s1#, [0]
    to# = concat u0#, u1#, [2, 2] {axis: 0}; h# = reshape b#, to#
    q# = transpose h# {perm: [0, 2, 1, 3]}; k# = transpose h# {perm: [0, 2, 3, 1]}; c# = sqrt 0.5; qs# = mul q#, c#
    qk# = matmul qs#, k#; a# = softmax qk#; o# = matmul a#, q#; ot# = transpose o# {perm: [0, 2, 1, 3]}
    f# = reshape ot#, s#; wt# = transpose weights; l# = matmul f#, wt#; i# = identity l#
    g1# = div i#, 1.4142135; g2# = erf g1#; g3# = add g2#, 1.0; g4# = mul i#, g3#; g5# = mul g4#, 0.5
    Y = add g5#, X";

fn model(nodes: usize) -> Module {
    let layers = nodes.div_ceil(LAYER.matches(" = ").count());
    let layer = |index: usize| {
        LAYER
            .replace('#', &format!("_{index}"))
            .replace('X', &format!("x{index}"))
            .replace('Y', &format!("x{}", index + 1))
    };
    let weights = vec![0.25; 16];
    let body = (0..layers).map(layer).collect::<String>();
    let text = format!(
        "x0: f32[batch, length, 4]; weights = const f32[4, 4] {weights:?} {body}; return x{layers}"
    );
    text.parse().expect("the layers are well typed")
}

fn scaling(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("pipeline");
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for nodes in [10_000, 100_000] {
        let module = model(nodes);
        group.throughput(Throughput::Elements(nodes as u64));
        group.bench_function(BenchmarkId::from_parameter(nodes), |bencher| {
            bencher.iter_batched_ref(
                || module.clone(),
                tenfold_opt::optimize,
                BatchSize::PerIteration,
            );
        });
    }
}

criterion_group!(benches, scaling);
criterion_main!(benches);
