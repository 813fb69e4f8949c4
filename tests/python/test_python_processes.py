"""The Python package among threads, signals and processes, and when the interpreter exits."""

import copy
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import pumice
from cli_models import classifier, classify, noise
from python_models import LENGTHY, MINUS, TOTAL, A, B, assert_equal, load, run_script, saved

pytestmark = pytest.mark.usefixtures("in_tmp_path")

HUGE = 1500  # LENGTHY would take minutes at this size.


# Threads


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_threads_share_one_model(device):
    model = load(MINUS, device)

    def work(number):
        a = np.full((2 + number % 3, 3), number, "f4")
        assert_equal(model.run(a, a * 3), [a * -2, -a])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(100)))


def test_other_threads_go_on_during_a_run_and_can_cancel_it():
    model = load(LENGTHY, pumice.Device("cpu", threads=1))
    model.cancel()  # With no run under way, this does nothing.
    assert_equal(model.run([[1]]), [np.float32([[1]])])
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(model.run, np.eye(HUGE, dtype="f4"))
        while not run.done():  # Some of these come when the run has already failed.
            model.cancel()
    assert isinstance(run.exception(), pumice.CancelledError)
    assert_equal(model.run([[1]]), [np.float32([[1]])])


def waiting_model(wait):
    """Calls `wait` in the middle of a run, as its last step."""

    def op(x):
        if x.any():
            wait()
        return x

    return load("g (float[2,3] x) => (float[2,3] y) { y = a.B(x) }", custom_ops={"a.B": op})


def test_cancelling_too_late_spares_the_next_run():
    model = waiting_model(lambda: model.cancel())
    with pytest.raises(pumice.CancelledError):
        model.run(A)
    assert_equal(model.run(A * 0), [A * 0])


def test_closing_lets_a_run_finish():
    model = waiting_model(lambda: model.close())
    assert_equal(model.run(A), [A])


def test_a_copy_runs_alongside():
    model = waiting_model(partial(threading.Barrier(2).wait, timeout=60))
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(each.run, A) for each in (model, copy.copy(model))]
    for run in runs:
        assert_equal(run.result(), [A])


# Signals


def test_ctrl_c_cancels_a_run_unless_the_program_handles_it():
    script = f"""
        import os, signal, threading, numpy as np, pumice
        signal.signal(signal.SIGINT, signal.default_int_handler)
        model = pumice.load("lengthy.onnx", pumice.Device("cpu", threads=1))
        x = np.eye({HUGE}, dtype="f4")
        for _ in range(3):
            model.run([[1]])
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            model.run(x)
        except KeyboardInterrupt:
            print("interrupted", model.plan, model.run([[1]])[0].item())

        def op(x):
            if x:
                signal.raise_signal(signal.SIGINT)
            return x

        signal.signal(signal.SIGINT, lambda *_: print("handled"))
        print(pumice.load("op.onnx", "cpu", custom_ops={{"a.B": op}}).run(2)[0])
    """
    saved(LENGTHY, Path("lengthy.onnx"))
    saved("g (float x) => (float y) { t = a.B(x) y = Neg(t) }", Path("op.onnx"))
    assert run_script(script).splitlines() == ["interrupted None 1.0", "handled", "-2.0"]


# Pickling


def test_it_pickles_by_path_and_options(monkeypatch):
    image = noise(3, 4, 5)
    model = pumice.load(classifier(), pumice.Device("cpu", threads=1), outputs=["pooled"])
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    pickled = pickle.dumps(model)
    assert len(pickled) < 1000
    (pooled,) = pickle.loads(pickled).run(image)
    np.testing.assert_allclose(pooled, classify(image)["pooled"], rtol=1e-5)


def test_unpickling_opens_nothing():
    path = saved(MINUS, Path("minus.onnx"))
    pickled = pickle.dumps(pumice.load(path, "cpu"))
    path.unlink()
    passed_on = pickle.loads(pickle.dumps(pickle.loads(pickled)))
    with pytest.raises(FileNotFoundError):
        passed_on.run(A, B)


