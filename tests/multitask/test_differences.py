import numpy as np
from scipy import stats

from gplvm import LVMOGP
from gplvm.data.measurements import ErrorChain
from gplvm.multitask.differences import sample_of_differences, with_noise_of_all_rows
from gplvm.multitask.rows import TaskRows


def test_a_sample_holds_every_rare_condition_and_no_row_twice():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((2000, 2))
    rare = [17, 1000, 1990]
    inputs[rare] = [[9, 0], [0, 9], [-9, -9]]
    chain = ErrorChain(np.arange(2000), np.full(2000, 0.7), np.full(2000, 0.7)).pack()
    rows = TaskRows(inputs, np.zeros(2000, int), np.arange(2000.0), np.ones(2000), chain)
    sampled = sample_of_differences(rows, rng).values
    assert len(set(sampled)) == len(sampled) == 288
    assert set(rare) <= set(sampled)


def test_noise_that_the_kernels_rows_lacked_is_found_in_all_rows():
    rng = np.random.default_rng(0)
    x = np.linspace(0, 3, 60)
    posterior = LVMOGP(n_starts=1).fit(x[:, None], np.column_stack([np.sin(x), np.cos(x)])).map_.posterior
    rows = posterior.rows._replace(values=posterior.rows.values + 0.2 * rng.standard_normal(posterior.rows.n_rows))
    mended = with_noise_of_all_rows(posterior._replace(rows=rows))

    def log_likelihood(noise):
        covariance = posterior.prior.covariance(rows, rows) + np.diag(noise)
        return stats.multivariate_normal.logpdf(rows.values, cov=covariance)

    noise = mended.rows.error_var
    np.testing.assert_allclose(np.sqrt(noise), 0.2, rtol=0.2)
    assert log_likelihood(noise) > max(log_likelihood(0.95 * noise), log_likelihood(1.05 * noise))
    np.testing.assert_allclose(mended.noise_variance(np.arange(2)) / mended.unit**2, noise[[0, -1]])
