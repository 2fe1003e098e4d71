import copy
import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import prune

import acimsim
from acimsim.torch import AnalogConv2d, AnalogLayer, AnalogLinear, convert, restore

PCM = {"device.model": "pcm_hermes_2dev"}
QUICK = {"chip": "tiny", "engine": "functional", "quiet": True}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.set_num_threads(1)


@pytest.fixture
def network():
    layers = nn.Conv2d(2, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Dropout(), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(8 * 4 * 4, 5))


@pytest.fixture
def images():
    return torch.randn(16, 2, 6, 6)


def error(got, exact):
    return float((torch.as_tensor(got) - exact).detach().norm() / exact.detach().norm())


def test_a_module_runs_in_evaluation_mode_and_is_left_alone(network, images):
    result = acimsim.run(network, images, ideal=True, **QUICK)
    assert network.training
    assert error(result.output, network.eval()(images)) < 0.03
    analog = convert(network, images)
    assert np.array_equal(acimsim.run(analog, images, ideal=True, **QUICK).output, result.output)
    assert isinstance(analog[0], AnalogConv2d)


def test_a_module_compiles_and_sweeps(network, images, tmp_path):
    artifact = acimsim.compile(network, tmp_path / "a.json", calib=images, chip="tiny")
    assert acimsim.run(artifact, engine="estimate").summary.macs == 16 * 8 * 18 + 128 * 5
    options = QUICK | {"inputs": images, "vary": {"adc.bits": [3, 8]}, "out": tmp_path / "s"}
    coarse, fine = acimsim.sweep(network, **options).points
    assert coarse.output_error > fine.output_error
    with pytest.raises(acimsim.InputError, match="give inputs or calib"):
        acimsim.run(network, engine="timing")


class TwoInputs(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.mix = nn.Embedding(10, 4), nn.Linear(4, 3)

    def forward(self, tokens, extra):
        return self.mix(self.embed(tokens) + extra)


def test_several_inputs_go_by_order_or_by_name():
    module, tokens, extra = TwoInputs(), torch.randint(10, (12, 2)), torch.randn(12, 2, 4)
    for data in [tokens, extra], {"extra": extra, "tokens": tokens}:
        assert (
            error(acimsim.run(module, data, ideal=True, **QUICK).output, module(tokens, extra))
            < 0.03
        )
    analog = convert(module, (tokens, extra), ideal=True).eval()
    assert error(analog(tokens, extra), module(tokens, extra)) < 0.03
    with pytest.raises(acimsim.InputError, match="forward"):
        acimsim.run(module, {"a": tokens, "b": extra}, **QUICK)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.Linear(7, 5), (3, 4, 7)),
        (lambda: nn.Linear(7, 5, bias=False).double(), (7,)),
        (lambda: nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 2), (1, 3)), (2, 4, 9, 8)),
        (lambda: nn.Conv2d(4, 6, 3, groups=2, bias=False), (4, 5, 6)),
        (
            lambda: nn.Conv2d(3, 3, 2, padding="same", padding_mode="reflect", groups=3),
            (2, 3, 5, 6),
        ),
        (lambda: nn.Conv1d(4, 6, 3, 2, 2, 2, groups=2), (2, 4, 11)),
        (lambda: nn.Conv1d(3, 2, 4, padding="same", dilation=3), (3, 9)),
        (lambda: nn.Conv3d(2, 3, (2, 3, 1), padding="valid"), (2, 2, 4, 5, 3)),
        (lambda: nn.ConvTranspose1d(4, 6, 3, 3, 4, 2, groups=2), (2, 4, 7)),
        (lambda: nn.ConvTranspose2d(3, 2, (4, 2), 2, (1, 0), dilation=(1, 2)), (3, 4, 5)),
        (lambda: nn.ConvTranspose3d(2, 2, 2, 2, bias=False), (1, 2, 3, 2, 3)),
    ],
)
def test_an_ideal_layer_follows_pytorch_forwards_and_backwards(make, shape):
    plain = make()
    inputs = torch.randn(shape, dtype=plain.weight.dtype, requires_grad=True)
    analog = convert(plain, ideal=True)
    exact, got = plain(inputs), analog(inputs)
    assert (got.shape, got.dtype) == (exact.shape, exact.dtype)
    assert 0 < error(got, exact) < 0.02
    slope = torch.randn_like(exact)
    expected = torch.autograd.grad(exact, [inputs, plain.weight], slope)
    found = torch.autograd.grad(got, [inputs, analog.weight], slope)
    assert torch.allclose(found[0], expected[0], atol=1e-6)
    assert error(found[1], expected[1]) < 0.05


