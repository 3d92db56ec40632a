//! Puts a shader together. Every size is a field of the uniform `p`, so that its text depends on no shape.

use std::fmt::{Display, Write};

use tenfold_lower::{BufferId, View};
use tenfold_runtime::Size;
use tenfold_tensor::DType;

/// The threads of a workgroup, at most. `common.wgsl` has the same.
pub const THREADS: usize = 256;

/// Neighbouring elements that move in one instruction.
pub const QUAD: usize = 4;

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
    pub dtype: DType,
    /// Whether it is an array of [quads](QUAD).
    pub is_in_quads: bool,
}

impl Binding {
    pub fn of(view: &View, is_in_quads: bool) -> Binding {
        Binding {
            buffer: view.buffer,
            dtype: view.element.dtype,
            is_in_quads,
        }
    }

    fn entry_type(&self) -> String {
        if self.is_in_quads {
            format!("vec4<{}>", self.dtype)
        } else {
            self.dtype.to_string()
        }
    }
}

#[derive(Clone)]
pub struct Shader {
    pub reads: Vec<Binding>,
    /// The view through which each of them was first read.
    pub views: Vec<View>,
    /// The contents of the uniform.
    pub words: Vec<Size>,
    fields: String,
    code: String,
}

impl Default for Shader {
    /// The uniform's first word is the number of a dispatch's first workgroup.
    fn default() -> Shader {
        Shader {
            reads: Vec::new(),
            views: Vec::new(),
            words: vec![0.into()],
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

    fn field(&mut self, name: &str, ty: &str, words: &[Size]) -> String {
        let name = if name.is_empty() {
            format!("n{}", self.words.len())
        } else {
            name.into()
        };
        _ = write!(self.fields, "{name}: {ty}, ");
        self.words.extend(words);
        format!("p.{name}")
    }

    /// Sets an `i32` field.
    pub fn set(&mut self, name: &str, value: impl Into<Size>) {
        self.field(name, "i32", &[value.into()]);
    }

    pub fn set_vector(&mut self, name: &str, values: [impl Into<Size>; 3]) {
        self.words
            .resize(self.words.len().next_multiple_of(QUAD), 0.into());
        self.field(name, "vec3<i32>", &values.map(Into::into));
    }

    pub fn integer(&mut self, value: impl Into<Size>) -> String {
        self.field("", "i32", &[value.into()])
    }

    pub fn real(&mut self, value: f32) -> String {
        self.field("", "f32", &[Size::new(value.to_bits() as usize)])
    }

    /// The offset of element number `index`, counted row by row over axes of these sizes and strides.
    pub fn offset(&mut self, axes: impl IntoIterator<Item = [Size; 2]>, index: &str) -> String {
        let merged = merged(axes);
        let mut terms = String::from("0");
        let mut inner = Size::new(1);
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
            inner = inner * size;
        }
        terms
    }

    /// The element at `offset` from a view's first, as it is stored.
    pub fn stored_at(&mut self, view: &View, offset: &str) -> String {
        let array = self.bind(view, false);
        format!("{array}[{} + {offset}]", self.integer(view.offset))
    }

    /// The same, as an `f32`.
    pub fn load_at(&mut self, view: &View, offset: &str) -> String {
        format!("f32({})", self.stored_at(view, offset))
    }

    /// Element number `index` of a view, counted row by row.
    pub fn load(&mut self, view: &View, index: &str) -> String {
        let offset = self.offset(view.axes(), index);
        self.load_at(view, &offset)
    }

    /// The quad at `offset` if the view `is_in_quads`, and otherwise the element there four times.
    pub fn quad_at(&mut self, view: &View, offset: &str, is_in_quads: bool) -> String {
        if !is_in_quads {
            return format!("vec4({})", self.load_at(view, offset));
        }
        let array = self.bind(view, true);
        format!(
            "vec4<f32>({array}[u32({} + {offset}) >> 2u])",
            self.integer(view.offset)
        )
    }

    fn bind(&mut self, view: &View, is_in_quads: bool) -> String {
        let binding = Binding::of(view, is_in_quads);
        let position = self
            .reads
            .iter()
            .position(|read| *read == binding)
            .unwrap_or_else(|| {
                self.reads.push(binding);
                self.views.push(view.clone());
                self.reads.len() - 1
            });
        format!("in{position}")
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

    /// The whole text, with `out0` for the output.
    pub fn source(&self, output: Binding) -> Source {
        let uses_halves = self.reads.iter().any(|read| read.dtype == DType::F16);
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
        for (number, (name, binding)) in
            (1..).zip(reads.chain([("read_write> out0".into(), &output)]))
        {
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
            writes: 1,
        }
    }
}

/// The sizes and strides of axes with the innermost first, and those that follow each other evenly as one.
pub fn merged(axes: impl IntoIterator<Item = [Size; 2]>) -> Vec<[Size; 2]> {
    let mut merged: Vec<[Size; 2]> = Vec::new();
    for [size, stride] in Vec::from_iter(axes)
        .into_iter()
        .rev()
        .filter(|axis| axis[0] > 1)
    {
        match merged.last_mut() {
            Some([inner, inner_stride]) if *inner * *inner_stride == stride => {
                *inner = *inner * size
            }
            _ => merged.push([size, stride]),
        }
    }
    merged
}

/// Whether each run of four along an axis is an aligned quad in memory.
pub fn has_quads_along(view: &View, axis: usize) -> bool {
    let others = (0..view.rank())
        .filter(|&other| other != axis)
        .map(|other| view.strides[other]);
    view.strides[axis] == 1
        && others
            .chain([view.shape[axis], view.offset])
            .all(|count| count % QUAD == 0)
}
