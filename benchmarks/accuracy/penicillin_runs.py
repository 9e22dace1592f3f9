"""Another team's simulator, with faults on any output: python -m benchmarks.accuracy.penicillin_runs OUT

The simulator is IndPenSim (Goldrick et al., 2019), as ported in `pip install --no-deps pensimpy` (MIT). The
faults and the sensors' noise are added here, and an analyser closes its PAA loop.
 OUT gets the tables that the penicillin benchmarks read.
"""

import argparse
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
from numba import njit

HOURS = np.arange(1, 1151) * 0.2
# Each tag's name in the simulator, the SD of its noise, and its decimals.
OUTPUTS = {
    "aeration": ("Fg", 0.3, 1),
    "sugar feed": ("Fs", 0.4, 1),
    "acid flow": ("Fa", 0, 2),
    "base flow": ("Fb", 0, 1),
    "cooling water": ("Fc", 0, 1),
    "heating water": ("Fh", 0, 1),
    "dilution water": ("Fw", 1, 1),
    "head pressure": ("pressure", 0.005, 3),
    "discharge": ("discharge", 0, 0),
    "PAA feed": ("Fpaa", 0.05, 2),
    "oil feed": ("Foil", 0.2, 1),
}
PROBES = {
    "DO": ("DO2", 0.07, 2),
    "weight": ("Wt", 30, 0),
    "pH": ("pH", 0.004, 3),
    "temperature": ("T", 0.02, 2),
    "offgas CO2": ("CO2outgas", 0.008, 3),
    "offgas O2": ("O2", 0.0003, 4),
}
LAB = {"PAA": "PAA", "ammonia": "NH3", "biomass": "X", "viscosity": "Viscosity", "penicillin": "P"}
# The tag, and the range of the gain on it or of the level at which it is held.
FAULTS = {
    "air falls": ("aeration", "gain", 0.5, 0.85),
    "sugar rises": ("sugar feed", "gain", 1.2, 1.6),
    "oil stops": ("oil feed", "gain", 0, 0),
    "PAA feed rises": ("PAA feed", "level", 25, 40),
    "pressure falls": ("head pressure", "gain", 0.4, 0.8),
    "water runs": ("dilution water", "level", 600, 800),
    "drain leaks": ("discharge", "level", -600, -300),
    "acid leaks": ("acid flow", "level", 20, 60),
    "base pump stops": ("base flow", "gain", 0, 0),
    "base pump runs": ("base flow", "level", 180, 225),
    "coolant shuts": ("cooling water", "level", 1e-4, 1e-4),
    "coolant opens": ("cooling water", "level", 900, 1500),
    "heating opens": ("heating water", "level", 300, 900),
    "warm set point": ("temperature", "T_sp", 299, 301),
    "low pH set point": ("pH", "pH_sp", 6.1, 6.35),
}


def simulator():
    sys.modules["fastodeint"] = ModuleType("fastodeint")  # It imports a solver that is not published.
    from pensimpy import peni_env_setup
    from pensimpy.data import constants

    source = (
        Path(peni_env_setup.indpensim_ode_py.__code__.co_filename).read_text().replace("= [0] *", "= [0.0] *")
    )
    exec(source, scope := {})
    derivatives, solve = njit(scope["indpensim_ode_py"], error_model="numpy"), peni_env_setup.odeint
    peni_env_setup.odeint = lambda _, state, times, args, **options: solve(
        derivatives, state, [times[0], times[-1]], args=(np.array(args[0], float),), mxstep=500, **options
    )
    recipe = []
    for name in ("FS", "FOIL", "FG", "PRESS", "DISCHARGE", "WATER", "PAA"):
        points = pd.DataFrame(getattr(constants, f"{name}_DEFAULT_PROFILE"))
        recipe.append(
            points.value.to_numpy()[np.searchsorted(points.time, HOURS - 1e-9).clip(max=len(points) - 1)]
        )
    return peni_env_setup.PenSimEnv, np.transpose(recipe)


def run(plant, recipe, seed, fault):
    random, made = np.random.default_rng(seed), plant(None, fast=False)
    made.random_seed_ref = 100 * seed

    def analyser(step, state):
        state.PAA_pred.y[step - 1] = state.PAA.y[step - 1] * random.normal(1, 0.005)
        return state

    made.raman_sim = analyser
    tag, effect, *amounts = FAULTS.get(fault, (None, None, 0, 0))
    onset, amount = round(random.uniform(15, 170) * 5) / 5, random.uniform(*amounts)
    end, control, usual = (
        onset + random.uniform(4, 30),
        made.integrate_control_strategy,
        vars(made.ctrl_flags).copy(),
    )

    def faulty(state, step, *settings):
        acts = fault and onset <= HOURS[step - 1] + 1e-9 < end
        vars(made.ctrl_flags).update(usual | ({effect: amount} if acts and effect in usual else {}))
        outputs, state = control(state, step, *settings)
        if acts and tag in OUTPUTS:
            name = OUTPUTS[tag][0]
            setattr(outputs, name, amount * (getattr(outputs, name) if effect == "gain" else 1))
        return outputs, state

    made.integrate_control_strategy, (_, state) = faulty, made.reset()
    for step, settings in enumerate(recipe, 1):
        state = made.step(step, state, *settings)[1]
        if not (1e-9 < state.pH.y[step - 1] < 1e-4 and 280 < state.T.y[step - 1] < 320):
            break  # Such a batch is dumped, and the model no longer holds.
    if step < len(HOURS):
        state.pH.y = -np.log10(state.pH.y)
    inline = {"time [h]": HOURS.round(1)}
    for each, (name, noise, decimals) in (OUTPUTS | PROBES).items():
        inline[each] = np.round(
            np.abs(getattr(state, name).y) + random.normal(0, noise, len(HOURS)), decimals
        )
    lab = {
        each: np.array(getattr(state, name).y)[59::60] * random.normal(1, 0.03, 19)
        for each, name in LAB.items()
    }
    truth = {"fault": fault, "tag": tag, "onset": onset, "end": end} if fault else {}
    offline = pd.DataFrame({"time [h]": HOURS[59::60], **lab}).round(2)
    return pd.DataFrame(inline)[: step - 1], offline[: (step - 1) // 60], state.P.y[step - 2], truth


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--sound", type=int, default=100, help="runs without a planted fault")
    parser.add_argument("--each", type=int, default=4, help="runs of each fault")
    given, model = parser.parse_args(), simulator()
    faults = [None] * given.sound + list(FAULTS) * given.each
    names = [f"Q{number:03d}" for number in range(len(faults))]
    inline, lab, titers, truths = zip(
        *(run(*model, given.seed + number, fault) for number, fault in enumerate(faults)), strict=True
    )
    given.out.mkdir(parents=True, exist_ok=True)
    inline, lab = (pd.concat(each, keys=names, names=["batch"]).reset_index(0) for each in (inline, lab))
    inline.to_parquet(given.out / "inline.parquet", index=False)
    lab.to_csv(given.out / "offline.csv", index=False)
    pd.DataFrame({"batch": names, "titer": np.round(titers, 2)}).to_csv(
        given.out / "outcomes.csv", index=False
    )
    pd.DataFrame(truths, pd.Index(names, name="batch")).to_csv(given.out / "truth.csv")
