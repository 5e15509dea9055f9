import subprocess
import sys

import pytest


@pytest.mark.parametrize("name", ["IMRC", "AutoIMRC"])
def test_importing_and_fitting_load_nothing_heavy(name):
    script = f"""
import sys, imrc
imrc.{name}().fit([[0], [1], [0], [1]], ["a", "b", "a", "b"], task=[1, 1, 2, 2]).predict([[1]])
print(*{{module.partition(".")[0] for module in sys.modules}})"""
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "numpy" in loaded.stdout.split()
    assert not {"scipy", "sklearn", "pandas", "polars", "matplotlib"} & set(loaded.stdout.split())