def test_training_meets_new_chips_and_evaluation_keeps_one():
    inputs = torch.rand(32, 20)
    layer = AnalogLinear(nn.Linear(20, 8), set=PCM | {"device.read_noise": False})
    with pytest.raises(acimsim.InputError, match="no ranges yet"):
        layer.eval()(inputs)
    assert not torch.equal(layer.train()(inputs), layer(inputs))
    before = layer.eval()(inputs)
    assert torch.equal(layer(inputs), before)
    layer.weight.data.neg_()
    assert error(layer(inputs) - layer.bias, layer.bias - before) < 0.5


def test_training_shrinks_an_outlier_that_only_adds_error():
    inputs = torch.rand(64, 32)
    inputs[:, 0] = 0  # so the exact product has no gradient for that row
    plain = nn.Linear(32, 8)
    plain.weight.data[:, 0] = 2
    layer, target = convert(plain, set=PCM), plain(inputs).detach()
    optimiser = torch.optim.SGD(layer.parameters(), 0.1)
    for _ in range(30):
        optimiser.zero_grad()
        nn.functional.mse_loss(layer(inputs), target).backward()
        optimiser.step()
    assert (layer.weight[:, 0] < 2).all()


def test_conversion_copies_and_keeps_the_state_dict(network, images):
    analog = convert(network, images, set=PCM)
    assert analog.training
    assert list(analog.state_dict()) == list(network.state_dict())
    assert torch.equal(analog[1].running_mean, network[1].running_mean)
    analog[0].weight.data.zero_()
    assert network[0].weight.any()
    plain = restore(analog)
    assert type(plain[0]) is nn.Conv2d
    assert not plain[0].weight.any()


def test_bad_requests_raise_at_once(network):
    with pytest.raises(acimsim.InputError, match="adc.bits"):
        convert(network, set={"adc.bit": 4})
    with pytest.raises(acimsim.InputError, match="no nn.Linear"):
        convert(nn.ReLU())


@pytest.mark.parametrize(
    "change",
    [
        nn.utils.spectral_norm,
        lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
        lambda layer: layer.register_forward_hook(lambda _layer, _inputs, output: 2 * output),
    ],
)
def test_a_layer_keeps_its_hooks_and_its_computed_weight(network, images, change):
    change(network[-1])
    analog = convert(network.eval(), images, ideal=True)
    features = network[:-1](images)
    assert 0 < error(analog[-1](features), network[-1](features)) < 0.03
    result = acimsim.run(analog, images, **QUICK)
    assert error(result.output, network(images)) < 0.05


def test_a_pruned_module_runs_with_its_mask(network, images):
    prune.l1_unstructured(network[-1], "weight", 0.8)
    result = acimsim.run(network, images, ideal=True, **QUICK)
    assert error(torch.from_numpy(result.output), network.eval()(images).detach()) < 0.05


def test_a_fused_transformer_layer_does_not_skip_the_arrays():
    plain, tokens = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), torch.randn(4, 5, 8)
    analog = convert(plain.eval(), tokens, set=PCM)
    with torch.no_grad():
        assert 1e-3 < error(analog(tokens), plain(tokens)) < 0.2


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(20, 16), nn.Linear(16, 20)
        self.query, self.key, self.value = (nn.Linear(16, 16) for _ in range(3))
        self.register_buffer("mask", torch.full((12, 12), -1e4).triu(1))

    def forward(self, tokens):
        x = self.embed(tokens)
        scores = self.query(x) @ self.key(x).transpose(1, 2) / 4 + self.mask
        return self.head(x + scores.softmax(-1) @ self.value(x))


def test_a_module_generates_with_pytorchs_logits():
    decoder, calib = Decoder(), torch.randint(20, (16, 12))
    result = acimsim.generate(decoder, prompt=[3, 1, 4], tokens=5, calib=calib, ideal=True, **QUICK)
    [text] = result.generation.tokens
    logits = decoder(torch.tensor([[3, 1, 4, *text, 0, 0, 0, 0]]))[0, 2:7]
    assert error(result.output[:, 0], logits) < 0.03
    assert text == result.output[:, 0].argmax(1).tolist()


