"""Build the compiled loops; everything else about the package is in pyproject.toml."""

import os
import sys
import sysconfig
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

# No -march=native and no -ffast-math: a wheel must run anywhere, and NaN must stay NaN.
FLAGS = ["-O3", "-fopenmp-simd", "-fno-math-errno", "-fno-trapping-math", "-g0"]
UNFUSED = ["-ffp-contract=off"]  # so that all processors round alike, and grow the same trees
if sys.platform == "win32":
    FLAGS, UNFUSED = ["/std:c11"], []  # without it, MSVC does not know _Pragma

# The further builds of _core.pyx, among which imrc/_builds.py chooses. _simd.h offers them only
# where WIDER_BUILDS says that they exist.
WIDER = {}
if sysconfig.get_platform().endswith("x86_64"):
    AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]
    WIDER = {"_avx2": AVX2, "_avx512": [*AVX2, "-mavx512f"]}


def compiled(name: str, source: str, flags: list[str]) -> list[Extension]:
    folder = os.path.dirname(source)
    extension = Extension(
        name,
        [source],
        depends=glob(f"{folder}/*.h"),
        include_dirs=[folder],
        define_macros=[("WIDER_BUILDS", None)] if WIDER else [],
        extra_compile_args=FLAGS + flags,
    )
    return cythonize([extension], build_dir=f"build/{name}")  # apart, as builds share a source


extensions = compiled("imrc._auto._kernel", "imrc/_auto/_kernel.pyx", [])
extensions += compiled("imrc._auto._trees", "imrc/_auto/_trees.pyx", UNFUSED)
for suffix, flags in {"": [], **WIDER}.items():
    extensions += compiled(f"imrc._core{suffix}", "imrc/_core.pyx", flags)

setup(ext_modules=extensions, options={"build_ext": {"parallel": os.cpu_count()}})
