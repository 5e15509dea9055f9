"""Build the compiled core; everything else about the package is in pyproject.toml."""

import sys
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup

# No -march=native and no -ffast-math: vector instructions are chosen at run time (dispatch.h).
FLAGS = ["-O3", "-fopenmp-simd", "-fno-math-errno", "-fno-trapping-math", "-g0"]
MSVC_FLAGS = ["/std:c11"]  # without it, MSVC does not know _Pragma

core = Extension(
    "imrc._core",
    sources=["imrc/_core.pyx", *sorted(glob("imrc/_loops/*/*.c"))],
    include_dirs=["imrc/_loops"],
    depends=sorted(glob("imrc/_loops/**/*.*", recursive=True)),
    extra_compile_args=MSVC_FLAGS if sys.platform == "win32" else FLAGS,
)

setup(ext_modules=cythonize([core]))