def test_a_model_that_arrives_again_keeps_its_plans():
    pickled = pickle.dumps(load(MINUS))
    assert pickle.loads(pickled).plan is None
    pickle.loads(pickled).run(A, B)
    with pickle.loads(pickled) as again:
        assert again.plan is not None
    assert pickle.loads(pickled).plan is None


def test_copies_have_state_of_their_own():
    model = load(TOTAL, links={"total": "before"})
    pickled = pickle.dumps(model)
    models = [model, pickle.loads(pickled), pickle.loads(pickled), copy.deepcopy(model)]
    for number, each in enumerate(models):
        each.run([0, 0], [number, number])
    assert [each.run([0, 0])[0][0] for each in models] == [0, 2, 4, 6]


def test_a_pool_of_spawned_workers():
    model = pumice.load(saved(MINUS, Path("minus.onnx")), "vulkan")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        results = pool.map(partial(model.run, b=B), [A, 2 * A], chunksize=1)
        with pytest.raises(pumice.InputError):
            pool.apply(model.run, [A])
    assert_equal([y for y, _ in results], [A - B, 2 * A - B])


def test_a_forked_child_opens_the_device_again():
    """One model's threads have started, and another's lock is held, when the process forks."""
    script = """
        import multiprocessing, os, sys, warnings, numpy as np, pumice
        warnings.simplefilter("ignore", DeprecationWarning)  # Of forking with threads.
        x = np.ones((100_000, 3), "f4")
        models = [pumice.load("minus.onnx", pumice.Device(id, threads=2)) for id in sys.argv[1:]]
        buffer = pumice.Buffer(4)

        def work(number):
            return [float(model.run(x * number, x)[0].mean()) for model in models]

        print(work(1), flush=True)
        with models[0]._engine.lock, multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.map(work, [2, 3]), flush=True)
        if os.fork() == 0:
            try:
                buffer.read()
            except pumice.DeviceError as error:
                print(error, flush=True)
            del buffer, models
            os._exit(0)  # Mesa's own exit handler would join threads that only the parent has.
        print(os.wait()[1], work(4))
    """
    saved(MINUS, Path("minus.onnx"))
    assert run_script(script, "cpu", "vulkan").splitlines() == [
        "[0.0, 0.0]",
        "[1.0, 1.0] [2.0, 2.0]",
        "this pumice buffer was made before the process forked; make it again here",
        "0 [3.0, 3.0]",
    ]


# Exit


def test_exit_with_objects_everywhere_and_daemons_at_work():
    script = f"""
        import atexit, builtins, itertools, threading, time, numpy as np
        atexit.register(lambda: print("atexit", model.run(x, x)[1][0, 0]))
        import pumice

        x = np.ones((1, 3), "f4")
        model = builtins.model = pumice.load("minus.onnx", "vulkan")
        cycle = [pumice.load("minus.onnx", "vulkan"), pumice.Buffer(4), pumice.CommandList()]
        cycle.append(cycle)

        class Late:
            def __init__(self):
                self.model = pumice.load("minus.onnx", "cpu")

            def __del__(self):
                self.model.close()

        def compile_for_ever():
            own = pumice.load("minus.onnx", pumice.Device("vulkan", cache="off"), exact_sizes=True)
            for rows in itertools.count(2):
                own.run(*np.ones((2, rows, 3), "f4"))
                started.release()

        def run_for_minutes():
            lengthy = pumice.load("lengthy.onnx", pumice.Device("cpu", threads=1))
            started.release()
            lengthy.run(np.eye({HUGE}, dtype="f4"))

        def call_back_for_ever():
            ops = {{"a.B": lambda x: time.sleep(0.01) or x}}
            op = pumice.load("op.onnx", "cpu", custom_ops=ops)
            started.release()
            while True:
                op.run(1)

        late = Late()
        for target in call_back_for_ever, run_for_minutes, compile_for_ever:
            started = threading.Semaphore(0)
            threading.Thread(target=target, daemon=True).start()
            started.acquire()
    """
    saved(MINUS, Path("minus.onnx"))
    saved(LENGTHY, Path("lengthy.onnx"))
    saved("g (float x) => (float y) { y = a.B(x) }", Path("op.onnx"))
    assert run_script(script) == "atexit -1.0\n"
