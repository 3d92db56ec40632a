// Pools the windows of `windows.wgsl`, in which each channel is a group. An average counts the taps from `p.counted_from`
// up to `p.counted_to`, both shifted by `p.before`.

fn compute(item: i32) -> f32 {
    let batch = batch_of(rest(item, p.groups));
    let row = row_of(batch, over(item, p.groups));
    var total = neutral();
    var count = 0.0;
    for (var k = 0; k < batch.depth; k++) {
        let term = term_of(batch, k);
        let position = row.start + term.shift;
        if is_inside(position) {
            total = combine(total, left_if(true, row, term).x);
        }
        count += f32(all(position + p.before >= p.counted_from) && all(position + p.before < p.counted_to));
    }
    return select(total, divide(total, max(count, 1.0)), IS_AVERAGE);
}
