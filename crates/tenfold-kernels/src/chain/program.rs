//! Runs a chain on a tile, one function at a time.

use smallvec::SmallVec;

use super::{Chain, Function, Operand};
use crate::scratch::with_scratch;
use crate::simd::{Arithmetic, MAX_LANES, Several, Vector, inlined};
use crate::{Encoding, double, math};

/// The floats in one intermediate tile. Few tiles are alive at once, so they stay in the first-level cache.
const TILE: usize = 1536;
const REGISTERS: usize = Chain::MAX_LEN + Chain::MAX_INPUTS;

/// So many vectors keep two multipliers busy with a polynomial.
const GROUP: usize = 8;
type Group<V> = Several<V, GROUP>;

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Splat([f32; MAX_LANES]);

#[derive(Clone, Copy, Debug)]
enum Place {
    Output,
    Input(usize),
    Constant(usize),
    Register(usize),
}

#[derive(Clone, Debug)]
struct Instruction {
    function: Function,
    operands: [Place; 3],
    target: Place,
}

/// A chain with a place for each result.
#[derive(Clone, Debug, Default)]
pub struct Program {
    instructions: Vec<Instruction>,
    constants: Vec<Splat>,
    /// The inputs that are read.
    inputs: SmallVec<[usize; 4]>,
    pub cycles_per_vector: usize,
}

/// An operand's part of a tile.
#[derive(Clone, Copy)]
pub struct Plane {
    pub start: *const u8,
    encoding: Encoding,
    strides: [usize; 2],
}

impl Plane {
    /// The plane that starts at one of the numbers in `bytes`.
    #[inline(always)]
    pub fn new(bytes: &[u8], encoding: Encoding, offset: usize, strides: [usize; 2]) -> Plane {
        Plane {
            start: bytes.as_ptr().wrapping_add(offset * encoding.size()),
            encoding,
            strides,
        }
    }
}

/// Where an instruction reads or writes. A step of 0 reads the same vector all along a row.
#[derive(Clone, Copy)]
struct Cursor {
    start: *const f32,
    row_stride: usize,
    step: usize,
}

impl Program {
    pub fn new(chain: &Chain) -> Program {
        let chain = chain.clone().with_mul_adds().with_mish_gates();
        let mut program = Program::default();
        let mut holders: SmallVec<[usize; 8]> = SmallVec::new();
        for (index, link) in chain.links.iter().enumerate() {
            let place = |operand: &Operand| match *operand {
                Operand::Source => Place::Output,
                Operand::Result(earlier) => program.instructions[earlier].target,
                Operand::Input(input) => {
                    if !program.inputs.contains(&input) {
                        program.inputs.push(input);
                    }
                    Place::Input(input)
                }
                Operand::Constant(value) => {
                    program.constants.push(Splat([value; MAX_LANES]));
                    Place::Constant(program.constants.len() - 1)
                }
            };
            let places: SmallVec<[Place; 3]> = link.operands.iter().map(place).collect();
            let later = &chain.links[index + 1..];
            let is_done = |&holder: &usize| {
                later
                    .iter()
                    .all(|link| !link.operands.contains(&Operand::Result(holder)))
            };
            let register = holders.iter().position(is_done).unwrap_or_else(|| {
                holders.push(index);
                holders.len() - 1
            });
            holders[register] = index;
            program.cycles_per_vector += link.function.cycles();
            program.instructions.push(Instruction {
                function: link.function,
                operands: [0, 1, 2].map(|position| places[position.min(places.len() - 1)]),
                target: if later.is_empty() {
                    Place::Output
                } else {
                    Place::Register(register)
                },
            });
        }
        program
    }

    pub fn is_empty(&self) -> bool {
        self.instructions.is_empty()
    }

    /// # Safety
    /// `output`, with rows `row_stride` apart, must be valid for `[rows, columns]`, and so must `input(i)` for every
    /// input that the chain reads. No input may overlap the output.
    pub unsafe fn run<V: Vector>(
        &self,
        input: &dyn Fn(usize) -> Plane,
        output: (*mut f32, usize),
        shape: [usize; 2],
    ) {
        // SAFETY: the caller vouches for the operands, and the scratch holds every register.
        with_scratch(REGISTERS * TILE, |registers| unsafe {
            self.run_in::<V>(registers.as_mut_ptr(), input, output, shape)
        });
    }