def test_a_run_takes_the_settings_of_a_converted_model(network, images):
    def output(model, **options):
        return acimsim.run(model, images, engine="functional", quiet=True, **options).output

    settings = PCM | {"adc.bits": 5}
    analog = convert(network, images, chip="tiny", set=settings, seed=3)
    assert np.array_equal(output(analog), output(network, chip="tiny", set=settings, seed=3))
    assert np.array_equal(
        output(analog, set={"adc.bits": 7}, seed=0),
        output(network, chip="tiny", set=PCM | {"adc.bits": 7}),
    )
    ideal = convert(network, images, chip="tiny", ideal=True)
    assert np.array_equal(output(ideal), output(network, chip="tiny", ideal=True))
    assert np.array_equal(output(ideal, ideal=False), output(network, chip="tiny"))


def test_artifacts_and_sweeps_take_them_too(network, images, tmp_path):
    analog = convert(network, images, chip="tiny", set=PCM | {"adc.bits": 3}, seed=0)
    options = {"inputs": images, "engine": "functional", "quiet": True}
    alone = acimsim.run(analog, **options)
    artifact = acimsim.compile(analog, tmp_path / "a.json", calib=images)
    assert np.array_equal(acimsim.run(artifact, **options).output, alone.output)
    study = acimsim.sweep(analog, vary={"adc.bits": [3, 8]}, out=tmp_path / "s", **options)
    assert study.result(study.points[0].point).summary.float_error == alone.summary.float_error
    assert study.points[1].output_error < study.points[0].output_error
    with pytest.raises(acimsim.InputError, match="ideal=False"):
        acimsim.compile(convert(network, ideal=True), tmp_path / "b.json", calib=images)


def test_a_run_refuses_settings_that_it_cannot_keep(network, images):
    network[0] = AnalogConv2d(network[0], set={"adc.bits": 4})
    network[-1] = AnalogLinear(network[-1])
    with pytest.raises(acimsim.InputError, match="differ in adc.bits"):
        acimsim.run(network, images, **QUICK)
    assert acimsim.run(network, images, set={"adc.bits": 6}, **QUICK).output.shape == (16, 5)
    with pytest.raises(acimsim.InputError, match="input_range"):
        acimsim.run(convert(network, input_range=(0, 1)), images, **QUICK)


class Negated(AnalogLinear):
    def forward(self, inputs):
        return -super().forward(inputs)


class Adapted(nn.Linear):
    def __init__(self):
        super().__init__(6, 4)
        self.extra = nn.Linear(6, 4)

    def forward(self, inputs):
        return nn.functional.linear(inputs, self.weight.flip(0)).relu() + self.extra(inputs)


def test_a_run_keeps_the_forward_and_the_hooks_of_an_analog_layer():
    plain, inputs = nn.Linear(6, 4), torch.randn(16, 6)
    hooked = AnalogLinear(plain, ideal=True)
    hooked.register_forward_hook(lambda _layer, _inputs, output: -output)
    for layer in Negated(plain, ideal=True), hooked:
        model = nn.Sequential(layer)
        assert error(acimsim.run(model, inputs, **QUICK).output, -plain(inputs)) < 0.03
        assert 0 < error(convert(model, inputs, ideal=True).eval()(inputs), -plain(inputs)) < 0.03
        assert torch.equal(restore(model)(inputs), -plain(inputs))


def test_a_subclass_keeps_its_forward_on_the_arrays():
    plain, inputs = Adapted(), torch.randn(16, 6)
    analog = convert(plain, inputs, ideal=True).eval()
    assert 0 < error(analog(inputs), plain(inputs)) < 0.03
    assert error(acimsim.run(analog, inputs, **QUICK).output, plain(inputs)) < 0.03
    assert list(analog.state_dict()) == list(plain.state_dict())
    assert type(restore(analog)) is Adapted


def flat(outputs):
    if isinstance(outputs, nn.utils.rnn.PackedSequence):
        return outputs.data.flatten()
    return outputs.flatten() if torch.is_tensor(outputs) else torch.cat([*map(flat, outputs)])


def packed(lengths):
    return nn.utils.rnn.pack_sequence([torch.randn(n, 6) for n in lengths], enforce_sorted=False)


def normal(*shapes):
    return [torch.randn(shape) for shape in shapes]


