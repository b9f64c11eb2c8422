"""From a wide, dirty customer table to a decision on whom to contact.

Each public name is imported on first use, so that `import kdd98` stays quick.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_MODULES = {
    "data.reading": ["read_cup", "read_table"],
    "data.download": ["fetch_cup"],
    "data.simulation": ["simulate_cup"],
    "preprocessing.cleaner": ["Cleaner"],
    "preprocessing.sparse": ["SparseDropper"],
    "features.engineer": ["FeatureEngineer"],
    "features.encoder": ["CategoryEncoder"],
    "imputation.median": ["MedianImputer"],
    "imputation.knn": ["KNNImputer"],
    "imputation.iterative": ["IterativeImputer"],
    "selection.boruta": ["Boruta"],
    "selection.boruta_package": ["BorutaPackage"],
    "selection.discretizer": ["MDLDiscretizer"],
    "selection.rankers": ["InformationGain", "GainRatio", "SymmetricalUncertainty", "ChiSquared", "OneR"],
    "selection.relief": ["ReliefF"],
    "selection.subsets": ["CFS", "Consistency"],
    "selection.rfe": ["RFE"],
    "selection.sampler": ["BalancedSampler"],
    "modelling.ctree": ["ConditionalInferenceTreeClassifier", "ConditionalInferenceTreeRegressor"],
    "modelling.metrics": ["net_profit", "top_decile_lift"],
    "modelling.profit": ["ProfitModel"],
    "studies.campaign": ["Campaign"],
    "studies.comparison": ["compare_selectors"],
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}
__all__ = list(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'kdd98' has no attribute {name!r}")
    return getattr(import_module(f"kdd98.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
