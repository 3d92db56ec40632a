// The windows of an image as the rows of a product, with a batch for each group of each phase.
//
// A transposed convolution has a phase for each position of an output within its stride, and anything else has one.
// The table holds five numbers for each phase: its position, its first tap and its count of taps. Then come four for
// each tap: how far it lies from the start of the window, and which of the kernel's it is.

struct Batch { phase: vec3<i32>, group: i32, first_tap: i32, depth: i32 }
struct Row { start: vec3<i32>, offset: i32 }
struct Term { shift: vec3<i32>, left: i32, right: i32 }

fn table_vector(at: i32) -> vec3<i32> {
    return vec3<i32>(vec3(table(at), table(at + 1), table(at + 2)));
}

fn batch_of(number: i32) -> Batch {
    let at = 5 * over(number, p.groups);
    return Batch(table_vector(at), rest(number, p.groups), i32(table(at + 3)), i32(table(at + 4)) * p.channels);
}

// The position of a window, and its image.
fn window_of(row: i32) -> vec4<i32> {
    let line = over(row, p.windows.z);
    let plane = over(line, p.windows.y);
    let image = over(plane, p.windows.x);
    return vec4(plane - image * p.windows.x, line - plane * p.windows.y, row - line * p.windows.z, image);
}

fn row_of(batch: Batch, row: i32) -> Row {
    let window = window_of(row);
    return Row(window.xyz * p.strides, window.w * p.image_step + batch.group * p.channels * p.channel_step);
}

fn term_of(batch: Batch, k: i32) -> Term {
    var tap = k;
    if !HAS_ONE_CHANNEL {
        tap = over(k, p.channels);
    }
    let channel = k - tap * p.channels;
    let at = batch.first_tap + 4 * tap;
    if IS_TRANSPOSED {
        tap = i32(table(at + 3));
    }
    let right = batch.group * p.group_step + tap * p.tap_step + channel * p.right_step;
    return Term(table_vector(at), channel * p.channel_step, right);
}

fn is_inside(position: vec3<i32>) -> bool {
    return all(vec3<u32>(position) < vec3<u32>(p.inputs));
}

fn left_if(is_wanted: bool, row: Row, term: Term) -> vec4<f32> {
    let position = row.start + term.shift;
    var quad = vec4<f32>();
    if is_wanted && is_inside(position) {
        quad = left_at(row.offset + term.left + dot(position, p.steps));
    }
    return quad;
}

fn right(term: Term, column: i32) -> vec4<f32> {
    return right_at(term.right + column * p.column_step);
}

// Where a row's columns start in the output, which has its channels last. -1 if it lies past the end.
fn output_of(batch: Batch, row: i32) -> i32 {
    let window = window_of(row);
    let position = window.xyz * p.phases + batch.phase;
    let pixel = ((window.w * p.outputs.x + position.x) * p.outputs.y + position.y) * p.outputs.z + position.z;
    return select(-1, (pixel * p.groups + batch.group) * p.columns, all(position < p.outputs));
}
