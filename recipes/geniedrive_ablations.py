"""GenieDrive's ablations at a scale that takes one core about 12 minutes.

    python recipes/geniedrive_ablations.py RUN/sequences OUT

RUN is a folder of `roadcast train occupancy`. The variants share one VAE and take equally many steps after it.
"""

import shutil
import sys
from itertools import islice
from pathlib import Path

from roadcast.checkpoints.geniedrive_occupancy import load_geniedrive
from roadcast.models.occupancy.geniedrive import GenieDriveConfig
from roadcast.occupancy.baselines import BASELINES
from roadcast.occupancy.sequence import Drive, Forecaster, GridSequence
from roadcast.sampling.geniedrive_occupancy import GenieDriveForecaster
from roadcast.training.occupancy.data import Library
from roadcast.training.occupancy.geniedrive import GenieDriveSettings, fit_geniedrive
from roadcast.training.occupancy.validation import validate_forecaster
from roadcast.training.trainer import make_accelerator

SEQUENCES = 200
NETWORK = GenieDriveConfig(width=32, hidden=64, heads=4, layers=2, coarsening=5)
FULL = GenieDriveSettings(
    network=NETWORK,
    vae_steps=1500,
    forecaster_steps=700,
    end_to_end_steps=100,
    batch=2,
    learning_rates=(3e-3, 2e-3, 3e-4),
    dropout=0,
    validate_every=10_000,
)
VARIANTS = {
    "full": {},
    "no-mca": {"network": NETWORK.model_copy(update={"mutual_control": False})},
    "no-end-to-end": {"forecaster_steps": FULL.forecaster_steps + FULL.end_to_end_steps, "end_to_end_steps": 0},
}


def coarsened(forecaster: Forecaster) -> Forecaster:
    def forecast(drive: Drive) -> GridSequence:
        grids, poses = forecaster(drive)
        return GridSequence([NETWORK.thicken(NETWORK.thin(labels)) for labels in grids], poses)

    return forecast


def main(sequences: Path, out: Path) -> None:
    train, validation = list(islice(Library(sequences, "train"), SEQUENCES)), Library(sequences, "validation")
    accelerator = make_accelerator("auto")
    forecasters = {name: BASELINES[name] for name in ("copy", "ego-warp")}
    forecasters |= {f"{name}, coarsened": coarsened(baseline) for name, baseline in forecasters.items()}
    for name, changes in VARIANTS.items():
        if name != "full":
            shutil.copytree(out / "full" / "vae", out / name / "vae", dirs_exist_ok=True)
        fit_geniedrive(FULL.model_copy(update=changes), train, validation, out / name, accelerator)
        forecasters[name] = GenieDriveForecaster(load_geniedrive(out / name / "model")[0], accelerator.device)
    for name, forecaster in forecasters.items():
        score, figures, _ = validate_forecaster(forecaster, validation)
        print(f"{name}: mIoU {score:.2f}", {horizon: round(value, 2) for horizon, value in figures.items()})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
