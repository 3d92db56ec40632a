# The `copy` module.


def _copied(value, copy_part, copies):
    if native.is_missing(value):
        return value
    if isinstance(value, (tuple, list)):
        return type(value)([copy_part(item) for item in value])
    if type(value) is dict:
        return {key: copy_part(item) for key, item in value.items()}
    if isinstance(value, set):
        return set(value)
    if not native.is_tensor(value) and not native.is_object(value):
        return value
    if hasattr(type(value), "__members__"):
        return value
    if value not in copies:
        copies[value] = value.copy() if native.is_tensor(value) else native.new(type(value))
        for name, part in native.attributes(value):
            native.store(
                copies[value], name, _copied(part, copy_part, copies) if name == "__plain__" else copy_part(part)
            )
    return copies[value]


def copy(value):
    return _copied(value, lambda part: part, {})


def deepcopy(value):
    copies = {}

    def copy_part(part):
        return _copied(part, copy_part, copies)

    return copy_part(value)
