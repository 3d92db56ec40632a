//! Puts a shader together. Every size is a field of the uniform `p`, so that its text depends on no shape.

use std::fmt::{Display, Write};

use crate::view::{BufferId, Element, Storage, View};

/// The threads of a workgroup, at most. `common.wgsl` has the same.
pub const THREADS: usize = 256;

/// A whole shader. Its bindings are the uniform, then the tensors that it reads, then those that it writes.
#[derive(Clone)]
pub struct Source {
    pub text: String,
    pub reads: usize,
    pub writes: usize,
}

/// A buffer as a shader sees it.
#[derive(Clone, Copy, PartialEq)]
pub struct Binding {
    pub buffer: BufferId,
    pub element: Element,
    /// Whether it is an array of *quads*: four neighbouring elements, which move in one instruction.
    pub is_in_quads: bool,
}

impl Binding {
    fn entry_type(&self) -> String {
        let element = self.element.dtype();
        if self.is_in_quads {
            format!("vec4<{element}>")
        } else {
            element.to_string()
        }
    }
}

pub struct Shader {
    pub reads: Vec<Binding>,
    /// The contents of the uniform.
    pub words: Vec<u32>,
    fields: String,
    code: String,
}

impl Default for Shader {
    /// The uniform's first word is the number of a dispatch's first workgroup.
    fn default() -> Shader {
        Shader {
            reads: Vec::new(),
            words: vec![0],
            fields: "first_workgroup: i32, ".into(),
            code: String::new(),
        }
    }
}

impl Shader {
    pub fn add(&mut self, code: &str) {
        self.code.extend([code, "\n"]);
    }

    /// Adds code in which a line with a marker, such as `$row`, is repeated for each number below the marker's count.
    /// A loop would not do: wgpu bounds each with a counter, and arrays that it indexes would leave the registers.
    pub fn add_unrolled(&mut self, code: &str, counts: &[(&str, usize)]) {
        let mut lines: Vec<String> = code.lines().map(Into::into).collect();
        for &(marker, count) in counts {
            let repeat = |line: String| match line.contains(marker) {
                true => (0..count)
                    .map(|number| line.replace(marker, &number.to_string()))
                    .collect(),
                false => vec![line],
            };
            lines = lines.into_iter().flat_map(repeat).collect();
        }
        self.add(&lines.join("\n"));
    }

    /// Adds a constant, and so makes another shader for each of its values.
    pub fn define(&mut self, name: &str, value: impl Display) {
        self.add(&format!("const {name} = {value};"));
    }

    fn field(&mut self, name: &str, ty: &str, words: &[u32]) -> String {
        let name = if name.is_empty() {
            format!("n{}", self.words.len())
        } else {
            name.into()
        };
        _ = write!(self.fields, "{name}: {ty}, ");
        self.words.extend(words);
        format!("p.{name}")
    }

    /// Sets `i32` fields by name.
    pub fn set<const N: usize>(&mut self, fields: [(&str, usize); N]) {
        fields
            .iter()
            .for_each(|&(name, value)| drop(self.field(name, "i32", &[value as u32])));
    }

    pub fn set_vector(&mut self, name: &str, values: [usize; 3]) {
        self.words.resize(self.words.len().next_multiple_of(4), 0);
        self.field(name, "vec3<i32>", &values.map(|value| value as u32));
    }

    pub fn integer(&mut self, value: usize) -> String {
        self.field("", "i32", &[value as u32])
    }

    pub fn real(&mut self, value: f32) -> String {
        self.field("", "f32", &[value.to_bits()])
    }

    /// The offset of element number `index`, counted row by row over axes of these sizes and strides.
    pub fn offset(&mut self, axes: &[[usize; 2]], index: &str) -> String {
        let merged = merged(axes);
        let (mut terms, mut inner) = (String::from("0"), 1);
        for (position, &[size, stride]) in merged.iter().enumerate() {
            if stride > 0 {
                let mut coordinate = index.to_string();
                if position > 0 {
                    coordinate = format!("over({coordinate}, {})", self.integer(inner));
                }
                if position + 1 < merged.len() {
                    coordinate = format!("rest({coordinate}, {})", self.integer(size));
                }
                let stride = self.integer(stride);
                _ = write!(terms, " + {coordinate} * {stride}");
            }
            inner *= size;
        }
        terms
    }

