import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingRegressor
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import PredefinedSplit, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import QuantileTransformer, StandardScaler
from sklearn.svm import SVC, SVR

from geofish.learners.registry import LEARNERS
from geofish.predictors.encoding import fit_encoding

GENERATOR = np.random.default_rng(0)
X, NEW = GENERATOR.normal([20, 0], [3, 1], (400, 2)), GENERATOR.normal([20, 0], [4, 2], (60, 2))
SIGNAL = np.sin(X[:, 0] / 2) + X[:, 1]
Y, FOUND = SIGNAL + GENERATOR.normal(0, 0.3, 400), (GENERATOR.random(400) < expit(2 * SIGNAL)) * 1


def fitted(name, y, settings=None, rows=X, **common):
    return LEARNERS[name].estimator(y.dtype == int, settings, **common).fit(rows, y)


def outputs(estimator, rows=NEW):
    is_classifier = hasattr(estimator, "predict_proba")
    return estimator.predict_proba(rows)[:, 1] if is_classifier else estimator.predict(rows)


def scaled(estimator, y):
    return outputs(make_pipeline(StandardScaler(), estimator).fit(X, y))


@pytest.mark.parametrize(
    ("y", "peer"), [(Y, LinearRegression()), (FOUND, LogisticRegression(alpha=0, tol=1e-10))]
)
def test_the_glm_equals_a_regression_on_features_and_their_squares(y, peer):
    def squares(rows):
        return np.hstack([rows - [20, 0], (rows - [20, 0]) ** 2])

    expected = outputs(peer.fit(squares(X), y), squares(NEW))

    np.testing.assert_allclose(outputs(fitted("glm", y, {"penalty": 0})), expected, atol=2e-5)


def test_a_gam_with_given_smoothing_solves_the_penalised_normal_equations():
    def basis(values, low, high):
        knots = low + (high - low) / 7 * np.arange(-3, 11)
        return BSpline.design_matrix(values, knots, 3, extrapolate=True).toarray()

    design = np.hstack([basis(column, column.min(), column.max()) for column in X.T])
    penalty = np.kron(np.eye(2), np.sqrt(5) * np.diff(np.eye(10), 2, axis=0))
    beta = np.linalg.lstsq(np.vstack([design, penalty]), np.r_[Y, np.zeros(16)])[0]

    gam = fitted("gam", Y, {"splines": 10, "smoothing": 5})

    np.testing.assert_allclose(gam.predict(X), design @ beta, atol=1e-5)


@pytest.mark.parametrize("is_classifier", [False, True])
def test_a_gam_finds_each_curves_own_smoothness(is_classifier):
    generator = np.random.default_rng(1)
    rows = generator.uniform(0, 1, (6000, 3))
    truth = 1.5 * np.sin(14 * rows[:, 0]) + 2 * rows[:, 1] - 1
    y = (
        (generator.random(6000) < expit(truth)) * 1
        if is_classifier
        else truth + generator.normal(0, 2, 6000)
    )
    steps = np.linspace(0.05, 0.95, 40)

    terms = fitted("gam", y, rows=rows).predictor_.curves(np.tile(steps[:, None], 3))

    wavy, straight, flat = (terms - terms.mean(axis=0)).T
    assert np.std(wavy - 1.5 * np.sin(14 * steps)) < 0.15
    assert np.abs(np.diff(straight, 2)).max() < 0.003
    assert straight[-1] - straight[0] == pytest.approx(1.8, abs=0.25)
    assert np.abs(flat).max() < 0.08


def test_a_gam_of_an_optimum_is_flat_where_the_fish_end():
    generator = np.random.default_rng(0)
    sst = generator.uniform(8, 29, (3000, 1))
    y = 20 * np.exp(-0.5 * ((sst[:, 0] - 19) / 2.5) ** 2) * generator.gamma(4, 1 / 4, 3000)

    tails = fitted("gam", y, rows=sst).predictor_(np.array([[6.0], [8], [29], [31]]))

    np.testing.assert_allclose(tails, 0, atol=0.1)


def test_a_gam_goes_straight_on_beyond_its_data():
    gam, top = fitted("gam", Y), X[:, 0].max()

    inside, edge, *beyond = gam.predict([[top + step, 0] for step in (-1e-4, 0, 1, 2, 1000)])

    slope = (edge - inside) / 1e-4
    np.testing.assert_allclose(np.array(beyond) - edge, slope * np.array([1, 2, 1000]), rtol=2e-3)


@pytest.mark.parametrize("name", ["gam", "glm", "hsi", "svm", "gaussian_process"])
def test_december_lies_beside_january(name):
    month = np.resize(np.r_[1, 3:13], 550)[:, None].astype(float)

    model = fitted(name, np.cos((month[:, 0] - 1) * np.pi / 6), rows=month, periods={0: 12})

    february, december, january, again = model.predict([[2], [12], [1], [13]])
    assert again == pytest.approx(january)
    assert february == pytest.approx(december, abs=0.25)


