# Strings and formatting.


class str:
    def __new__(cls, value=""):
        return value if native.is_missing(value) else native.str(value)

    def lower(self):
        return native.lower(self)

    def upper(self):
        return native.upper(self)

    def capitalize(self):
        return self[:1].upper() + self[1:].lower()

    def replace(self, old, new):
        return new.join(self.split(old))

    def count(self, part):
        return len(self.split(part)) - 1

    def find(self, part):
        return len(self.split(part)[0]) if part in self else -1

    def index(self, part):
        if part not in self:
            raise ValueError("substring not found")
        return self.find(part)

    def rsplit(self, sep, maxsplit=-1):
        return [part[::-1] for part in self[::-1].split(sep[::-1], maxsplit)[::-1]]

    def partition(self, sep):
        return (self.split(sep, 1)[0], sep, self.split(sep, 1)[1]) if sep in self else (self, "", "")

    def rpartition(self, sep):
        return tuple([part[::-1] for part in self[::-1].partition(sep[::-1])[::-1]])

    def isdigit(self):
        return self != "" and all([c in "0123456789" for c in self])

    def strip(self, chars=" \t\r\n"):
        return self.lstrip(chars).rstrip(chars)

    def rstrip(self, chars=" \t\r\n"):
        return self[::-1].lstrip(chars)[::-1]

    def zfill(self, width):
        return "0" * (width - len(self)) + self

    def lstrip(self, chars=" \t\r\n"):
        while self and self[0] in chars:
            self = self[1:]
        return self

    def startswith(self, start):
        return any([self[: len(part)] == part for part in (start if isinstance(start, tuple) else (start,))])

    def endswith(self, end):
        return any([self[len(self) - len(part) :] == part for part in (end if isinstance(end, tuple) else (end,))])

    def join(self, parts):
        text, separator = "", ""
        for part in parts:
            text, separator = text + separator + part, self
        return text

    def split(self, sep=None, maxsplit=-1):
        if sep is None and maxsplit < 0:
            return [part for part in self.replace("\t", " ").replace("\n", " ").split(" ") if part]
        if not sep:
            raise NotImplementedError("splitting without a separator is not supported here")
        parts = native.split(self, sep)
        return parts[:maxsplit] + [sep.join(parts[maxsplit:])] if 0 <= maxsplit < len(parts) else parts

    def format(self, /, *args, **kwargs):
        if "{{" in self or "}}" in self:
            raise NotImplementedError("doubled braces in str.format are not supported")
        text, *fields = self.split("{")
        for position, field in enumerate(fields):
            field, rest = field.split("}")
            name, spec = (field.split(":") + [""])[:2]
            value = args[int(name or position)] if name.isdigit() or not name else kwargs[name]
            text += _format(value, spec) + rest
        return text

    def __mod__(self, values):
        values = list(values) if isinstance(values, tuple) else [values]
        pieces = []
        for piece in self.split("%%"):
            text, *fields = piece.split("%")
            for field in fields:
                rest = field.lstrip("0123456789.")
                spec, kind, value = field[: len(field) - len(rest)], rest[:1], values.pop(0)
                value = {"r": repr, "s": str, "d": int, "i": int}.get(kind, float)(value)
                text += _format(value, ">" + spec if kind in "rs" else spec + kind.replace("i", "d")) + rest[1:]
            pieces.append(text)
        if values:
            raise TypeError("not all arguments were converted during string formatting")
        return "%".join(pieces)


def _format(value, spec=""):
    align = spec[:1] if spec[:1] in "<>" else ""
    kind = spec[-1:] if spec[-1:] in "dfes" else ""
    width, decimals = (spec[len(align) : len(spec) - len(kind)].split(".") + [""])[:2]
    if not ("0" + width + decimals).isdigit() or (decimals and kind not in ("f", "e")):
        raise NotImplementedError(f"the format {spec!r} is not supported")
    text = native.decimal(value, int(decimals or 6), kind == "e") if kind in ("f", "e") else str(value)
    room = int(width or 0) - len(text)
    if width[:1] == "0" and not align:
        return "-" + "0" * room + text[1:] if text[:1] == "-" else "0" * room + text
    return text + " " * room if align == "<" or (not align and isinstance(value, str)) else " " * room + text


format = _format


def repr(value):
    return native.repr(value)


def print(*values, **options):
    """Prints nothing: a graph has no terminal."""
