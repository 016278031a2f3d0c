"""What an analyst writes without shrinkage: python lasso_cv_script.py FILE TARGET [COLUMN ...]"""

import sys

import pandas as pd
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import StandardScaler

file, target, *excluded = sys.argv[1:]
frame = pd.read_csv(file).drop(columns=excluded).dropna(subset=target)
y = frame.pop(target)
X = StandardScaler().fit_transform(pd.get_dummies(frame, dtype=float))
print(LassoCV(cv=10).fit(X, y).coef_)
