import runpy
from pathlib import Path

import numpy as np
import pytest
from benches.validation import electrograms as validation
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize
from scipy.special import erf

import cardiobayes as cb
from cardiobayes.mapping.simulated_electrograms import simulated_beats

ROOT = Path(__file__).parents[2]
TIME = np.arange(200.0)
LAT = np.random.default_rng(0).uniform(60, 140, 64)


def pulse(centre, sd, time=TIME):
    return np.exp(-0.5 * ((time - centre) / sd) ** 2)


def biphasic(centre, sd, time=TIME):
    return (time - centre) / sd * pulse(centre, sd, time)


def noise(sd, shape=200, seed=0):
    return np.random.default_rng(seed).normal(0, sd, shape)


@pytest.mark.parametrize("rate", [500.0, 1000.0, 2034.5])
@pytest.mark.parametrize("sd", [3.0, 8.0])
@pytest.mark.parametrize(("wave", "quartile"), [(pulse, 0.6745), (biphasic, 1.1774)])
def test_quartiles_of_gaussian_waves(wave, quartile, sd, rate):
    marks = cb.annotate(wave(93.3, sd, np.arange(0, 200, 1000 / rate)), rate, divisor=1.349)
    assert marks.lat[0] == pytest.approx(93.3, abs=0.2)
    assert marks.t25[0] == pytest.approx(93.3 - quartile * sd, abs=0.05)
    assert marks.t75[0] == pytest.approx(93.3 + quartile * sd, abs=0.05)
    assert marks.sd[0] == pytest.approx(2 * quartile * sd / 1.349, rel=0.02)
    assert not any(flag[0] for flag in marks.flags.values())


def test_a_shift_moves_the_time_and_gain_sign_and_offset_do_not():
    signals = simulated_beats(LAT, clip=0.6).signals
    marks = cb.annotate(signals, 1000)
    for same in (1e-9 * signals, 7 - 3000 * signals):
        np.testing.assert_allclose(cb.annotate(same, 1000).lat, marks.lat, atol=0.02)
    later = cb.annotate(np.pad(signals, ((0, 0), (17, 0)), constant_values=np.nan), 1000)
    np.testing.assert_allclose(later.lat, marks.lat + 17)
    np.testing.assert_allclose(later.sd, marks.sd)


def test_threads_and_neighbours_change_nothing():
    signals = simulated_beats(LAT, clip=0.5).signals
    one = cb.annotate(signals, 1000, threads=1)
    np.testing.assert_array_equal(cb.annotate(signals[::-1], 1000, threads=3).sd[::-1], one.sd)


def fitted_times(marks):
    first, last = marks.bracket[0].astype(int)
    return np.arange(first - 4, last + 5)


def kernel(a, b, sd, length):
    return sd**2 * np.exp(-0.5 * ((a[:, None] - b) / length) ** 2)


def test_the_fit_is_the_dense_gaussian_process_of_greatest_likelihood():
    signal = simulated_beats([100.0], noise=0.03, seed=3).signals[0]
    marks = cb.annotate(signal, 1000)
    at = fitted_times(marks)

    def covariance(logs):
        sd, length, scatter = np.exp(logs)
        return kernel(at, at, sd, length) + scatter**2 * np.eye(len(at))

    def deviance(logs):
        matrix = covariance(logs)
        return signal[at] @ np.linalg.solve(matrix, signal[at]) + np.linalg.slogdet(matrix)[1]

    best = minimize(deviance, np.log([0.5, 2, 0.1])).x
    found = [marks.kernel_sd[0], marks.kernel_length[0], marks.noise[0]]
    np.testing.assert_allclose(found, np.exp(best), rtol=0.1)  # the ends' reflection differs
    time, mean, sd = marks.smoothed(0)
    cross = kernel(time, at, *np.exp(best[:2]))
    weights = np.linalg.solve(covariance(best), cross.T).T
    np.testing.assert_allclose(mean, weights @ signal[at], atol=0.01)
    np.testing.assert_allclose(sd**2, np.exp(2 * best[0]) - (weights * cross).sum(1), rtol=0.25)


