// The `result` of combining `term(item, k)` for each `k` below `p.depth`. Runs of 64 are combined first, which keeps long
// sums accurate.

alias Partial = f32;

fn term_or_neutral(item: i32, k: i32) -> f32 {
    return select(neutral(), term(item, min(k, p.depth - 1)), k < p.depth);
}

fn partial(item: i32, lane: i32) -> f32 {
    var total = neutral();
    for (var first = lane; first < p.depth; first += 64 * LANES) {
        var run = neutral();
        for (var k = first; k < min(p.depth, first + 64 * LANES); k += 4 * LANES) {
            run = combine(run, term_or_neutral(item, k + $turn * LANES));
        }
        total = combine(total, run);
    }
    return total;
}

fn complete(item: i32, total: f32) {
    finish(item, result(total));
}
