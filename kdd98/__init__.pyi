"""The public names. `__init__.py` reads this list, and so do type checkers."""

from .comparison.compare import compare_selectors as compare_selectors
from .comparison.run import compare_table as compare_table
from .cup.download import fetch_cup as fetch_cup
from .cup.reading import read_cup as read_cup
from .cup.simulation import simulate_cup as simulate_cup
from .data.reading import read_table as read_table
from .features.encoder import CategoryEncoder as CategoryEncoder
from .features.engineer import FeatureEngineer as FeatureEngineer
from .imputation.iterative import IterativeImputer as IterativeImputer
from .imputation.knn import KNNImputer as KNNImputer
from .imputation.median import MedianImputer as MedianImputer
from .ledger.features import ledger_features as ledger_features
from .modelling.ctree import ConditionalInferenceTreeClassifier as ConditionalInferenceTreeClassifier
from .modelling.ctree import ConditionalInferenceTreeRegressor as ConditionalInferenceTreeRegressor
from .modelling.metrics import net_profit as net_profit
from .modelling.metrics import top_decile_lift as top_decile_lift
from .modelling.profit import ProfitModel as ProfitModel
from .preprocessing.cleaner import Cleaner as Cleaner
from .preprocessing.sparse import SparseDropper as SparseDropper
from .selection.boruta import Boruta as Boruta
from .selection.boruta_package import BorutaPackage as BorutaPackage
from .selection.discretizer import MDLDiscretizer as MDLDiscretizer
from .selection.rankers import ChiSquared as ChiSquared
from .selection.rankers import GainRatio as GainRatio
from .selection.rankers import InformationGain as InformationGain
from .selection.rankers import OneR as OneR
from .selection.rankers import SymmetricalUncertainty as SymmetricalUncertainty
from .selection.relief import ReliefF as ReliefF
from .selection.rfe import RFE as RFE
from .selection.sampler import BalancedSampler as BalancedSampler
from .selection.subsets import CFS as CFS
from .selection.subsets import Consistency as Consistency
from .studies.campaign import Campaign as Campaign
from .studies.evaluation import out_of_fold as out_of_fold
from .studies.evaluation import rank_and_decide as rank_and_decide
from .studies.evaluation import worth as worth
from .studies.forecasting import forecast_ledger as forecast_ledger
from .studies.planning import plan_campaign as plan_campaign
from .studies.select import select_columns as select_columns
from .studies.storage import describe_model as describe_model
from .studies.storage import load_model as load_model
from .studies.storage import save_model as save_model
from .uplift.gain import qini_curve as qini_curve
from .uplift.simulation import simulate_trial as simulate_trial

__version__: str
__all__: list[str]