def test_the_censored_posterior_matches_rejection_sampling():
    signal = (pulse(100, 3) - 0.5 * pulse(108, 4) + noise(0.06)).clip(None, 0.5)
    marks = cb.annotate(signal, 1000)
    at, (time, mean, sd) = fitted_times(marks), marks.smoothed(0)
    seen, hidden = at[signal[at] < 0.5], at[signal[at] == 0.5]
    parameters, scatter = (marks.kernel_sd[0], marks.kernel_length[0]), marks.noise[0]
    cross = kernel(hidden, seen, *parameters)
    weights = cross @ np.linalg.inv(
        kernel(seen, seen, *parameters) + scatter**2 * np.eye(len(seen))
    )
    free, rng = weights @ signal[seen], np.random.default_rng(0)
    f = rng.multivariate_normal(
        free, kernel(hidden, hidden, *parameters) - weights @ cross.T, 10**5
    )
    f = f[(f + rng.normal(0, scatter, f.shape) > 0.5).all(axis=1)]
    assert len(f) > 1000
    assert np.abs(f.mean(axis=0) - free).max() > 3 * 0.015  # so dropping the samples would fail
    np.testing.assert_allclose(np.interp(hidden, time, mean), f.mean(axis=0), atol=0.015)
    np.testing.assert_allclose(np.interp(hidden, time, sd), f.std(axis=0), rtol=0.1)
    assert marks.clipped_samples[0] == len(hidden)


def test_the_simulator_puts_the_median_where_it_says():
    clean = np.abs(simulated_beats(LAT, rate=20_000).clean)
    median = [np.searchsorted(row.cumsum(), row.sum() / 2) / 20 for row in clean]
    np.testing.assert_allclose(median, LAT, atol=0.06)


def test_clipped_beats_are_timed_within_1_ms_and_censoring_is_best():
    scores = validation.simulated(1000, noise=0.05, clip=0.5)
    assert scores["censor"] < min(1, 0.8 * scores["drop"], 0.8 * scores["keep"])
    assert scores["median_sd"] < 5 and scores["cover"] > 0.95


def test_the_noise_part_of_the_sd_is_calibrated():
    assert 0.88 < validation.simulated(1000, noise=0.02, clip=np.inf)["noise_cover"] < 0.98


def test_limits_censor_a_lone_sample_and_rounding_is_not_clipping():
    lone = (pulse(100, 2) + noise(0.005)).clip(None, 0.95)
    assert cb.annotate(lone, 1000).clipped_samples[0] == 0
    assert cb.annotate(lone, 1000, limits=(-0.95, 0.95)).clipped_samples[0] == 1
    assert not cb.annotate(np.round(40 * pulse(100, 12)), 1000).clipped[0]


def test_a_drifting_baseline_is_removed_beneath_the_rails():
    beats, drift = simulated_beats(LAT, noise=0.005), 0.6 * (TIME / 200 - 0.5)
    marks = cb.annotate((beats.signals + drift).clip(-0.75, 0.75), 1000)
    assert np.abs(marks.lat - LAT).max() < 1 and marks.clipped.mean() > 0.7
    time, mean, _ = marks.smoothed(0)
    np.testing.assert_allclose(mean, np.interp(time, TIME, beats.clean[0] + drift), atol=0.06)


def test_missing_samples_are_bridged():
    signals = simulated_beats(LAT, noise=0.005).signals
    signals[:, ::5] = np.nan
    assert np.abs(cb.annotate(signals, 1000).lat - LAT).max() < 0.5


def test_each_fault_has_its_flag():
    signals = noise(0.01, (7, 200))
    signals[1], signals[2] = 3.0, np.nan
    signals[3] += biphasic(70, 3) + 0.7 * biphasic(115, 3)
    signals[4] += pulse(198, 4)
    signals[5] += pulse(100, 4)
    signals[5, 80:120][np.arange(40) % 8 > 0] = np.nan
    signals[6] += biphasic(70, 3) + 0.1 * biphasic(115, 3)
    marks = cb.annotate(signals, 1000, positions=np.eye(7, 3))
    flagged = [np.flatnonzero(which).tolist() for which in marks.flags.values()]
    assert flagged == [[0, 1, 2], [5], [4], [3], []]
    assert (marks.lat[3], marks.second_lat[3]) == pytest.approx((70, 115), abs=1.5)
    assert 45 / 2 < marks.sd[3] < 45
    assert marks.to_map().dropped == {
        "no signal": 3,
        "mostly clipped or missing": 1,
        "cut by the window": 1,
    }
    assert len(marks.to_map(doubles=False)) == 1 and len(marks.to_map(truncated=True)) == 3


@pytest.mark.parametrize("kind", ["bipolar", "unipolar"])
def test_noise_is_rarely_given_a_time(kind):
    assert cb.annotate(noise(1, (2000, 200)), 1000, kind=kind).no_signal.mean() > 0.995


def test_a_window_hides_the_stimulus_and_times_still_count_from_sample_0():
    signal = biphasic(90, 3) + 20 * pulse(10, 1) + pulse(140, 3)
    marks = cb.annotate([signal, signal], 1000, window=[(30, 120), (120, 500)])
    np.testing.assert_allclose(marks.lat, [90, 140], atol=0.3)


