# `packaging.version`, with which packages compare MindSpore's version to others.


class Version:
    def __init__(self, text):
        suffix = text.lstrip("0123456789.")
        self.release = tuple([int(part) for part in text[: len(text) - len(suffix)].rstrip(".").split(".")])
        if suffix and not suffix.startswith(("a", "b", "rc")):
            raise NotImplementedError(f"the version {text!r} is not supported")
        padded = self.release + (0,) * (4 - len(self.release))
        self.major, self.minor, self.micro = padded[:3]
        # A release comes after its candidates.
        self._order = padded, not suffix, suffix.rstrip("0123456789"), int(suffix.lstrip("abrc") or 0)

    def __eq__(self, other):
        return self._order == other._order

    def __lt__(self, other):
        return self._order < other._order

    def __le__(self, other):
        return self._order <= other._order


parse = Version