def test_svms_equal_scikit_learns():
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    calibrated = CalibratedClassifierCV(SVC(C=3, gamma=0.4), cv=folds, ensemble=False)
    standard = scaled(SVR(C=3, gamma=0.4), (Y - Y.mean()) / Y.std())

    for y, expected in ((FOUND, scaled(calibrated, FOUND)), (Y, Y.mean() + Y.std() * standard)):
        np.testing.assert_allclose(
            outputs(fitted("svm", y, {"C": 3, "gamma": 0.4})), expected, atol=1e-3
        )


@pytest.mark.parametrize(
    ("y", "peer"), [(Y, KNeighborsRegressor(7)), (FOUND, KNeighborsClassifier(7))]
)
def test_neighbours_equal_scikit_learns(y, peer):
    np.testing.assert_allclose(outputs(fitted("knn", y, {"n_neighbors": 7})), scaled(peer, y))


def test_a_gaussian_process_on_all_its_rows_is_the_exact_one():
    peer = GaussianProcessRegressor(RBF(1.2) + ConstantKernel(1e5), alpha=0.1, optimizer=None)

    own = fitted("gaussian_process", Y, {"centres": 400, "length_scale": 1.2, "noise": 0.1})

    np.testing.assert_allclose(outputs(own), scaled(peer, Y), atol=5e-3)


def test_a_gaussian_process_finds_the_planted_signal():
    assert np.std(fitted("gaussian_process", Y).predict(X) - SIGNAL) < 0.1


def test_a_gaussian_process_classifies_as_scikit_learns_does():
    expected = scaled(GaussianProcessClassifier(ConstantKernel() * RBF()), FOUND)

    assert np.abs(outputs(fitted("gaussian_process", FOUND)) - expected).mean() < 0.04


def test_a_stack_equals_scikit_learns_on_the_same_folds():
    members, years = {"glm": {"degree": 1}, "knn": {"n_neighbors": 3}}, np.arange(400) // 100
    named = [(name, LEARNERS[name].estimator(False, own)) for name, own in members.items()]
    peer = StackingRegressor(named, LinearRegression(positive=True), cv=PredefinedSplit(years))

    stack = LEARNERS["stack"].estimator(False, {"members": members, "folds": 4})

    np.testing.assert_allclose(outputs(stack.fit(X, Y, groups=years)), outputs(peer.fit(X, Y)))


def test_a_stack_does_not_trust_a_member_that_only_remembers():
    labels = np.random.default_rng(2).integers(0, 2, 400)

    stack = fitted("stack", labels, {"members": {"knn": {"n_neighbors": 1}}})

    assert np.abs(outputs(stack, X) - 0.5).max() < 0.1


def test_water_types_are_the_oceans_and_predict_their_records_rate():
    cells = np.vstack([NEW + shift for shift in ([0, 0], [9, 0], [0, 5], [200, 200])])
    scaler = StandardScaler().fit(cells)
    peer = GaussianMixture(4, reg_covar=1e-4, random_state=0).fit(scaler.transform(cells))
    of_records, of_cells = (peer.predict(scaler.transform(rows)) for rows in (X, cells))
    is_sampled = np.isin(of_cells, of_records)
    rates = [FOUND[of_records == number].mean() for number in of_cells[is_sampled]]

    model = LEARNERS["water_types"].estimator(True, {"types": 4, "blur": 1e-4})

    assert len(set(of_records)) < 4
    np.testing.assert_allclose(outputs(model.fit(X, FOUND, cells=cells), cells[is_sampled]), rates)


@pytest.mark.parametrize(
    ("mean", "expected"), [("arithmetic", [1, 0.5, 0]), ("geometric", [1, 0, 0])]
)
def test_the_suitability_index_is_a_mean_of_curves_from_0_to_1(mean, expected):
    rows = np.array([[a, b] for a in (0, 1) for b in (0, 1)] * 50, float)

    model = fitted("hsi", rows @ [3.0, 1.0], {"mean": mean}, rows=rows).predictor_

    index = model.index(np.array([[1, 1], [1, 0], [-5, -5]]))
    np.testing.assert_allclose(index, expected, atol=1e-5)


def test_the_quantile_transform_is_scikit_learns_within_its_tails():
    skewed = np.exp(X)
    inner = np.quantile(skewed, np.linspace(0.05, 0.95, 30), axis=0)
    peer = QuantileTransformer(n_quantiles=400, output_distribution="normal").fit(skewed)

    encoding = fit_encoding(skewed, "quantile", periods={}, categorical=())

    np.testing.assert_allclose(encoding(inner), peer.transform(inner), atol=0.03)


@pytest.mark.parametrize("name", ["glm", "gam", "hsi", "gaussian_process", "svm", "water_types"])
@pytest.mark.parametrize("y", [Y, (X[:, 0] > 20) * 1], ids=["numbers", "separable"])
def test_constant_and_repeated_features_do_no_harm(name, y):
    rows = np.column_stack([X, 2 * X[:, 0], np.ones(400)])

    assert np.corrcoef(outputs(fitted(name, y, rows=rows), rows), y)[0, 1] > 0.6