    /// # Safety
    /// As for [`Program::run`]. `registers` is aligned scratch space for [`REGISTERS`] tiles.
    unsafe fn run_in<V: Vector>(
        &self,
        registers: *mut f32,
        input: &dyn Fn(usize) -> Plane,
        (output, row_stride): (*mut f32, usize),
        [mut rows, mut columns]: [usize; 2],
    ) {
        // Rows that follow each other in every operand are one, which fills every vector.
        if rows > 1
            && row_stride == columns
            && self
                .inputs
                .iter()
                .all(|&index| input(index).strides == [columns, 1])
        {
            (rows, columns) = (1, rows * columns);
        }
        let width = columns.min(TILE).next_multiple_of(MAX_LANES).max(MAX_LANES);
        let register = |index: usize| Cursor {
            start: registers.wrapping_add(index * TILE),
            row_stride: width,
            step: 1,
        };
        let mut inputs = [register(0); Chain::MAX_INPUTS];
        for row in (0..rows).step_by(TILE / width) {
            for column in (0..columns).step_by(TILE) {
                let tile = [(TILE / width).min(rows - row), TILE.min(columns - column)];
                for &index in &self.inputs {
                    let plane = input(index);
                    let start = plane.start.wrapping_add(
                        (row * plane.strides[0] + column * plane.strides[1])
                            * plane.encoding.size(),
                    );
                    // SAFETY: the caller vouches for the input, and a register holds a tile.
                    inputs[index] = unsafe {
                        stage::<V>(
                            Plane { start, ..plane },
                            register(REGISTERS - 1 - index),
                            tile,
                        )
                    };
                }
                let cursor = inlined!(|place| match place {
                    Place::Output => Cursor {
                        start: output.wrapping_add(row * row_stride + column),
                        row_stride,
                        step: 1,
                    },
                    Place::Input(index) => inputs[index],
                    Place::Constant(index) => Cursor {
                        start: self.constants[index].0.as_ptr(),
                        row_stride: 0,
                        step: 0,
                    },
                    Place::Register(index) => register(index),
                });
                for Instruction {
                    function,
                    operands,
                    target,
                } in &self.instructions
                {
                    let operands = [
                        cursor(operands[0]),
                        cursor(operands[1]),
                        cursor(operands[2]),
                    ];
                    // SAFETY: each place holds the tile, and a register is written before it is read.
                    unsafe { apply::<V>(*function, operands, cursor(*target), tile) };
                }
            }
        }
    }
}

/// Makes an input readable by vectors, through `spare` unless it is floats whose columns are next to each other.
///
/// # Safety
/// The plane must be readable for `[rows, columns]`, and `spare` must be a register that holds that shape.
#[inline(always)]
unsafe fn stage<V: Vector>(
    Plane {
        start,
        encoding,
        strides,
    }: Plane,
    spare: Cursor,
    [rows, columns]: [usize; 2],
) -> Cursor {
    let staged = spare.start.cast_mut();
    // SAFETY: the caller vouches for the input and for `spare`.
    unsafe {
        if encoding != Encoding::Float {
            encoding.decode::<V>(
                (start, strides),
                (staged, spare.row_stride),
                [rows, columns],
            );
            return spare;
        }
        let start = start.cast::<f32>();
        match strides {
            [row_stride, 1] => Cursor {
                start,
                row_stride,
                step: 1,
            },
            [row_stride, 0] => {
                for row in 0..rows {
                    staged
                        .add(row * spare.row_stride)
                        .cast::<Splat>()
                        .write(Splat([*start.add(row * row_stride); MAX_LANES]));
                }
                Cursor { step: 0, ..spare }
            }
            [1, stride] if rows >= 4 => {
                crate::copy::transpose::<V>(start, stride, [columns, rows], |row| {
                    staged.add(row * spare.row_stride)
                });
                spare
            }
            _ => {
                crate::copy::copy_plane::<4>(
                    start.cast(),
                    staged.cast(),
                    [rows, columns],
                    [strides, [spare.row_stride, 1]],
                );
                spare
            }
        }
    }
}

