import numpy as np
from case import generates


def window(case, dilates=True, rank=None):
    """The spatial sizes of an input, the kernel's, and the attributes of a window that fits."""
    rank = rank or case.randint(1, 3)
    kernel = case.integers(rank, 1, 4 if rank < 3 else 3)
    auto_pad = case.choice([None, None, None, "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
    explicit = auto_pad in (None, "NOTSET")
    # onnxruntime does not dilate a window that it pads itself.
    dilates = dilates and (explicit or auto_pad == "VALID")
    dilations = case.maybe(case.integers(rank, 1, 3)) if dilates else None
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilations or [1] * rank, strict=True)]
    pads = [case.randrange(taps) for taps in kernel * 2] if explicit and case.chance(0.7) else None
    strides = case.maybe(case.integers(rank, 1, 3))
    attributes = {"auto_pad": auto_pad, "dilations": dilations, "pads": pads, "strides": strides}
    return [span + case.randint(0, 4) for span in spans], kernel, attributes


def convolution(case):
    """The shapes of the input and the weights, and the attributes."""
    sizes, kernel, attributes = window(case)
    batch, groups, inputs, outputs = case.randint(1, 2), *case.integers(3, 1, 3)
    attributes |= {
        "group": case.maybe(1) if groups == 1 else groups,
        "kernel_shape": case.maybe(kernel),
    }
    return [batch, groups * inputs, *sizes], [groups * outputs, inputs, *kernel], attributes


def perhaps_padded(case, shape):
    """The importer moves a Pad of zeros into the window that reads it."""
    x = case.data(shape)
    if case.opset < 11 or case.chance(0.7):
        return x
    before, after = ([0, 0, *case.integers(len(shape) - 2, 0, 2)] for _ in range(2))
    return case.node("Pad", x, case.constant(before + after, "i8"))


@generates("Conv")
def conv(case):
    x, weights, attributes = convolution(case)
    if (attributes["auto_pad"] or "").startswith("SAME") and case.chance(0.3):
        case.judge_by_onnx()
        attributes["dilations"] = case.integers(len(x) - 2, 1, 3)
    bias = case.data(weights[:1]) if case.chance() else None
    case.add(perhaps_padded(case, x), case.data(weights), bias, **attributes)


@generates("ConvTranspose")
def conv_transpose(case):
    x, weights, attributes = convolution(case)
    x[1], outputs = weights[0], x[1]
    ones = [1] * (len(x) - 2)
    strides, dilations = attributes["strides"] or ones, attributes["dilations"] or ones
    if (attributes["auto_pad"] or "").startswith("SAME"):
        # With a shorter kernel, onnxruntime's output is smaller than ONNX specifies.
        weights[2:] = attributes["kernel_shape"] = list(map(max, weights[2:], strides))
    elif attributes["pads"] is None and attributes["auto_pad"] != "VALID" and case.chance():
        axes = zip(x[2:], strides, weights[2:], dilations, strict=True)
        full = [(size - 1) * s + (k - 1) * d + 1 for size, s, k, d in axes]
        attributes["output_shape"] = [
            size - case.randrange(min(stride, size))
            for size, stride in zip(full, strides, strict=True)
        ]
    else:
        attributes["output_padding"] = case.maybe([case.randrange(stride) for stride in strides])
    bias = case.data([outputs]) if case.chance() else None
    case.add(case.data(x), case.data(weights), bias, **attributes)


def pooling(case, dilates):
    sizes, kernel, attributes = window(case, dilates)
    if (attributes["auto_pad"] or "").startswith("SAME") and attributes["strides"]:
        # With a longer stride, onnxruntime pads by less than nothing.
        attributes["strides"] = list(map(min, attributes["strides"], kernel))
    ceil_mode = case.flag() if case.opset >= 10 else None
    return sizes, attributes | {"kernel_shape": kernel, "ceil_mode": ceil_mode}


@generates("MaxPool")
def max_pool(case):
    sizes, attributes = pooling(case, case.opset >= 10)
    shape = case.integers(2, 1, 3) + sizes
    narrow = case.opset >= 12 and case.chance(0.3)
    x = case.data(shape, case.choice(["u1", "i1"])) if narrow else perhaps_padded(case, shape)
    case.add(x, **attributes)