@pytest.mark.parametrize(
    ("make", "draw"),
    [
        (lambda: nn.MultiheadAttention(8, 2, batch_first=True), lambda: normal((4, 5, 8)) * 3),
        (
            lambda: nn.MultiheadAttention(8, 2, bias=False, add_bias_kv=True, kdim=3, vdim=5),
            lambda: [*normal((5, 2, 8), (4, 2, 3), (4, 2, 5)), torch.eye(2, 4, dtype=torch.bool)],
        ),
        (lambda: nn.LSTM(6, 8, 2, bidirectional=True, batch_first=True), lambda: normal((3, 5, 6))),
        (lambda: nn.LSTM(6, 8, proj_size=4, bias=False), lambda: normal((5, 6))),
        (lambda: nn.GRU(6, 8, 2, bidirectional=True), lambda: [packed([2, 5, 3])]),
        (lambda: nn.RNN(6, 8, nonlinearity="relu"), lambda: normal((5, 3, 6), (1, 3, 8))),
        (lambda: nn.RNN(6, 8), lambda: normal((5, 3, 6))),
        (lambda: nn.LSTMCell(6, 8), lambda: [torch.randn(9, 6), tuple(normal((9, 8), (9, 8)))]),
        (lambda: nn.GRUCell(6, 8), lambda: normal((9, 6), (9, 8))),
        (lambda: nn.RNNCell(6, 8), lambda: normal((9, 6), (9, 8))),
    ],
)
def test_attention_and_recurrent_layers_follow_pytorch_on_the_arrays(make, draw):
    plain, inputs = make(), draw()
    exact, analog = flat(plain(*inputs)), convert(plain, ideal=True)
    got = flat(analog(*inputs))
    assert 1e-4 < error(got, exact) < 0.03
    slope = torch.randn_like(exact)
    expected = flat(torch.autograd.grad(exact, list(plain.parameters()), slope))
    assert error(flat(torch.autograd.grad(got, list(analog.parameters()), slope)), expected) < 0.05
    noisy = AnalogLayer(plain, set=PCM).eval()
    noisy.calibrate(*inputs)
    with torch.no_grad():
        assert 0.01 < error(flat(noisy(*inputs)), exact) < 0.5


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.front, self.up = nn.Conv1d(3, 8, 3), nn.ConvTranspose1d(8, 8, 2, 2)
        self.encoder = nn.TransformerEncoder(
            nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1
        )

    def forward(self, x):
        return self.encoder(self.up(self.front(x)).transpose(1, 2))


def test_convert_and_run_put_as_many_weights_on_arrays():
    plain, inputs = Mixed().eval(), torch.randn(8, 3, 5)
    analog = convert(plain, inputs, ideal=True)
    layers = [layer for layer in analog.modules() if isinstance(layer, AnalogLayer)]
    shapes = [key[1:] for layer in layers for key in layer._matrices]
    assert sum(map(np.prod, shapes)) == sum(p.numel() for p in plain.parameters() if p.dim() > 1)
    with torch.no_grad():
        assert 0 < error(analog(inputs), plain(inputs)) < 0.03
        result = acimsim.run(analog, inputs, engine="functional", quiet=True)
        assert error(result.output, plain(inputs)) < 0.05


class Bare(nn.Module):
    def __init__(self, multiply):
        super().__init__()
        self.weight, self.multiply = nn.Parameter(torch.randn(4, 4)), multiply

    def forward(self, x):
        return self.multiply(x, self.weight)


@pytest.mark.parametrize(
    "multiply",
    [
        lambda x, weight: x @ weight.T,
        lambda x, weight: torch.addmm(x, x, weight.type_as(x)),
        lambda x, weight: torch.einsum("bi,io->bo", x, weight.softmax(0)),
        lambda x, weight: nn.functional.conv1d(x[..., None], weight[..., None]),
        lambda x, weight: nn.functional.bilinear(x, x, weight[None]),
        nn.functional.linear,
    ],
)
def test_a_product_that_would_stay_exact_is_refused(multiply):
    model, inputs = nn.Sequential(nn.Linear(4, 4), Bare(multiply)), torch.randn(8, 4)
    with pytest.raises(acimsim.InputError, match=r"'1' \(Bare\)"):
        convert(model, inputs)
    analog = convert(model)
    for _ in range(2):
        with pytest.raises(acimsim.InputError, match=r"'1' \(Bare\)"):
            analog(inputs)


def test_products_of_two_activations_or_two_constants_are_not_refused():
    bare = Bare(lambda x, weight: x.T @ x + weight @ weight)
    model, inputs = nn.Sequential(nn.Linear(4, 4), bare), torch.randn(8, 4)
    for analog in convert(model, inputs, ideal=True), convert(model, ideal=True):
        assert error(analog(inputs), model(inputs)) < 0.03


def test_a_converted_model_can_be_copied_and_pickled(network, images):
    analog = convert(network, set=PCM | {"device.read_noise": False})
    fresh = copy.deepcopy(analog)
    analog(images)
    fresh(images)
    expected = analog.eval()(images)
    assert torch.equal(pickle.loads(pickle.dumps(analog))(images), expected)
    assert torch.equal(copy.deepcopy(analog).double().float()(images), expected)
