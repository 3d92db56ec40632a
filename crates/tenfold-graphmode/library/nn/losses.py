# Loss layers.


class LossBase(Cell):
    def __init__(self, reduction="mean"):
        super().__init__()
        self.reduction = reduction or "none"
        # Most layers decide here how they reduce, so a later change has no effect.
        self.reduce, self.average = self.reduction != "none", self.reduction != "sum"

    def _reduction(self):
        return "none" if not self.reduce else "mean" if self.average else "sum"

    def get_loss(self, x, weights=1.0):
        return ops._reduced(x.float() * weights, self._reduction()).astype(x.dtype)


class MSELoss(LossBase):
    def construct(self, logits, labels):
        return ops.mse_loss(logits, labels, self._reduction())


class L1Loss(LossBase):
    def construct(self, logits, labels):
        return ops.l1_loss(logits, labels, self.reduction)


MAELoss = L1Loss


class SmoothL1Loss(LossBase):
    _internals = ("smooth_l1_loss",)

    def __init__(self, beta=1.0, reduction="none"):
        super().__init__(reduction)
        self._settings = beta, reduction

    def construct(self, logits, labels):
        self._check_internals()
        return ops.smooth_l1_loss(logits, labels, *self._settings)


class BCELoss(LossBase):
    def __init__(self, weight=None, reduction="mean"):
        super().__init__(reduction)
        self.weight = weight

    def construct(self, logits, labels):
        return ops.binary_cross_entropy(logits, labels, self.weight, self.reduction)


class BCEWithLogitsLoss(LossBase):
    def __init__(self, reduction="mean", weight=None, pos_weight=None):
        super().__init__(reduction)
        self.weight, self.pos_weight = weight, pos_weight

    def construct(self, logits, labels):
        return ops.binary_cross_entropy_with_logits(logits, labels, self.weight, self.pos_weight, self.reduction)


class NLLLoss(LossBase):
    def __init__(self, weight=None, ignore_index=-100, reduction="mean"):
        super().__init__(reduction)
        self.weight, self.ignore_index = weight, ignore_index

    def construct(self, logits, labels):
        return ops.nll_loss(logits, labels, self.weight, self.ignore_index, self.reduction)


class CrossEntropyLoss(LossBase):
    def __init__(self, weight=None, ignore_index=-100, reduction="mean", label_smoothing=0.0):
        super().__init__(reduction)
        self.weight, self.ignore_index, self.label_smoothing = weight, ignore_index, label_smoothing

    def construct(self, logits, labels):
        return ops.cross_entropy(logits, labels, self.weight, self.ignore_index, self.reduction, self.label_smoothing)


class SoftmaxCrossEntropyWithLogits(LossBase):
    def __init__(self, sparse=False, reduction="none"):
        super().__init__(reduction)
        self.sparse = sparse

    def construct(self, logits, labels):
        labels = ops.one_hot(labels, logits.shape[-1]) if self.sparse else labels
        losses = -(ops.log_softmax(logits) * labels).sum(-1)
        return losses.mean() if self.sparse and self.reduction == "mean" else self.get_loss(losses)
