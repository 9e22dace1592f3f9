import numpy as np
import pytest
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from titerwatch.analysis.prediction.augmentation import METHODS
from titerwatch.analysis.prediction.estimators import PlsRegressor, TransferRegressor
from titerwatch.errors import InputError
from titerwatch.simulator.products import OUTCOME, Design, product_pair

PRODUCTS = product_pair(0, Design(source_batches=60, target_batches=20))
SOURCE_X, X = (table.drop(columns=OUTCOME) for table in (PRODUCTS.source, PRODUCTS.target))
SOURCE_Y, Y = PRODUCTS.source[OUTCOME], PRODUCTS.target[OUTCOME]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", [PlsRegressor(), TransferRegressor()], ids=repr)
def test_scikit_learns_estimator_checks_pass(estimator):
    results = check_estimator(estimator)
    assert sum(each["status"] == "passed" for each in results) > 40


def test_the_pls_estimator_agrees_with_scikit_learn():
    np.testing.assert_allclose(PlsRegressor(3).fit(X, Y).predict(X), PLSRegression(3).fit(X, Y).predict(X))


def test_a_cloned_pipeline_cross_validates_on_the_target_alone():
    pipeline = make_pipeline(
        SimpleImputer().set_output(transform="pandas"), TransferRegressor(SOURCE_X, SOURCE_Y)
    )
    errors = -cross_val_score(clone(pipeline), X, Y, scoring="neg_root_mean_squared_error")
    assert errors.mean() < 0.5 * Y.std()


def test_a_grid_search_can_choose_the_method():
    search = GridSearchCV(TransferRegressor(SOURCE_X, SOURCE_Y), {"method": [*METHODS, "target_mean"]}, cv=2)
    assert search.fit(X, Y).best_estimator_.method_ in METHODS[:3]


def test_arrays_match_by_position_and_frames_by_name():
    by_name = TransferRegressor(SOURCE_X.iloc[:, :6], SOURCE_Y).fit(X, Y).predict(X.iloc[:, ::-1])
    by_position = TransferRegressor(SOURCE_X.to_numpy()[:, :6], SOURCE_Y).fit(X.to_numpy(), Y)
    np.testing.assert_allclose(by_position.predict(X.to_numpy()), by_name)


def test_lost_column_names_are_an_error_and_not_a_model_without_its_source():
    with pytest.raises(InputError, match="set_output"):
        make_pipeline(SimpleImputer(), TransferRegressor(SOURCE_X, SOURCE_Y)).fit(X, Y)


def test_predicting_before_fitting_is_refused():
    with pytest.raises(ValueError, match="not fitted"):
        TransferRegressor().predict(X)


def test_a_column_of_text_is_left_out_and_a_lacking_one_is_named():
    model = TransferRegressor(SOURCE_X, SOURCE_Y).fit(X.assign(lot="A"), Y)
    assert [each.name for each in model.result_.pairing.excluded_columns] == ["lot"]
    with pytest.raises(InputError, match="lacks the column 'lot'"):
        model.predict(X)
