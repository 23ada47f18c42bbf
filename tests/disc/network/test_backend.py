"""What the network assumes of Keras and its back ends, where no result on a CPU would show a change."""

import gc
import weakref

import numpy as np
import pytest

from disc.network import backend
from disc.network.hardware import Tuning
from disc.network.model import build_network
from disc.network.steps import Learner, compile_inference
from disc.settings import resolve_settings
from disc.train.starting_weights import random_weights


def compiler_input(function, *arguments):
    if backend.NAME == "jax":
        return backend.jax.jit(function).lower(*arguments).as_text("hlo")
    compiled = backend.tf.function(function, jit_compile=True, autograph=False)
    return compiled.experimental_get_compiler_ir(*map(backend.tf.constant, arguments))("hlo")


def test_materialize_reaches_the_compiler_as_a_barrier():
    assert "opt-barrier" in compiler_input(lambda x: backend.materialize(x + 1) * 2, np.ones(3, "float32")), (
        "backend.materialize uses a private name of TensorFlow; without the barrier the step is right but slower"
    )


def test_the_optimisers_variables_come_in_the_order_that_checkpoints_assume():
    settings = resolve_settings({"dimension_number": 2, "compress_dimension": 1})
    learner = Learner(build_network(settings, np.ones(3), random_weights(settings, 3), Tuning()))
    assert learner.state["steps"].name == "iteration"
    for name in learner.weights:
        for moment in ("momentum", "velocity"):
            assert learner.state[f"{moment}/{name}"].name.endswith(f"{name}_{moment}"), "Keras has reordered them"


def test_a_gpu_is_told_not_to_round_float32_operands(monkeypatch, request):
    if backend.NAME == "tensorflow":
        request.addfinalizer(lambda: backend.tf.config.experimental.enable_tensor_float_32_execution(True))
    monkeypatch.setattr(backend, "has_gpu", lambda: True)
    backend.compile_step(lambda: None, [])
    program = compiler_input(lambda x: backend.matmul(x, x), np.ones((3, 3), "float32"))
    assert "operand_precision={highest,highest}" in program


@pytest.mark.slow
@pytest.mark.skipif(backend.NAME != "tensorflow", reason="concerns TensorFlow's variables")
@pytest.mark.parametrize("compiled", [lambda network: Learner(network).step, compile_inference], ids=["step", "infer"])
def test_a_compiled_network_gives_its_memory_back(compiled):
    settings = resolve_settings({"dimension_number": 2, "compress_dimension": 1, "repeat": 1, "depth": "1_1"})
    network = build_network(settings, np.ones(3), random_weights(settings, 3), Tuning())
    ones = np.ones((2, 3), "float32")
    compiled(network)({"values": ones, "depth": ones[:, 0], "share": ones[:, 0]})
    memory = weakref.ref(network.get_layer("predictor").kernel_0.value.handle)
    del network
    gc.collect()
    assert memory() is None, "backend._trace uses a private name of TensorFlow; without it each training leaks"