@generates("AveragePool")
def average_pool(case):
    sizes, attributes = pooling(case, case.opset >= 19)
    x = perhaps_padded(case, case.integers(2, 1, 3) + sizes)
    case.add(x, count_include_pad=case.flag(), **attributes)


@generates("GlobalMaxPool", "GlobalAveragePool")
def global_pool(case):
    case.add(case.data(case.shape(3, 5)))


def stretched(case, least):
    """A shape, the axes that onnxruntime can stretch together, and a scale for each."""
    rank, axes = case.choice([(2, [0, 1]), (4, [2, 3]), (4, [2, 3]), (4, [1, 2]), (5, [2, 3, 4])])
    shape = [case.randint(2, 7) if axis in axes else case.randint(1, 2) for axis in range(rank)]
    usual = [scale for scale in (0.5, 0.6, 0.75, 1, 1.5, 2, 3) if scale >= least]
    return shape, axes, [case.choice([*usual, case.uniform(least, 3)]) for _ in axes]


def on_all_axes(values, axes, others):
    return [values[axes.index(axis)] if axis in axes else rest for axis, rest in enumerate(others)]


@generates("Upsample")
def upsample(case):
    case.opset = case.randint(7, 9)
    shape, axes, scales = stretched(case, 1)
    scales, mode = (
        on_all_axes(scales, axes, [1] * len(shape)),
        case.choice([None, "nearest", "linear"]),
    )
    if case.opset < 9:
        case.add(case.data(shape), scales=list(map(float, scales)), mode=mode)
    else:
        case.add(case.data(shape), case.constant(scales, "f4"), mode=mode)


@generates("Resize")
def resize_nearest(case):
    resize(case, case.maybe("nearest"))


@generates("Resize")
def resize_linear(case):
    resize(case, "linear")


@generates("Resize")
def resize_cubic(case):
    case.opset = max(case.opset, 11)
    resize(case, "cubic")


def resize(case, mode):
    shape, axes, scales = stretched(case, 0.5)
    while mode == "cubic" and axes not in ([0, 1], [2, 3]):
        shape, axes, scales = stretched(case, 0.5)
    x = case.data(shape)
    if case.opset < 11:
        case.add(x, case.constant(on_all_axes(scales, axes, [1] * len(shape)), "f4"), mode=mode)
        return
    rules = [
        None,
        "half_pixel",
        "pytorch_half_pixel",
        "align_corners",
        "align_corners",
        "asymmetric",
    ]
    rules += ["half_pixel_symmetric"] if case.opset >= 19 else []
    rules += ["tf_half_pixel_for_nn"] if case.opset < 13 else []
    attributes = {"mode": mode, "coordinate_transformation_mode": case.choice(rules)}
    if mode == "cubic":
        attributes |= {"cubic_coeff_a": case.maybe(-0.5), "exclude_outside": case.flag()}
    elif mode != "linear":
        roundings = [None, "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
        attributes["nearest_mode"] = case.choice(roundings)
    if case.opset >= 18 and mode in ("linear", "cubic"):
        attributes["antialias"] = case.flag()
    if attributes.get("antialias"):
        # onnxruntime's filter leaves out an axis that a scale near 1 does not lengthen.
        scales = [1 if 1 < scale < 1.5 else scale for scale in scales]
    case.tolerance = 1e-4  # onnxruntime's positions are in single precision
    sizes = case.maybe([case.randint(1, 12) for _ in axes])
    if case.opset >= 18 and case.chance():
        attributes["axes"] = case.sample(axes, len(axes))
        policies = [None, "stretch", "not_larger", "not_smaller"]
        if sizes:
            sizes = [max(size, 4) for size in sizes]
            attributes["keep_aspect_ratio_policy"] = case.choice(policies)
    else:
        scales = on_all_axes(scales, axes, [1] * len(shape))
        sizes = sizes and on_all_axes(sizes, axes, shape)
    nothing = case.constant(np.zeros(0, "f4")) if case.opset < 13 else None
    target = [nothing, case.constant(sizes, "i8")] if sizes else [case.constant(scales, "f4")]
    case.add(x, nothing, *target, **attributes)