/// # Safety
/// The operands must be readable for the tile, and the target writable.
#[inline(always)]
unsafe fn apply<V: Vector>(
    function: Function,
    operands: [Cursor; 3],
    target: Cursor,
    tile: [usize; 2],
) {
    macro_rules! each {
        (|$a:ident, $b:pat_param, $c:pat_param| $result:expr) => {
            // SAFETY: the caller vouches for the cursors.
            unsafe {
                map::<V>(
                    &operands,
                    target,
                    tile,
                    inlined!(|$a: V, $b: V, $c: V| $result),
                    None::<fn(Group<V>) -> Group<V>>,
                )
            }
        };
    }
    macro_rules! in_groups {
        (|$a:ident| $result:expr) => {
            // SAFETY: the caller vouches for the cursors.
            unsafe {
                map::<V>(
                    &operands,
                    target,
                    tile,
                    inlined!(|$a: V, _: V, _: V| $result),
                    Some(inlined!(|$a: Group<V>| $result)),
                )
            }
        };
    }
    macro_rules! plain {
        (|$a:ident, $b:pat_param| $result:expr) => {
            plain!(|$a, $b| $result, if true, else $result)
        };
        (|$a:ident, $b:pat_param| $result:expr, if $is_usual:expr, else $rare:expr) => {
            // SAFETY: the caller vouches for the cursors.
            unsafe {
                let function = inlined!(|$a: f32, $b: f32| ($result, $is_usual));
                map_plain::<V>(&operands, target, tile, function, |$a, $b| $rare)
            }
        };
    }
    match function {
        Function::Copy => each!(|a, _, _| a),
        Function::Abs => each!(|a, _, _| a.abs()),
        Function::Sqrt => each!(|a, _, _| a.sqrt()),
        Function::PowHalf => {
            each!(|a, _, _| V::select(a.equal(V::splat(f32::NEG_INFINITY)), a, a.sqrt()).abs())
        }
        Function::Exp => in_groups!(|a| math::exp(a)),
        Function::Log => plain!(|a, _| double::log(a)),
        Function::Softplus => plain!(|a, _| double::softplus(a)),
        Function::Sin => {
            plain!(|a, _| double::shifted_sin(a, 0.0), if a.abs() <= double::MAX_ANGLE, else a.sin())
        }
        Function::Cos => {
            plain!(|a, _| double::shifted_sin(a, 0.5), if a.abs() <= double::MAX_ANGLE, else a.cos())
        }
        Function::Asin => each!(|a, _, _| math::asin(a)),
        Function::Acos => each!(|a, _, _| math::acos(a)),
        Function::Atan => each!(|a, _, _| math::atan(a)),
        Function::Pow => {
            plain!(|a, b| double::pow(a, b), if double::is_usual_power(a, b), else a.powf(b))
        }
        Function::Erf => in_groups!(|a| math::erf(a)),
        Function::Tanh => in_groups!(|a| math::tanh(a)),
        Function::TanhOfSoftplus => in_groups!(|a| math::tanh_of_softplus(a)),
        Function::Sigmoid => in_groups!(|a| math::times_sigmoid(Arithmetic::splat(1.0), a)),
        Function::Gelu => in_groups!(|a| math::gelu(a)),
        Function::GeluTanh => in_groups!(|a| math::gelu_tanh(a)),
        Function::Silu => in_groups!(|a| math::times_sigmoid(a, a)),
        Function::HardSwish => each!(|a, _, _| math::hard_swish(a)),
        Function::Floor => each!(|a, _, _| a.floor()),
        Function::Ceil => each!(|a, _, _| (a * V::splat(-1.0)).floor() * V::splat(-1.0)),
        Function::Round => each!(|a, _, _| a.round()),
        Function::Add => each!(|a, b, _| a + b),
        Function::Sub => each!(|a, b, _| a - b),
        Function::Mul => each!(|a, b, _| a * b),
        Function::Div => each!(|a, b, _| a / b),
        Function::Min => each!(|a, b, _| a.min(b)),
        Function::Max => each!(|a, b, _| a.max(b)),
        Function::PRelu => each!(|a, b, _| V::select(a.less(V::zero()), a * b, a)),
        Function::Elu => {
            each!(|a, b, _| V::select(
                a.less(V::zero()),
                b * math::exp_minus_one(a.at_most(V::zero())),
                a
            ))
        }
        Function::Clamp => each!(|a, b, c| a.at_least(b).at_most(c)),
        Function::MulAdd => each!(|a, b, c| a.mul_add(b, c)),
        Function::Scalar(function) => plain!(|a, _| function(a)),
        Function::Scalar2(function) => plain!(|a, b| function(a, b)),
    }
}

