"""The package as a whole: what loads when, which way imports run, threads and the docs."""

import ast
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from references import regression
from threadpoolctl import threadpool_info, threadpool_limits

import shrinkage
from shrinkage.numerics import jit, threads

ROOT = Path(__file__).parent.parent
LAYERS = [
    ["errors", "numerics"],
    ["inputs"],
    ["design", "results"],
    ["optimality"],
    ["regression", "lowrank"],
    ["selection"],
    ["recovery"],
    ["report", "estimators"],
    ["tables"],
    ["cli"],
    ["__init__", "__main__"],
]


def loaded_after(code):
    code = f"import sys, shrinkage; {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_heavy_modules_load_only_when_needed():
    assert not {"numpy", "numba"} & loaded_after("import shrinkage.cli")
    fits = "shrinkage.cross_validate(shrinkage.lasso_path, [[1], [2], [4]], [1, 2, 3], folds=3)"
    assert not {"sklearn", "matplotlib"} & loaded_after(f"import shrinkage.tables.fitting; {fits}")


def test_every_public_name_exists():
    assert all(hasattr(shrinkage, name) for name in dir(shrinkage))


def test_imports_run_downward():
    height = {name: level for level, names in enumerate(LAYERS) for name in names}
    package = Path(shrinkage.__file__).parent
    for file in package.rglob("*.py"):
        room = file.relative_to(package).parts[0].removesuffix(".py")
        tree = ast.parse(file.read_text("utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("shrinkage."):
                other = node.module.split(".")[1]
                lazy_view = other == "report" and node not in tree.body
                assert other == room or height[other] < height[room] or lazy_view, (file, other)


def test_kernels_compile_where_no_cache_can_be_written():
    namespace = {}
    exec(
        "def double(x): return 2 * x", namespace
    )  # numba has no folder for a function with no file.
    assert jit.kernel(namespace["double"])(4) == 8


def test_blas_gets_its_threads_back():
    shrinkage.lasso_path(*regression(0, 10, 2))
    with threadpool_limits(2):
        before = threadpool_info()
        shrinkage.ridge_path(*regression(0, 700, 600))
        with pytest.raises(shrinkage.InputError):
            shrinkage.lasso_path([[1.0]], [1, 2])
        assert threadpool_info() == before


def test_a_fit_leaves_other_threads_free_to_limit_blas():
    shrinkage.lasso_path(*regression(0, 10, 2))
    limited = threads.serial_blas(threadpool_info)
    with ThreadPoolExecutor(1) as pool:
        libraries = pool.submit(limited).result()
    ours = {each.filepath for each in threads._cores.libraries}
    assert {each["num_threads"] for each in libraries if each["filepath"] in ours} == {1}


def test_an_interrupt_stops_the_helper_threads():
    helping, stopped = threading.Event(), threading.Event()

    def work(_):
        if threading.current_thread() is threading.main_thread():
            helping.wait(60)
            raise KeyboardInterrupt
        helping.set()
        try:
            while True:
                threads.stop_if_cancelled()
        finally:
            stopped.set()

    with pytest.raises(KeyboardInterrupt):
        threads.parallel_map(work, range(2), threads=2)
    assert stopped.wait(60)


def test_editors_see_every_lazy_name():
    source = Path(shrinkage.__file__).read_text("utf-8")
    assert sorted(re.findall(r"import (\w+) as \1\b", source)) == shrinkage.__all__
