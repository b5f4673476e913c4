from functools import partial

import numpy as np
import pytest

import cardiobayes as cb

SAMPLERS = ["nuts", "langevin"]


def random_problem(dim, order, outputs):
    basis, rng = cb.Legendre(dim, order), np.random.default_rng(0)
    sizes = 0.15 ** basis.indices.sum(axis=1, keepdims=True)
    surrogate = cb.Surrogate(basis.indices, rng.normal(size=(len(basis), outputs)) * sizes)
    return surrogate, rng.normal(surrogate(np.zeros(dim)), 0.2)


SURROGATE, OBSERVED = random_problem(3, 2, 10)
sample = partial(cb.sample, SURROGATE, OBSERVED, 0.2)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("size", [(3, 2, 10), (10, 3, 400)], ids=["small", "guided"])
def test_a_seed_gives_the_same_draws_on_any_number_of_threads(sampler, size):
    surrogate, observed = random_problem(*size)
    likelihood = cb.Gaussian(observed, 0.2, infer_offset=True, infer_scale=True)
    run = partial(
        cb.run_chains, surrogate, likelihood, cb.Prior(), sampler=sampler, draws=50, warmup=50
    )
    one, three, other = run(seed=7, threads=1), run(seed=7, threads=3), run(seed=8, threads=1)
    np.testing.assert_equal(
        (one.draws, one.nuisance, one.stats), (three.draws, three.nuisance, three.stats)
    )
    assert not np.isin(one.draws, other.draws).any()
    assert not np.isin(one.draws[0], one.draws[1:]).any()


def test_a_given_number_of_draws_is_kept_to_even_if_too_few():
    posterior = sample(chains=3, draws=20)
    assert posterior.draws.shape == (3, 20, 3)
    assert {values.shape for values in posterior.stats.values()} == {(3, 20)}
    assert not posterior.converged and "NOT CONVERGED" in repr(posterior)


def slow_chains(**options):
    """Langevin chains take short steps along a curved ridge."""
    ridge = cb.Surrogate([[0, 1], [2, 0]], [1.0, -0.7])
    return cb.sample(ridge, 0.0, 0.15, sampler="langevin", **options)


def test_chains_extend_themselves_until_they_converge():
    posterior = slow_chains(max_draws=200_000)
    length = posterior.draws.shape[1]
    assert 1000 < length < 200_000
    assert posterior.converged and posterior.rhat.max() <= 1.01 and posterior.ess.min() >= 400
    assert not slow_chains(draws=length // 2).converged
    # They carry on from where they were.
    np.testing.assert_array_equal(posterior.draws, slow_chains(draws=length).draws)


@pytest.mark.parametrize("cap", [100, 1100])
def test_they_stop_at_the_cap_and_say_that_they_have_not_converged(cap):
    posterior = slow_chains(max_draws=cap)
    assert posterior.draws.shape[1] == cap and not posterior.converged


def test_progress_ends_at_the_number_of_steps():
    calls = []
    likelihood = cb.Gaussian(OBSERVED, 0.2)
    options = {"chains": 2, "warmup": 30, "draws": 40, "progress": lambda *a: calls.append(a)}
    cb.run_chains(SURROGATE, likelihood, cb.Prior(), **options)
    assert calls[-1] == (140, 140)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sample(sampler="gibbs"), "give 'nuts' or 'langevin'"),
        (lambda: sample(chains=0), "chains is 0"),
        (lambda: sample(draws=3), "draws is 3"),
        (lambda: sample(draws=10**9), "draws is 1000000000"),
        (lambda: sample(max_draws=0), "max_draws is 0"),
        (lambda: sample(warmup=-1), "warmup is -1"),
        (lambda: sample(seed=0.5), "seed is 0.5"),
        (lambda: cb.sample(np.sin, OBSERVED, 0.2), "give a cb.Surrogate"),
        (lambda: cb.sample(SURROGATE, OBSERVED[1:], 0.2), "observed has 9 values"),
        (lambda: cb.sample(SURROGATE, OBSERVED * np.nan, 0.2), r"observed\[0\] is nan"),
        (lambda: cb.sample(SURROGATE, OBSERVED, 0), "above zero"),
        (lambda: cb.sample(SURROGATE, OBSERVED, [1, 2]), "one per observation"),
        (lambda: cb.sample(SURROGATE, OBSERVED, 1e-20), "check noise_sd"),
        (lambda: cb.StudentT(OBSERVED, 0.2, dof=0), "dof is 0"),
        (lambda: cb.Gaussian(OBSERVED, 0.2, errors=np.ones((4, 9))), "errors has shape"),
        (lambda: cb.Prior(precision=-1), "precision is negative"),
        (
            lambda: cb.run_chains(SURROGATE, cb.Gaussian(OBSERVED, 0.2), cb.Prior(tilt=[1, 2])),
            "one per variable",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(cb.InputError, match=message):
        call()
