"""What onnxruntime's optimiser and skl2onnx write."""

from case import MICROSOFT, ML, NUMBERS, generates

from .products import gemm_parts
from .windows import convolution


def activation(case, others):
    counts = {"Relu": 0, "Tanh": 0, "Sigmoid": 0, "LeakyRelu": 1, "HardSigmoid": 2} | others
    name = case.choice(list(counts))
    return name, sorted(case.uniform(0.1, 2) for _ in range(counts[name]))


@generates("FusedConv")
def fused_conv(case):
    x, weights, attributes = convolution(case)
    name, parameters = activation(case, {"Clip": 2})
    x, kernel = case.data(x), case.data(weights)
    bias = case.data(weights[:1]) if case.chance() else None
    addend = case.node("Sin", case.node("Conv", x, kernel, **attributes)) if case.chance() else None
    attributes |= {"activation": name, "activation_params": parameters or None}
    case.add(x, kernel, bias, addend, domain=MICROSOFT, **attributes)


@generates("FusedGemm")
def fused_gemm(case):
    *shapes, attributes = gemm_parts(case)
    others = {"Elu": 1, "Selu": 2, "Softplus": 0, "Softsign": 0, "ThresholdedRelu": 1}
    name, parameters = activation(case, others)
    keys = "activation_alpha", "activation_gamma" if name == "Selu" else "activation_beta"
    attributes |= dict(zip(keys, parameters, strict=False))
    attributes |= {"activation": name, "alpha": case.real(), "beta": case.real()}
    case.add(*map(case.data, shapes), domain=MICROSOFT, **attributes)


@generates("FusedMatMul")
def fused_matmul(case):
    left, right, _, attributes = gemm_parts(case)
    batch, factors = case.shape(0, 2), []
    for letter, (rows, columns) in ("A", left), ("B", right):
        moves = attributes["transBatch" + letter] = case.flag() if batch else None
        factors.append(case.data([rows, *batch, columns] if moves else [*batch, rows, columns]))
    case.add(*factors, domain=MICROSOFT, alpha=case.real(), **attributes)


@generates("Gelu", "BiasGelu", "FastGelu", "QuickGelu")
def fused_gelu(case):
    shape = case.shape(1)
    biased = case.op == "BiasGelu" or (case.op == "FastGelu" and case.chance())
    alpha = case.real() if case.op == "QuickGelu" else None
    case.add(
        case.data(shape), case.data(shape[-1:]) if biased else None, domain=MICROSOFT, alpha=alpha
    )


@generates("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_normalisation(case):
    shape = [*case.shape(2, 2), case.randint(4, 8)]
    skip = case.choice([shape, shape[1:], [1, *shape[1:]]])
    optional = 2 if case.op == "SkipLayerNormalization" else 1
    case.tolerance = 2e-4  # a few close values have a tiny variance
    case.add(
        *(case.data(shape), case.data(skip), case.data(shape[-1:])),
        *(case.data(shape[-1:]) if case.chance() else None for _ in range(optional)),
        domain=MICROSOFT,
        epsilon=case.real(),
        outputs=case.choice([[True], [True, False, False, True]]),
    )


@generates("Scaler")
def scaler(case):
    shape = case.shape(1, 2)
    count = case.choice([1, shape[-1]])
    lists = {name: case.array([count]).tolist() for name in ("offset", "scale")}
    case.add(case.data(shape, case.choice(NUMBERS)), domain=ML, **lists)


@generates("Normalizer")
def normaliser(case):
    x = case.data(case.shape(1, 2), case.choice(NUMBERS))
    case.add(x, domain=ML, norm=case.choice(["MAX", "L1", "L2"]))


def linear_model(case, rows):
    shape = case.shape(2, 2)
    attributes = {
        "coefficients": case.array([rows * shape[-1]]).tolist(),
        "intercepts": case.array([rows]).tolist(),
        "post_transform": case.choice([None, "NONE", "LOGISTIC", "SOFTMAX"]),
    }
    return shape, attributes


@generates("LinearRegressor")
def linear_regressor(case):
    targets = case.randint(1, 4)
    shape, attributes = linear_model(case, targets)
    if targets == 1:
        del attributes["post_transform"]  # onnxruntime then ignores it
    case.add(case.data(shape), domain=ML, targets=targets, **attributes)


@generates("LinearClassifier")
def linear_classifier(case):
    rows = case.randint(2, 4)
    shape, attributes = linear_model(case, rows)
    attributes |= {"classlabels_ints": case.sample(range(20), rows), "multi_class": case.flag()}
    case.add(case.data(shape, case.choice(NUMBERS)), domain=ML, outputs=2, **attributes)


@generates("ArrayFeatureExtractor")
def feature_extractor(case):
    shape = case.shape(1, 3)
    indices = case.data(case.shape(1, 2), "i8", 0, shape[-1] - 1)
    case.add(case.data(shape, case.choice(NUMBERS)), indices, domain=ML)


@generates("ZipMap")
def zip_map(case):
    shape = case.shape(2, 2)
    case.add(case.data(shape), domain=ML, classlabels_int64s=list(range(shape[1])))