/// Applies a function of single numbers, in a loop that the compiler can vectorize. It also says whether its operands
/// were usual. If not, `rare` gives the result.
///
/// # Safety
/// As for [`apply`].
#[inline(always)]
unsafe fn map_plain<V: Vector>(
    operands: &[Cursor; 3],
    target: Cursor,
    [rows, columns]: [usize; 2],
    function: impl Fn(f32, f32) -> (f32, bool),
    rare: impl Fn(f32, f32) -> f32,
) {
    const RUN: usize = 128;
    V::enable(inlined!(|| {
        // The operands are copied, since one may be a single number, or the target itself.
        let mut staged = [[0.0; RUN]; 2];
        for row in 0..rows {
            for column in (0..columns).step_by(RUN) {
                let len = RUN.min(columns - column);
                let start = inlined!(|cursor: Cursor| cursor
                    .start
                    .wrapping_add(row * cursor.row_stride + column * cursor.step));
                for (staged, &cursor) in staged.iter_mut().zip(operands) {
                    // SAFETY: the run is within the tile that the caller vouches for.
                    unsafe {
                        match cursor.step {
                            0 => staged[..len].fill(*start(cursor)),
                            _ => staged[..len]
                                .copy_from_slice(std::slice::from_raw_parts(start(cursor), len)),
                        }
                    }
                }
                // SAFETY: as above, and nothing else refers to the run meanwhile.
                let results =
                    unsafe { std::slice::from_raw_parts_mut(start(target).cast_mut(), len) };
                let [a, b] = &staged;
                let mut are_usual = true;
                for index in 0..len {
                    let (result, is_usual) = function(a[index], b[index]);
                    results[index] = result;
                    are_usual &= is_usual;
                }
                for index in 0..if are_usual { 0 } else { len } {
                    if !function(a[index], b[index]).1 {
                        results[index] = rare(a[index], b[index]);
                    }
                }
            }
        }
    }));
}

/// A long function of one operand also comes in a form for a [`Group`].
///
/// # Safety
/// As for [`apply`].
#[inline(always)]
unsafe fn map<V: Vector>(
    operands: &[Cursor; 3],
    target: Cursor,
    [rows, columns]: [usize; 2],
    function: impl Fn(V, V, V) -> V,
    for_group: Option<impl Fn(Group<V>) -> Group<V>>,
) {
    V::enable(inlined!(move || {
        let [a, b, c] = *operands;
        let whole = columns / V::LANES;
        let rest = columns % V::LANES;
        // `array::map` would be a call here, which costs a short row as much as its arithmetic.
        macro_rules! of_each {
            (|$cursor:ident| $value:expr) => {{
                let of = inlined!(|$cursor: Cursor| $value);
                [of(a), of(b), of(c), of(target)]
            }};
        }
        let row_strides = of_each!(|cursor| cursor.row_stride);
        let mut steps = [row_strides, of_each!(|cursor| cursor.step * V::LANES)];
        let mut counts = [rows, whole];
        // The inner loop goes down a narrow tile.
        if whole < rows {
            (steps, counts) = ([steps[1], steps[0]], [whole, rows]);
        }
        let advance = inlined!(|[a, b, c, d]: [*const f32; 4], steps: [usize; 4]| {
            [
                a.wrapping_add(steps[0]),
                b.wrapping_add(steps[1]),
                c.wrapping_add(steps[2]),
                d.wrapping_add(steps[3]),
            ]
        });
        // SAFETY: every row and column is within the tile that the caller vouches for.
        unsafe {
            let mut line = of_each!(|cursor| cursor.start);
            for _ in 0..counts[0] {
                let mut at = line;
                let mut left = counts[1];
                while let Some(function) = &for_group
                    && left >= GROUP
                {
                    let load = inlined!(|index: usize| V::load(at[0].add(index * steps[1][0])));
                    let Several(results) = function(Group::from_fn(load));
                    for result in results {
                        result.store(at[3].cast_mut());
                        at = advance(at, steps[1]);
                    }
                    left -= GROUP;
                }
                for _ in 0..left {
                    function(V::load(at[0]), V::load(at[1]), V::load(at[2]))
                        .store(at[3].cast_mut());
                    at = advance(at, steps[1]);
                }
                line = advance(line, steps[0]);
            }
            let mut at =
                of_each!(|cursor| cursor.start.wrapping_add(whole * cursor.step * V::LANES));
            for _ in 0..if rest > 0 { rows } else { 0 } {
                function(
                    V::load_first(at[0], rest),
                    V::load_first(at[1], rest),
                    V::load_first(at[2], rest),
                )
                .store_first(at[3].cast_mut(), rest);
                at = advance(at, row_strides);
            }
        }
    }));
}
