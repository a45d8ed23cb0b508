import re
import subprocess
import sys
from pathlib import Path


def test_feature_pipelines():
    script = Path(__file__).parents[1] / "examples" / "feature_pipelines.py"
    shown = subprocess.check_output([sys.executable, script], text=True)
    figures = [float(figure) for figure in re.findall(r"AUROC (\S+)", shown)]
    assert len(figures) == 4 and min(figures) > 0.7
