// Normalizes rows of `p.depth` elements, which `LANES` threads hold in their registers.
// It combines a row into a `centre`, sums a `spread` of each element around that, and then gives each `result`.

var<workgroup> centres: array<f32, THREADS>;
var<workgroup> spreads: array<f32, THREADS>;

fn halve_centres(thread: i32, lane: i32, distance: i32) {
    workgroupBarrier();
    if lane < distance {
        centres[thread] = combine(centres[thread], centres[thread + distance]);
    }
}

fn halve_spreads(thread: i32, lane: i32, distance: i32) {
    workgroupBarrier();
    if lane < distance {
        spreads[thread] += spreads[thread + distance];
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) index: u32) {
    let thread = i32(index);
    let lane = rest(thread, LANES);
    let item = workgroup_number(id) * (THREADS / LANES) + over(thread, LANES);
    let k$held = lane + $held * LANES;
    let x$held = element(min(item, p.items - 1), min(k$held, p.depth - 1));

    var combined = neutral();
    combined = combine(combined, select(neutral(), x$held, k$held < p.depth));
    centres[thread] = combined;
    halve_centres(thread, lane, LANES >> ($level + 1u));
    workgroupBarrier();
    let middle = centre(centres[thread - lane]);

    var total = 0.0;
    total += select(0.0, spread(x$held, middle), k$held < p.depth);
    spreads[thread] = total;
    halve_spreads(thread, lane, LANES >> ($level + 1u));
    workgroupBarrier();
    total = spreads[thread - lane];

    if item < p.items && k$held < p.depth { finish(item * p.depth + k$held, result(x$held, middle, total)); }
}
