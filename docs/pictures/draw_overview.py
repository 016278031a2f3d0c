"""Draw the README's figure. Run: python -m docs.pictures.draw_overview"""

from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes

import shrinkage

X, y = load_diabetes(return_X_y=True, as_frame=True)
cv = shrinkage.cross_validate(shrinkage.lasso_path, X, y)
figure = Figure(figsize=(10, 3.6), layout="constrained")
left, right = figure.subplots(1, 2)
cv.path.plot(left)
cv.plot(right)
figure.savefig(Path(__file__).with_name("overview.png"), dpi=90)