    /// The element at `offset` from a view's first, as an `f32`.
    pub fn load_at(&mut self, view: &View, offset: &str) -> String {
        format!("f32({})", self.stored_at(view, offset))
    }

    /// The same, as it is stored.
    pub fn stored_at(&mut self, view: &View, offset: &str) -> String {
        match view.storage {
            Storage::Number(number) => self.real(number),
            Storage::Buffer(buffer, element) => {
                let array = self.bind(Binding {
                    buffer,
                    element,
                    is_in_quads: false,
                });
                format!("{array}[{} + {offset}]", self.integer(view.offset))
            }
        }
    }

    /// The quad at `offset` if the view `is_in_quads`, and otherwise the element there four times.
    pub fn quad_at(&mut self, view: &View, offset: &str, is_in_quads: bool) -> String {
        match view.storage {
            Storage::Buffer(buffer, element) if is_in_quads => {
                let array = self.bind(Binding {
                    buffer,
                    element,
                    is_in_quads,
                });
                format!(
                    "vec4<f32>({array}[u32({} + {offset}) >> 2u])",
                    self.integer(view.offset)
                )
            }
            _ => format!("vec4({})", self.load_at(view, offset)),
        }
    }

    fn bind(&mut self, binding: Binding) -> String {
        let position = self
            .reads
            .iter()
            .position(|read| *read == binding)
            .unwrap_or_else(|| {
                self.reads.push(binding);
                self.reads.len() - 1
            });
        format!("in{position}")
    }

    /// Element number `index` of a view, counted with its axes in `order`.
    pub fn load(&mut self, view: &View, order: &[usize], index: &str) -> String {
        let offset = self.offset(&view.axes(order.iter().copied()), index);
        self.load_at(view, &offset)
    }

    /// Adds the function `name(offset)`, which reads a view.
    pub fn add_reader(&mut self, name: &str, view: &View) {
        let load = self.load_at(view, "offset");
        self.add(&format!(
            "fn {name}(offset: i32) -> f32 {{ return {load}; }}"
        ));
    }

    /// Adds the function `name(offset)`, which gives what [`Shader::quad_at`] does.
    pub fn add_quad_reader(&mut self, name: &str, view: &View, is_in_quads: bool) {
        let load = self.quad_at(view, "offset", is_in_quads);
        self.add(&format!(
            "fn {name}(offset: i32) -> vec4<f32> {{ return {load}; }}"
        ));
    }

    pub fn source(&self, writes: &[Binding]) -> Source {
        let uses_halves = self.reads.iter().any(|read| read.element == Element::Half);
        let mut text = String::from(if uses_halves { "enable f16;\n" } else { "" });
        _ = writeln!(
            text,
            "struct Sizes {{ {} }}\n@group(0) @binding(0) var<uniform> p: Sizes;",
            self.fields
        );
        let reads = self
            .reads
            .iter()
            .enumerate()
            .map(|(index, read)| (format!("read> in{index}"), read));
        let written = writes
            .iter()
            .enumerate()
            .map(|(index, write)| (format!("read_write> out{index}"), write));
        for (number, (name, binding)) in (1..).zip(reads.chain(written)) {
            _ = writeln!(
                text,
                "@group(0) @binding({number}) var<storage, {name}: array<{}>;",
                binding.entry_type()
            );
        }
        text.extend([include_str!("wgsl/common.wgsl"), &self.code]);
        Source {
            text,
            reads: self.reads.len(),
            writes: writes.len(),
        }
    }
}

/// The sizes and strides of axes with the innermost first, and those that follow each other evenly as one.
pub fn merged(axes: &[[usize; 2]]) -> Vec<[usize; 2]> {
    let mut merged: Vec<[usize; 2]> = Vec::new();
    for &[size, stride] in axes.iter().rev().filter(|axis| axis[0] > 1) {
        match merged.last_mut() {
            Some([inner, inner_stride]) if *inner * *inner_stride == stride => *inner *= size,
            _ => merged.push([size, stride]),
        }
    }
    merged
}
