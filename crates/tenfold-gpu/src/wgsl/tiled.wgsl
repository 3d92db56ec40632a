// A product in tiles. Its operands are those of `matrices.wgsl` or `windows.wgsl`.
//
// A workgroup is ACROSS by DOWN threads, and each sums OWN_ROWS rows by OWN_QUADS quads of columns. TERMS terms at a time
// go through workgroup memory, while the next ones are on their way to registers. A long sum may be cut into `p.parts`,
// each with an output of its own.

const WORKERS = ACROSS * DOWN;
const TILE_ROWS = DOWN * OWN_ROWS;
const TILE_QUADS = ACROSS * OWN_QUADS;
const TERM_QUADS = TERMS / 4;

// Padded, so that the threads that store together use different banks.
const LEFT_PITCH = TILE_ROWS + 8 / TERM_QUADS;
const RIGHT_PITCH = TILE_QUADS + 1;

// A quad of the left operand is four terms of a row, and one of the right is four columns of a term.
var<workgroup> lefts: array<vec4<f32>, TERM_QUADS * LEFT_PITCH>;
var<workgroup> rights: array<vec4<f32>, TERMS * RIGHT_PITCH>;
var<private> sums: array<array<vec4<Sum>, OWN_QUADS>, OWN_ROWS>;

// The row and the quad of terms that a fetch is for. Neighbouring threads fetch what lies close in memory.
fn left_place(fetch: i32) -> vec2<i32> {
    if LEFT_ALONG_TERMS {
        return vec2(over(fetch, TERM_QUADS), rest(fetch, TERM_QUADS));
    }
    return vec2(rest(fetch, TILE_ROWS), over(fetch, TILE_ROWS));
}

// The term and the quad of columns.
fn right_place(fetch: i32) -> vec2<i32> {
    if RIGHT_ALONG_TERMS {
        return vec2(rest(fetch, TERMS), over(fetch, TERMS));
    }
    return vec2(over(fetch, TILE_QUADS), rest(fetch, TILE_QUADS));
}

fn left_or_zero(batch: Batch, row: Row, k: i32, end: i32) -> vec4<f32> {
    return left_if(k < end, row, term_of(batch, min(k, end - 1)));
}

fn fetch_left(batch: Batch, row: Row, k: i32, end: i32) -> vec4<f32> {
    var quad = left_or_zero(batch, row, k, end);
    if !LEFT_IN_QUADS {
        quad.y = left_or_zero(batch, row, k + 1, end).x;
        quad.z = left_or_zero(batch, row, k + 2, end).x;
        quad.w = left_or_zero(batch, row, k + 3, end).x;
    }
    return quad;
}

// Past the last column, it fetches the last again.
fn fetch_right(batch: Batch, column: i32, k: i32, end: i32) -> vec4<f32> {
    var quad = vec4<f32>();
    if k < end {
        let term = term_of(batch, k);
        quad = right(term, min(column, p.columns - select(1, 4, RIGHT_IN_QUADS)));
        if !RIGHT_IN_QUADS {
            quad.y = right(term, min(column + 1, p.columns - 1)).x;
            quad.z = right(term, min(column + 2, p.columns - 1)).x;
            quad.w = right(term, min(column + 3, p.columns - 1)).x;
        }
    }
    return quad;
}

fn multiply_four(quad: i32, own: vec2<i32>) {
    let a$row = lefts[quad * LEFT_PITCH + $row * DOWN + own.y];
    let b$term_$quad = rights[(4 * quad + $term) * RIGHT_PITCH + $quad * ACROSS + own.x];
    sums[$row][$quad] += vec4<Sum>(a$row[$term] * b$term_$quad);
}

fn finish_row(batch: Batch, part: i32, row: i32, column: i32, totals: array<vec4<Sum>, OWN_QUADS>) {
    let start = output_of(batch, row);
    if row < p.rows && start >= 0 {
        let first = part * p.part_step + start + column;
        finish_quad(first + 4 * ACROSS * $quad, totals[$quad], p.columns - column - 4 * ACROSS * $quad);
    }
}

@compute @workgroup_size(WORKERS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) index: u32) {
    let thread = i32(index);
    let own = vec2(rest(thread, ACROSS), over(thread, ACROSS));
    let band = over(workgroup_number(id), p.tiles_across);
    let layer = over(band, p.tiles_down);
    let first_column = 4 * TILE_QUADS * rest(workgroup_number(id), p.tiles_across);
    let first_row = TILE_ROWS * rest(band, p.tiles_down);
    let batch = batch_of(over(layer, p.parts));
    let part = rest(layer, p.parts);
    let start = part * p.part_depth;
    let end = min(start + p.part_depth, batch.depth);

    let l$left = left_place(thread + $left * WORKERS);
    let r$right = right_place(thread + $right * WORKERS);
    let row$left = row_of(batch, min(first_row + l$left.x, p.rows - 1));
    if start < end {
        var a$left = fetch_left(batch, row$left, start + 4 * l$left.y, end);
        var b$right = fetch_right(batch, first_column + 4 * r$right.y, start + r$right.x, end);
        for (var next = start + TERMS; next < end + TERMS; next += TERMS) {
            lefts[l$left.y * LEFT_PITCH + l$left.x] = a$left;
            rights[r$right.x * RIGHT_PITCH + r$right.y] = b$right;
            workgroupBarrier();
            a$left = fetch_left(batch, row$left, next + 4 * l$left.y, end);
            b$right = fetch_right(batch, first_column + 4 * r$right.y, next + r$right.x, end);
            multiply_four($four, own);
            workgroupBarrier();
        }
    }
    finish_row(batch, part, first_row + $row * DOWN + own.y, first_column + 4 * own.x, sums[$row]);
}
