# Picking and placing elements by index.


def _indices(indices):
    indices = indices if native.is_tensor(indices) else ms.Tensor(indices)
    if native.is_float(indices.dtype) or indices.dtype is bool_:
        raise TypeError(f"indices must be integers, but are of {indices.dtype}")
    return indices if indices.dtype is int32 else cast(indices, int64)


def gather(input_params, input_indices, axis, batch_dims=0):
    axis = _axis(native.int(axis), input_params.ndim)
    if batch_dims == 0:
        return native.op("gather", (input_params, _indices(input_indices)), axis=axis)
    _require(axis == batch_dims, "gather with an axis after batch_dims")
    indices = expand_dims(cast(_indices(input_indices), int64), -1)
    return native.op("gather_nd", (input_params, indices), batch_dims=axis)


def index_select(input, axis, index):
    return gather(input, index, axis)


def gather_elements(input, dim, index):
    return native.op("gather_elements", (input, _indices(index)), axis=native.int(dim))


def gather_nd(input_x, indices):
    return native.op("gather_nd", (input_x, cast(_indices(indices), int64)))


def scatter(input, axis, index, src):
    return tensor_scatter_elements(input, index, src, axis)


def tensor_scatter_update(input_x, indices, updates):
    return _scatter_slices(input_x, indices, updates, "replace")


def tensor_scatter_add(input_x, indices, updates):
    return _scatter_slices(input_x, indices, updates, "add")


def scatter_nd(indices, updates, shape):
    return tensor_scatter_add(zeros(shape, updates.dtype), indices, updates)


def unsorted_segment_sum(input_x, segment_ids, num_segments):
    # A negative id drops its row, so those go to one more segment, which is cut off.
    ids = where(segment_ids < 0, num_segments, segment_ids)[..., None]
    return scatter_nd(ids, input_x, (num_segments + 1,) + input_x.shape[segment_ids.ndim :])[:-1]


def _scatter_slices(x, indices, updates, combine):
    return native.op("scatter_nd", (x, cast(_indices(indices), int64), updates), combine=combine)


def tensor_scatter_elements(input_x, indices, updates, axis=0, reduction="none"):
    combine = "replace" if reduction == "none" else reduction
    return native.op("scatter_elements", (input_x, _indices(indices), updates), axis=native.int(axis), combine=combine)


def nonzero(input, *, as_tuple=False):
    positions = native.op("non_zero", (input,))
    return unstack(positions) if as_tuple else transpose(positions, (1, 0))


def masked_select(input, mask):
    input, mask = _broadcast_all([input, mask])
    return input[mask]


def argwhere(input):
    return nonzero(input)


def unique(input):
    """The values in the order of their first appearance, and each element's place among them."""
    values, _, places = native.op("unique", (ravel(input),), 3)
    return values, reshape(cast(places, int64 if input.dtype is int64 else int32), input.shape)


def sequence_mask(lengths, maxlen=None):
    return arange(amax(lengths) if maxlen is None else maxlen) < expand_dims(lengths, -1)


gather_d = gather_elements