def test_a_unipolar_time_is_the_steepest_downslope_and_its_sd_covers():
    # A steeper rise comes first, which must not be taken.
    signals = erf((TIME - LAT[:, None] + 25) / 2) - erf((TIME - LAT[:, None]) / (4 * 2**0.5))
    exact = cb.annotate(signals, 1000, kind="unipolar")
    np.testing.assert_allclose(exact.lat, LAT, atol=0.1)
    np.testing.assert_allclose(exact.t75 - exact.t25, 1.349 * 4, rtol=0.03)
    noisy = cb.annotate(signals + noise(0.03, signals.shape), 1000, kind="unipolar")
    assert np.mean(np.abs(noisy.lat - LAT) < 2 * noisy.sd) > 0.9
    assert np.median(noisy.sd) < 3


def test_beats_are_found_in_a_recording_and_make_a_map():
    rng, time = np.random.default_rng(0), np.arange(12_000.0)
    beats = 150 + np.cumsum(rng.uniform(200, 300, 40))
    heights, delays = rng.uniform(0.4, 1, (40, 1)), [0, 12.5, -30]
    signals = [(heights * pulse(beats[:, None] + d, 3, time)).sum(axis=0) for d in delays]
    signals = (
        np.vstack([*signals, 0 * time]) + noise(0.01, (4, len(time))) + 0.2 * np.sin(time / 900)
    )
    marks = cb.annotate(signals, 1000, continuous=True, reference="0", positions=np.eye(4, 3))
    np.testing.assert_allclose(marks.lat, np.add.outer(delays, beats).ravel(), atol=1)
    np.testing.assert_allclose(marks.cycle_lengths(1), np.diff(beats), atol=1.5)
    np.testing.assert_allclose(marks.to_map().lat, delays, atol=0.2)
    assert marks.to_map().dropped == {"no usable beat": 1}
    part = cb.annotate(signals[0], 1000, continuous=True, window=(beats[4] - 80, beats[7] + 80))
    np.testing.assert_allclose(part.lat, beats[4:8], atol=1)
    with pytest.raises(cb.InputError, match="no common clock"):
        cb.annotate(signals, 1000, continuous=True, positions=np.eye(4, 3)).to_map()


@given(
    arrays(float, st.tuples(st.just(3), st.integers(8, 300))),
    st.sampled_from(["bipolar", "unipolar"]),
    st.sampled_from([200, 1000, 20_000]),
    st.booleans(),
)
def test_any_numbers_give_a_time_in_the_window_or_none(signals, kind, rate, continuous):
    marks = cb.annotate(signals, rate, kind=kind, continuous=continuous)
    timed = np.isfinite(marks.lat)
    assert ((marks.lat >= 0) & (marks.lat <= marks.source.duration) & (marks.sd > 0))[timed].all()
    assert np.array_equal(timed, np.isfinite(marks.sd))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate": None}, "pass rate"),
        ({"rate": 1}, "in Hz"),
        ({"signals": np.ones((200, 1))}, "time along each row"),
        ({"signals": np.ones(6000)}, "continuous=True"),
        ({"signals": np.broadcast_to(0.0, (10**6, 1000))}, "the limit is"),
        ({"signals": "a.csv"}, "read_electrograms"),
        ({"kind": "omnipolar"}, "kind is"),
        ({"clipped": "no"}, "clipped is"),
        ({"window": (0.05, 0.15)}, "under 8 samples"),
        ({"window": (90, 10)}, "before its end"),
        ({"limits": (1, -1)}, "lowest, highest"),
        ({"divisor": 0}, "above zero"),
        ({"positions": np.ones((2, 3))}, "one per signal"),
        ({"reference": "CS12"}, "only a continuous"),
        ({"reference": "CS12", "continuous": True}, "choose from '0'"),
        ({"refractory": 0.2, "continuous": True}, "refractory is"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(cb.InputError, match=message):
        cb.annotate(**{"signals": pulse(100, 3), "rate": 1000} | options)


def test_real_unipolar_marks_agree_with_pfeifer(shared):
    marks, theirs = validation.pfeifer(shared)
    assert len(marks) == 244
    assert np.mean(np.abs(marks.lat - theirs) < 2.2) > 0.98


@pytest.mark.parametrize(("record", "cycle", "clear"), [("iaf5_ivc", 258, 3), ("iaf8_svc", 265, 5)])
def test_flutter_repeats_from_beat_to_beat(shared, record, cycle, clear):
    for row in list(validation.flutter(shared, record).values())[:clear]:
        assert row["cycle"] == pytest.approx(cycle, abs=2) and row["regular"] > 0.9
        assert row["scatter"] < 2 * row["sd"]


def test_the_example():
    example = runpy.run_path(ROOT / "examples/annotate_electrograms.py")
    assert example["error"] < 1 and len(example["lat_map"]) == 300
    truth = cb.Eikonal(example["atrium"]).solve(0.7, [0])
    assert np.sqrt(np.mean((example["field"].mean - truth) ** 2)) < 1
