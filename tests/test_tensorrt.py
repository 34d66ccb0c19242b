"""NVIDIA's builder is real here. All that needs a GPU is faked, but in the tests marked `gpu`."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import onnx
import pytest

from edgekit import EdgekitError
from edgekit.bundle import Bundle
from edgekit.edge.service import Service
from edgekit.edge.site import read_site
from edgekit.engines import nvidia, open_engine, plans
from edgekit.engines.cuda import Gpu
from edgekit.engines.gpu import TensorRtEngine
from edgekit.engines.plans import Plan
from tests.fake_gpu import install_fake_gpu, needs_gpu
from tests.helpers import least_alike, needs_tensorrt, stored, write_site

pytestmark = needs_tensorrt
FRAMES = np.arange(12 * 8, dtype=np.uint8).reshape(12, 2, 4, 1)


@pytest.fixture
def fake_gpu(bundle, monkeypatch):
    return install_fake_gpu(monkeypatch, bundle)


@pytest.fixture(params=["graphs", "no graphs", "its own graphs"])
def halver(request, monkeypatch):
    """A fake GPU whose every engine halves FRAMES."""
    fake = install_fake_gpu(monkeypatch)
    fake.infer, fake.frame_shape, fake.output_shape = lambda frames: frames / 2, (2, 4, 1), (2, 4, 1)
    fake.capturable = request.param == "graphs"
    if request.param != "its own graphs":
        monkeypatch.delattr(fake.trt, "CudaGraphStrategy", raising=False)
    elif not nvidia.captures_itself(fake.trt):
        pytest.skip("only TensorRT-RTX has them")
    yield fake
    assert not fake.pushed


def halving_engine():
    return TensorRtEngine(Gpu(), bytes(1000), "int8", 3)


@pytest.mark.parametrize("source", ["bundle", "udder_bundle"])
@pytest.mark.parametrize("precision", ["int8", "float"])
@pytest.mark.parametrize("typing", ["fp32", "fp16"])
def test_every_graph_builds(request, tmp_path, source, precision, typing):
    plan = Plan(
        Bundle(request.getfixturevalue(source)).graph(precision, typing), precision, 2, "any", tmp_path
    )
    plan.build()
    assert plan.path.stat().st_size > len(plan.graph) / 10
    assert plan.timing_path.exists()


def test_a_damaged_timing_cache_is_replaced(bundle, tmp_path):
    plan = Plan(Bundle(bundle).graph("int8", "fp16"), "int8", 1, "any", tmp_path)
    plan.timing_path.write_bytes(b"rubbish" * 20)
    plan.build()
    assert plan.path.exists()
    assert b"rubbish" not in plan.timing_path.read_bytes()


def test_a_refusal_gives_tensorrts_reason(bundle, tmp_path):
    model = onnx.load_from_string(Bundle(bundle).graph("int8", "fp32"))
    next(node for node in model.graph.node if node.op_type == "Relu").op_type = "Moo"
    with pytest.raises(EdgekitError, match=r"cannot build the int8 engine: .*Moo"):
        Plan(model.SerializeToString(), "int8", 1, "any", tmp_path).build()
    assert not list(tmp_path.iterdir())


def test_the_cache_key_holds_the_model_gpu_and_version(tmp_path, monkeypatch):
    cases = [
        (b"a", 1, "Orin"),
        (b"a", 1, "Orin"),
        (b"b", 1, "Orin"),
        (b"a", 2, "Orin"),
        (b"a", 1, "Thor"),
    ]
    paths = [Plan(graph, "int8", batch, gpu, tmp_path).path for graph, batch, gpu in cases]
    monkeypatch.setattr(nvidia.import_tensorrt(), "__version__", "99.0")
    assert len({*paths, Plan(b"a", "int8", 1, "Orin", tmp_path).path}) == len(cases)


def test_a_build_prunes_what_cannot_load_and_then_the_longest_unused(bundle, tmp_path, monkeypatch):
    used, recent, old = (Plan(bytes([name]), "int8", 1, "Orin", tmp_path) for name in range(3))
    foreign = Plan(b"", "int8", 1, "Thor", tmp_path)
    for age, path in enumerate([foreign.path, foreign.timing_path, recent.path, old.path, used.path]):
        with path.open("wb") as file:
            file.truncate(10**8)
        os.utime(path, (100 - age, 100 - age))
    (tmp_path / "mine.engine").touch()
    used.read()
    monkeypatch.setattr(plans, "_CACHE_BYTES", 2.5 * 10**8)
    new = Plan(Bundle(bundle).graph("int8", "fp16"), "int8", 1, "Orin", tmp_path)
    new.build()
    kept = {new.path, new.timing_path, used.path, recent.path, tmp_path / "mine.engine"}
    assert set(tmp_path.iterdir()) == kept


def test_two_runs_of_any_sizes_are_in_flight_together(halver):
    engine, rng, flying = halving_engine(), np.random.default_rng(0), []
    allocated, outputs = len(halver.memories), []
    for _ in range(40):
        frames = FRAMES[rng.permutation(len(FRAMES))[: rng.integers(1, engine.batch + 1)]]
        flying.append((frames.copy(), engine.start(list(frames))))
        frames[:] = 0  # the caller's again
        if len(flying) == engine.depth:
            given, collect = flying.pop(0)
            outputs.append((given, collect()))
    assert all(np.array_equal(output, given / 2) for given, output in outputs)
    assert (halver.most_busy, bool(halver.launches)) == (2, halver.capturable)
    # Input, output and activations for each lane, however many contexts it has.
    assert len(halver.memories) == allocated == 6
    engine.close()
    assert not halver.graphs and not halver.memories


def test_a_third_run_is_refused_and_harms_no_other(halver):
    with closing(halving_engine()) as engine:
        first = engine.start(list(FRAMES[:2]))
        np.testing.assert_array_equal(engine.infer(FRAMES), FRAMES / 2)
        second = engine.start(list(FRAMES[2:3]))
        with pytest.raises(RuntimeError, match="uncollected"):
            engine.start(list(FRAMES[:1]))
        np.testing.assert_array_equal(np.concatenate([first(), second()]), FRAMES[:3] / 2)


def test_engines_share_one_context_and_one_logger(halver):
    with closing(halving_engine()), closing(halving_engine()):
        assert (halver.retained, len(set(halver.loggers))) == (1, 1)


def test_an_engine_that_runs_out_of_memory_frees_what_it_had(halver, monkeypatch):
    def allocate(size, real=halver.mem_alloc):
        if len(halver.memories) == 5:
            raise halver.Error("out of memory")
        return real(size)

    monkeypatch.setattr(halver, "mem_alloc", allocate)
    with pytest.raises(EdgekitError, match="free memory") as held:
        halving_engine()
    assert held.value and not halver.memories and not halver.graphs


def test_the_fake_catches_a_missing_wait_and_a_shared_context(halver, monkeypatch):
    engine = halving_engine()
    first, second = engine._lanes
    monkeypatch.setattr(first._stream, "wait", lambda: None)
    assert np.isnan(engine.infer(FRAMES[:1])).all()
    second._contexts, second.graphs = first._contexts, first.graphs
    with pytest.raises(AssertionError, match="two streams share"):
        engine.infer(FRAMES[:1])


def test_the_service_batches_three_cameras_and_gets_the_cpus_records(
    fake_gpu, bundle, clip, tmp_path, monkeypatch
):
    monkeypatch.delattr(fake_gpu.trt, "CudaGraphStrategy", raising=False)
    sizes, infer, areas = [], fake_gpu.infer, []
    fake_gpu.infer = lambda frames: sizes.append(len(frames)) or infer(frames)
    for backend in ("tensorrt", "cpu"):
        (folder := tmp_path / backend).mkdir()
        site = write_site(
            folder, bundle, dict.fromkeys("abc", clip), None, {"precision": "int8"}, backend=backend
        )
        with Service.open(read_site(site)) as service:
            service.run()
        areas.append(sorted((it["camera"], it["measures"]["area_px"]) for it in stored(folder, "udder")))
    assert areas[0] == areas[1] and len(areas[0]) == 6
    assert sizes.count(3) > 10 and fake_gpu.launches and not fake_gpu.memories


def test_a_cached_engine_is_reused_until_it_is_damaged(fake_gpu, bundle, tmp_path):
    def opened():
        open_engine(Bundle(bundle), "int8", "tensorrt", cache=tmp_path).close()
        (plan,) = tmp_path.glob("*.engine")
        return plan, plan.stat().st_ino

    plan, built = opened()
    assert opened() == (plan, built)
    plan.write_bytes(b"cut short")
    assert opened()[0].stat().st_size > 1000


def test_float_stands_in_when_int8_does_not_build(fake_gpu, bundle, tmp_path, monkeypatch, caplog):
    opened = Bundle(bundle)
    graph = opened.graph
    monkeypatch.setattr(
        opened, "graph", lambda kind, typing: b"bad" if kind == "int8" else graph(kind, typing)
    )
    engine = open_engine(opened, backend="tensorrt", cache=tmp_path)
    assert (engine.backend, engine.precision) == ("tensorrt", "float")
    assert "cannot build the int8 engine" in caplog.text
    with pytest.raises(EdgekitError, match="cannot build the int8 engine"):
        open_engine(opened, "int8", "tensorrt", cache=tmp_path)


def test_a_wrong_engine_is_never_used(fake_gpu, bundle, tmp_path):
    right = fake_gpu.infer
    fake_gpu.infer = lambda frames: -right(frames)
    with pytest.raises(EdgekitError, match="on tensorrt gives wrong results"):
        open_engine(Bundle(bundle), backend="tensorrt", cache=tmp_path)


@pytest.mark.gpu
@needs_gpu
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("precision", ["int8", "float"])
def test_a_real_gpu_matches_the_reference_with_two_runs_in_flight(bundle, tmp_path, precision):
    opened = Bundle(bundle)
    inputs, references = opened.checks(precision)
    with closing(open_engine(opened, precision, "tensorrt", cache=tmp_path, cameras=4)) as engine:
        for first, second in [(1, 1), (4, 2), (3, 4), (2, 3)] * 25:
            head, tail = engine.start(list(inputs[:first])), engine.start(list(inputs[-second:]))
            assert least_alike(opened, head(), references[:first]) > 0.97
            assert least_alike(opened, tail(), references[-second:]) > 0.97
        assert engine.replays_graphs


@pytest.mark.gpu
@needs_gpu
@pytest.mark.timeout(1800)
def test_a_real_gpu_opens_an_engine_on_another_thread_while_one_runs(bundle, tmp_path):
    opened = Bundle(bundle)
    inputs, references = opened.checks("int8")
    old = open_engine(opened, "int8", "tensorrt", cache=tmp_path)
    with ThreadPoolExecutor(1) as thread:
        opening = thread.submit(open_engine, opened, "int8", "tensorrt", cache=tmp_path)
        while not opening.done():
            assert least_alike(opened, old.infer(inputs), references) > 0.97
    old.close()
    with closing(opening.result()) as new:
        assert least_alike(opened, new.infer(inputs), references) > 0.97
        assert new.replays_graphs
