// `LANES` threads for each of `p.items` items. Each finds a `partial`, and these are combined in pairs.
// Neighbouring threads are lanes of one item if LANES_ARE_NEIGHBOURS, and otherwise the same lane of several.

const ITEMS = THREADS / LANES;

var<workgroup> partials: array<Partial, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) index: u32) {
    let thread = i32(index);
    let item = workgroup_number(id) * ITEMS + select(rest(thread, ITEMS), over(thread, LANES), LANES_ARE_NEIGHBOURS);
    let lane = select(over(thread, ITEMS), rest(thread, LANES), LANES_ARE_NEIGHBOURS);
    var total = Partial();
    if item < p.items {
        total = partial(item, lane);
    }
    if LANES > 1 {
        partials[thread] = total;
        for (var distance = LANES / 2; distance > 0; distance >>= 1u) {
            workgroupBarrier();
            if lane < distance {
                total = combine(total, partials[thread + distance * select(ITEMS, 1, LANES_ARE_NEIGHBOURS)]);
                partials[thread] = total;
            }
        }
    }
    if lane == 0 && item < p.items {
        complete(item, total);
    }
}
